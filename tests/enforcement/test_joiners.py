"""A zero-width joiner is part of a word in some scripts, so a message keeps it."""

import json

import setonce
from tests.support.crds import object_of
from tests.support.enforcing import compiled, crd


def test_a_joiner_in_why_reaches_the_message():
    field = {"mode": "immutable", "why": "a\u200db\u200cc\u202ed"}
    policy = {"version": 1, "kinds": {"Widget.example.com": {"spec.a": field}}}
    plan = compiled(json.dumps(policy), [crd("Widget", "example.com", {"a": {"type": "string"}})])
    report = setonce.check(object_of({"a": "1"}), object_of({"a": "2"}), crds=plan.crds)
    assert "a\u200db\u200cc d" in report.objects[0].findings[0].message
