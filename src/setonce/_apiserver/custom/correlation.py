"""Match new values with old ones, and tell which are unchanged. Ratcheting depends on this."""

from collections.abc import Iterator

from setonce._fields.paths import PathStep
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, identical

NEVER_RATCHETED = (("apiVersion",), ("kind",))
STATUS_RATCHETS_SINCE = 33
"""Before this minor version, `/status` rejects an invalid value even if it is unchanged."""


def children(new: Json, old: Json, schema: Schema) -> Iterator[tuple[PathStep, Json, Json, Schema]]:
    """Yield each field or item of `new` that has a schema, with its old value or `ABSENT`.

    Values are matched by property, map key and list-map key, and never by position.
    """
    if isinstance(new, dict):
        before = old if isinstance(old, dict) else {}
        properties, values = schema.properties, schema.values
        for name, value in new.items():
            if child := properties.get(name) or values:
                yield name, value, before.get(name, ABSENT), child
    elif isinstance(new, list) and schema.items:
        keyed = schema.list_type == "map" and isinstance(old, list)
        # The first of several items with one key is the one that counts.
        olds = [item for item in reversed(old) if _has_key(item, schema)] if keyed else []
        by_key = {schema.item_key(item): item for item in olds}
        for index, item in enumerate(new):
            was = by_key.get(schema.item_key(item), ABSENT) if by_key else ABSENT
            yield index, item, was, schema.items


def _has_key(item: Json, schema: Schema) -> bool:
    """Tell whether an item has all its keys. One stored before its list had keys may not."""
    return isinstance(item, dict) and all(
        isinstance(item.get(name), str | int | float) for name in schema.list_map_keys
    )


def is_unchanged(new: Json, old: Json, schema: Schema) -> bool:
    """Compare two values as the server does. A value without a schema always counts as changed."""
    if isinstance(new, dict) or (isinstance(new, list) and schema.list_type == "map"):
        if type(old) is not type(new) or len(old) != len(new):
            return False
        matched = 0
        for _, part, was, child in children(new, old, schema):
            if not (part == was if type(part) is str else is_unchanged(part, was, child)):
                return False
            matched += 1
        return matched == len(new)
    return identical(new, old)
