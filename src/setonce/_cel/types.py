"""Static types. At run time, a type is an instance of the same class with only its name."""

from __future__ import annotations

from collections.abc import Callable

import msgspec


class Type(msgspec.Struct, frozen=True):
    """A CEL type. Object types differ by `fields`, so each place in a schema has its own."""

    name: str
    parameters: tuple[Type, ...] = ()
    fields: Callable[[str], Type | None] | None = None

    def __str__(self) -> str:
        inner = ", ".join(map(str, self.parameters))
        return f"{self.name}({inner})" if inner else self.name

    @property
    def is_variable(self) -> bool:
        return self.name[0] == "$"


DYN = Type("dyn")
NULL = Type("null_type")
BOOL = Type("bool")
INT = Type("int")
UINT = Type("uint")
DOUBLE = Type("double")
STRING = Type("string")
BYTES = Type("bytes")
DURATION = Type("google.protobuf.Duration")
TIMESTAMP = Type("google.protobuf.Timestamp")
OPTIONAL = "optional_type"


def list_of(item: Type) -> Type:
    return Type("list", (item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", (key, value))


def optional_of(value: Type) -> Type:
    return Type(OPTIONAL, (value,))
