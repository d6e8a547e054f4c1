"""Lists compared as sets."""

from setonce._cel.budget import Meter
from setonce._cel.equality import contains
from setonce._cel.overloads import Library
from setonce._cel.values import Value

LIBRARY = Library()


def _covers(meter: Meter, items: Value, wanted: Value) -> bool:
    return all(contains(meter, items, item) for item in wanted)


# Each function charges before it runs, since the server's limit would stop it afterwards anyway.


@LIBRARY.function("sets::contains(list<T>, list<T>) -> bool", metered=True)
def _contains(meter: Meter, items: Value, wanted: Value) -> bool:
    meter.charge(len(items) * len(wanted))
    return _covers(meter, items, wanted)


@LIBRARY.function("sets::equivalent(list<T>, list<T>) -> bool", metered=True)
def _equivalent(meter: Meter, left: Value, right: Value) -> bool:
    meter.charge(2 * len(left) * len(right))
    return _covers(meter, left, right) and _covers(meter, right, left)


@LIBRARY.function("sets::intersects(list<T>, list<T>) -> bool", metered=True)
def _intersects(meter: Meter, left: Value, right: Value) -> bool:
    meter.charge(len(left) * len(right))
    return bool(right) and any(contains(meter, right, item) for item in left)
