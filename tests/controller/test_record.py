"""`Policy.compare` with a record of what was sent and what came back."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from setonce._policy.meaning import breaches
from tests.controller.disks import UNSUPPORTED, codes, disk, pool

A, B = {"name": "a", "path": "/a"}, {"name": "b", "path": "/b"}


def compare(policy, sent, returned, desired, observed, **metadata):
    record = policy.record(disk(sent), {"spec": returned})
    related = pool("p", "local")
    return policy.compare(disk(desired, **metadata), {"spec": observed}, related, record=record)


@pytest.mark.parametrize(
    ("field", "mode", "sent", "returned", "desired", "observed", "expected"),
    [
        ("zone", "immutable", "A", "x", "A", "x", "rewritten"),
        ("zone", "immutable", "A", None, "A", None, "rewritten"),
        ("zone", "set-once", "A", None, "A", None, "rewritten"),
        ("zone", "immutable", "A", "x", "x", "x", None),
        ("zone", "immutable", "A", "x", "B", "x", "spec-changed"),
        ("zone", "immutable", "A", "x", "A", "y", "backend-changed"),
        ("zone", "immutable", "a", "a", "a", None, "backend-changed"),
        ("zone", "immutable", "a", "a", None, "a", "spec-changed"),
        ("zone", "immutable", "a", None, None, None, None),
        ("zone", "immutable", None, "a", None, "a", "filled-in"),
        ("zone", "immutable", None, None, None, "late", "filled-in"),
        ("zone", "immutable", None, "a", "b", "a", "spec-changed"),
        ("zone", "set-once", None, "a", "b", "a", "spec-changed"),
        ("zone", "set-once", None, None, "b", None, None),
        ("size", "immutable", "1Gi", "2Gi", "1024Mi", "2048Mi", "rewritten"),
        ("size", "grow-only", "10Gi", "16Gi", "12Gi", "16Gi", "rewritten"),
        ("size", "grow-only", "10Gi", "16Gi", "20Gi", "16Gi", None),
        ("size", "grow-only", "10Gi", "16Gi", "8Gi", "16Gi", "spec-changed"),
        ("tags", "append-only", ["A"], ["x"], ["A", "b"], ["x"], "rewritten"),
        ("tags", "append-only", ["A"], ["x"], ["b"], ["x"], "spec-changed"),
        ("tags", "immutable", ["a"], ["a", "own"], ["a"], ["a", "own"], "rewritten"),
        ("mounts", "set-once", None, None, [A], [A | {"mode": "rw"}], "filled-in"),
        ("mounts", "immutable", [A], [A], [{"name": "a"}], [A], "spec-changed"),
        ("mounts", "immutable", [A], [B], [A], [B | {"mode": "rw"}], "rewritten"),
    ],
)
def test_who_made_the_difference(load, field, mode, sent, returned, desired, observed, expected):
    specs = [{} if v is None else {field: v} for v in (sent, returned, desired, observed)]
    drift = compare(load({f"spec.{field}": mode}), *specs)
    assert codes(drift) == ({f"spec.{field}": expected} if expected else {})
    assert bool(drift.conflicts) == str(expected).endswith("changed")


def test_a_rewrite_excuses_only_its_own_value(load):
    sent, returned = (
        {"zone": "A", "host": "h", "pool": "P"},
        {"zone": "x", "host": "h", "pool": "p"},
    )
    desired = {"zone": "A", "host": "other", "pool": "p"}
    drift = compare(load({"spec": "immutable"}), sent, returned, desired, returned)
    assert codes(drift) == {"spec.zone": "rewritten", "spec.host": "spec-changed"}


def test_items_are_remembered_by_key_not_by_position(load):
    policy, own = load({"spec.mounts[*].path": "immutable"}), {"name": "own", "path": "/own"}
    returned = {"mounts": [own, A | {"path": "/x"}, B]}
    drift = compare(policy, {"mounts": [A, B]}, returned, {"mounts": [B, A]}, returned)
    assert [(each.code, each.observed) for each in drift.tolerated] == [
        ("rewritten", "/own"),
        ("rewritten", "/x"),
    ]
    assert not drift.conflicts


def test_an_unsupported_value_may_be_shed(load):
    policy = load({"spec.host": {"mode": "immutable", "unsupported": UNSUPPORTED}})
    sent = {"host": "%", "pool": "p"}
    assert not compare(policy, sent, sent, {"pool": "p"}, sent).conflicts


def test_an_unlock_takes_the_value_that_admission_asked_for(load):
    policy = load({"spec.zone": {"mode": "immutable", "unlock": "move"}})
    specs = {"zone": "A"}, {"zone": "x"}, {"zone": "B"}, {"zone": "x"}
    assert 'to the old value, "A"' in compare(policy, *specs).conflicts[0].message
    assert compare(policy, *specs, annotations={"example.com/move": "A"}).unlocked


def test_an_unlock_left_in_place_asks_for_no_migration(load):
    policy = load({"spec.zone": {"mode": "immutable", "unlock": "open"}})
    sent = {"zone": "A", "open": True}
    assert codes(compare(policy, sent, {"zone": "x"}, sent, {"zone": "x"})) == {
        "spec.zone": "rewritten"
    }


@pytest.mark.parametrize(
    ("desired", "observed", "expected"),
    [
        ("sent-value", "kept-value", "rewritten"),
        ("other-value", "kept-value", "spec-changed"),
        ("sent-value", "other-value", "backend-changed"),
    ],
)
def test_a_sensitive_value_is_remembered_only_as_a_digest(load, desired, observed, expected):
    policy = load({"spec.login": "immutable"})
    specs = [{"login": {"password": v}} for v in ("sent-value", "kept-value", desired, observed)]
    assert "-value" not in policy.record(disk(specs[0]), disk(specs[1]))
    drift = compare(policy, *specs)
    assert codes(drift) == {"spec.login.password": expected}
    assert "-value" not in repr(drift)


def test_the_stored_form_stays_readable(load):
    record = (
        '{"fields":{"spec.host":{"returned":[],"sent":["%"]},"spec.zone":{"sent":["a"]}},'
        '"version":1}'
    )
    policy = load({"spec.host": "immutable", "spec.zone": "immutable"})
    desired, observed = disk({"host": "%", "zone": "a", "count": 1}), disk({"zone": "a"})
    assert policy.record(desired, observed) == record
    assert codes(policy.compare(desired, observed, record=record)) == {"spec.host": "rewritten"}


WORDS = st.sampled_from(["", "a", "b"])
MOUNT = st.fixed_dictionaries({"name": st.sampled_from("ab")}, optional={"path": WORDS})
SPECS = st.fixed_dictionaries(
    {},
    optional={
        "zone": WORDS,
        "count": st.integers(0, 2),
        "tags": st.lists(WORDS, max_size=2),
        "labels": st.dictionaries(st.sampled_from("ab"), WORDS),
        "mounts": st.lists(MOUNT, max_size=2, unique_by=lambda mount: mount["name"]),
    },
)


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": "immutable"},
        {"spec.zone": "set-once", "spec.count": "grow-only", "spec.tags": "append-only"},
        {"spec.labels": "fixed-keys", "spec.mounts": "append-only"},
        {"spec.labels[*]": "immutable", "spec.mounts[*].path": "immutable"},
        {"spec.labels": "append-only", "spec.mounts[*]": "set-once"},
    ],
)
def test_whatever_the_backend_does_at_creation_is_no_conflict(load, fields):
    policy = load(fields)

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(SPECS, SPECS)
    def holds(sent, returned):
        assert compare(policy, sent, returned, sent, returned).conflicts == []

    holds()


@pytest.mark.parametrize("field", ["spec", "spec.tags", "spec.labels", "spec.mounts[*].path"])
def test_with_a_faithful_backend_a_conflict_is_what_admission_would_refuse(load, field):
    policy = load({field: "immutable"})

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(SPECS, SPECS)
    def holds(old, new):
        # An item that goes takes no value with it if its frozen field was empty.
        found = breaches(policy._policy, disk(old), disk(new))
        refused = [breach for breach in found if breach.old or breach.new]
        assert bool(compare(policy, old, old, new, old).conflicts) == bool(refused)

    holds()
