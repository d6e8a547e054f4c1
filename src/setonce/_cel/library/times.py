"""The parts of timestamps and durations."""

import datetime
import functools
import re
from collections.abc import Callable

from setonce._cel.errors import EvaluationError
from setonce._cel.formats import DAY_SECONDS, SECOND, civil_time
from setonce._cel.library.operators import quotient
from setonce._cel.overloads import Function, Library
from setonce._cel.values import Timestamp

LIBRARY = Library()

_MILLISECOND = 10**6
# Days inside the years 1 and 9999, so that no zone takes a time beyond Python's range.
_EARLIEST, _LATEST = -719_160 * DAY_SECONDS, 2_932_894 * DAY_SECONDS

_PARTS: dict[str, Callable[[int, datetime.datetime, int], int]] = {
    "getFullYear": lambda year, moment, nanos: year,
    "getMonth": lambda year, moment, nanos: moment.month - 1,
    "getDayOfYear": lambda year, moment, nanos: moment.timetuple().tm_yday - 1,
    "getDayOfMonth": lambda year, moment, nanos: moment.day - 1,
    "getDate": lambda year, moment, nanos: moment.day,
    "getDayOfWeek": lambda year, moment, nanos: moment.isoweekday() % 7,
    "getHours": lambda year, moment, nanos: moment.hour,
    "getMinutes": lambda year, moment, nanos: moment.minute,
    "getSeconds": lambda year, moment, nanos: moment.second,
    "getMilliseconds": lambda year, moment, nanos: nanos // _MILLISECOND,
}
_UNITS = {
    "getHours": 3600 * SECOND,
    "getMinutes": 60 * SECOND,
    "getSeconds": SECOND,
    "getMilliseconds": _MILLISECOND,
}


def _zone_offset(zone: str, seconds: int) -> int:
    if zone in ("", "UTC", "Local"):
        return 0
    if match := re.fullmatch(r"([+-]?[0-9]{1,9}):([+-]?[0-9]{1,9})", zone):
        return int(match[1]) * 3600 + int(match[2]) * (-60 if zone[0] == "-" else 60)
    import zoneinfo

    try:
        rules = zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError, OSError, TypeError, ImportError):
        raise EvaluationError(f"unknown time zone {zone}") from None
    moment = datetime.datetime.fromtimestamp(min(max(seconds, _EARLIEST), _LATEST), rules)
    return int((moment.utcoffset() or datetime.timedelta()).total_seconds())


def _part_of(name: str, time: Timestamp, zone: str = "") -> int:
    seconds, nanos = divmod(time.nanos, SECOND)
    return _PARTS[name](*civil_time(seconds + _zone_offset(zone, seconds)), nanos)


def _in_units(unit: int) -> Function:
    return lambda span: quotient(span.nanos, unit)


for _name in _PARTS:
    LIBRARY.add(f"timestamp.{_name}() -> int", functools.partial(_part_of, _name))
    LIBRARY.add(f"timestamp.{_name}(string) -> int", functools.partial(_part_of, _name))
for _name, _unit in _UNITS.items():
    LIBRARY.add(f"duration.{_name}() -> int", _in_units(_unit))
