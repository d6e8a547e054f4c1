"""The policy file in a check: its rules, and its waivers."""

import datetime

import pytest
import yaml

import setonce
from setonce._apiserver.catalog import Catalog
from setonce._enforcement.compiler import compile_policy
from setonce._kube.objects import Manifest
from setonce._kube.versions import NEWEST_MINOR
from setonce._policy.binding import bind
from setonce._policy.loading import load_policy
from setonce._reports.check import json as json_report
from setonce._reports.check import text as text_report
from tests.deployers.objects import CRD, FORCED, claim, codes, fate, judged, widget
from tests.support.crds import crd_of, fields, object_of

TEXT = {"type": "string"}
PLAIN = crd_of(fields(spec=fields(a=TEXT, b=TEXT, host=TEXT, parent=TEXT)))
PARENT = crd_of(fields(spec=fields(engine=TEXT | {"default": "postgres"})), kind="Parent")
UNLOCK = "example.com/migrate"
TODAY = datetime.date.today()


@pytest.fixture
def written(tmp_path):
    def write(**content):
        file = tmp_path / "setonce.yaml"
        file.write_text(yaml.safe_dump({"version": 1, **content}))
        return file

    return write


@pytest.fixture
def rule(written):
    def options(unlock=None, field="spec.a", crds=(PLAIN, PARENT), **entry):
        entry = {"mode": "immutable"} | entry | ({"unlock": "u"} if unlock else {})
        unlocks = {"u": unlock} if unlock else {}
        policy = written(kinds={"Widget.example.com": {field: entry}}, unlocks=unlocks)
        return {"policy": policy, "crds": crds}

    return options


def test_a_breach(rule):
    result = judged(widget(a="1"), widget(a="2"), **rule(why="It names the database."))
    [finding] = result.findings
    assert (result.outcome, finding.code, finding.field) == ("fails", "policy-denied", "spec.a")
    assert (finding.old, finding.new) == ("1", "2")
    assert "It names the database." in finding.message
    assert fate(widget(a="1"), widget(a="1", b="2"), **rule()) == "accepted applied"


def test_warn_lets_it_through(rule):
    result = judged(widget(a="1"), widget(a="2"), **rule(action="warn"))
    assert (result.outcome, codes(result)) == ("applied", ["policy-warning"])


def test_recreate_never_is_no_cue_for_force(rule):
    sides = widget(a="1"), widget(FORCED, a="2")
    assert fate(*sides, deployer="flux", **rule()) == "rejected recreated"
    never = rule(recreate="never", why="The disk is immutable.")
    assert fate(*sides, deployer="flux", **never) == "rejected fails"
    assert fate(*sides, force=True, **never) == "rejected fails"
    assert judged(*sides, **never).remedy.steps[0].commands == ()


def test_recreate_never_marks_the_kind_as_holding_data(rule):
    never = rule(field="spec.b", recreate="never", crds=CRD) | {"deployer": "flux"}
    assert fate(widget(a="1"), None, **never) == "removed deleted with data loss"
    assert fate(widget(a="1"), widget(FORCED, a="2"), **never).endswith("recreated with data loss")


def test_unlocks(rule):
    old, unlocked = widget(a="1"), widget({UNLOCK: "1"}, a="2")
    assert fate(old, unlocked, **rule({"annotation": UNLOCK})) == "accepted applied"
    locked = judged(old, widget(a="2"), **rule({"annotation": UNLOCK}))
    assert "unlock the field" in locked.remedy.steps[0].text
    result = judged(old, unlocked, **rule({"annotation": UNLOCK, "verb": "migrate"}))
    assert (result.verdict, codes(result)) == ("unknown", ["policy-unknown"])


@pytest.mark.parametrize(
    ("parents", "expected"),
    [([{}], "rejected"), ([{"engine": "mysql"}], "accepted"), ([], "unknown")],
)
def test_related_objects_come_from_the_inputs(rule, parents, expected):
    related = {"kind": "Parent.example.com", "name": "spec.parent"}
    unsupported = {"related": related, "when": "related.spec.engine == 'postgres'"}
    options = rule(field="spec.host", mode="set-once", unsupported=unsupported)
    beside = [object_of(spec, "p", "Parent") for spec in parents]
    beside.append(object_of({}, "p", "Parent", namespace="elsewhere"))
    result = judged(widget(parent="p"), widget(parent="p", host="%"), beside=beside, **options)
    assert result.verdict == expected


def test_sensitive_values_are_hidden(rule, tmp_path):
    options = rule({"annotation": UNLOCK}, sensitive=True)
    for name, obj in (
        ("old", widget(a="hunter2")),
        ("new", widget({UNLOCK: "hunter1"}, a="hunter3")),
    ):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(obj, default_flow_style=True))
    report = setonce.check(tmp_path / "old.yaml", tmp_path / "new.yaml", **options)
    assert not report.ok
    assert "hunter" not in repr(report) + text_report.render(report) + json_report.render(report)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": "1"}, {"a": "2"}, "rejected"),
        ({"a": "1Gi"}, {"a": "1024Mi"}, "unknown"),
        ({}, {"a": "its default"}, "unknown"),
        ({"a": {"x": 1}}, {"a": {"x": 1, "y": "its default"}}, "unknown"),
    ],
)
def test_without_the_crd_only_a_plain_breach_counts(rule, old, new, expected):
    assert judged(widget(**old), widget(**new), **rule(crds=())).verdict == expected


def test_mistakes_in_the_policy(rule, written):
    with pytest.raises(setonce.InputError, match=r"setonce.yaml:\d+: .*no field spec.hots"):
        judged(widget(), widget(), **rule(field="spec.hots"))
    policy = written(kinds={"Widget": {"spec.a": "immutable"}})
    [note] = setonce.check(widget(), widget(), crds=PLAIN, policy=policy).notes
    assert note.endswith("did you mean Widget.example.com?")


def waived(written, old, new, **changes):
    waiver = {"kind": "Widget.example.com", "name": "one", "field": "spec.a", "reason": "Fresh."}
    policy = written(waivers=[{k: v for k, v in (waiver | changes).items() if v is not None}])
    return setonce.check(old, new, crds=CRD, policy=policy, deployer="flux")


@pytest.mark.parametrize(
    "scope", [{}, {"field": "spec"}, {"namespace": "default"}, {"expires": TODAY}]
)
def test_a_waiver(written, scope):
    report = waived(written, widget(a="1"), widget(a="2"), **scope)
    [finding] = report.objects[0].findings
    assert (report.ok, report.notes, report.objects[0].outcome) == (True, (), "applied")
    assert (finding.code, finding.severity) == ("waived", "warning")
    assert finding.message.endswith(": Fresh.)")


@pytest.mark.parametrize(
    ("scope", "note"),
    [
        ({"name": "two"}, "is unused"),
        ({"kind": "Widget.example.org"}, "is unused"),
        ({"namespace": "shop"}, "is unused"),
        ({"field": "spec.c"}, "is unused"),
        ({"field": None}, "is unused"),
        ({"expires": datetime.date(2020, 1, 31)}, "expired on 2020-01-31"),
    ],
)
def test_a_waiver_that_does_not_apply(written, scope, note):
    report = waived(written, widget(a="1"), widget(a="2"), **scope)
    assert not report.ok
    [said] = report.notes
    assert "setonce.yaml:" in said
    assert said.endswith(note)


def test_a_waiver_leaves_other_fields_alone(written):
    report = waived(written, widget(a="1", c="1"), widget(a="2", c="2"))
    assert (report.ok, sorted(codes(report.objects[0]))) == (False, ["immutable", "waived"])


def test_a_waiver_without_a_field_signs_off_a_loss(written):
    scope = {"kind": "PersistentVolumeClaim", "field": None}
    pruned = waived(written, claim(), widget(), **scope)
    assert (pruned.ok, pruned.objects[1].outcome, pruned.objects[1].remedy) == (
        True,
        "deleted",
        None,
    )
    forced = waived(written, claim(), claim("fast", FORCED), **scope)
    assert (forced.ok, forced.objects[0].outcome) == (True, "recreated")


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"engine": "crd"}, "policy-denied"),
        ({"engine": "admission-policy"}, "policy-denied"),
        ({"recreate": "never"}, "policy-denied"),
        ({"action": "warn"}, "policy-warning"),
        ({"unlock": {"annotation": UNLOCK, "verb": "migrate"}}, "policy-unknown"),
    ],
)
def test_what_enforce_generated_is_not_reported_twice(rule, entry, code):
    options = rule(**entry)
    catalog = Catalog(NEWEST_MINOR, [Manifest(PLAIN)])
    plan = compile_policy(bind(load_policy(options["policy"]), catalog), catalog)
    sides = widget(a="1"), widget({UNLOCK: "1", **FORCED}, a="2")
    generated = {"crds": plan.crds, "beside": plan.admission, "deployer": "flux"}
    alone = judged(*sides, **generated)
    both = judged(*sides, **generated, policy=options["policy"])
    assert len(both.findings) == len(alone.findings)
    assert (both.outcome, codes(both)[0]) == (alone.outcome, code)
