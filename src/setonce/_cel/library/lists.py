"""Kubernetes' own functions on lists."""

import functools
import itertools

from setonce._cel.budget import Meter
from setonce._cel.equality import SCALARS, compare, equal_or
from setonce._cel.errors import EvaluationError, no_overload
from setonce._cel.overloads import ORDERED_TYPES, Library
from setonce._cel.values import (
    Duration,
    Timestamp,
    Uint,
    Value,
    checked_int,
    checked_uint,
    lookup,
    members,
    type_name,
)
from setonce._fields.values import ABSENT

LIBRARY = Library()

_ZEROS = {"int": 0, "uint": Uint(0), "double": 0.0, "duration": Duration(0)}


def _charge_traversal(meter: Meter, value: Value) -> None:
    """Charge for a walk through the whole list, instead of the usual cost of 1."""
    pending, cost = [value], -1
    while pending:
        value = pending.pop()
        if type(value) in (str, bytes):
            cost += int(len(value.encode() if type(value) is str else value) * 0.1)
            meter.work(len(value) // 100)
        elif value is ABSENT or type_name(value) not in ("list", "map"):
            cost += 1
        else:
            meter.work(len(value))
            pending += members(value)
            if type_name(value) == "map":
                pending += [lookup(value, key) for key in members(value)]
    meter.charge(cost)


def _comparable_items(meter: Meter, items: Value) -> list[Value]:
    _charge_traversal(meter, items)
    found = list(items)
    if any(type(item) not in SCALARS and type(item) is not Timestamp for item in found):
        raise no_overload()
    return found


def _order(left: Value, right: Value) -> int:
    """Values that cannot be compared count as being in order."""
    try:
        return compare(left, right)
    except EvaluationError:
        return 0


def _is_sorted(meter: Meter, items: Value) -> bool:
    return all(_order(*pair) <= 0 for pair in itertools.pairwise(_comparable_items(meter, items)))


def _extreme(name: str, meter: Meter, items: Value) -> Value:
    if not (found := _comparable_items(meter, items)):
        raise EvaluationError(f"{name} called on empty list")
    return (min if name == "min" else max)(found, key=functools.cmp_to_key(_order))


def _sum(zero: Value, meter: Meter, items: Value) -> Value:
    found = _comparable_items(meter, items)
    if not found:
        return zero
    kind = type(found[0])
    if kind not in (int, Uint, float, Duration) or any(type(item) is not kind for item in found):
        raise no_overload()
    total: Value = 0
    for item in found:
        total += item.nanos if kind is Duration else item
        if kind is not float:
            total = checked_uint(total) if kind is Uint else checked_int(total)
    return Duration(total) if kind is Duration else total


for _type in ORDERED_TYPES:
    LIBRARY.add(f"list<{_type}>.isSorted() -> bool", _is_sorted, metered=True)
    for _name in "min", "max":
        _run = functools.partial(_extreme, _name)
        LIBRARY.add(f"list<{_type}>.{_name}() -> {_type}", _run, metered=True)
for _type, _zero in _ZEROS.items():
    LIBRARY.add(f"list<{_type}>.sum() -> {_type}", functools.partial(_sum, _zero), metered=True)


def _position(step: int, meter: Meter, items: Value, wanted: Value) -> int:
    _charge_traversal(meter, items)
    numbered = list(enumerate(items))[::step]
    return next((index for index, item in numbered if equal_or(False, item, wanted, meter)), -1)


LIBRARY.add("list<T>.indexOf(T) -> int", functools.partial(_position, 1), metered=True)
LIBRARY.add("list<T>.lastIndexOf(T) -> int", functools.partial(_position, -1), metered=True)
