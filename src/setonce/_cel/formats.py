"""Parse the string formats that schemas and CEL share, as the server's Go libraries do."""

import binascii
import datetime
import re

from setonce._cel.values import INT_MAX, INT_MIN, Timestamp

SECOND = 10**9
DAY_SECONDS = 86_400

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6}
_UNITS |= {"s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_DURATION_PART = r"(?=\.?[0-9])([0-9]*+)(?:\.([0-9]*+))?(ns|us|µs|μs|ms|s|m|h)"
# A schema's unit is one of the abbreviations, or any word that starts with the full name.
_SCHEMA_UNITS = (
    (("ns",), "nano", 1),
    (("us", "µs"), "micro", 10**3),
    (("ms",), "milli", 10**6),
    (("s",), "sec", SECOND),
    (("m",), "min", 60 * SECOND),
    (("h", "hr"), "hour", 3600 * SECOND),
    (("d",), "day", DAY_SECONDS * SECOND),
    (("w", "wk"), "week", 7 * DAY_SECONDS * SECOND),
)
_DATE = r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
_TIME = r"([0-9]{1,2}):([0-5][0-9]):([0-5][0-9])(?:[.,]([0-9]+))?"
_ZONE = r"(?:Z|([+-])([0-9]{2}):([0-9]{2}))"
_SCHEMA_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)"
_BASE64 = r"(?>{0}{{4}})*+(?:{0}{{2}}==|{0}{{3}}=)?"
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_ERA_YEARS, _ERA_DAYS = 400, 146_097


def bounded_int(digits: str) -> int:
    """Parse digits. A number far beyond 64 bits is shortened, but stays beyond 64 bits."""
    return int(digits.lstrip("0")[:25] or "0")


def parse_duration(text: str) -> int | None:
    """Parse a CEL duration, such as `1h30m` or `-1.5s`, into nanoseconds."""
    sign = -1 if text.startswith("-") else 1
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    if unsigned != "0" and not re.fullmatch(f"(?:{_DURATION_PART})+", unsigned):
        return None
    total = 0
    for whole, fraction, unit in re.findall(_DURATION_PART, unsigned):
        total += bounded_int(whole) * _UNITS[unit]
        total += int(int(fraction[:18] or "0") * (_UNITS[unit] / 10 ** len(fraction[:18])))
    return sign * total if INT_MIN <= sign * total <= INT_MAX else None


def parse_schema_duration(text: str) -> int | None:
    """Parse a `format: duration`, which also allows `1d` and `3 weeks`, into nanoseconds."""
    if (total := parse_duration(text)) is not None:
        return total
    for digits, word in re.findall(r"(?<![0-9])([0-9]++)[ \t\n\f\r]*+([A-Za-zµ]+)", text):
        if (count := bounded_int(digits)) > INT_MAX:
            return None
        for abbreviations, name, nanos in _SCHEMA_UNITS:
            if word.lower() in abbreviations or word.lower().startswith(name):
                total = (total or 0) + count * nanos
    return None if total is None else (total - INT_MIN) % 2**64 + INT_MIN


def parse_date(text: str) -> Timestamp | None:
    if not (match := re.fullmatch(_DATE, text)):
        return None
    # The calendar repeats every era, so a later year can replace year 0, which Python lacks.
    era, year = divmod(int(match[1]), _ERA_YEARS)
    try:
        date = datetime.date(year + _ERA_YEARS, int(match[2]), int(match[3]))
    except ValueError:
        return None
    return Timestamp((date.toordinal() + (era - 1) * _ERA_DAYS - _EPOCH) * DAY_SECONDS * SECOND)


def civil_time(seconds: int) -> tuple[int, datetime.datetime]:
    """Return the year of a Unix time, and the same moment in a year with the same calendar."""
    era, rest = divmod(seconds, _ERA_DAYS * DAY_SECONDS)
    moment = datetime.datetime.fromtimestamp(rest, datetime.UTC)
    return moment.year + era * _ERA_YEARS, moment


def parse_timestamp(text: str) -> Timestamp | None:
    """Parse an RFC 3339 time."""
    date, match = parse_date(text[:10]), re.fullmatch(f"T{_TIME}{_ZONE}", text[10:])
    if date is None or match is None:
        return None
    hour, minute, second, fraction, sign, zone_hour, zone_minute = match.groups("0")
    if int(hour) > 23 or int(zone_hour) > 24 or int(zone_minute) > 60:
        return None
    offset = (int(zone_hour) * 3600 + int(zone_minute) * 60) * (-1 if sign == "-" else 1)
    seconds = int(hour) * 3600 + int(minute) * 60 + int(second) - offset
    return Timestamp(date.nanos + seconds * SECOND + int(fraction[:9].ljust(9, "0")), offset)


def parse_date_time(text: str) -> Timestamp | None:
    """Parse a `format: date-time` into the value that a rule sees."""
    return (parse_timestamp(text) or parse_timestamp(f"{text}Z")) if text else Timestamp(0)


def parse_bytes(text: str) -> bytes | None:
    """Parse a `format: byte` into the value that a rule sees.

    The server validates with the standard base64 alphabet, but decodes with the URL alphabet.
    """
    text = text.replace("\r", "").replace("\n", "")
    if not re.fullmatch(_BASE64.format("[A-Za-z0-9_-]"), text):
        return None
    return binascii.a2b_base64(text.replace("-", "+").replace("_", "/"))


def is_date(text: str) -> bool:
    return parse_date(text) is not None


def is_date_time(text: str) -> bool:
    date, time, *_ = *text.lower().split("t", 2), ""
    return is_date(date) and re.fullmatch(_SCHEMA_TIME, time, re.ASCII) is not None


def is_uuid(text: str) -> bool:
    return bool(re.fullmatch(r"(?ai)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", text))


def is_base64(text: str) -> bool:
    return bool(text and re.fullmatch(_BASE64.format("[A-Za-z0-9+/]"), text))


def is_request_uri(text: str) -> bool:
    from setonce._cel.urls import request_uri_problem

    return request_uri_problem(text) is None
