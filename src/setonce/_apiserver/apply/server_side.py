"""Server-side apply with conflicts forced: merge, then drop what only the last manifest set.

Ownership is recorded as values, not as sets of paths: a manager owns what its manifest holds.
Defaults are in no manifest, so they stay for as long as their parent does.
"""

import operator
from collections.abc import Hashable, Sequence

from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, identical, without


class PartlyOwned(dict[str, Json]):
    """A list item or map entry. A manager owns some of its fields, but not the item itself."""


def server_side_merge(
    previous: Object, manifest: Object, live: Object, others: Sequence[Object], schema: Schema
) -> Object:
    merged: Object = _merge(live, manifest, schema)
    if previous != manifest and not _has_the_same_parts(previous, manifest, schema):
        merged = _release(merged, previous, [manifest, *others], schema)
    return merged


def is_granular(value: Json, schema: Schema) -> bool:
    """Tell whether the value's fields or items have owners of their own."""
    if isinstance(value, dict):
        return not schema.atomic_map
    return isinstance(value, list) and schema.list_type != "atomic"


def _merge(live: Json, applied: Json, schema: Schema) -> Json:
    """Merge the applied value into the live one. Return `live` itself if nothing changes."""
    if live == applied and identical(live, applied):
        return live
    if not live or not is_granular(live, schema):
        return applied
    if applied is None:
        return live
    if type(live) is not type(applied):
        return applied
    if isinstance(live, list):
        known = schema.merged_as_is.get(id(applied))
        if known and known[1] is live:
            return live
        items = _merge_items(live, applied, schema)
        if len(items) != len(live) or not all(map(operator.is_, items, live)):
            return items
        schema.merged_as_is.keep(applied, live)
        return live
    changes = {}
    for key, value in applied.items():
        was = live.get(key, ABSENT)
        if was is value:
            continue
        if type(value) is str:
            if was != value:
                changes[key] = value
        elif (merged := _merge(was, value, schema.child(key) or UNTYPED)) is not was:
            changes[key] = merged
    return live | changes if changes else live


def _merge_items(live: list[Json], applied: list[Json], schema: Schema) -> list[Json]:
    """Merge two lists. Applied items get the manifest's order, and the others keep their place."""
    items, keys = schema.items or UNTYPED, [*map(schema.item_key, applied)]
    if keys == [*map(schema.item_key, live)] and len(set(keys)) == len(keys):
        return [*map(_merge, live, applied, [items] * len(keys))]
    wanted, present = _parts(applied, schema), _parts(live, schema)
    pending = list(reversed(wanted))
    shared = [key for key in pending if key in present]
    merged: list[Json] = []

    def take_through(last: Hashable) -> None:
        while pending:
            key = pending.pop()
            merged.append(_merge(present.get(key), wanted[key], items))
            if key == last:
                return

    for item in live:
        key = schema.item_key(item)
        if key not in wanted:
            merged.append(item)
        elif shared and key == shared[-1]:
            take_through(shared.pop())
    take_through(ABSENT)
    return merged


def _parts(value: Json, schema: Schema) -> dict[Hashable, Json]:
    if isinstance(value, list):
        return {schema.item_key(item): item for item in value}
    return value if isinstance(value, dict) else {}


def _has_the_same_parts(previous: Json, manifest: Json, schema: Schema) -> bool:
    """Tell whether only scalars have changed. That is true of most edits, and removes no field."""
    if type(previous) is dict:
        if type(manifest) is not dict or previous.keys() != manifest.keys():
            return False
        for key, was in previous.items():
            now = manifest[key]
            if was is now or type(was) is type(now) is str:
                continue
            if was != now and not _has_the_same_parts(was, now, schema.child(key) or UNTYPED):
                return False
        return True
    if type(previous) is list:
        return (
            type(manifest) is list
            and len(previous) == len(manifest)
            and all(
                was == now
                or (
                    schema.item_key(was) == schema.item_key(now)
                    and _has_the_same_parts(was, now, schema.items or UNTYPED)
                )
                for was, now in zip(previous, manifest, strict=True)
            )
        )
    return not isinstance(previous, dict) and not isinstance(manifest, (dict, list))


def _release(value: Json, previous: Json, owners: list[Json], schema: Schema) -> Json:
    """Remove the fields that the deployer, `owners[0]`, used to own and that now have no owner."""
    if previous == owners[0] or not is_granular(value, schema):
        return value
    is_list = isinstance(value, list)
    parts = _parts(value, schema)
    owned = [_parts(owner, schema) for owner in owners]
    changes: dict[Hashable, Json] = {}
    hollow: list[str] = []
    for key, ours in _parts(previous, schema).items():
        now = owned[0].get(key, ABSENT)
        if key not in parts or ours == now:
            continue
        child = (schema.items if is_list else schema.child(str(key))) or UNTYPED
        if now is not ABSENT and _has_the_same_parts(ours, now, child):
            continue
        named = key in schema.properties
        holders = [held.get(key, ABSENT) for held in owned]
        orphaned = not any(_owns(holder, child, named) for holder in holders)
        if orphaned and _owns(ours, child, named) and _owns(parts[key], child, named):
            changes[key] = ABSENT
        elif (part := _release(parts[key], ours, holders, child)) is not parts[key]:
            changes[key] = part
            if not _owns(part, child, named):
                hollow.append(str(key))
    if not changes:
        return value
    if is_list:
        kept: Json = [changes.get(schema.item_key(item), item) for item in value]
        kept = [item for item in kept if item is not ABSENT]
    else:
        kept = {key: part for key, part in (parts | changes).items() if part is not ABSENT}
        # A field left with only empty keyed lists is removed too, even if the manifest names it. If
        # that leaves nothing, the parent is removed in the same way.
        kept = without(kept, *hollow) or kept
    return kept or None  # not an empty map or list: this is why `a: {}` can be rejected as null


def _owns(value: Json, schema: Schema, named: bool) -> bool:
    """Tell whether a manager that has this value owns the field.

    A declared field is owned through its contents, so an empty keyed list has no owner.
    """
    if value is ABSENT:
        return False
    if not named:
        return not isinstance(value, PartlyOwned)
    if not is_granular(value, schema):
        return True
    if isinstance(value, list):
        return bool(value)
    return not value or any(
        isinstance(part, PartlyOwned)
        or _owns(part, schema.child(key) or UNTYPED, key in schema.properties)
        for key, part in value.items()
    )
