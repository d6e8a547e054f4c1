"""Client-side apply for built-in kinds: a three-way strategic merge patch.

The patch is computed in full, as kubectl does, and then applied, as the server does. That matters
if a list repeats its merge key, as in a Service with the same port for TCP and UDP. Each item is
compared with its own counterpart, but is patched into the first item with its key.
"""

from collections import defaultdict
from collections.abc import Hashable

import msgspec

from setonce._apiserver.answers import BAD_REQUEST, NoAnswerError, violation
from setonce._apiserver.apply.merge_patch import without_nulls
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, canonical, identical

_STRATEGY = "x-kubernetes-patch-strategy"
_MERGE_KEY = "x-kubernetes-patch-merge-key"


class _FieldsPatch(msgspec.Struct):
    changes: Object
    """For each field: a nested patch, a value to set, or None to delete it."""
    retained: list[str] | None = None
    """The only fields that stay, where an object holds one of several alternatives."""
    identity: Object = {}
    """A list item's merge key."""


class _ItemsPatch(msgspec.Struct):
    changes: list[tuple[Hashable, Json]]
    deleted: set[Hashable]
    order: list[Hashable]


def strategic_merge(
    previous: Object, manifest: Object, live: Object, schema: Schema
) -> Object | None:
    """Return the live object after the patch, or None if kubectl has no patch to send."""
    patch = _fields_patch(previous, manifest, live, schema, (), retains=False)
    return None if patch is None else _patched_fields(live, patch, schema)


def _fields_patch(
    previous: Json, wanted: Object, live: Object, schema: Schema, path: FieldPath, retains: bool
) -> _FieldsPatch | None:
    previous = previous if isinstance(previous, dict) else {}
    changes: Object = {}
    if not previous.keys() <= wanted.keys():
        changes = {name: None for name in previous if name not in wanted}
    for name, value in wanted.items():
        current, shape = live.get(name, ABSENT), type(value)
        if current is value and (shape is str or previous.get(name) is value):
            continue
        if shape is not type(current):
            changes[name] = value
        elif shape is not dict and shape is not list:
            if value != current:
                changes[name] = value
        elif value != current or value != previous.get(name):
            child = schema.child(name) or UNTYPED
            patch = _nested_patch(previous.get(name), value, current, child, (*path, name))
            if patch is not None:
                changes[name] = patch
    retained = [name for name, value in wanted.items() if value is not None] if retains else None
    if retained and (changes or live.keys() - wanted.keys()):
        return _FieldsPatch(changes, retained)
    return _FieldsPatch(changes) if changes else None


def _nested_patch(
    previous: Json, wanted: Json, live: Json, schema: Schema, path: FieldPath
) -> Json:
    strategy = schema.raw.get(_STRATEGY, "")
    if isinstance(wanted, dict) and strategy != "replace":
        return _fields_patch(previous, wanted, live, schema, path, "retainKeys" in strategy)
    if "merge" in strategy and live:
        return _items_patch(previous, wanted, live, schema, path)
    return None if identical(wanted, live) else wanted


def _items_patch(
    previous: Json, wanted: list[Json], live: list[Json], schema: Schema, path: FieldPath
) -> _ItemsPatch | None:
    previous = previous if isinstance(previous, list) else []
    order, live_order = _keys(wanted, schema, path), _keys(live, schema, path)
    previous_order = order if previous is wanted else _keys(previous, schema, path)
    changes: list[tuple[Hashable, Json]] = []
    if order == live_order == previous_order and len(set(order)) == len(order):
        for index, key in reversed([*enumerate(order)]):
            at = (*path, index)
            if patch := _item_patch(previous[index], wanted[index], live[index], schema, at):
                changes.append((key, patch))
        return _ItemsPatch(changes[::-1], set(), order) if changes else None
    unpaired_previous, unpaired_live = _by_key(previous_order, previous), _by_key(live_order, live)
    # kubectl's sort reverses the items that share a key, so they are paired from the last one.
    for index in reversed(range(len(wanted))):
        key, item = order[index], wanted[index]
        was = unpaired_previous[key].pop() if unpaired_previous[key] else None
        if not unpaired_live[key]:
            changes.append((key, item))
        elif patch := _item_patch(was, item, unpaired_live[key].pop(), schema, (*path, index)):
            changes.append((key, patch))
    deleted = {key for key, items in unpaired_previous.items() if items}
    if not changes and not deleted and order == live_order:
        return None
    changes = [(key, change) for key, change in changes if key not in deleted or _deletes(change)]
    changes.sort(key=lambda change: order.index(change[0]))
    if not _follows(order, changes):
        problem = f"repeats a {schema.raw.get(_MERGE_KEY, 'value')}, so it cannot be patched"
        raise NoAnswerError(violation("duplicate", path, problem), BAD_REQUEST)
    return _ItemsPatch(changes, deleted, order)


def _item_patch(
    previous: Json, wanted: Json, live: Json, of_list: Schema, path: FieldPath
) -> _FieldsPatch | None:
    if not isinstance(live, dict):
        return None
    retains = "retainKeys" in of_list.raw[_STRATEGY]
    patch = _fields_patch(previous, wanted, live, of_list.items or UNTYPED, path, retains)
    if patch and (name := of_list.raw.get(_MERGE_KEY)):
        patch.identity = {name: wanted[name]}
    return patch


def _deletes(patch: Json) -> bool:
    """Tell whether a patch deletes a field.

    Deleting one item deletes all items with its key. Only such a patch then creates a new item.
    """
    return isinstance(patch, _FieldsPatch) and None in patch.changes.values()


def _follows(order: list[Hashable], changes: list[tuple[Hashable, Json]]) -> bool:
    """Tell whether the changes follow the manifest's order.

    kubectl computes deletions separately, and merges the other changes into them by key.
    """
    checked = [change for change in changes if not _only_deletes(change[1])] or changes
    remaining = iter(order)
    return all(key in remaining for key, _ in checked)


def _only_deletes(patch: Json) -> bool:
    if isinstance(patch, _ItemsPatch):
        return all(_only_deletes(change) for _, change in patch.changes)
    if isinstance(patch, _FieldsPatch):
        return all(map(_only_deletes, patch.changes.values()))
    return patch is None


def _keys(items: list[Json], schema: Schema, path: FieldPath) -> list[Hashable]:
    name = schema.raw.get(_MERGE_KEY)
    if name is None:
        return [canonical(item) for item in items]
    try:
        return [str(item[name]) for item in items]
    except (KeyError, TypeError):
        index = next(i for i, it in enumerate(items) if not (isinstance(it, dict) and name in it))
        problem = f"needs a {name} for client-side apply to merge it by"
        raise NoAnswerError(violation("required", (*path, index), problem), BAD_REQUEST) from None


def _by_key(keys: list[Hashable], items: list[Json]) -> dict[Hashable, list[Json]]:
    grouped: dict[Hashable, list[Json]] = defaultdict(list)
    for key, item in zip(keys, items, strict=True):
        grouped[key].append(item)
    return grouped


def _patched(live: Json, patch: Json, schema: Schema) -> Json:
    if isinstance(patch, _FieldsPatch):
        return _patched_fields(live if isinstance(live, dict) else {}, patch, schema)
    if isinstance(patch, _ItemsPatch):
        return _patched_items(live if isinstance(live, list) else [], patch, schema)
    return patch if isinstance(live, list) and isinstance(patch, list) else without_nulls(patch)


def _patched_fields(live: Object, patch: _FieldsPatch, schema: Schema) -> Object:
    fields = patch.identity | live
    for name in live.keys() - patch.retained if patch.retained else ():
        del fields[name]
    for name, change in patch.changes.items():
        if change is None:
            fields.pop(name, None)
        elif type(change) is str:
            fields[name] = change
        else:
            fields[name] = _patched(live.get(name), change, schema.child(name) or UNTYPED)
    return fields


def _patched_items(live: list[Json], patch: _ItemsPatch, schema: Schema) -> list[Json]:
    keys = _keys(live, schema, ())
    entries = [entry for entry in zip(keys, live, strict=True) if entry[0] not in patch.deleted]
    for key, change in patch.changes:
        index = next((i for i, entry in enumerate(entries) if entry[0] == key), None)
        if index is None:
            is_patch = isinstance(change, _FieldsPatch)
            entries.append((key, _patched({}, change, UNTYPED) if is_patch else change))
        else:
            fields = _FieldsPatch(change) if isinstance(change, dict) else change
            entries[index] = key, _patched(entries[index][1], fields, schema.items or UNTYPED)
    return _in_order(entries, patch.order, keys)


def _in_order(
    entries: list[tuple[Hashable, Json]], order: list[Hashable], live_order: list[Hashable]
) -> list[Json]:
    """Put the manifest's items in its order. Every other item stays before those it preceded."""
    if order == [key for key, _ in entries] and len(set(order)) == len(order):
        return [item for _, item in entries]
    ours = sorted((e for e in entries if e[0] in order), key=lambda entry: order.index(entry[0]))
    theirs = [entry for entry in entries if entry[0] not in order]
    items = []
    for key, item in ours:
        place = live_order.index(key) if key in live_order else 0
        while theirs and live_order.index(theirs[0][0]) < place:
            items.append(theirs.pop(0)[1])
        items.append(item)
    return items + [item for _, item in theirs]
