"""Verify runs the real webhook for the fields that are left to it."""

import contextlib

import pytest

from setonce._kube.objects import Manifest
from setonce._policy.loading import parse_policy
from setonce._reports.verification import as_text
from setonce._verification import run
from tests.webhook.stores import crds_in, policy_for


def verified(client, plane, group):
    policy = parse_policy(policy_for(group))
    verifier = run.Verifier(client, policy, [*map(Manifest, crds_in(group))], [])
    return verifier.run(verifier.plan, plane)


def test_the_webhook_is_held_to_the_policy(client, plane):
    verification = verified(client, plane, "served.verify.example.com")
    assert verification.passes(strict=False), as_text(verification)
    assert {field.state for field in verification.fields} <= {"proved", "incomplete"}


@pytest.mark.slow
def test_a_webhook_that_enforces_nothing_fails(client, plane, monkeypatch):
    monkeypatch.setattr(run, "serving", lambda *_: contextlib.nullcontext())
    verification = verified(client, plane, "idle.verify.example.com")
    assert {field.state for field in verification.fields} == {"failed"}
    assert not verification.passes(strict=False)
