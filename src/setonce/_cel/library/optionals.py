"""Functions on optional values."""

from setonce._cel.budget import Meter
from setonce._cel.errors import EvaluationError, no_overload
from setonce._cel.overloads import Library
from setonce._cel.values import NONE, Duration, Optional, Timestamp, Value, lookup
from setonce._fields.values import ABSENT

LIBRARY = Library()

_YEAR_ONE_NANOS = -62_135_596_800 * 10**9

LIBRARY.declare("optional<T>.or(optional<T>) -> optional<T>", "optional<T>.orValue(T) -> T")
LIBRARY.add("optional::none() -> optional<T>", lambda: NONE)
LIBRARY.add("optional::of(T) -> optional<T>", Optional)
LIBRARY.add("optional<T>.hasValue() -> bool", lambda optional: optional.value is not ABSENT)
LIBRARY.add("list<T>.first() -> optional<T>", lambda items: Optional(lookup(items, 0)))
LIBRARY.add("list<T>.last() -> optional<T>", lambda items: Optional(lookup(items, len(items) - 1)))


@LIBRARY.function("optional<T>.value() -> T")
def _value(optional: Optional) -> Value:
    if optional.value is ABSENT:
        raise EvaluationError("optional.none() dereference")
    return optional.value


@LIBRARY.function("optional::ofNonZeroValue(T) -> optional<T>")
def _of_non_zero(value: Value) -> Optional:
    if isinstance(value, Duration | Timestamp):
        zero = value.nanos == (0 if isinstance(value, Duration) else _YEAR_ONE_NANOS)
    else:
        # A list or map from a schema is never zero, even when empty.
        zero = isinstance(value, str | bytes | int | float | list | dict | None) and not value
    return NONE if zero else Optional(value)


@LIBRARY.function(
    "optional::unwrap(list<optional<T>>) -> list<T>",
    "list<optional<T>>.unwrapOpt() -> list<T>",
    metered=True,
)
def _unwrap(meter: Meter, items: Value) -> list[Value]:
    meter.work(len(items))
    if any(type(item) is not Optional for item in items):
        raise no_overload()
    return [item.value for item in items if item.value is not ABSENT]
