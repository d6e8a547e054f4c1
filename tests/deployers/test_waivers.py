"""A waiver covers its own field and no more, however blame fares and rules are worded."""

import pytest
import yaml

import setonce
from setonce._apiserver.catalog import Catalog
from setonce._enforcement.compiler import compile_policy
from setonce._kube.objects import Manifest
from setonce._kube.versions import NEWEST_MINOR
from setonce._policy.binding import bind
from setonce._policy.loading import load_policy
from tests.deployers.objects import CRD, admission_policy, edited, job, widget, workload
from tests.support.crds import crd_of, fields, frozen

TEXT = {"type": "string"}
KIND = "Widget.example.com"
BOTH = {"rule": "self.area == oldSelf.area && self.zone == oldSelf.zone", "fieldPath": ".area"}
TAGS = {"type": "object", "additionalProperties": TEXT}
PLACE = crd_of(fields(spec=fields(BOTH, area=TEXT, tags=TAGS, zone=TEXT)))


@pytest.fixture
def checked(tmp_path):
    """Give whether the check passes, the findings, and how many waivers are unused."""

    def check(old, new, *waived, kind=KIND, rules=None, beside=(), **options):
        waivers = [
            {"kind": kind, "name": "one", "reason": "Fresh."} | ({"field": field} if field else {})
            for field in waived
        ]
        file = tmp_path / "setonce.yaml"
        kinds = {KIND: rules} if rules else {}
        file.write_text(yaml.safe_dump({"version": 1, "waivers": waivers, "kinds": kinds}))
        sides = [*beside, *filter(None, [old])], [*beside, new]
        report = setonce.check(*sides, policy=file, strict=True, **options)
        found = {(f.code, f.field) for f in report.objects[-1].findings}
        return report.ok, found, sum(note.endswith("is unused") for note in report.notes)

    return check


def test_a_waiver_does_not_hide_an_invalid_object(checked):
    old, field = workload("Deployment"), "spec.selector.matchLabels.app"
    options = {"kind": "Deployment.apps"}
    valid = workload("Deployment", {"app": "two"})
    assert checked(old, valid, "spec.selector", **options) == (True, {("waived", field)}, 0)
    ok, found, _ = checked(old, edited(old, field, "two"), "spec.selector", **options)
    assert (ok, {code for code, _ in found}) == (False, {"waived", "invalid"})


def test_a_waiver_does_not_cover_an_invalid_value_of_its_field(checked):
    expected = False, {("invalid", "spec.b")}, 1
    assert checked(widget(b="1"), widget(b="too long"), "spec.b", crds=CRD) == expected


def test_a_waived_error_of_the_policy_file_hides_no_invalid_value(checked):
    found = checked(
        widget(b="1"), widget(b="too long"), "spec.b", rules={"spec.b": "immutable"}, crds=CRD
    )
    assert found == (False, {("waived", "spec.b"), ("invalid", "spec.b")}, 0)


def test_what_only_a_create_rejects_is_not_waived(checked):
    old, new = (widget(a=a, b="too long") for a in "12")
    expected = False, {("waived", "spec.a"), ("invalid", "spec.b")}, 0
    assert checked(old, new, "spec.a", crds=CRD) == expected


def test_other_errors_are_reported_beside_an_immutable_field():
    old = workload("Deployment")
    new = edited(old, "spec.selector.matchLabels.app", "two")
    assert {f.code for f in setonce.check(old, new).objects[0].findings} == {"immutable", "invalid"}


@pytest.mark.parametrize(("suspects", "seconds"), [(200, 2), (3, 2), (200, -1)])
def test_the_limits_of_blame_change_no_verdict(checked, monkeypatch, suspects, seconds):
    monkeypatch.setattr("setonce._checking.present.blame._MAX_SUSPECTS", suspects)
    monkeypatch.setattr("setonce._checking.present.blame._MAX_CPU_SECONDS", seconds)

    def place(area, tag, zone):
        return widget(area=area, tags=dict.fromkeys("abcde", tag), zone=zone)

    def passes_and_unused(new, *waived):
        return checked(place("1", "1", "1"), new, *waived, crds=PLACE)[::2]

    assert passes_and_unused(place("2", "2", "2"), "spec.area") == (False, 0)
    assert passes_and_unused(place("1", "2", "2"), "spec.zone") == (True, 0)
    assert passes_and_unused(place("2", "2", "2"), "spec.area", "spec.zone") == (True, 0)
    assert passes_and_unused(place("1", "2", "2"), "spec.tags", "spec.zone") == (True, 1)


def test_a_rule_on_two_fields_is_waived_for_one(checked):
    old, new = widget(area="1", zone="1"), widget(area="2", zone="2")
    found = {("waived", "spec.area"), ("immutable", "spec.zone")}
    assert checked(old, new, "spec.area", crds=PLACE) == (False, found, 0)


def test_a_waiver_for_each_item_follows_the_keys(checked):
    keyed = {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]}
    crd = crd_of(
        fields(spec=fields(items=keyed | {"items": fields(k=TEXT, a=frozen(), b=frozen())}))
    )
    old = widget(items=[{"k": "x", "a": "1", "b": "1"}, {"k": "y", "a": "2", "b": "2"}])
    new = widget(items=[{"k": "z"}, {"k": "y", "a": "3", "b": "2"}, {"k": "x", "a": "1", "b": "1"}])
    field = "spec.items[*].a"
    assert checked(old, new, field, crds=crd) == (True, {("waived", "spec.items[1].a")}, 0)
    assert not checked(old, edited(new, "spec.items[2].b", "2"), field, crds=crd)[0]


def test_a_waiver_covers_a_field_that_goes_with_its_parent(checked):
    rule = {"rule": "!has(oldSelf.p) || has(self.p)", "fieldPath": ".p.a"}
    crd = crd_of(fields(spec=fields(rule, p=fields(a=TEXT))))
    expected = True, {("waived", "spec.p.a")}, 0
    assert checked(widget(p={"a": "1"}), widget(), "spec.p.a", crds=crd) == expected


def test_a_waiver_covers_a_value_that_the_server_generated(checked):
    options = {"kind": "Job.batch", "apply": "replace"}
    assert checked(job(), job(), "spec.selector", **options) == (
        True,
        {("waived", "spec.selector")},
        0,
    )


def test_a_waiver_without_a_field_covers_no_edit(checked):
    sides = widget(b="1"), widget(b="2")
    on_the_field = admission_policy("object.spec.b == oldObject.spec.b")
    assert not checked(*sides, None, beside=on_the_field, crds=CRD)[0]
    assert checked(*sides, "spec.b", beside=on_the_field, crds=CRD)[0]
    assert checked(*sides, None, beside=admission_policy("false"), crds=CRD)[0]


def test_an_error_of_the_policy_file_is_waived_on_a_create_too(checked):
    rules = {"spec.b": {"unsupported": {"when": "object.spec.a == '1'"}}}
    for old in None, widget(a="1"):
        found = checked(old, widget(a="1", b="1"), "spec.b", rules=rules, crds=CRD)
        assert found == (True, {("waived", "spec.b")}, 0)


@pytest.mark.parametrize("message", ["is frozen", "spec.b is immutable. So is this field."])
def test_the_wording_of_a_rule_does_not_make_it_the_policy_files(checked, message):
    crd = crd_of(fields(spec=fields(a=frozen(message=message), b=TEXT)))
    sides = widget(a="1", b="1"), widget(a="2", b="2")
    found = checked(*sides, "spec.b", rules={"spec.b": "immutable"}, crds=crd)
    assert found == (False, {("immutable", "spec.a"), ("waived", "spec.b")}, 0)


@pytest.mark.parametrize("engine", ["crd", "admission-policy"])
def test_a_generated_rule_that_left_the_policy_file_still_counts(checked, tmp_path, engine):
    rule = {"mode": "immutable", "engine": engine}
    earlier = tmp_path / "earlier.yaml"
    earlier.write_text(
        yaml.safe_dump({"version": 1, "kinds": {KIND: {"spec.a": rule, "spec.b": {**rule}}}})
    )
    catalog = Catalog(NEWEST_MINOR, [Manifest(crd_of(fields(spec=fields(a=TEXT, b=TEXT))))])
    plan = compile_policy(bind(load_policy(earlier), catalog), catalog)
    options = {"rules": {"spec.b": rule}, "crds": plan.crds, "beside": plan.admission}
    old = widget(a="1", b="1")
    assert checked(old, widget(a="1", b="2"), "spec.b", **options) == (
        True,
        {("waived", "spec.b")},
        0,
    )
    assert not checked(old, widget(a="2", b="2"), "spec.b", **options)[0]
