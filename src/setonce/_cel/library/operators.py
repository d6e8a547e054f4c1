"""Arithmetic, ordering, membership and size."""

import itertools
import math
import operator
from collections.abc import Callable

from setonce._cel.budget import Meter
from setonce._cel.equality import compare, contains
from setonce._cel.errors import EvaluationError
from setonce._cel.formats import SECOND
from setonce._cel.overloads import ORDERED_TYPES, Charged, Function, Library, traversal
from setonce._cel.schema.views import TypedList
from setonce._cel.values import Duration, Timestamp, Value, checked_int, checked_uint, lookup
from setonce._fields.values import ABSENT

LIBRARY = Library()

_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799

LIBRARY.declare("==(T, T) -> bool", "!=(T, T) -> bool", "?:(bool, T, T) -> T")
LIBRARY.declare("[](list<T>, int) -> T", "[](map<K, V>, K) -> V")
LIBRARY.declare("[?](list<T>, int) -> optional<T>", "[?](map<K, V>, K) -> optional<V>")
for _index in "[]", "[?]":
    LIBRARY.declare(f"{_index}(optional<list<T>>, int) -> optional<T>")
    LIBRARY.declare(f"{_index}(optional<map<K, V>>, K) -> optional<V>")

LIBRARY.add("!(bool) -> bool", operator.not_)
LIBRARY.add("-(double) -> double", operator.neg)
LIBRARY.add("-(int) -> int", lambda value: checked_int(-value))
for _type in "string", "bytes", "list<T>", "map<K, V>":
    LIBRARY.function(f"size({_type}) -> int", f"{_type}.size() -> int")(len)


def _ordering(holds: Callable[[int, int], bool]) -> Function:
    return lambda left, right: holds(compare(left, right), 0)


def _shorter_cost(result: Value, left: str, right: str) -> int:
    return traversal(min(len(left), len(right)))


_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
for _symbol, _holds in _ORDERINGS.items():
    for _type in ORDERED_TYPES:
        _run = _ordering(_holds) if _type in ("double", "timestamp") else _holds
        _cost = _shorter_cost if _type in ("string", "bytes") else None
        LIBRARY.add(f"{_symbol}({_type}, {_type}) -> bool", _run, _cost, Charged.IF_RESOLVED)
    for _left, _right in itertools.permutations(("int", "uint", "double"), 2):
        LIBRARY.add(f"{_symbol}({_left}, {_right}) -> bool", _ordering(_holds))


def quotient(dividend: int, divisor: int) -> int:
    """Divide, rounding towards zero."""
    if not divisor:
        raise EvaluationError("division by zero")
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _remainder(dividend: int, divisor: int) -> int:
    if not divisor:
        raise EvaluationError("modulus by zero")
    if divisor == -1:
        checked_int(-dividend)
    return dividend - divisor * quotient(dividend, divisor)


def _within(check: Callable[[int], int], operation: Function) -> Function:
    return lambda left, right: check(operation(left, right))


_ARITHMETIC: dict[str, Function] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
for _symbol, _operation in _ARITHMETIC.items():
    LIBRARY.add(f"{_symbol}(double, double) -> double", _operation)
for _symbol, _operation in {**_ARITHMETIC, "/": quotient, "%": _remainder}.items():
    LIBRARY.add(f"{_symbol}(int, int) -> int", _within(checked_int, _operation))
    LIBRARY.add(f"{_symbol}(uint, uint) -> uint", _within(checked_uint, _operation))


@LIBRARY.function("/(double, double) -> double")
def _divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def checked_timestamp(nanos: int, offset: int = 0) -> Timestamp:
    if not _FIRST_SECOND <= nanos // SECOND <= _LAST_SECOND:
        raise EvaluationError("timestamp overflow")
    return Timestamp(nanos, offset)


@LIBRARY.function("+(timestamp, duration) -> timestamp")
def _later(time: Timestamp, span: Duration) -> Timestamp:
    return checked_timestamp(time.nanos + span.nanos, time.offset)


LIBRARY.add("+(duration, timestamp) -> timestamp", lambda span, time: _later(time, span))
LIBRARY.add("-(timestamp, duration) -> timestamp", lambda t, d: _later(t, Duration(-d.nanos)))
LIBRARY.add("+(duration, duration) -> duration", lambda a, b: _span(a.nanos + b.nanos))
for _type in "duration", "timestamp":
    LIBRARY.add(f"-({_type}, {_type}) -> duration", lambda a, b: _span(a.nanos - b.nanos))


def _span(nanos: int) -> Duration:
    return Duration(checked_int(nanos))


LIBRARY.function(
    "+(string, string) -> string",
    "+(bytes, bytes) -> bytes",
    cost=lambda result, left, right: traversal(len(left) + len(right)),
    charged=Charged.IF_RESOLVED,
)(operator.add)


@LIBRARY.function("+(list<T>, list<T>) -> list<T>", metered=True)
def _concatenate(meter: Meter, left: Value, right: Value) -> Value:
    meter.work(len(left) + len(right))
    if isinstance(left, TypedList):
        return left.plus(right)
    return [*left, *right] if left else right


@LIBRARY.function(
    "in(T, list<T>) -> bool",
    cost=lambda result, item, items: len(items),
    charged=Charged.IF_RESOLVED,
    metered=True,
)
def _in_list(meter: Meter, item: Value, items: Value) -> bool:
    return contains(meter, items, item)


LIBRARY.add("in(K, map<K, V>) -> bool", lambda key, entries: lookup(entries, key) is not ABSENT)

# The first matching overload decides an empty list's item type, so use the server's order.
for _symbol in "+-*/":
    LIBRARY.functions[_symbol].sort(key=lambda overload: overload.signature)
