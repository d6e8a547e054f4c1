import msgspec
import pytest

from setonce._analysis.rules import rule_behind
from setonce._apiserver.custom.rules import RuleSet
from setonce._auditing.job import replayed
from setonce._auditing.results import Proof
from setonce._fields.schemas import Schema
from setonce._kube.versions import kube_version
from tests.auditing.scenarios import (
    SAME,
    SCENARIOS,
    audit_crds,
    crd,
    number,
    root,
    struct,
    text,
    told,
)
from tests.support.crds import fields

ADMISSION = "admissionregistration.k8s.io/v1"
PROMISED = root(required=["x"], x=text(description="Immutable."))


@pytest.mark.parametrize("name", SCENARIOS)
def test_findings(name, tmp_path):
    definition, expected = SCENARIOS[name]
    report = audit_crds(tmp_path, [definition])
    assert report.errors == []
    assert told(report) == expected


def test_every_finding_replays_on_a_real_server(client, tmp_path):
    report = audit_crds(tmp_path, [definition for definition, _ in SCENARIOS.values()])
    faults = replayed(report.faults, client, lambda work, _: work)
    assert len(faults) == sum(len(expected) for _, expected in SCENARIOS.values())
    assert [(f.finding.message, f.disagreement) for f in faults if not f.replayed] == []


def test_a_false_proof_does_not_replay(client, tmp_path):
    (fault,) = audit_crds(tmp_path, [crd(root(x=text(SAME)))]).faults
    first, _, last = fault.proof.steps
    forged = [
        Proof([first, last, last], [], "detour"),
        Proof([first, first], [], "refused"),
        Proof([first | {"spec": {"x": 1}}, last], [], "accepted"),
        None,
    ]
    faults = [msgspec.structs.replace(fault, proof=proof) for proof in forged]
    answers = [f.disagreement.partition(":")[0] for f in replayed(faults, client, lambda w, _: w)]
    assert answers == [
        "step 2 is rejected",
        "the last step is not rejected as invalid after step 1",
        "step 1 is rejected",
        "the API server accepts the CRD",
    ]


def test_a_field_is_reported_once_for_all_its_versions(tmp_path):
    (fault,) = audit_crds(tmp_path, [SCENARIOS["two versions alike"][0]]).faults
    assert fault.versions == ("v1", "v2")


def test_a_field_with_one_possible_value_does_not_count_as_unchecked(tmp_path):
    report = audit_crds(tmp_path, [crd(root(x=text(SAME, enum=["only"])))])
    assert (report.faults, report.unchecked) == ([], [])


def test_a_null_wedges_only_older_servers(tmp_path):
    definition = crd(root(SAME, x=text(nullable=True)))
    assert told(audit_crds(tmp_path, [definition], version=kube_version("1.30"))) == [
        "error wedge spec"
    ]
    assert told(audit_crds(tmp_path, [definition], version=kube_version("1.34"))) == []


def matching(definition, **changes):
    spec = definition["spec"]
    rule = {"apiGroups": [spec["group"]], "apiVersions": ["*"], "operations": ["UPDATE"]}
    return rule | {"resources": [spec["names"]["plural"]]} | changes


def named(kind, **content):
    return {"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": "guard"}} | content


def policy(definition, expression, actions=("Deny",)):
    constraints = {"resourceRules": [matching(definition)]}
    spec = {"matchConstraints": constraints, "validations": [{"expression": expression}]}
    binding = {"policyName": "guard", "validationActions": actions}
    kind = "ValidatingAdmissionPolicy"
    return named(kind, spec=spec), named(f"{kind}Binding", spec=binding)


@pytest.mark.parametrize(
    ("changes", "severity"),
    [
        ({}, "note"),
        ({"resources": ["*"]}, "note"),
        ({"operations": ["CREATE"]}, "warning"),
        ({"resources": ["others"]}, "warning"),
        ({"apiGroups": None}, "warning"),
    ],
)
def test_a_matching_webhook_lowers_a_promise(changes, severity, tmp_path):
    definition = crd(PROMISED)
    webhooks = [{"name": "check.example.com", "rules": [matching(definition, **changes)]}]
    configuration = named("ValidatingWebhookConfiguration", webhooks=webhooks)
    (fault,) = audit_crds(tmp_path, [definition], configuration).faults
    assert fault.finding.severity == severity
    assert ("check.example.com" in fault.finding.message) == (severity == "note")


@pytest.mark.parametrize(
    ("expression", "actions", "expected"),
    [
        ("object.spec.x == oldObject.spec.x", ["Deny"], []),
        ("object.spec.x == oldObject.spec.x", ["Warn"], ["warning unenforced spec.x"]),
        ("object.spec.?y == oldObject.spec.?y", ["Deny"], ["warning unenforced spec.x"]),
    ],
)
def test_only_a_policy_that_enforces_a_promise_drops_it(expression, actions, expected, tmp_path):
    definition = crd(PROMISED)
    report = audit_crds(tmp_path, [definition], *policy(definition, expression, actions))
    assert (told(report), report.unchecked) == (expected, [])


def test_a_policy_that_depends_on_the_user_leaves_a_promise_unchecked(tmp_path):
    definition = crd(PROMISED)
    expression = "object.spec == oldObject.spec || request.userInfo.username == 'admin'"
    report = audit_crds(tmp_path, [definition], *policy(definition, expression))
    assert (told(report), [each.finding.field for each in report.unchecked]) == ([], ["spec.x"])


def test_a_policy_can_close_a_bypass(tmp_path):
    definition = crd(root(x=text(SAME)))
    closing = policy(definition, "!has(oldObject.spec.x) || has(object.spec.x)")
    assert told(audit_crds(tmp_path, [definition], *closing)) == []


def test_what_cannot_be_built_is_counted_until_a_sample_is_given(tmp_path):
    riddle = number("self * self == 152399025")
    secret = text(format="password")
    definition = crd(root(required=["n"], n=riddle, x=text(SAME), token=secret))
    report = audit_crds(tmp_path, [definition], checks=["bypass"], strict=True)
    assert "no valid object could be built" in report.unchecked[0].finding.message
    assert not report.faults
    assert not report.ok

    spec = definition["spec"]
    sample = {"apiVersion": f"{spec['group']}/v1", "kind": spec["names"]["kind"]}
    sample |= {"metadata": {"name": "mine"}, "spec": {"n": 12345, "token": "hunter2"}}
    report = audit_crds(tmp_path, [definition], sample)
    assert (told(report), report.unchecked) == (["error remove-field spec.x"], [])
    assert "hunter2" not in str(report.faults[0].proof)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (root(x={"description": "untyped"}), "spec.x has no type"),
        (root(x={"type": "array"}), "spec.x is an array without items"),
        (root(x=text(default=5)), "spec.x has a default that must be of type string"),
        (root(x=text(pattern="(?=a)")), "spec.x has a bad pattern"),
        (root(x=text("self.nothing()")), "the API server rejects the rule on spec.x"),
        (struct() | {"type": "string"}, "must have type: object"),
    ],
)
def test_a_crd_that_we_call_invalid_is_refused_by_the_server(schema, message, client, tmp_path):
    definition = crd(schema)
    report = audit_crds(tmp_path, [definition])
    assert message in report.errors[0].message
    assert report.audited == []
    assert client.create(definition, dryRun="All").status == 422


def test_two_rules_with_one_message_are_told_apart():
    rules = [{"rule": rule, "message": "no"} for rule in ("self.a != 'x'", "self.a != 'y'")]
    schema = Schema(fields(a={"type": "string"}) | {"x-kubernetes-validations": rules})
    [error] = RuleSet(schema, 34).violations({"a": "y"}, None)
    assert rule_behind(error, schema).index == 1
