"""Write the CEL loops that compare two lists. Both lists must be present."""

from typing import Protocol

from setonce._enforcement.expressions.logic import (
    FALSE,
    all_of,
    any_of,
    equal,
    for_all,
    for_some,
)
from setonce._enforcement.expressions.references import Names, Reference
from setonce._enforcement.expressions.traits import Traits, own_defect

_TWO_VARIABLES_SINCE = 34
_BASE = 32


class ItemComparer(Protocol):
    """Writes the comparison of two items."""

    traits: Traits
    names: Names

    def same(self, old: Reference, new: Reference) -> str: ...


def starts_with(comparer: ItemComparer, old: Reference, new: Reference) -> str | None:
    """Require each old item to equal the new item at its index. The new list must not be shorter.

    Return None if the engine has no way to loop over the indexes.
    """
    dialect, most = comparer.traits.dialect, old.schema.raw.get("maxItems", _BASE + 1)
    size = f"size({old.value})"
    with comparer.names as number:
        index = f"i{number}"
        if dialect.minor >= _TWO_VARIABLES_SINCE:
            same = comparer.same(old.item(f"o{number}"), new.item(f"{new.value}[{index}]"))
            return for_all(old.value, f"{index}, o{number}", same)
        if most > _BASE and dialect.in_crd:
            return None
        same = comparer.same(*(side.item(f"{side.value}[{index}]") for side in (old, new)))
    body = any_of(f"{index} >= {size}", same)
    if dialect.in_crd:
        return for_all(str(list(range(max(most, 1)))), index, body)
    # Build each index from three digits. That covers more items than the cost limit allows.
    digits, high, middle = f"d{number}", f"h{number}", f"m{number}"
    start = f"({high} * {_BASE} + {middle}) * {_BASE}"
    body = for_all(f"{digits}.map(x, {start} + x)", index, body)
    body = for_all(digits, middle, any_of(f"{start} >= {size}", body))
    body = for_all(digits, high, any_of(f"{high} * {_BASE**2} >= {size}", body))
    return all_of(f"{size} <= {_BASE**3}", for_all(f"[{list(range(_BASE))}]", digits, body))


def same_items(comparer: ItemComparer, old: Reference, new: Reference) -> str:
    return all_of(equal(f"size({old.value})", f"size({new.value})"), holds_all(comparer, old, new))


def holds_all(comparer: ItemComparer, old: Reference, new: Reference) -> str:
    """Require each old item to have its own equal item in the new list, in any order."""
    traits = comparer.traits
    with comparer.names as number:
        was, now = old.item(f"o{number}"), new.item(f"n{number}")
        keyed = bool(old.schema.list_map_keys) and all(
            traits.is_native(was.field(key).schema) for key in old.schema.list_map_keys
        )
        same = all_of(same_key(old, was, now) if keyed else "true", comparer.same(was, now))
    if not traits.has_distinct_items(old.schema):
        counts = f"[{old.dynamic}, {new.dynamic}].map(l, size(l.filter({now.value}, {same})))"
        return for_all(old.value, was.value, f"[{counts}].all(c, c[0] <= c[1])")
    if same == equal(was.value, now.value):
        return for_all(old.value, was.value, f"{was.value} in {new.dynamic}")
    found = any_of(is_unchanged(comparer, was, new), for_some(new.value, now.value, same))
    return for_all(old.value, was.value, found)


def is_unchanged(comparer: ItemComparer, item: Reference, others: Reference) -> str:
    """Test whether an item is in a list. In an admission policy this costs 1 for any length."""
    return FALSE if comparer.traits.dialect.in_crd else f"{item.value} in {others.dynamic}"


def same_key(parent: Reference, was: Reference, now: Reference) -> str:
    keys = parent.schema.list_map_keys
    if not keys:
        return was.identical(now)
    return all_of(*(was.field(key).identical(now.field(key)) for key in keys))


def keeps_keys(comparer: ItemComparer, old: Reference, new: Reference) -> str:
    """Require each old item's key, or each old member of a set, to be in the new list."""
    if merges(comparer, old):
        return equal(f"size({new.value} + {old.value})", f"size({new.value})")
    with comparer.names as number:
        was, now = old.item(f"o{number}"), new.item(f"n{number}")
    found = for_some(new.value, now.value, same_key(old, was, now))
    return for_all(old.value, was.value, any_of(is_unchanged(comparer, was, new), found))


def merges(comparer: ItemComparer, field: Reference) -> bool:
    """Tell whether `+` merges such lists by key, at a cost that does not need `maxItems`."""
    is_keyed = comparer.traits.dialect.in_crd and field.schema.list_type != "atomic"
    return is_keyed and not own_defect(field.schema)
