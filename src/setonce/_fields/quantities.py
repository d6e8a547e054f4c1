"""Kubernetes quantities, such as `500m`, `1Gi` and `1e3`."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

from setonce._fields.values import Json

if TYPE_CHECKING:
    from fractions import Fraction

_QUANTITY = r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?[0-9]+))?"
_DECIMAL_SUFFIXES = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_NANO = 10**9
_MAX_BINARY = 2**63 - 1
# Far above any real quantity. It keeps `1e999999999` from using up time and memory.
_MAX_DIGITS = 1000


def parse_quantity(value: Json) -> Fraction | None:
    """Return the exact value, rounded up to 1n as the server does, or None if it is invalid."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return _parse(str(value))


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Fraction | None:
    from fractions import Fraction

    match = re.fullmatch(_QUANTITY, text) if 0 < len(text) <= _MAX_DIGITS else None
    if match is None:
        return None
    sign, whole, decimals, binary, decimal, exponent = match.groups("")
    power = (int(exponent) if exponent else _DECIMAL_SUFFIXES.get(decimal, 0)) - len(decimals)
    if abs(power) > _MAX_DIGITS:
        return None
    size = int(whole + decimals or "0") * Fraction(10) ** power
    if binary:
        size = min(size * 1024 ** ("KMGTPE".index(binary) + 1), Fraction(_MAX_BINARY))
    rounded = Fraction(-(-size * _NANO // 1), _NANO)
    return -rounded if sign == "-" else rounded
