"""What is said of a create: of a new object, of a hook, and of the second half of a recreation."""

import pytest

from tests.deployers.objects import FORCED, admission_policy, codes, fate, judged, widget, workload
from tests.support.crds import crd_of, fields, frozen

HOOK = {"helm.sh/hook": "pre-upgrade"}
BROKEN = crd_of(
    fields(spec=fields(a={"type": "string", "x-kubernetes-validations": [{"rule": "("}]}))
)


def test_a_missing_crd_casts_no_doubt_on_a_new_object():
    assert fate(None, widget(a="1"), crds=[]) == "created applied"


@pytest.mark.parametrize(("old", "outcome"), [(None, "unknown"), (widget(HOOK), "recreated")])
def test_a_rule_that_does_not_compile_makes_a_create_unknown(old, outcome):
    result = judged(old, widget(HOOK, a="1"), crds=BROKEN, deployer="helm")
    assert (result.verdict, result.outcome) == ("unknown", outcome)
    assert codes(result) == ["uncompilable-rule"]


def test_an_admission_policy_that_cannot_be_decided_makes_a_create_unknown():
    policy = admission_policy("request.userInfo.username == 'ops'", operations=["CREATE"])
    result = judged(None, widget(a="1"), beside=policy)
    assert (result.verdict, codes(result)) == ("unknown", ["admission-unknown"])


def test_a_failed_recreation_says_what_is_wrong_with_the_manifest():
    """The update lets the long value through, since it has not changed."""
    loose = crd_of(fields(spec=fields(a=frozen(), b={"type": "string", "maxLength": 1})))
    old, new = (widget(FORCED, a=a, b="long") for a in "12")
    result = judged(old, new, crds=loose, deployer="flux")
    assert [(f.code, f.severity, f.field) for f in result.findings] == [
        ("immutable", "error", "spec.a"),
        ("invalid", "warning", "spec.b"),
        ("recreate-fails", "error", ""),
    ]


def test_what_is_never_updated_gets_no_warning_about_its_next_update():
    labels = {"helm.sh/chart": "web-1.0.0"}
    assert codes(judged(None, workload("Deployment", labels))) == ["upgrade-trap"]
    hook = workload("Deployment", labels, annotations=HOOK)
    assert codes(judged(hook, hook, deployer="helm")) == []


def test_a_version_that_is_not_served_is_shown_with_the_old_one():
    (finding,) = judged(widget(), widget() | {"apiVersion": "example.com/v9"}).findings
    assert (finding.old, finding.new) == ("example.com/v1", "example.com/v9")
