"""Flux, as its source has it."""

import pytest

from tests.deployers.objects import (
    FLUX,
    FORCED,
    admission_policy,
    claim,
    codes,
    edited,
    fate,
    judged,
    stateful_set,
    widget,
)

KEEPS_B = "object.spec.b == oldObject.spec.b"


def flux(old, new, **options):
    return fate(old, new, deployer="flux", **options)


@pytest.mark.parametrize("place", ["annotations", "labels"])
@pytest.mark.parametrize(
    ("key", "value", "on_new", "on_live"),
    [
        ("force", "enabled", "recreated", "recreated"),
        ("force", "Enabled", "recreated", "recreated"),
        ("force", "true", "fails", "fails"),
        ("ssa", "ignore", "skipped", "skipped"),
        ("ssa", "IfNotPresent", "skipped", "fails"),
        ("ssa", "Merge", "fails", "fails"),
        ("reconcile", "disabled", "skipped", "skipped"),
        ("prune", "disabled", "fails", "fails"),
    ],
)
def test_labels_and_annotations(place, key, value, on_new, on_live):
    marked = {place: {FLUX + key: value}}
    assert flux(widget(a="1"), widget(a="2", **marked)) == f"rejected {on_new}"
    assert flux(widget(a="1", **marked), widget(a="2")) == f"rejected {on_live}"


def test_an_object_cannot_opt_out_of_the_kustomizations_force():
    new = widget({f"{FLUX}force": "disabled", f"{FLUX}prune": "disabled"}, a="2")
    assert flux(widget(a="1"), new, force=True) == "rejected recreated"


def test_force_does_nothing_to_an_accepted_update():
    result = judged(widget(FORCED, b="1"), widget(FORCED, b="2"), deployer="flux")
    assert (result.outcome, result.findings, result.remedy) == ("applied", (), None)


def test_if_not_present_creates():
    assert flux(None, widget({f"{FLUX}ssa": "IfNotPresent"}, a="1")) == "created applied"
    assert flux(None, widget({f"{FLUX}ssa": "Ignore"}, a="1")) == "created skipped"


def test_a_skipped_object_has_no_errors():
    result = judged(widget(a="1"), widget({f"{FLUX}ssa": "Ignore"}, a="2"), deployer="flux")
    assert [(f.code, f.severity) for f in result.findings] == [
        ("immutable", "warning"),
        ("skipped", "warning"),
    ]


def test_force_deletes_over_a_plain_mistake_and_then_fails():
    result = judged(widget(b="1"), widget(FORCED, b="too long"), deployer="flux")
    assert (result.outcome, codes(result)) == ("fails", ["invalid", "recreate-fails"])
    assert "leaves the old one deleted" in result.findings[-1].message


def test_an_unknown_field_is_no_cue():
    result = judged(widget(a="1"), widget(FORCED, a="2", typo="x"), deployer="flux")
    assert (result.outcome, codes(result)[-1]) == ("fails", "force-not-triggered")


@pytest.mark.parametrize(
    ("reason", "message", "outcome"),
    [
        ("Invalid", "stays", "recreated"),
        ("Forbidden", "stays", "fails"),
        ("Forbidden", "b is immutable", "recreated"),
        ("Forbidden", "an immutable field", "recreated"),
        ("Forbidden", "b Is Immutable", "fails"),
        ("RequestEntityTooLarge", "b is immutable", "recreated"),
    ],
)
def test_the_status_or_the_wording_is_the_cue(reason, message, outcome):
    policy = admission_policy(KEEPS_B, reason=reason, message=message)
    assert flux(widget(b="1"), widget(FORCED, b="2"), beside=policy) == f"rejected {outcome}"


def test_a_policy_on_delete_stops_force_and_pruning():
    policy = admission_policy("false", operations=["DELETE"], message="is protected")
    assert flux(widget(a="1"), widget(FORCED, a="2"), beside=policy) == "rejected fails"
    assert flux(widget(a="1"), None, beside=policy) == "removed fails"


def test_helm_hooks_are_ordinary_objects():
    hook = {"helm.sh/hook": "pre-upgrade"}
    assert flux(widget(hook, a="1"), widget(hook, a="2")) == "rejected fails"


def test_what_force_destroys():
    assert flux(claim(), claim("fast", FORCED)) == "rejected recreated with data loss"
    assert flux(stateful_set(), stateful_set("db-2"), force=True).endswith("with data loss")
    retained = stateful_set(when_deleted="Retain"), stateful_set("db-2", "Retain")
    assert flux(*retained, force=True) == "rejected recreated"


def test_it_is_the_live_retention_policy_that_counts():
    assert flux(stateful_set(), stateful_set("db-2", "Retain"), force=True).endswith("data loss")
    assert flux(stateful_set("db-1", "Retain"), stateful_set("db-2"), force=True).endswith("ated")


def test_the_data_is_lost_even_if_the_create_fails():
    mistaken = edited(claim(annotations=FORCED), "metadata.labels.app", "not valid")
    assert flux(claim(), mistaken) == "rejected fails with data loss"


def test_an_open_verdict_under_force_warns_of_the_loss():
    result = judged(claim(), claim("${CLASS}", FORCED), deployer="flux")
    assert (result.outcome, result.data_loss) == ("unknown", False)
    assert codes(result) == ["substituted-value", "possible-data-loss"]
