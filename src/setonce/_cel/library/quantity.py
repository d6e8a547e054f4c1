"""Kubernetes' functions on quantities."""

from __future__ import annotations

import functools
import math
import re
from typing import TYPE_CHECKING

from setonce._cel.budget import Meter
from setonce._cel.errors import EvaluationError, no_overload
from setonce._cel.overloads import Library, scan_cost
from setonce._cel.values import INT_MAX, INT_MIN, Opaque, Value
from setonce._fields.quantities import parse_quantity

if TYPE_CHECKING:
    from fractions import Fraction

LIBRARY = Library()

_NANO_SCALE = -9


class Quantity(Opaque, frozen=True):
    """A quantity. The server stores it as digits times ten to the `scale`, if they fit 64 bits.

    It is an integer only if it is stored that way and has no decimals, so `1000m` and `1.5Gi` are
    not integers.
    """

    type_name = "kubernetes.Quantity"
    amount: int | Fraction
    scale: int | None
    computed: bool = False

    def equals(self, other: Value, meter: Meter) -> bool:
        # The server fails when the result of `add` or `sub` is on the right.
        if type(other) is not Quantity or other.computed:
            raise no_overload()
        return self.amount == other.amount


@LIBRARY.function("quantity(string) -> Quantity", cost=scan_cost)
@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Quantity:
    amount = parse_quantity(text)
    if amount is None:
        raise EvaluationError("quantities must be a number with an optional suffix, such as 1.5Gi")
    return Quantity(amount, _scale(text))


def _ten_to_the(power: int) -> Fraction:
    from fractions import Fraction

    return Fraction(10) ** power


def _scale(text: str) -> int | None:
    _, whole, decimals, suffix = re.split(r"^[+-]?0*([0-9]*)\.?([0-9]*)", text, maxsplit=1)
    digits = max(len(whole), 1) + len(decimals)
    if suffix.endswith("i"):
        return None if decimals or digits + 3 * ("KMGTPE".index(suffix[0]) + 1) > 14 else 0
    if len(suffix) > 1:
        power = int(suffix[1:])
    else:
        power = 3 * "num kMGTPE".index(suffix or " ") + _NANO_SCALE
    scale = power - len(decimals)
    return scale if digits <= 18 and scale >= _NANO_SCALE else None


LIBRARY.add("isQuantity(string) -> bool", lambda text: parse_quantity(text) is not None, scan_cost)
LIBRARY.add("sign(Quantity) -> int", lambda it: (it.amount > 0) - (it.amount < 0))
LIBRARY.add("Quantity.isGreaterThan(Quantity) -> bool", lambda a, b: a.amount > b.amount)
LIBRARY.add("Quantity.isLessThan(Quantity) -> bool", lambda a, b: a.amount < b.amount)
LIBRARY.add(
    "Quantity.compareTo(Quantity) -> int",
    lambda a, b: (a.amount > b.amount) - (a.amount < b.amount),
)


@LIBRARY.function("Quantity.isInteger() -> bool")
def _is_integer(it: Quantity) -> bool:
    return it.scale is not None and it.scale >= 0 and INT_MIN <= it.amount <= INT_MAX


@LIBRARY.function("Quantity.asInteger() -> int")
def _as_integer(it: Quantity) -> int:
    if not _is_integer(it):
        raise EvaluationError("cannot convert value to integer")
    return int(it.amount)


@LIBRARY.function("Quantity.asApproximateFloat() -> double")
def _as_float(it: Quantity) -> float:
    scale = _NANO_SCALE if it.scale is None else it.scale
    try:
        return float(it.amount / _ten_to_the(scale)) * float(_ten_to_the(scale))
    except OverflowError:
        return math.inf if it.amount > 0 else -math.inf


@LIBRARY.function("Quantity.add(Quantity) -> Quantity", "Quantity.add(int) -> Quantity")
def _add(left: Quantity, right: Quantity | int, sign: int = 1) -> Quantity:
    if isinstance(right, int):
        right = Quantity(right, 0)
    amount = left.amount + sign * right.amount
    if left.scale is None or right.scale is None:
        return Quantity(amount, None, computed=True)
    scale = min((it.scale or 0 for it in (left, right) if it.amount), default=left.scale)
    fits = INT_MIN <= amount / _ten_to_the(scale) <= INT_MAX
    return Quantity(amount, scale if fits else None, computed=True)


@LIBRARY.function("Quantity.sub(Quantity) -> Quantity", "Quantity.sub(int) -> Quantity")
def _subtract(left: Quantity, right: Quantity | int) -> Quantity:
    return _add(left, right, -1)
