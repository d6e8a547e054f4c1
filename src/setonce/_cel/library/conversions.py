"""Conversions between types, which format numbers and times as Go does."""

import math
import re

from setonce._cel import formats
from setonce._cel.errors import EvaluationError
from setonce._cel.formats import SECOND
from setonce._cel.library.operators import checked_timestamp, quotient
from setonce._cel.overloads import Charged, Function, Library, scan_cost
from setonce._cel.types import Type
from setonce._cel.values import (
    Duration,
    Timestamp,
    Uint,
    Value,
    checked_int,
    checked_uint,
    type_name,
)

LIBRARY = Library()

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False)
_DECIMAL = r"[+-]?({0}(\.({0})?)?|\.{0})(e[+-]?{0})?".format(r"\d++(?>_\d++)*+")
_HEXADECIMAL = r"[+-]?0x([\da-f]++\.?[\da-f]*+|\.[\da-f]++)p[+-]?\d++"

for _type in "bool", "bytes", "double", "duration", "int", "string", "timestamp", "uint":
    LIBRARY.add(f"{_type}({_type}) -> {_type}", lambda value: value)
LIBRARY.add("dyn(T) -> dyn", lambda value: value)
LIBRARY.add("type(T) -> type<T>", lambda value: Type(type_name(value)))
LIBRARY.add("bytes(string) -> bytes", str.encode, scan_cost, Charged.IF_RESOLVED)
LIBRARY.function("double(int) -> double", "double(uint) -> double")(float)
LIBRARY.add("int(uint) -> int", lambda value: checked_int(int(value)))
LIBRARY.add("int(duration) -> int", lambda span: span.nanos)
LIBRARY.add("int(timestamp) -> int", lambda time: time.nanos // SECOND)
LIBRARY.add("uint(int) -> uint", checked_uint)
LIBRARY.add("timestamp(int) -> timestamp", lambda seconds: checked_timestamp(seconds * SECOND))
LIBRARY.function("string(IP) -> string", "string(CIDR) -> string")(str)


@LIBRARY.function("int(double) -> int")
def _truncate(value: float) -> int:
    if not abs(value) < 2**63:
        raise EvaluationError("integer overflow")
    return int(value)


@LIBRARY.function("uint(double) -> uint")
def _truncate_unsigned(value: float) -> Uint:
    if not 0 <= value < 2**64:
        raise EvaluationError("unsigned integer overflow")
    return Uint(value)


def _parse_int(text: str) -> int | None:
    if not re.fullmatch(r"[+-]?[0-9]+", text):
        return None
    return checked_int(formats.bounded_int(text.lstrip("+-")) * (-1 if text[0] == "-" else 1))


def _parse_uint(text: str) -> Uint | None:
    return checked_uint(formats.bounded_int(text)) if re.fullmatch(r"[0-9]+", text) else None


def _parse_double(text: str) -> float | None:
    if re.fullmatch(r"(?ai)[+-]?inf(inity)?|nan", text):
        return float(text)
    if re.fullmatch(f"(?ai){_DECIMAL}", text):
        return None if math.isinf(value := float(text)) else value
    try:
        return float.fromhex(text) if re.fullmatch(f"(?ai){_HEXADECIMAL}", text) else None
    except OverflowError:
        return None


def _parse_duration(text: str) -> Duration | None:
    return None if (nanos := formats.parse_duration(text)) is None else Duration(nanos)


def _parse_timestamp(text: str) -> Timestamp | None:
    time = formats.parse_timestamp(text)
    return time and checked_timestamp(time.nanos, time.offset)


_PARSERS: dict[str, Function] = {
    "bool": _BOOLEANS.get,
    "double": _parse_double,
    "duration": _parse_duration,
    "int": _parse_int,
    "timestamp": _parse_timestamp,
    "uint": _parse_uint,
}


def _declare_parser(name: str) -> None:
    @LIBRARY.function(f"{name}(string) -> {name}", cost=scan_cost, charged=Charged.NEVER)
    def parse(text: str) -> Value:
        if (value := _PARSERS[name](text)) is None:
            raise EvaluationError(f"type conversion error from 'string' to '{name}'")
        return value


for _type in _PARSERS:
    _declare_parser(_type)


@LIBRARY.function("string(bytes) -> string", cost=scan_cost, charged=Charged.IF_RESOLVED)
def _decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("invalid UTF-8 in bytes, cannot convert to string") from None


@LIBRARY.function(
    *(f"string({t}) -> string" for t in ("bool", "double", "duration", "int", "timestamp", "uint"))
)
def to_text(value: Value) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            return _double_text(value)
        case bytes():
            return _decode(value)
        case Duration():
            whole = quotient(value.nanos, SECOND)
            return _plain_digits(whole + (value.nanos - whole * SECOND) / SECOND) + "s"
        case Timestamp():
            return _timestamp_text(value)
    return str(value)


def _double_text(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if value != value else f"{value:+}".title()
    if not value or 1e-4 <= abs(value) < 1e6:
        return _plain_digits(value)
    digits = repr(abs(value)).partition("e")[0].replace(".", "").strip("0")
    return f"{value:.{len(digits) - 1}e}"


def _plain_digits(value: float) -> str:
    """Format a number with the fewest digits that preserve its value, and no exponent."""
    mantissa, _, exponent = repr(value).partition("e")
    if not exponent:
        return mantissa.removesuffix(".0")
    return f"{value:.{len(mantissa.partition('.')[2]) - int(exponent)}f}"


def _timestamp_text(time: Timestamp) -> str:
    seconds, nanos = divmod(time.nanos, SECOND)
    year, moment = formats.civil_time(seconds + time.offset)
    fraction = f".{nanos:09}".rstrip(".0")
    hours, minutes = divmod(abs(time.offset) // 60, 60)
    zone = f"{'-' if time.offset < 0 else '+'}{hours:02}:{minutes:02}" if time.offset else "Z"
    return f"{year:04}-{moment:%m-%dT%H:%M:%S}{fraction}{zone}"
