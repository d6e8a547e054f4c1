"""Check a manifest's types, as server-side apply does before it merges anything."""

from collections.abc import Hashable, Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.shapes import duplicate_item, has_type, type_violation, unknown_field
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object
from setonce._findings import Finding


def typing_errors(manifest: Object, schema: Schema) -> list[Finding]:
    found: list[Finding] = []
    _check(manifest, schema, (), False, found)
    return found


def _check(
    value: Json, schema: Schema, path: FieldPath, open_ended: bool, found: list[Finding]
) -> None:
    """Add the value's type errors to `found`.

    Below a node that preserves unknown fields, every object except metadata allows any field.
    """
    open_ended = open_ended or schema.preserves_unknown
    if type(value) is dict and schema.type in ("object", None):
        properties, values = schema.properties, schema.values
        for name, field in value.items():
            child = properties.get(name) or values
            if child is None:
                if not schema.raw.get("additionalProperties", open_ended or not properties):
                    found.append(unknown_field((*path, name), schema))
            elif type(field) is not child.plain_type and (
                open_ended or id(field) not in child.well_typed
            ):
                is_metadata, count = schema.embedded_resource and name == "metadata", len(found)
                _check(field, child, (*path, name), open_ended and not is_metadata, found)
                if len(found) == count and not open_ended:
                    child.well_typed.keep(field)
    elif type(value) is list and schema.items:
        if schema.list_type != "atomic":
            found += _key_errors(value, schema, path)
        for index, item in enumerate(value):
            _check(item, schema.items, (*path, index), open_ended, found)
    elif value is not None and not _fits(value, schema):
        found.append(type_violation(value, schema, path))


def _fits(value: Json, schema: Schema) -> bool:
    if schema.type == "string" and schema.format not in (None, "byte"):
        return not isinstance(value, dict | list)
    return schema.type is None or has_type(value, schema.type.replace("integer", "number"))


def _key_errors(items: list[Json], schema: Schema, path: FieldPath) -> Iterator[Finding]:
    seen: set[Hashable] = set()
    for index, item in enumerate(items):
        key = schema.item_key(item) if len(items) > 1 else None
        if schema.list_type == "set" and isinstance(item, dict | list | None):
            problem = "server-side apply takes only scalars in a set"
            yield violation("invalid", (*path, index), problem)
        elif schema.list_type == "map" and not _has_a_key(item, schema):
            problem = f"needs its key: {', '.join(schema.list_map_keys)}"
            yield violation("required", (*path, index), problem)
        elif key in seen:
            yield duplicate_item((*path, index), schema)
        seen.add(key)


def _has_a_key(item: Json, schema: Schema) -> bool:
    """Tell whether a list item has a key. Null counts, and a wrong type is reported elsewhere."""
    if not isinstance(item, dict):
        return item is not None
    defaults = schema.items.defaults if schema.items else {}
    keys = schema.list_map_keys
    return not (item.keys().isdisjoint(keys) and defaults.keys().isdisjoint(keys))
