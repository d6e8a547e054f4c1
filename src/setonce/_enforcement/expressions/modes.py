"""Write `_policy.modes` in CEL, as conditions that are true if a mode allows a change."""

from collections.abc import Callable
from functools import partial

from setonce._enforcement.expressions import lists
from setonce._enforcement.expressions.equality import (
    QUANTITIES_SINCE,
    Comparer,
    compare_quantities,
    is_quantity,
)
from setonce._enforcement.expressions.logic import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    equal,
    for_all,
    for_some,
    negated,
)
from setonce._enforcement.expressions.references import InexpressibleError, Missing, Reference
from setonce._fields.paths import EACH, FieldPath
from setonce._policy.file_format import Mode
from setonce._policy.modes import ignores_order

ModeTest = Callable[[Reference, Reference], str]
"""Writes a condition on a field's old and new value. The new one is `Missing` if its item is gone.
"""


def at_each(
    comparer: Comparer, old: Reference, new: Reference, path: FieldPath, holds: ModeTest
) -> str:
    """Require `holds` for every value that the path matches in the old object."""
    if EACH not in path:
        return holds(old.at(path), new.at(path))
    split = path.index(EACH)
    old, new, rest = old.at(path[:split]), new.at(path[:split]), path[split + 1 :]
    with comparer.names as number:
        variable = f"o{number}" if old.schema.items else f"k{number}"
        was = old.item(variable) if old.schema.items else old.own_entry(variable)
        now = new.item(f"n{number}") if old.schema.items else new.entry(variable)
        may_go = at_each(comparer, was, Missing(was.schema), rest, holds)
        kept = FALSE if isinstance(new, Missing) else at_each(comparer, was, now, rest, holds)
        no_entry = FALSE if rest or old.schema.items else comparer.unset(was)
    stays, unchanged = now.exists, FALSE
    if old.schema.items and not isinstance(new, Missing):
        same_key = lists.same_key(old, was, now)
        stays = all_of(new.present, for_some(new.value, now.value, same_key))
        kept = all_of(new.present, for_some(new.value, now.value, all_of(same_key, kept)))
        unchanged = all_of(new.present, lists.is_unchanged(comparer, was, new))
    elif not old.schema.items:
        kept = all_of(stays, kept)
    body = any_of(unchanged, no_entry, kept, all_of(may_go, negated(stays)))
    return any_of(negated(old.present), for_all(old.value, variable, body))


def permits(mode: Mode, comparer: Comparer, old: Reference, new: Reference) -> str:
    if isinstance(new, Missing) and mode in ("immutable", "fixed-keys"):
        return FALSE
    return _MODES[mode](comparer, old, new)


def set_once(comparer: Comparer, old: Reference, new: Reference) -> str:
    unset, schema = comparer.unset(old), old.schema
    if comparer.traits.is_native(schema) and comparer.traits.dialect.in_crd:
        return any_of(unset, all_of(new.present, equal(new.value, old.value)))
    return any_of(unset, comparer.same(old, new))


def _append_only(comparer: Comparer, old: Reference, new: Reference) -> str:
    if old.schema.type == "object":
        return all_of(
            comparer.each_property([old, new], partial(set_once, comparer)),
            comparer.each_entry(old, lambda k: set_once(comparer, old.own_entry(k), new.entry(k))),
        )
    kept = FALSE if isinstance(new, Missing) else _keeps_items(comparer, old, new)
    shortcut = FALSE if comparer.traits.dialect.in_crd else old.identical(new)
    return any_of(comparer.holds_nothing(old), shortcut, all_of(new.present, kept))


def _keeps_items(comparer: Comparer, old: Reference, new: Reference) -> str:
    if lists.merges(comparer, old) and not comparer.unrolls(old):
        if old.schema.list_type == "set":
            return comparer.native(old, lists.keeps_keys(comparer, old, new))
        return comparer.native(old, equal(f"{new.value} + {old.value}", new.value))
    if ignores_order(old.schema, comparer.traits.rules):
        return lists.holds_all(comparer, old, new)
    in_order = lists.starts_with(comparer, old, new)
    if in_order is None:
        raise InexpressibleError("before 1.34 a CRD rule cannot loop over a long list in order")
    return all_of(f"size({new.value}) >= size({old.value})", in_order)


def _fixed_keys(comparer: Comparer, old: Reference, new: Reference) -> str:
    def kept(source: Reference, target: Reference) -> str:
        if source.schema.items:
            return lists.keeps_keys(comparer, source, target)
        with comparer.names as number:
            return for_all(source.value, f"k{number}", f"k{number} in {target.dynamic}")

    same_size = equal(f"size({old.value})", f"size({new.value})")
    # The lists of built-in kinds can repeat a key, so comparing sizes is not enough.
    none_added = kept(new, old) if comparer.traits.dialect.built_in else same_size
    return any_of(
        all_of(comparer.holds_nothing(old), comparer.holds_nothing(new)),
        all_of(old.present, new.present, none_added, kept(old, new)),
    )


def _grow_only(comparer: Comparer, old: Reference, new: Reference) -> str:
    if old.schema.type in ("integer", "number"):
        comparable, grown = TRUE, f"{new.dynamic} >= {old.dynamic}"
    elif comparer.traits.dialect.minor < QUANTITIES_SINCE:
        raise InexpressibleError(f"CEL has no quantities before 1.{QUANTITIES_SINCE}")
    else:
        comparable, grown = is_quantity(old), compare_quantities(new, old, ">=")
    return any_of(
        negated(old.present),
        _is_zero(comparer, old),
        negated(comparable),
        all_of(new.present, negated(_is_zero(comparer, new)), grown),
    )


def _is_zero(comparer: Comparer, field: Reference) -> str:
    zeros = [zero for zero in comparer.traits.zeros(field.schema) if zero in ("0", "0.0")]
    return any_of(*(equal(field.dynamic, zero) for zero in zeros))


_MODES: dict[Mode, Callable[[Comparer, Reference, Reference], str]] = {
    "immutable": Comparer.same,
    "set-once": set_once,
    "append-only": _append_only,
    "fixed-keys": _fixed_keys,
    "grow-only": _grow_only,
}
