"""Durations and times, as Go and CEL read them. Generated rules test for the same patterns."""

import re

from setonce._fields.values import Json

DURATION = r"^(0|-?(\d+(\.\d+)?([nuµm]?s|m|h))+)$"
INSTANT = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$"

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_LONGEST_TEXT = 200


def parse_duration(value: Json) -> int | None:
    """Return a duration in nanoseconds, or None if the value is not a duration."""
    if not _matches(DURATION, value):
        return None
    from fractions import Fraction

    parts = re.findall(r"([0-9.]+)([^0-9.]+)", value)
    total = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in parts)
    return None if total >= 2**63 else -total if value.startswith("-") else total


def parse_instant(value: Json) -> tuple[float, str] | None:
    """Return a time as seconds since 1970 and the nine digits of the fraction, or None."""
    if not _matches(INSTANT, value):
        return None
    import datetime

    whole, fraction, zone = re.split(r"(\.[0-9]+|)(?=Z|[-+][0-9]{2}:)", value, maxsplit=1)
    try:
        seconds = datetime.datetime.fromisoformat(whole + zone).timestamp()
    except ValueError:
        return None
    return seconds, fraction[1:10].ljust(9, "0")


def _matches(pattern: str, value: Json) -> bool:
    is_text = isinstance(value, str) and len(value) <= _LONGEST_TEXT
    return is_text and re.fullmatch(pattern, value, re.ASCII) is not None
