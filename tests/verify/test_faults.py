"""Verify goes red for each way in which enforcement can be broken, and says what it cannot try.

Every case has an API group of its own, so that all can share one run on the server.
"""

import json
import re
from pathlib import Path

import msgspec
import pytest

from setonce._enforcement.plan import RevisedCrd
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT
from setonce._kube.objects import Manifest
from setonce._policy.loading import parse_policy
from setonce._reports.verification import as_json, as_text
from setonce._sources.files import Reader
from setonce._verification.run import Verifier

STACK = Reader().read(Path(__file__).with_name("crds.yaml")).manifests[0].content
RULES = "x-kubernetes-validations"
IN_POLICY = {"mode": "immutable", "engine": "admission-policy"}
UNLOCKS = {"migration": {"annotation": "example.com/migration", "verb": "migrate"}}
EDITS = {"edit a label", "edit another field", "add a finalizer", "remove the last finalizer"}
REMOVALS = {"remove", "set to null", "remove spec", "set later", "remove through v2"}
CHANGES = {"change", "change through v2", "set to empty"}


def with_schema(crd, path, value, versions=(0, 1)):
    for index in versions:
        crd = with_value(
            crd, ("spec", "versions", index, "schema", "openAPIV3Schema", *path), value
        )
    return crd


def with_rule(crd, field, rule, message):
    path = ("properties", "spec", "properties", field, RULES)
    return with_schema(crd, path, [{"rule": rule, "message": message}])


def in_crd(edit):
    return lambda obj: edit(obj) if obj["kind"] == "CustomResourceDefinition" else obj


def replacing(pattern, replacement):
    return lambda obj: json.loads(re.sub(pattern, replacement, json.dumps(obj)))


def without_rules(crd, versions=(0, 1)):
    return with_schema(crd, (RULES,), ABSENT, versions)


def on_the_leaf(crd):
    return with_rule(without_rules(crd), "database", "self == oldSelf", "spec.database is frozen")


def refusing_all(crd):
    return with_schema(
        crd, (RULES,), [{"rule": "self != self || oldSelf != oldSelf", "message": "spec.database"}]
    )


# The field, its entry in the policy, what is done to each compiled object, and what must fail.
FAULTS = {
    "no-rule": ("database", "immutable", in_crd(without_rules), REMOVALS | CHANGES),
    "on-the-leaf": ("database", "immutable", in_crd(on_the_leaf), REMOVALS),
    "one-version": (
        "database",
        "immutable",
        in_crd(lambda crd: without_rules(crd, [1])),
        {"change through v2", "remove through v2"},
    ),
    "refuses-all": (
        "database",
        "immutable",
        in_crd(refusing_all),
        EDITS | {"write the status", "leave out an empty value"},
    ),
    "misspelt": ("database", IN_POLICY, replacing(r"\?database", "?databse"), REMOVALS | CHANGES),
    "nameless": (
        "database",
        "immutable",
        replacing(r'(?<="message": ")spec\.database|(?<="fieldPath": ")\.spec\.database', ".spec"),
        REMOVALS | CHANGES,
    ),
    "no-scale": ("replicas", IN_POLICY, replacing("/scale", "/other"), {"change through /scale"}),
    "recreates": (
        "database",
        {"mode": "immutable", "recreate": "never"},
        replacing('"Forbidden"', '"Invalid"'),
        REMOVALS | CHANGES,
    ),
    "tempts-flux": (
        "database",
        {"mode": "immutable", "recreate": "never"},
        replacing("cannot change", "is immutable"),
        REMOVALS | CHANGES,
    ),
    "silent": (
        "database",
        {"mode": "immutable", "action": "warn"},
        replacing(r'\["Warn"[^]]*]', '["Audit"]'),
        REMOVALS | CHANGES,
    ),
    "anyone-unlocks": (
        "database",
        {"mode": "set-once", "unlock": "migration"},
        replacing("'migrate'", "'update'"),
        {"change with the unlock but not the verb migrate"},
    ),
    "never-unlocks": (
        "database",
        {"mode": "set-once", "unlock": "migration"},
        replacing("example.com/migration", "example.com/other"),
        {"change with the unlock"},
    ),
    "always-when": (
        "database",
        IN_POLICY | {"when": "!oldObject.spec.locked"},
        replacing(r"\?locked", "?other"),
        {"change while `when` is false"},
    ),
    "supports-all": (
        "host",
        {"unsupported": {"when": "object.spec.tier == 'gold'"}},
        replacing("'gold'", "'tin'"),
        {"create with it where unsupported", "set it where unsupported"},
    ),
}
NEVER_VALID = with_rule(STACK, "database", "self.size() > 1 && self.size() < 1", "no")
FROZEN_BY_ITS_AUTHOR = with_rule(STACK, "database", "self == oldSelf", "is theirs")
WEBHOOK = {"clientConfig": {"service": {"name": "absent", "namespace": "default"}}}
CONVERSION = {"strategy": "Webhook", "webhook": WEBHOOK | {"conversionReviewVersions": ["v1"]}}
LACKING = with_schema(STACK, ("properties", "spec", "properties", "database"), ABSENT, [1])
ONE_VALID_VALUE = with_rule(STACK, "database", "self == 'only'", "no")
SINGLETON = with_schema(STACK, (RULES,), [{"rule": "self.metadata.name == 'cluster'"}])
# A CRD, and the entry for spec.database.
AS_COMPILED = {
    "never-valid": (NEVER_VALID, "immutable"),
    "one-valid-value": (ONE_VALID_VALUE, "immutable"),
    "authors-rule": (FROZEN_BY_ITS_AUTHOR, "immutable"),
    "answers-first": (FROZEN_BY_ITS_AUTHOR, {"mode": "immutable", "recreate": "never"}),
    "stays-locked": (FROZEN_BY_ITS_AUTHOR, {"mode": "immutable", "unlock": "migration"}),
    "converted": (with_value(STACK, ("spec", "conversion"), CONVERSION), "immutable"),
    "lacking": (LACKING, "immutable"),
    "singleton": (with_value(SINGLETON, ("spec", "scope"), "Cluster"), "immutable"),
    "webhook": (STACK, {"mode": "immutable", "engine": "webhook"}),
}


def group_of(case):
    return f"{case}.faults.example.com"


def in_group(crd, case):
    crd = with_value(crd, ("spec", "group"), group_of(case))
    return Manifest(with_value(crd, ("metadata", "name"), f"stacks.{group_of(case)}"))


def broken(obj, policies):
    """A binding goes with its policy, whose rules name the case's group."""
    named = policies.get(value_at(obj, ("spec", "policyName")), obj)
    case = re.search(r"([a-z-]+)\.faults\.example\.com", json.dumps(named["spec"]))[1]
    return FAULTS[case][2](obj) if case in FAULTS else obj


@pytest.fixture(scope="module")
def verification(client):
    entries = {case: {f"spec.{field}": entry} for case, (field, entry, _, _) in FAULTS.items()}
    entries |= {case: {"spec.database": entry} for case, (_, entry) in AS_COMPILED.items()}
    kinds = {f"Stack.{group_of(case)}": fields for case, fields in entries.items()}
    policy = {"version": 1, "name": "faults", "unlocks": UNLOCKS, "kinds": kinds}
    crds = [in_group(STACK, case) for case in FAULTS]
    crds += [in_group(crd, case) for case, (crd, _) in AS_COMPILED.items()]
    verifier = Verifier(client, parse_policy(json.dumps(policy)), crds, [])
    policies = {obj["metadata"]["name"]: obj for obj in verifier.plan.admission[::2]}
    plan = msgspec.structs.replace(
        verifier.plan,
        revisions=[RevisedCrd(r.source, broken(r.content, {})) for r in verifier.plan.revisions],
        admission=[broken(obj, policies) for obj in verifier.plan.admission],
    )
    yield verifier.run(plan)
    for obj in plan.admission:
        client.delete(obj)


def report_of(verification, case):
    assert verification.refusals == ()
    return next(f for f in verification.fields if f.rule.kind.group == group_of(case))


def checks_that(outcome, report):
    return {result.check: result.detail for result in report.results if result.outcome == outcome}


def alone(verification, case):
    return msgspec.structs.replace(verification, fields=(report_of(verification, case),))


@pytest.mark.parametrize("case", FAULTS)
def test_exactly_the_checks_that_a_fault_bears_on_fail(verification, case):
    assert set(checks_that("failed", report_of(verification, case))) == FAULTS[case][3]
    assert not alone(verification, case).passes(strict=False)


@pytest.mark.parametrize(
    ("case", "state", "passes"),
    [
        ("never-valid", "unproved", False),
        ("one-valid-value", "incomplete", True),
        ("authors-rule", "proved", True),
        ("answers-first", "failed", False),
        ("converted", "incomplete", True),
        ("lacking", "failed", False),
        ("singleton", "proved", True),
        ("webhook", "unproved", True),
    ],
)
def test_what_is_not_tried_is_never_proved(verification, case, state, passes):
    result = alone(verification, case)
    assert result.fields[0].state == state
    assert result.passes(strict=False) == passes
    assert result.passes(strict=True) == (state == "proved")


def test_a_refusal_by_the_crds_own_rule_is_not_put_down_to_the_policy(verification):
    report = report_of(verification, "authors-rule")
    assert "is theirs" in checks_that("closed", report)["change"]
    assert set(checks_that("refused", report)) == REMOVALS


@pytest.mark.parametrize(
    ("case", "line"),
    [
        ("on-the-leaf", "  FAILED: remove: the server accepted it"),
        ("lacking", "  FAILED: erase through v2, which lacks the field: the server accepted it"),
        ("answers-first", "  FAILED: change: recreate: never has no effect"),
        ("stays-locked", "  FAILED: change with the unlock: the unlock has no effect"),
        ("converted", "  not tried: change through v2: it needs the CRD's conversion webhook"),
        ("never-valid", "  not tried: everything: found no valid object that has the field"),
    ],
)
def test_the_report_says_why(verification, case, line):
    assert line in as_text(alone(verification, case))


def test_the_json_report_has_every_check(verification):
    [field] = json.loads(as_json(alone(verification, "no-scale")))["fields"]
    assert (field["field"], field["state"]) == ("spec.replicas", "failed")
    failed = {"outcome": "failed", "status": 200, "detail": "the server accepted it"}
    assert {"check": "change through /scale", **failed} in field["checks"]


def test_a_rule_that_the_server_refuses_fails_the_verification(client):
    kinds = {f"Stack.{group_of('refused')}": {"spec.database": "immutable"}}
    policy = parse_policy(json.dumps({"version": 1, "kinds": kinds}))
    verifier = Verifier(client, policy, [in_group(STACK, "refused")], [])
    [revision] = verifier.plan.revisions
    faulty = RevisedCrd(revision.source, with_rule(revision.content, "database", "self.", "no"))
    result = verifier.run(msgspec.structs.replace(verifier.plan, revisions=[faulty]))
    assert not result.passes(strict=False)
    assert re.match(r"\S*✗ not installed: .*compilation failed", as_text(result))
