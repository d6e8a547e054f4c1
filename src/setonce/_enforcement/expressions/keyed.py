"""Write a CRD rule for a field of a keyed list's items, without a nested loop.

In a CRD rule, `new + old` is the new list in which each old item replaces the item with the same
key, or is appended if there is none. So the field is unchanged exactly if that list and the new
list have the same values for it.
"""

from setonce._enforcement.expressions import lists
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.logic import all_of, any_of, choice, equal, negated
from setonce._enforcement.expressions.references import Reference
from setonce._fields.paths import EACH, FieldPath
from setonce._policy.binding import is_scalar
from setonce._policy.file_format import Mode

# An older API server cannot estimate the size of the result of `map`, so it rejects a rule that
# compares two such results.
_SIZED_RESULTS_SINCE = 30


def kept_by_merging(
    comparer: Comparer, old: Reference, new: Reference, path: FieldPath, mode: Mode | None
) -> str | None:
    """Return the condition, or None if this method does not apply or would not be exact."""
    if path.count(EACH) != 1 or mode not in ("immutable", "set-once"):
        return None
    split, traits = path.index(EACH), comparer.traits
    old, new = old.at(path[:split]), new.at(path[:split])
    if traits.dialect.minor < _SIZED_RESULTS_SINCE or not lists.merges(comparer, old):
        return None
    field = old.item("i").at(path[split + 1 :])
    if not (field.schema.type and is_scalar(field.schema) and traits.is_native(field.schema)):
        return None
    is_set, zeros = negated(comparer.unset(field)), traits.zeros(field.schema)
    value = field.or_else(zeros[0]) if zeros else choice(is_set, f"[{field.value}]", "[]")
    guarded = old.value if mode == "immutable" else f"{old.value}.filter(i, {is_set})"
    same = equal(f"({new.value} + {guarded}).map(i, {value})", f"{new.value}.map(i, {value})")
    return any_of(negated(old.present), all_of(new.present, same), equal(f"size({guarded})", "0"))
