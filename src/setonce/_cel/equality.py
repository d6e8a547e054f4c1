"""CEL's `==`, `in` and ordering. The type of the left operand decides how values are compared."""

from setonce._cel.budget import Meter
from setonce._cel.errors import Aborted, EvaluationError, Undecidable, no_overload
from setonce._cel.values import (
    Duration,
    Opaque,
    Optional,
    Timestamp,
    Uint,
    Value,
    View,
    lookup,
    members,
    type_name,
)
from setonce._fields.values import ABSENT

SCALARS = frozenset((str, int, bool, float, bytes, Uint, Duration))
_NUMBERS = frozenset((int, float, Uint))


def equal(left: Value, right: Value, meter: Meter) -> bool:
    kind = type(left)
    if kind is type(right) and kind in SCALARS:
        return bool(left == right)
    if isinstance(left, View | Opaque):
        return right is not None and left.equals(right, meter)
    if kind in _NUMBERS and type(right) in _NUMBERS:
        return left == left and right == right and compare(left, right) == 0
    if type_name(left) != type_name(right):
        return False
    if kind is list or kind is dict:
        return len(left) == len(right) and _same_contents(left, right, meter)
    if kind is Optional:
        if left.value is ABSENT or right.value is ABSENT:
            return left.value is right.value
        return equal(left.value, right.value, meter)
    return bool(left.nanos == right.nanos if kind is Timestamp else left == right)


def equal_or(fallback: bool, left: Value, right: Value, meter: Meter) -> bool:
    """Compare two values, and return `fallback` where the server ignores a comparison error."""
    try:
        return equal(left, right, meter)
    except Aborted:
        raise
    except EvaluationError:
        return fallback


def _same_contents(left: Value, right: Value, meter: Meter) -> bool:
    meter.work(len(left))
    if type(left) is list:
        others = right
    else:
        left, others = left.values(), [lookup(right, key) for key in members(left)]
    undecided = None
    for mine, theirs in zip(left, others, strict=True):
        try:
            if theirs is ABSENT or not equal_or(True, mine, theirs, meter):
                return False
        except Undecidable as reason:
            undecided = reason
    if undecided:
        raise undecided
    return True


def contains(meter: Meter, items: Value, wanted: Value) -> bool:
    if type(wanted) is str and type(items) is list:
        meter.work(len(items) * (1 + len(wanted) // 1000) // 20)
        return wanted in items
    meter.work(len(items))
    if type(items) is list:
        return any(equal_or(False, wanted, item, meter) for item in items)
    return any(equal(item, wanted, meter) for item in items)


def compare(left: Value, right: Value) -> int:
    kind = type(left)
    if kind in _NUMBERS and type(right) in _NUMBERS:
        if kind is float or type(right) is float:
            left, right = float(left), float(right)
            if left != left or right != right:
                raise EvaluationError("NaN values cannot be ordered")
    elif kind is not type(right) or not (kind in SCALARS or kind is Timestamp):
        raise no_overload()
    elif kind is Timestamp:
        left, right = left.nanos, right.nanos
    return int(left > right) - int(left < right)
