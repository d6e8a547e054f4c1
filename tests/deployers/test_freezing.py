"""A changed CRD or admission policy freezes and frees fields."""

import pytest

import setonce
from tests.deployers.objects import BYSTANDER, FORCED, SYNC, admission_policy, edited, widget
from tests.support.crds import crd_of, fields, frozen

TEXT = {"type": "string"}
OPEN = crd_of(fields(spec=fields(a=TEXT, b=TEXT)))
A_FROZEN = crd_of(fields(spec=fields(a=frozen(), b=TEXT)))
BOTH_FROZEN = crd_of(fields(spec=fields(a=frozen(), b=frozen())))
KEEPS_A = "object.spec.a == oldObject.spec.a"


def remarks(old, new, *objects, **options):
    report = setonce.check([*old, *objects, BYSTANDER], [*new, *objects, BYSTANDER], **options)
    assert report.ok
    return [
        (result.kind, finding.code, finding.message)
        for result in report.objects
        for finding in result.findings
        if finding.severity == "warning"
    ]


def test_a_crd_freezes_and_frees():
    [(kind, code, message)] = remarks([OPEN], [A_FROZEN])
    assert (kind, code) == ("CustomResourceDefinition", "field-frozen")
    assert message.startswith("This change restricts spec.a of widgets.example.com")
    [(_, code, message)] = remarks([BOTH_FROZEN], [A_FROZEN])
    assert (code, message.startswith("This change lifts the restriction on spec.b of")) == (
        "field-freed",
        True,
    )


def test_a_rule_that_only_moves_changes_nothing():
    rule = "!has(oldSelf.spec) || !has(oldSelf.spec.a) || self.spec.a == oldSelf.spec.a"
    at_the_root = crd_of(fields({"rule": rule}, spec=fields(a=TEXT, b=TEXT)))
    assert remarks([A_FROZEN], [at_the_root]) == []
    assert remarks([A_FROZEN], [OPEN, *admission_policy(KEEPS_A)], widget(FORCED, a="1")) == []
    assert remarks([], [A_FROZEN]) == []


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("self.a == oldSelf.a", "self.a == oldSelf.a || size(self.a) <= 10", ["field-freed"]),
        ("self.a == oldSelf.a", "self.a >= oldSelf.a", ["field-freed"]),
        ("self.a == oldSelf.a", "has(self.a) == has(oldSelf.a)", ["field-freed"]),
        ("self.a >= oldSelf.a", "self.a == oldSelf.a", ["field-frozen"]),
        ("true", "!has(oldSelf.a) || has(self.a)", ["field-frozen"]),
        ("true", "self.a == oldSelf.a || size(self.a) <= 10", []),
        ("self.a == oldSelf.a", "!(oldSelf.a != self.a)", []),
    ],
)
def test_a_rule_that_is_rewritten(old, new, codes):
    specs = (fields({"rule": rule}, a=TEXT) | {"required": ["a"]} for rule in (old, new))
    before, after = (crd_of(fields(spec=spec)) for spec in specs)
    assert [code for _, code, _ in remarks([before], [after])] == codes


def test_a_frozen_parent_that_is_narrowed():
    whole = crd_of(fields(spec=fields({"rule": "self == oldSelf"}, a=TEXT, b=TEXT)))
    [(_, _, message)] = remarks([whole], [A_FROZEN])
    assert message.endswith("can now be updated in place, except spec.a.")


def test_force_is_left_with_nothing_to_trigger_it():
    for annotations in (FORCED, {SYNC: "Force=true"}):
        _, (kind, code, message) = remarks([A_FROZEN], [OPEN], widget(annotations, a="1"))
        assert (kind, code) == ("Widget", "idle-force")
        assert "no immutable field is left" in message
    _, (_, _, message) = remarks([BOTH_FROZEN], [A_FROZEN], widget(FORCED, a="1"))
    assert message == "A change to spec.b no longer makes force recreate this object."
    assert len(remarks([A_FROZEN], [OPEN], widget(a="1"))) == 1


def test_a_403_triggers_no_force():
    forbidding = admission_policy(KEEPS_A, reason="Forbidden", message="stays")
    found = remarks([A_FROZEN], [OPEN, *forbidding], widget(FORCED, a="1"))
    assert [code for _, code, _ in found] == ["idle-force"]


def test_an_admission_policy_comes_and_goes():
    policy = admission_policy(KEEPS_A)
    assert [c for _, c, _ in remarks([OPEN], [OPEN, *policy])] == ["field-frozen"]
    assert [c for _, c, _ in remarks([OPEN, *policy], [OPEN], deployer="flux")] == ["field-freed"]
    assert remarks([OPEN, *policy], [OPEN]) == []  # kubectl leaves it in the cluster
    warning = [policy[0], edited(policy[1], "spec.validationActions", ["Warn"])]
    assert [r[:2] for r in remarks([OPEN, *policy], [OPEN, *warning])] == [
        ("ValidatingAdmissionPolicyBinding", "field-freed")
    ]


def test_variables_are_followed():
    policy, binding = admission_policy("variables.was.a == variables.now")
    variables = [
        {"name": "was", "expression": "oldObject.spec"},
        {"name": "now", "expression": "object.?spec.?a.orValue('')"},
    ]
    [(_, _, message)] = remarks(
        [OPEN], [OPEN, edited(policy, "spec.variables", variables), binding]
    )
    assert message.startswith("This change restricts spec.a of")


def test_a_pruned_policy_no_longer_judges():
    old = [OPEN, *admission_policy(KEEPS_A), widget(a="1")]
    assert setonce.check(old, [OPEN, widget(a="2")], deployer="flux").ok
    assert not setonce.check(old, [OPEN, widget(a="2")]).ok
