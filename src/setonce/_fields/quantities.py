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


def parse_quantity(value: Json) -> int | Fraction | None:
    """Return the exact value, rounded up to 1n as the server does, or None if it is invalid."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return _parse(str(value))


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> int | Fraction | None:
    match = re.fullmatch(_QUANTITY, text) if 0 < len(text) <= _MAX_DIGITS else None
    if match is None:
        return None
    sign, whole, decimals, binary, decimal, exponent = match.groups("")
    power = (int(exponent) if exponent else _DECIMAL_SUFFIXES.get(decimal, 0)) - len(decimals)
    if abs(power) > _MAX_DIGITS:
        return None
    scaled: int = int(whole + decimals or "0") * _NANO * 10 ** max(power, 0)
    if binary:
        scaled *= 1024 ** ("KMGTPE".index(binary) + 1)
    nanos: int = -(-scaled // 10 ** max(-power, 0))
    if binary:
        nanos = min(nanos, _MAX_BINARY * _NANO)
    if sign == "-":
        nanos = -nanos
    if nanos % _NANO == 0:
        return nanos // _NANO
    from fractions import Fraction

    return Fraction(nanos, _NANO)
