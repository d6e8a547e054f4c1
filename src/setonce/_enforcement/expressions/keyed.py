"""A field of a keyed list's items in a CRD rule, with no loop inside a loop.

There, `new + old` is the new list with each old item put in its namesake's place, or at the end
if it has none. So the field is kept exactly if both lists show the same values for it.
"""

from setonce._enforcement.expressions import lists
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.logic import all_of, any_of, choice, equal, negated
from setonce._enforcement.expressions.references import Reference
from setonce._fields.paths import EACH, FieldPath
from setonce._policy.binding import is_scalar
from setonce._policy.file_format import Mode

# An older server cannot tell how long the result of `map` is, and refuses to compare two.
_SIZED_RESULTS_SINCE = 30


def kept_by_merging(
    comparer: Comparer, old: Reference, new: Reference, path: FieldPath, mode: Mode | None
) -> str | None:
    """None where that does not apply, or would not be exact."""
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
