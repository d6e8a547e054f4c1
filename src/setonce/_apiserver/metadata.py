"""`metadata`, which is the same for every kind."""

import functools
from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._fields import names
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object
from setonce._findings import Finding
from setonce._kube.objects import LAST_APPLIED

_DELETION = ("deletionTimestamp", "deletionGracePeriodSeconds")
SERVER_SET = {
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    *_DELETION,
    "managedFields",
    "selfLink",
}
_USUAL = {"name", "namespace", "labels"}
_MAX_ANNOTATION_BYTES = 256 * 1024

# The same labels come up on object after object.
_key_problems = functools.lru_cache(maxsize=4096)(names.qualified_name)
_value_problems = functools.lru_cache(maxsize=4096)(names.label_value)

_TEXT = {"type": "string"}
_TEXT_MAP = {"type": "object", "additionalProperties": _TEXT}
_OWNER_IDENTITY = ("apiVersion", "kind", "name", "uid")
_OWNER = {
    "type": "object",
    "x-kubernetes-map-type": "atomic",
    "properties": dict.fromkeys(_OWNER_IDENTITY, _TEXT)
    | {flag: {"type": "boolean"} for flag in ("controller", "blockOwnerDeletion")},
}
RAW_SCHEMA: Object = {
    "type": "object",
    "properties": {
        **dict.fromkeys(["name", "generateName", "namespace", "uid", "resourceVersion"], _TEXT),
        **dict.fromkeys(["selfLink", "creationTimestamp", "deletionTimestamp"], _TEXT),
        "generation": {"type": "integer"},
        "deletionGracePeriodSeconds": {"type": "integer"},
        "labels": _TEXT_MAP,
        "annotations": _TEXT_MAP,
        "finalizers": {"type": "array", "items": _TEXT, "x-kubernetes-list-type": "set"},
        "ownerReferences": {
            "type": "array",
            "items": _OWNER,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["uid"],
        },
        "managedFields": {"type": "array", "items": {"x-kubernetes-preserve-unknown-fields": True}},
    },
}
SCHEMA = Schema(RAW_SCHEMA)


def is_export(obj: Object) -> bool:
    """Tell whether the object was read from a cluster rather than written by someone."""
    metadata = obj["metadata"]
    return bool(
        metadata.get("uid") or metadata.get("resourceVersion") or metadata.get("managedFields")
    )


def text_map(metadata: Json, name: str) -> dict[str, str]:
    """Return the labels or annotations, without any whose value is not a string."""
    entries = metadata.get(name) if isinstance(metadata, dict) else None
    if not isinstance(entries, dict):
        return {}
    return {key: value for key, value in entries.items() if isinstance(value, str)}


def carry_over(new: Object, old: Object | None) -> Object:
    """Return the new object with the metadata that only the server sets."""
    if SERVER_SET.isdisjoint(new["metadata"]) and SERVER_SET.isdisjoint((old or new)["metadata"]):
        return new
    metadata = {key: value for key, value in new["metadata"].items() if key not in SERVER_SET}
    if old is not None:
        metadata |= {key: new["metadata"][key] for key in _DELETION if key in new["metadata"]}
        metadata |= {key: value for key, value in old["metadata"].items() if key in SERVER_SET}
    return {**new, "metadata": metadata}


def validate(new: Json, old: Json, path: FieldPath = ("metadata",)) -> Iterator[Finding]:
    """Validate labels, annotations, finalizers and owners. Decoding has reported wrong types."""
    if not isinstance(new, dict):
        return
    for key, value in text_map(new, "labels").items():
        for problem in _key_problems(key):
            yield violation("invalid", (*path, "labels", key), f"the key {problem}")
        for problem in _value_problems(value):
            yield violation("invalid", (*path, "labels", key), problem)
    if new.keys() <= _USUAL:
        return
    for name in _DELETION if old else ():
        if new.get(name) is not None and name not in old:
            yield violation("immutable", (*path, name), "can be set only by a deletion")
    if annotations := text_map(new, "annotations"):
        yield from validate_annotations(annotations, (*path, "annotations"))
    if finalizers := _items(new, "finalizers"):
        yield from _validate_finalizers(finalizers, old, (*path, "finalizers"))
    if owners := _items(new, "ownerReferences"):
        yield from _validate_owners(owners, (*path, "ownerReferences"))


def _items(metadata: Json, name: str) -> list[Json]:
    items = metadata.get(name) if isinstance(metadata, dict) else None
    return items if isinstance(items, list) else []


def validate_annotations(annotations: dict[str, str], path: FieldPath) -> Iterator[Finding]:
    for key in annotations:
        for problem in _key_problems(key.lower()):
            yield violation("invalid", (*path, key), f"the key {problem}")
    size = sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items())
    if size > _MAX_ANNOTATION_BYTES:
        message = f"must be at most {_MAX_ANNOTATION_BYTES} bytes in all"
        if LAST_APPLIED in annotations:
            message += "; client-side apply copies the whole manifest there"
        yield violation("too-large", path, message)


def _validate_finalizers(finalizers: list[Json], old: Json, path: FieldPath) -> Iterator[Finding]:
    being_deleted = isinstance(old, dict) and old.get("deletionTimestamp")
    for index, finalizer in enumerate(finalizers):
        for problem in names.qualified_name(str(finalizer or "")):
            yield violation("invalid", (*path, index), problem)
        if being_deleted and finalizer not in _items(old, "finalizers"):
            yield violation("invalid", (*path, index), "cannot be added during deletion")
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        yield violation("invalid", path, "cannot hold both orphan and foregroundDeletion")


def _validate_owners(owners: list[Json], path: FieldPath) -> Iterator[Finding]:
    owners = [owner if isinstance(owner, dict) else {} for owner in owners]
    for index, owner in enumerate(owners):
        for name in _OWNER_IDENTITY:
            if not owner.get(name):
                yield violation("required", (*path, index, name), "is required")
        version = str(owner.get("apiVersion") or "v1")
        if version.count("/") > 1 or version.endswith("/"):
            message = "must be VERSION or GROUP/VERSION"
            yield violation("invalid", (*path, index, "apiVersion"), message)
        if (owner.get("apiVersion"), owner.get("kind")) == ("v1", "Event"):
            yield violation("invalid", (*path, index, "kind"), "cannot be Event")
    if sum(owner.get("controller") is True for owner in owners) > 1:
        yield violation("invalid", path, "can have only one controller")
