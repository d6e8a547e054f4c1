"""`Policy.compare` with no record."""

import copy
import json
import re
import types

import pytest

import setonce
from tests.controller.disks import CRD, UNSUPPORTED, codes, disk, pool

A, B = {"name": "a", "path": "/a"}, {"name": "b", "path": "/b"}


@pytest.mark.parametrize(
    ("field", "rule", "desired", "observed", "expected"),
    [
        ("zone", "immutable", "a", "a", None),
        ("zone", "immutable", "b", "a", "conflict"),
        ("zone", "immutable", "a", None, "conflict"),
        ("zone", "immutable", None, "a", "filled-in"),
        ("zone", "immutable", "", "a", "filled-in"),
        ("zone", "immutable", "", None, "equivalent"),
        ("zone", "set-once", "a", None, None),
        ("zone", "set-once", "b", "a", "conflict"),
        ("zone", {"mode": "immutable", "action": "warn"}, "b", "a", "conflict"),
        ("zone", {"mode": "immutable", "compare": ["case-insensitive"]}, "A", "a", "equivalent"),
        ("zone", {"mode": "immutable", "when": "object.spec.open"}, "b", "a", None),
        ("zone", {"mode": "immutable", "when": "!object.spec.open"}, "b", "a", "conflict"),
        ("count", "immutable", 0, None, "conflict"),
        ("count", "immutable", 0, 5, "conflict"),
        ("count", {"mode": "immutable", "compare": ["zero-is-absent"]}, 0, None, "equivalent"),
        ("size", "immutable", "1Gi", "1024Mi", "equivalent"),
        ("size", {"mode": "immutable", "compare": ["exact"]}, "1Gi", "1024Mi", "conflict"),
        ("size", "grow-only", "2Gi", "1Gi", None),
        ("size", "grow-only", "1Gi", "2Gi", "conflict"),
        ("size", "grow-only", None, "2Gi", "filled-in"),
        ("tags", "immutable", ["a", "b"], ["b", "a"], "conflict"),
        ("tags", "append-only", ["a", "b"], ["a"], None),
        ("tags", "append-only", ["a"], ["a", "b"], "conflict"),
        ("tags", "append-only", None, ["a"], "filled-in"),
        ("labels", "append-only", {"a": "1"}, {"a": "1", "b": "2"}, "conflict"),
        ("labels", "fixed-keys", {"a": "2"}, {"a": "1"}, None),
        ("labels", "fixed-keys", {"b": "1"}, {"a": "1"}, "conflict"),
        ("mounts", "immutable", [A, B], [B, A], "equivalent"),
        ("mounts", "immutable", [A, B], [B, A | {"mode": "rw"}], "filled-in"),
        ("mounts", "immutable", [A], [A, B], "conflict"),
        ("mounts", "append-only", [A, B], [A | {"mode": "rw"}], "filled-in"),
    ],
)
def test_one_field(load, field, rule, desired, observed, expected):
    specs = [{} if value is None else {field: value} for value in (desired, observed)]
    drift = load({f"spec.{field}": rule}).compare(disk(specs[0]), {"spec": specs[1]})
    assert codes(drift) == ({f"spec.{field}": expected} if expected else {})
    assert bool(drift.conflicts) == (expected == "conflict")


def test_an_object_is_sorted_value_by_value(load):
    drift = load({"spec": "immutable"}).compare(
        disk({"zone": "b", "size": "1Gi", "labels": {"a": "1"}}),
        {"spec": {"zone": "a", "size": "1024Mi", "labels": {"a": "1", "b": "2"}}},
    )
    assert codes(drift) == {
        "spec.zone": "conflict",
        "spec.size": "equivalent",
        "spec.labels.b": "filled-in",
    }


def test_items_are_matched_by_key(load):
    policy = load({"spec.mounts[*].path": "immutable"})
    drift = policy.compare(disk({"mounts": [B, A | {"path": "/c"}]}), {"spec": {"mounts": [A]}})
    assert [(c.field, c.desired, c.observed) for c in drift.conflicts] == [
        ("spec.mounts[1].path", "/c", "/a")
    ]


def test_a_conflict_names_the_field_both_values_and_the_way_out(load):
    policy = load({"spec.zone": {"mode": "immutable", "unlock": "move", "why": "Data is local."}})
    (conflict,) = policy.compare(disk({"zone": "b"}), {"spec": {"zone": "a"}}).conflicts
    assert conflict.message == (
        'spec.zone is "b" in the spec and "a" in the backend. spec.zone is immutable. '
        "Data is local. To change it, set the annotation example.com/move to the old value, "
        '"a". Otherwise make the spec match the backend.'
    )


@pytest.mark.parametrize(
    ("unlock", "spec", "annotation", "is_open"),
    [
        ("move", {}, "a", True),
        ("move", {}, "b", False),
        ("open", {"open": True}, "", True),
        ("open", {"open": False}, "a", False),
    ],
)
def test_an_open_unlock_marks_the_change_for_migration(load, unlock, spec, annotation, is_open):
    desired = disk(spec | {"zone": "b"}, annotations={"example.com/move": annotation})
    policy = load({"spec.zone": {"mode": "immutable", "unlock": unlock}})
    drift = policy.compare(desired, {"spec": {"zone": "a"}})
    assert [each.unlock for each in drift.unlocked] == ([unlock] if is_open else [])
    assert (drift.tolerated, bool(drift.conflicts)) == (drift.unlocked, not is_open)


@pytest.mark.parametrize(
    ("related", "observed", "expected"),
    [
        ([pool("other", "shared"), pool("p", "local")], {}, "dropped"),
        (pool("p", "local"), {"host": ""}, "dropped"),
        ([pool("p", "local")], {"host": "other"}, "conflict"),
        ([pool("p", "shared")], {}, "conflict"),
        ([pool("p", "local", namespace="elsewhere")], {}, "conflict"),
    ],
)
def test_an_unsupported_field_may_be_dropped(load, related, observed, expected):
    policy = load({"spec.host": {"mode": "immutable", "unsupported": UNSUPPORTED}})
    desired = disk({"host": "%", "pool": "p"}, namespace="here")
    drift = policy.compare(desired, {"spec": observed}, related=related)
    assert codes(drift) == {"spec.host": expected}
    assert ("Local disks have no host." in drift.condition()["message"]) == (expected == "dropped")


def test_a_related_object_that_was_left_out_is_named(load):
    policy = load({"spec.host": {"mode": "immutable", "unsupported": UNSUPPORTED}})
    (conflict,) = policy.compare(disk({"host": "%", "pool": "p"}), {}).conflicts
    assert conflict.message.endswith("the related Pool was not given.")


def test_normalizers(load):
    policy = load({"spec.zone": "immutable", "spec.mounts": "immutable"})
    normalizers = {
        "spec.zone": lambda zone: zone.rpartition("/")[2],
        "spec.mounts[*].path": lambda path: path.rstrip("/"),
    }
    observed = {"spec": {"zone": "zones/a", "mounts": [A | {"path": "/a/"}]}}
    drift = policy.compare(disk({"zone": "a", "mounts": [A]}), observed, normalizers=normalizers)
    assert codes(drift) == {"spec.zone": "equivalent", "spec.mounts": "equivalent"}
    (conflict,) = policy.compare(disk({"zone": "b"}), observed, normalizers=normalizers).conflicts
    assert (conflict.desired, conflict.observed) == ("b", "zones/a")
    with pytest.raises(setonce.InputError, match=r"did you mean spec\.zone\?"):
        policy.compare(disk({}), {}, normalizers={"spec.zome": str})


@pytest.mark.parametrize(
    "fields",
    [
        {"spec.login.password": {"mode": "immutable", "unlock": "move"}},
        {"spec.login": "immutable"},
        {"spec": "immutable"},
    ],
)
@pytest.mark.parametrize("observed", [{"login": {"password": "first-value"}}, {}])
def test_a_password_is_hidden(load, fields, observed):
    drift = load(fields).compare(disk({"login": {"password": "second-value"}}), {"spec": observed})
    assert "(hidden)" in drift.conflicts[0].message
    assert "-value" not in repr(drift) + repr(drift.condition())


def test_a_field_marked_sensitive_is_hidden_under_every_rule(load):
    policy = load({"spec.labels.key": {"mode": "set-once", "sensitive": True}, "spec": "immutable"})
    drift = policy.compare(
        disk({"labels": {"key": "b-value"}}), disk({"labels": {"key": "a-value"}})
    )
    assert [(each.desired, each.observed) for each in drift.conflicts] == [(None, None)]
    assert "-value" not in repr(drift)


def test_no_input_is_changed_or_shared_with_the_result(load):
    def sort_in_place(tags):
        tags.sort()
        return tags

    inputs = disk({"tags": ["b", "a"]}), {"spec": {"tags": ["c", "a"]}}, [pool("p", "local")]
    before = copy.deepcopy(inputs)
    policy = load({"spec.tags": "immutable"})
    (conflict,) = policy.compare(*inputs, normalizers={"spec.tags": sort_in_place}).conflicts
    assert conflict.desired == ["b", "a"]
    conflict.desired.clear()
    assert inputs == before
    assert policy.compare(types.MappingProxyType(inputs[0]), inputs[1]).conflicts


@pytest.mark.parametrize(
    ("observed", "status", "reason"),
    [("1Gi", "True", "InSync"), ("1024Mi", "True", "Tolerated"), ("2Gi", "False", "Conflict")],
)
def test_the_condition(load, observed, status, reason):
    since = "2020-01-01T00:00:00Z"
    previous = {"type": "ImmutableFieldsInSync", "status": "True", "lastTransitionTime": since}
    desired = disk({"size": "1Gi"}, generation=7) | {"status": {"conditions": [previous]}}
    drift = load({"spec.size": "immutable"}).compare(desired, {"spec": {"size": observed}})
    condition = drift.condition()
    assert ("spec.size" in condition.pop("message")) == (reason != "InSync")
    moved = condition.pop("lastTransitionTime")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", moved)
    assert (moved == since) == (status == "True")
    expected = {"status": status, "reason": reason, "observedGeneration": 7}
    assert condition == {"type": "ImmutableFieldsInSync", **expected}


def test_the_condition_fits_the_servers_limit(load):
    labels = {f"key-{number}": "é" * 500 for number in range(200)}
    drift = load({"spec.labels": "immutable"}).compare(
        disk({"labels": labels}), disk({"labels": dict.fromkeys(labels, "a")})
    )
    assert len(drift.conflicts) == 200
    assert 32_000 < len(drift.condition()["message"].encode()) <= 32_768


def test_crds_are_objects_files_or_folders_and_optional(load, tmp_path):
    (tmp_path / "crds").mkdir()
    file = tmp_path / "crds" / "disk.json"
    file.write_text(json.dumps(CRD))
    for crds in CRD, [CRD], file, [str(file)], file.parent, None:
        policy = load({"spec.size": "immutable"}, crds)
        drift = policy.compare(disk({"size": "1Gi"}), disk({"size": "1024Mi"}))
        assert bool(drift.conflicts) == (crds is None)


def test_bad_input(load):
    with pytest.raises(setonce.InputError, match=r"setonce.yaml:1: .*did you mean spec\.zone\?"):
        load({"spec.zome": "immutable"})
    with pytest.raises(setonce.InputError, match=r"did you mean Disks\.example\.com\?"):
        load({"spec.zone": "immutable"}, json.loads(json.dumps(CRD).replace("Disk", "Disks")))
    policy = load({"spec.zone": "immutable"})
    with pytest.raises(setonce.InputError, match="desired needs an apiVersion and a kind"):
        policy.compare({"zone": "a"}, {})
    with pytest.raises(setonce.InputError, match="observed must be a mapping, not NoneType"):
        policy.compare(disk({}), None)
    with pytest.raises(setonce.InputError, match="observed: a value of type set is not JSON"):
        policy.compare(disk({}), {"spec": {"zone": {"a"}}})
    with pytest.raises(setonce.InputError, match="record must be"):
        policy.compare(disk({}), {}, record="{}")
