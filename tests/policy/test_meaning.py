import re

import pytest

from setonce._fields.values import ABSENT
from setonce._policy.conditions import Condition
from setonce._policy.loading import parse_policy
from setonce._policy.meaning import Context, breaches
from setonce._policy.wording import DELETION_CUE, without_cues

UNLOCKS = "unlocks: {move: {annotation: a.b/move, verb: move}}"
HOST = """spec.host:
      mode: immutable
      unsupported:
        related: {kind: Server.example.com, name: spec.server}
        when: related.spec.engine.startsWith('PG')"""
SERVERS = {name: {"spec": {"engine": name.upper()}} for name in ("pg1", "pg2", "mysql")}


def judge(entry, old, new, annotations=None, **context):
    policy = parse_policy(f"version: 1\n{UNLOCKS}\nkinds:\n  Box.example.com:\n    {entry}")
    head = {"apiVersion": "example.com/v1", "kind": "Box"}
    before = None if old is None else head | {"spec": old}
    after = head | {"metadata": {"annotations": annotations or {}}, "spec": new}
    return breaches(policy, before, after, Context(**context))


def test_a_breach_has_the_concrete_path_and_both_values():
    old, new = [{"name": "a", "v": 1}, {"name": "b", "v": 2}], [{"name": "b", "v": 3}]
    found = judge("spec.items[*].v: set-once", {"items": old}, {"items": new})
    assert [(b.path, b.old, b.new) for b in found] == [
        (("spec", "items", 0, "v"), 1, ABSENT),
        (("spec", "items", 0, "v"), 2, 3),
    ]


def test_without_a_schema_no_string_is_a_quantity():
    change = {"size": "1Gi"}, {"size": "1024Mi"}
    assert judge("spec.size: immutable", *change)
    assert not judge("spec.size: {mode: immutable, compare: [quantity]}", *change)


@pytest.mark.parametrize(
    ("token", "has_verb", "expected"),
    [
        ("a", True, (True, False, False)),
        ("a", False, (False, True, False)),
        ("a", None, (False, False, True)),
        ("b", True, (False, True, False)),
    ],
)
def test_an_unlock_needs_the_old_value_and_the_verb(token, has_verb, expected):
    entry, annotations = "spec.db: {mode: set-once, unlock: move}", {"a.b/move": token}
    [breach] = judge(entry, {"db": "a"}, {"db": "b"}, annotations, has_verb=lambda _: has_verb)
    assert (breach.unlocked, breach.refuses, breach.doubt is not None) == expected
    assert 'set the annotation a.b/move to the old value, "a"' in breach.message


@pytest.mark.parametrize(("sensitive", "old"), [("true", "hunter2"), ("false", {"a": "hunter2"})])
def test_neither_a_sensitive_value_nor_a_whole_object_is_in_the_message(sensitive, old):
    entry = f"spec.db: {{mode: set-once, unlock: move, sensitive: {sensitive}}}"
    [breach] = judge(entry, {"db": old}, {"db": "b"})
    assert "hunter2" not in breach.message


@pytest.mark.parametrize(
    ("old", "new", "direct_lookup", "expected"),
    [
        (None, ("pg1", "%"), False, [("unsupported", 403)]),
        (None, ("mysql", "%"), False, []),
        (None, ("missing", "%"), False, []),
        (("pg1", "%"), ("pg1", "%"), False, []),
        (("pg1", "%"), ("pg2", "%"), False, [("unsupported", 403)]),
        (("mysql", "%"), ("mysql", "a"), False, [("mode", 422)]),
        (("mysql", ""), ("mysql", "a"), False, [("mode", 403)]),
        (("mysql", ""), ("mysql", "a"), True, [("mode", 422)]),
        (("pg1", "%"), ("pg1", ""), False, [("mode", 422)]),
        (("pg1", "%"), ("pg1", ""), True, []),
        (("missing", "%"), ("missing", ""), True, [("mode", 422)]),
    ],
)
def test_a_field_that_the_related_object_does_not_support(old, new, direct_lookup, expected):
    specs = [side and dict(zip(("server", "host"), side, strict=True)) for side in (old, new)]
    found = judge(
        HOST,
        *specs,
        related=lambda _, name, _namespace: SERVERS.get(name, ABSENT),
        direct_lookup=direct_lookup,
    )
    assert [(breach.cause, breach.status) for breach in found] == expected


def test_a_related_object_that_is_not_known_leaves_a_doubt_only_where_it_matters():
    spec = {"server": "pg1", "host": "%"}
    [breach] = judge(HOST, None, spec)
    assert (breach.refuses, "Server pg1" in breach.doubt) == (False, True)
    assert judge(HOST, spec, spec | {"other": 1}) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("object.spec.flag", False),
        ("!object.spec.flag // why", True),
        ("object.spec.name != 'dev'", True),
        ("object.spec.name.startsWith('a') || object.spec.count > 0", False),
        ("object.?spec.?name.orValue('x') == 'x'", True),
        ("has(object.spec.null_) || 'a' in object.metadata.labels", False),
        ("object.spec.items.exists(i, i.missing == '' && i['a-b'] == 1)", True),
        ("int(object.spec.name) > 1", None),
    ],
)
def test_in_a_condition_an_absent_field_reads_as_zero(source, expected):
    obj = {"spec": {"null_": None, "items": [{"a-b": 1}]}}
    assert Condition(source, ("object",)).holds({"object": obj}, {}) is expected


@pytest.mark.parametrize(
    "text", ["It is immutable.", "an immutable field", "is immutable field", "This\tImmutable one"]
)
def test_no_cue_to_delete_survives(text):
    assert re.search(DELETION_CUE, text)
    assert not re.search(DELETION_CUE, without_cues(text))
