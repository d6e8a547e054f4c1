"""What server-side apply demands of a manifest before it merges anything."""

from collections.abc import Hashable, Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.shapes import duplicate_item, has_type, type_violation, unknown_field
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object
from setonce._findings import Finding


def typing_errors(
    value: Json, schema: Schema, path: FieldPath = (), open_ended: bool = False
) -> Iterator[Finding]:
    """Below a node that preserves unknown fields, every object but metadata is open-ended."""
    if value is None:
        return
    open_ended = open_ended or schema.preserves_unknown
    if not _fits(value, schema):
        yield type_violation(value, schema, path)
    elif isinstance(value, dict):
        yield from _field_errors(value, schema, path, open_ended)
    elif isinstance(value, list) and schema.items:
        if schema.list_type != "atomic":
            yield from _key_errors(value, schema, path)
        for index, item in enumerate(value):
            yield from typing_errors(item, schema.items, (*path, index), open_ended)


def _fits(value: Json, schema: Schema) -> bool:
    if schema.type == "string" and schema.format not in (None, "byte"):
        return not isinstance(value, dict | list)
    return schema.type is None or has_type(value, schema.type.replace("integer", "number"))


def _field_errors(
    fields: Object, schema: Schema, path: FieldPath, open_ended: bool
) -> Iterator[Finding]:
    takes_any = schema.raw.get("additionalProperties", open_ended or not schema.properties)
    for name, value in fields.items():
        if child := schema.child(name):
            is_metadata = schema.embedded_resource and name == "metadata"
            yield from typing_errors(value, child, (*path, name), open_ended and not is_metadata)
        elif not takes_any:
            yield unknown_field((*path, name), schema)


def _key_errors(items: list[Json], schema: Schema, path: FieldPath) -> Iterator[Finding]:
    seen: set[Hashable] = set()
    keyless = schema.item_key(dict.fromkeys(schema.list_map_keys))
    for index, item in enumerate(items):
        key = schema.item_key(item)
        if schema.list_type == "set" and isinstance(item, dict | list | None):
            problem = "server-side apply takes only scalars in a set"
            yield violation("invalid", (*path, index), problem)
        elif schema.list_type == "map" and (item is None or key == keyless):
            problem = f"needs its key: {', '.join(schema.list_map_keys)}"
            yield violation("required", (*path, index), problem)
        elif key in seen:
            yield duplicate_item((*path, index), schema)
        seen.add(key)
