import pytest

from setonce._enforcement.fixing import freezing_rule, keeping_rule
from setonce._enforcement.plan import EnforcementPlan
from setonce._enforcement.proofs import weaknesses
from setonce._errors import InputError
from setonce._fields.paths import parse_path, with_value
from setonce._fields.schemas import Schema
from tests.support.enforcing import bound, compiled, crd
from tests.support.random_policies import QUANTITY

TEXT = {"type": "string"}
SIZE = {"x-kubernetes-int-or-string": True, "pattern": QUANTITY}
ROOT = ("spec", "versions", 0, "schema", "openAPIV3Schema")
OWN_RULE = {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}


def keyed(key, **bounds):
    item = {"type": "object", "required": [key], "properties": {key: TEXT, "v": TEXT}}
    marks = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
    return {"type": "array", "items": item, **marks, **bounds}


FIELDS = {
    "text": TEXT,
    "flag": {"type": "boolean"},
    "size": SIZE,
    "share": {"x-kubernetes-int-or-string": True},
    "sizes": {"type": "object", "additionalProperties": SIZE},
    "labels": {"type": "object", "additionalProperties": TEXT},
    "set": {"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
    "list": {"type": "array", "items": TEXT},
    "volumes": keyed("name"),
    "disks": keyed("name", maxItems=1000),
    "few": keyed("name", maxItems=3),
    "peers": keyed("namespace"),
    "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "1st": TEXT,
    "host": TEXT | {"default": "%"},
    "guarded": TEXT | OWN_RULE,
}
BOX = crd("Box", "example.com", FIELDS)
UNLOCKS = {"note": {"annotation": "a"}, "flag": {"field": "spec.flag", "opens": "while-set"}}


def policy(fields):
    return {"version": 1, "unlocks": UNLOCKS, "kinds": {"Box.example.com": fields}}


def plan_of(path, minor=34, definition=BOX, **entry):
    return compiled(policy({path: {"mode": "immutable", **entry}}), [definition], minor)


@pytest.mark.parametrize(
    ("path", "entry", "reason"),
    [
        ("spec.text", {}, None),
        ("spec.size", {}, None),
        ("spec.size", {"mode": "grow-only"}, None),
        ("spec.set", {"mode": "append-only"}, None),
        ("spec.volumes", {"mode": "fixed-keys"}, None),
        ("spec.labels", {"mode": "fixed-keys"}, None),
        ("spec.disks[*].v", {}, None),
        ("spec.disks[*].v", {"mode": "set-once"}, None),
        ('spec.labels["a.b/c"]', {}, None),
        ("spec.text", {"unlock": "flag", "when": "oldObject.?spec.?flag.orValue(false)"}, None),
        ("spec.text", {"unlock": "note"}, "cannot read annotations"),
        ("spec.text", {"action": "warn"}, "cannot warn"),
        ("spec.text", {"recreate": "never"}, "needs a 403"),
        ("spec.sizes", {}, "over the cost budget"),
        ("spec.volumes[*].v", {}, "over the cost budget"),
        ("spec.values", {}, "unknown field is renamed"),
        ("spec.set", {"compare": ["exact"]}, "over the cost budget"),
        ('spec["1st"]', {}, "cannot escape its name"),
    ],
)
def test_auto_takes_a_crd_rule_where_it_is_exact(path, entry, reason):
    plan = plan_of(path, **entry)
    [choice] = plan.choices
    assert choice.engine == ("admission-policy" if reason else "crd")
    assert (reason or "exact") in choice.reason
    assert len(plan.admission) == (2 if reason else 0)


@pytest.mark.parametrize(
    ("path", "minor", "entry", "message"),
    [
        (
            "spec.text",
            34,
            {"engine": "crd", "action": "warn"},
            "cannot warn; use engine: admission-",
        ),
        ("spec.sizes", 34, {"engine": "crd"}, "cost budget; use engine: admission-policy"),
        ("spec.text", 29, {"engine": "admission-policy"}, "no admission policies; use engine: crd"),
        ("spec.text", 25, {"recreate": "never"}, "use engine: webhook"),
        ("spec.values", 25, {}, "unknown field is renamed"),
        ("spec.peers", 25, {}, "key needs escaping"),
        ("spec.size", 25, {"mode": "grow-only"}, "no quantities"),
        (
            "spec.text",
            34,
            {"recreate": "never", "when": "int(object.spec.text) > 1"},
            "an error at int",
        ),
    ],
)
def test_an_engine_that_cannot_do_the_job_says_what_can(path, minor, entry, message):
    with pytest.raises(InputError) as raised:
        plan_of(path, minor, **entry)
    assert message in raised.value.message


@pytest.mark.parametrize(
    ("path", "minor", "entry", "codes"),
    [
        ("spec.sizes", 34, {}, []),
        ("spec.few[*].v", 25, {}, []),
        ("spec.sizes", 25, {}, ["strict-comparison"]),
        ("spec.labels", 34, {"engine": "crd"}, ["strict-comparison"]),
        ("spec.values", 34, {}, ["strict-comparison"]),
        ("spec.values", 34, {"compare": ["exact"]}, []),
        ("spec.values.a", 34, {"compare": ["exact"]}, ["undeclared-field"]),
        ("spec.text", 34, {"when": "oldObject.spec.flag"}, ["free-condition"]),
        ("spec.text", 34, {"when": "oldObject.spec.guarded == object.metadata.name"}, []),
        ("spec.host", 34, {"unsupported": {"when": "object.spec.flag"}}, ["unsupported-default"]),
        ("spec.guarded", 34, {}, []),
        ("spec.guarded", 34, {"recreate": "never"}, ["own-rule-first"]),
        ("spec.guarded", 34, {"unlock": "flag"}, ["own-rule-first"]),
        ("spec.text", 34, {"recreate": "never"}, []),
    ],
)
def test_warnings(path, minor, entry, codes):
    assert [warning.code for warning in plan_of(path, minor, **entry).warnings] == codes


@pytest.mark.parametrize(
    ("path", "entry", "codes"),
    [
        ("status.id", {"mode": "immutable"}, ["status-never-set"]),
        ("status.id", {"mode": "set-once"}, []),
        ("spec.share", {"mode": "grow-only"}, ["may-not-be-a-size"]),
        ("spec.share", {"mode": "grow-only", "compare": ["quantity"]}, []),
        ("spec.size", {"mode": "grow-only"}, []),
        ("metadata.annotations", {"mode": "append-only"}, ["all-annotations"]),
        ("metadata.labels", {"mode": "fixed-keys"}, []),
        ("spec.text", {"mode": "set-once", "unlock": "note"}, []),
        (
            "spec.text",
            {"mode": "set-once", "unlock": "note", "sensitive": True},
            ["secret-in-unlock"],
        ),
    ],
)
def test_warnings_of_a_policy_that_would_hurt(path, entry, codes):
    crds = [crd("Box", "example.com", FIELDS, status={"id": TEXT}, subresources={"status": {}})]
    written = policy({path: entry})
    plan = compiled(written, crds)
    found = [*plan.warnings, *weaknesses(bound(written, crds)[0], plan, 34)]
    assert [warning.code for warning in found] == codes


def test_the_server_adds_no_default_to_a_policy(client):
    for obj in plan_of("spec.text", recreate="never").admission:
        assert client.create(obj, dryRun="All").body["spec"] == obj["spec"]


def test_an_own_rule_on_a_parent_counts_only_for_the_field_that_it_reads():
    rules = [{"rule": "!has(oldSelf.spec) || self.spec.text == oldSelf.spec.text"}]
    definition = with_value(BOX, (*ROOT, "x-kubernetes-validations"), rules)
    plans = [plan_of(path, 34, definition, recreate="never") for path in ("spec.text", "spec.flag")]
    assert [len(plan.warnings) for plan in plans] == [1, 0]


def test_a_version_without_the_field_is_a_warning_or_with_conversion_needs_a_policy():
    definition = crd("Box", "example.com", FIELDS, versions={"v2": {"other": TEXT}})
    assert [w.code for w in plan_of("spec.text", 34, definition).warnings] == ["missing-in-version"]
    converted = with_value(definition, ("spec", "conversion"), {"strategy": "Webhook"})
    plan = plan_of("spec.text", 34, converted)
    assert plan.admission[0]["spec"]["matchConstraints"]["matchPolicy"] == "Equivalent"


def test_a_403_comes_before_the_422_of_a_field_that_overlaps_it():
    never = {"mode": "set-once", "recreate": "never"}
    plan = compiled(policy({"spec.labels": "fixed-keys", "spec.labels.a": never}), [BOX])
    reasons = [validation["reason"] for validation in plan.admission[0]["spec"]["validations"]]
    assert reasons == ["Forbidden", "Invalid"]


def test_a_pod_template_keeps_its_quantities_when_it_is_too_large_to_unroll():
    plan = compiled({"version": 1, "kinds": {"Job.batch": {"spec.template": "immutable"}}}, [])
    [warning] = plan.warnings
    assert "so removing an empty value inside it may be rejected" in warning.message


def test_for_1_25_a_rule_has_only_the_keys_that_it_knows():
    root = plan_of("spec.text", 25).crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert [list(rule) for rule in root["x-kubernetes-validations"]] == [["rule", "message"]]


def test_fields_past_the_crds_total_budget_go_to_a_policy(client):
    names = [f"f{number}" for number in range(330)]
    definition = crd("Box", "budget.test", dict.fromkeys(names, TEXT))
    kinds = {"Box.budget.test": {f"spec.{name}": "immutable" for name in names}}
    plan = compiled({"version": 1, "kinds": kinds}, [definition])
    assert (plan.choices[300].engine, plan.choices[-1].engine) == ("crd", "admission-policy")
    assert client.create(plan.crds[0], dryRun="All").message == ""


def test_the_search_finds_nothing_in_our_rules_but_does_in_the_obvious_one():
    fields = {
        "spec.guarded": "set-once",
        "spec.volumes[*].v": "immutable",
        "spec.sizes": "set-once",
    }
    loaded, plan = bound(policy(fields), [BOX])[0], compiled(policy(fields), [BOX])
    assert list(weaknesses(loaded, plan, 34)) == []
    bare = compiled(policy({}), [BOX])
    found = weaknesses(loaded, EnforcementPlan(plan.choices, bare.revisions, [], []), 34)
    assert [(finding.code, finding.field) for finding in found] == [("bypass", "spec.guarded")]


def test_rules_for_fixing_carry_no_mark():
    schema = Schema(BOX["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    assert freezing_rule(schema, ("spec", "text"), "set-once")["rule"] == (
        "!(has(oldSelf.spec) && has(oldSelf.spec.text))"
        " || has(self.spec) && has(self.spec.text) && self.spec.text == oldSelf.spec.text"
    )
    assert freezing_rule(schema, parse_path("spec.volumes[*].v"), "set-once") is None
    assert "size(self.spec.volumes + oldSelf" in keeping_rule(schema, ("spec", "volumes"))["rule"]
