"""Define which changes each mode allows, and pair the old and new values for a path with `[*]`."""

from collections.abc import Callable, Hashable, Iterator

import msgspec

from setonce._fields.comparison import Equivalence, differences, equivalent, is_unset
from setonce._fields.paths import EACH, FieldPath, PathStep, value_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, canonical
from setonce._policy.file_format import Mode


class FieldPair(msgspec.Struct, frozen=True):
    """A field's value before and after. Either may be `ABSENT`."""

    path: FieldPath
    old: Json
    new: Json
    schema: Schema
    item_added: bool = False
    item_removed: bool = False


def pairs(
    old: Json, new: Json, schema: Schema | None, path: FieldPath, rules: Equivalence
) -> Iterator[FieldPair]:
    """Yield a pair for everything that the path matches in either object. Items match by key."""
    return _descend(FieldPair((), old, new, schema or UNTYPED), path, rules)


def _descend(pair: FieldPair, rest: FieldPath, rules: Equivalence) -> Iterator[FieldPair]:
    if not rest:
        yield pair
        return
    schema = pair.schema.child(rest[0]) or UNTYPED
    if rest[0] is not EACH:
        old, new = value_at(pair.old, rest[:1]), value_at(pair.new, rest[:1])
        child = FieldPair(
            (*pair.path, rest[0]), old, new, schema, pair.item_added, pair.item_removed
        )
        yield from _descend(child, rest[1:], rules)
        return
    before, after = _entries(pair.old, pair.schema), _entries(pair.new, pair.schema)
    for key, (step, _) in (before | after).items():
        old, new = (side[key][1] if key in side else ABSENT for side in (before, after))
        # If the path ends at a map's value, an empty value counts as no entry.
        is_item = len(rest) > 1 or isinstance(step, int)
        added = key not in before or (not is_item and is_unset(old, rules))
        removed = key not in after
        child = FieldPair((*pair.path, step), old, new, schema, added, removed)
        yield from _descend(child, rest[1:], rules)


def _entries(collection: Json, schema: Schema) -> dict[Hashable, tuple[PathStep, Json]]:
    if isinstance(collection, dict):
        return {key: (key, value) for key, value in collection.items()}
    items = collection if isinstance(collection, list) else []
    if schema.list_type == "map":
        keys: list[Hashable] = [schema.item_key(item) for item in items]
    else:  # only without a schema: go by the usual key, or else by position
        keys = [canonical(value_at(item, ("name",), index)) for index, item in enumerate(items)]
    entries: dict[Hashable, tuple[PathStep, Json]] = {}
    for index, key in enumerate(keys):
        entries.setdefault(key, (index, items[index]))
    return entries


def permits(mode: Mode, pair: FieldPair, rules: Equivalence) -> bool:
    """Tell whether a mode allows a change.

    An item can always be added. It can be removed only if adding it back could not change the field
    in a way that the mode forbids.
    """
    if pair.item_added:
        return True
    if pair.item_removed and mode in ("immutable", "fixed-keys"):
        return False
    return _MODES[mode](pair.old, pair.new, pair.schema, rules)


def _set_once(old: Json, new: Json, schema: Schema, rules: Equivalence) -> bool:
    return is_unset(old, rules) or equivalent(old, new, schema, rules)


def _append_only(old: Json, new: Json, schema: Schema, rules: Equivalence) -> bool:
    if isinstance(old, dict):
        return all(
            _set_once(value, value_at(new, (key,)), schema.child(key) or UNTYPED, rules)
            for key, value in old.items()
        )
    if not isinstance(old, list):
        return old is None or _set_once(old, new, schema, rules)
    new = new if isinstance(new, list) else []
    if ignores_order(schema, rules):
        # The only differences may be new items, each of which is reported as a whole.
        found = differences(old, new, schema, rules)
        return all(len(each.path) == 1 and each.old is ABSENT for each in found)
    return equivalent(old, new[: len(old)], schema, rules)


def _fixed_keys(old: Json, new: Json, schema: Schema, rules: Equivalence) -> bool:
    def keys(value: Json) -> set[Hashable]:
        if isinstance(value, list) and schema.list_type == "set":
            return set(map(canonical, value))
        return set(_entries(value, schema))

    return keys(old) == keys(new)


def _grow_only(old: Json, new: Json, schema: Schema, rules: Equivalence) -> bool:
    def size(value: Json) -> Json:
        if is_unset(value, rules):
            return None
        is_number = schema.type in ("integer", "number") and isinstance(value, int | float)
        return value if is_number else parse_quantity(value)

    before, after = size(old), size(new)
    return before is None or (after is not None and after >= before)


def ignores_order(schema: Schema, rules: Equivalence) -> bool:
    by_schema = Equivalence.LIST_TYPES in rules and schema.list_type != "atomic"
    return by_schema or Equivalence.UNORDERED in rules


_MODES: dict[Mode, Callable[[Json, Json, Schema, Equivalence], bool]] = {
    "immutable": equivalent,
    "set-once": _set_once,
    "append-only": _append_only,
    "fixed-keys": _fixed_keys,
    "grow-only": _grow_only,
}
