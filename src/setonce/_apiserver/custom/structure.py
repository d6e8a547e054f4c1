"""Checks beside the schema's keywords: list types, embedded resources and the scale paths."""

from collections.abc import Hashable, Iterator

from setonce._apiserver import metadata
from setonce._apiserver.answers import violation
from setonce._apiserver.custom.correlation import children
from setonce._apiserver.custom.definitions import Scale
from setonce._apiserver.shapes import duplicate_item, has_type
from setonce._fields import names
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding

_MAX_REPLICAS = 2**31 - 1


def violations(
    new: Object, old: Object | None, schema: Schema, subresource: str = ""
) -> Iterator[Finding]:
    repeated: list[Finding] = []
    for path, value, node in _containers(new, schema, ()):
        repeated += _duplicates(path, value, node)
        if node.embedded_resource and isinstance(value, dict) and not subresource:
            yield from _resource_violations(value, path)
    # If the old object has a duplicate anywhere, the server allows all duplicates in the new one.
    if repeated and not any(any(_duplicates(*part)) for part in _containers(old, schema, ())):
        yield from repeated


def _containers(
    value: Json, schema: Schema, path: FieldPath
) -> Iterator[tuple[FieldPath, Json, Schema]]:
    for step, part, _, child in children(value, ABSENT, schema):
        if isinstance(part, (dict, list)):
            yield (*path, step), part, child
            yield from _containers(part, child, (*path, step))


def _duplicates(path: FieldPath, items: Json, schema: Schema) -> Iterator[Finding]:
    if isinstance(items, list) and schema.list_type != "atomic":
        seen: set[Hashable] = set()
        for index, key in enumerate(map(schema.item_key, items)):
            if key in seen:
                yield duplicate_item((*path, index), schema)
            seen.add(key)


def _resource_violations(resource: Object, path: FieldPath) -> Iterator[Finding]:
    for name in "apiVersion", "kind":
        value = resource.get(name)
        if not value or not isinstance(value, str):
            yield violation("required", (*path, name), "is required in an embedded resource")
        elif value.count("/") > 1 if name == "apiVersion" else names.dns1035_label(value.lower()):
            yield violation("invalid", (*path, name), f"is not a valid {name}")
    meta, path = resource.get("metadata"), (*path, "metadata")
    yield from metadata.validate(meta, None, path)
    name = str(value_at(meta, ("name",), ""))
    if name in (".", "..") or "/" in name or "%" in name:
        yield violation("invalid", (*path, "name"), "must be usable as part of a URL's path")
    namespace = str(value_at(meta, ("namespace",), None) or "")
    for problem in names.dns1123_label(namespace) if namespace else ():
        yield violation("invalid", (*path, "namespace"), problem)


def scale_violations(obj: Object, scale: Scale, subresource: str = "") -> Iterator[Finding]:
    in_spec = [] if subresource == "status" else [scale.spec_replicas_path]
    for text in *in_spec, scale.status_replicas_path:
        path = tuple(text.removeprefix(".").split("."))
        replicas = value_at(obj, path, 0)
        if not (has_type(replicas, "integer") and 0 <= replicas <= _MAX_REPLICAS):
            message = f"is a replica count, so it must be a whole number from 0 to {_MAX_REPLICAS}"
            yield violation("invalid", path, message)
