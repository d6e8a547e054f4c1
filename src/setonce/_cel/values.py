"""Run-time values. JSON values and bytes are plain Python values, and the rest have classes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, ClassVar, TypeAlias

import msgspec

from setonce._cel.budget import Meter
from setonce._cel.errors import EvaluationError, Undecidable, no_overload
from setonce._cel.types import DURATION, OPTIONAL, TIMESTAMP, Type
from setonce._fields.values import ABSENT, Json

Value: TypeAlias = Any

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1


class Uint(int):
    __slots__ = ()


class Duration(msgspec.Struct, frozen=True, order=True):
    nanos: int


class Timestamp(msgspec.Struct, frozen=True):
    """Nanoseconds since 1970, and the zone it was written in, as seconds east of UTC."""

    nanos: int
    offset: int = 0


class Optional(msgspec.Struct, frozen=True):
    value: Value = ABSENT


NONE = Optional()


class Unavailable(msgspec.Struct, frozen=True):
    """A variable or map value that is not available. Reading it raises `Undecidable`."""

    reason: str


class Invalid(msgspec.Struct, frozen=True):
    """A variable whose value does not fit its schema. Reading it is an error."""

    problem: str


class Opaque(msgspec.Struct, frozen=True):
    """A value of a library's own type."""

    type_name: ClassVar[str]

    def equals(self, other: Value, meter: Meter) -> bool:
        if type(other) is not type(self):
            raise no_overload()
        return bool(self == other)


class View:
    """A list or map whose contents become CEL values only when they are read."""

    __slots__ = ()
    type_name: ClassVar[str]
    raw: Json

    def __len__(self) -> int:
        return len(self.raw)

    def __iter__(self) -> Iterator[Value]:
        yield from self.raw

    def find(self, key: Value) -> Value:
        """Return the value at an index or key, or `ABSENT`."""
        raise NotImplementedError

    def equals(self, other: Value, meter: Meter) -> bool:
        return self is other


_TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    Duration: DURATION.name,
    Timestamp: TIMESTAMP.name,
    Optional: OPTIONAL,
    Type: "type",
}
_SIZED = frozenset((str, bytes, list, dict))
_NEVER_KEYS = ("list", "map", OPTIONAL)


def type_name(value: Value) -> str:
    return _TYPE_NAMES.get(type(value)) or read(value).type_name


def read(value: Value) -> Value:
    """Return the value, or raise the failure that it represents."""
    if type(value) is Unavailable:
        raise Undecidable(value.reason)
    if type(value) is Invalid:
        raise EvaluationError(value.problem)
    return value


def size_of(value: Value) -> int:
    """Return the size that the server uses to compute a cost."""
    if type(value) in _SIZED or hasattr(value, "__len__"):
        return len(value)
    return size_of(value.value) if type(value) is Optional else 1


def to_key(value: Value) -> Hashable:
    """Convert a map key to a dict key, keeping `true` distinct from `1`."""
    if type(value) is bool:
        return (value,)
    if type_name(value) in _NEVER_KEYS:
        raise EvaluationError(f"unsupported key type: {type_name(value)}")
    key: Hashable = value
    return key


def members(container: Value) -> Iterable[Value]:
    """Return the items of a list or the keys of a map."""
    if type(container) is dict:
        return (key[0] if type(key) is tuple else key for key in container)
    if type_name(container) not in ("list", "map"):
        raise EvaluationError(f"got '{type_name(container)}', expected iterable type")
    items: Iterable[Value] = container
    return items


def lookup(container: Value, key: Value) -> Value:
    """Return the value at an index or key. Return `ABSENT` if there is none, or for a scalar."""
    if type(container) is dict:
        if type(key) is str:
            return container.get(key, ABSENT)
        return ABSENT if type_name(key) in _NEVER_KEYS else container.get(to_key(key), ABSENT)
    if type(container) is list:
        index = to_index(key)
        return container[index] if 0 <= index < len(container) else ABSENT
    return container.find(key) if isinstance(container, View) else ABSENT


def to_index(key: Value) -> int:
    if type(key) in (int, Uint) or (type(key) is float and key.is_integer()):
        return int(key)
    raise EvaluationError(f"unsupported index type '{type_name(key)}' in list")


def checked_int(value: int) -> int:
    if INT_MIN <= value <= INT_MAX:
        return value
    raise EvaluationError("integer overflow")


def checked_uint(value: int) -> Uint:
    if 0 <= value <= UINT_MAX:
        return Uint(value)
    raise EvaluationError("unsigned integer overflow")
