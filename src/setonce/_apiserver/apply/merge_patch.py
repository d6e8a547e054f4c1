"""Client-side apply for kinds without patch strategies: a three-way JSON merge patch.

Lists are replaced whole. Null in a patch deletes, so a null can't be written this way.
"""

import msgspec

from setonce._fields.values import ABSENT, Json, Object, identical


def three_way_merge(previous: Object, manifest: Object, live: Object) -> Object | None:
    """Return the live object after the patch, or None if kubectl has no patch to send."""
    deletions = _only(patch_between(previous, manifest), nulls=True)
    changes = _only(patch_between(live, manifest), nulls=False)
    if not deletions and not changes:
        return None
    return _patched(live, _combined(deletions, changes))


def patch_between(before: Object, after: Object) -> Object:
    patch: Object = dict.fromkeys(key for key in before if key not in after)
    for key, value in after.items():
        was = before.get(key, ABSENT)
        if identical(was, value):
            continue
        both_maps = isinstance(was, dict) and isinstance(value, dict)
        patch[key] = patch_between(was, value) if both_maps else value
    return patch


def _only(patch: Object, *, nulls: bool) -> Object:
    """Return only the deletions in a patch, or everything except them."""
    kept: Object = {}
    for key, value in patch.items():
        if isinstance(value, dict) and value:
            if inner := _only(value, nulls=nulls):
                kept[key] = inner
        elif (value is None) == nulls:
            kept[key] = value
    return kept


def _combined(deletions: Object, changes: Object) -> Object:
    # kubectl joins the two by applying one to the other, which drops the nulls inside lists.
    return deletions | {
        key: _combined(deletions[key], value)
        if isinstance(deletions.get(key), dict) and isinstance(value, dict)
        else without_nulls(value)
        for key, value in changes.items()
    }


def _patched(live: Object, patch: Object) -> Object:
    result = dict(live)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(live.get(key), dict):
            result[key] = _patched(live[key], value)
        else:
            result[key] = without_nulls(value)
    return result


def without_nulls(value: Json) -> Json:
    if not isinstance(value, (dict, list)) or b"null" not in msgspec.json.encode(value):
        return value
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return [without_nulls(item) for item in value]
