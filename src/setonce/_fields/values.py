"""JSON values. They are never mutated, so unchanged subtrees can be shared between objects."""

import enum
import re
from typing import Any, Final, TypeAlias

import msgspec

Json: TypeAlias = Any
Object: TypeAlias = dict[str, Any]


class Absent(enum.Enum):
    """No value at all, which to Kubernetes is not the same as null."""

    ABSENT = "absent"

    def __bool__(self) -> bool:
        return False


ABSENT: Final = Absent.ABSENT

canonical: Final = msgspec.json.Encoder(order="sorted").encode
"""Encodes a value as a hash key. Two values get the same bytes only if they are identical."""

as_written: Final = msgspec.json.Encoder().encode
"""Encodes a value with the keys in their own order, which is quicker than sorting them."""

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LONG_NUMBER = rb"[:,\[]-?(0{10}|[0.]+e)"


def identical(left: Json, right: Json) -> bool:
    """Tell whether two values are equal as JSON, where `true` is not `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if isinstance(left, (dict, list)):
        return as_written(left) == as_written(right) or canonical(left) == canonical(right)
    return isinstance(left, bool) == isinstance(right, bool)


def may_exceed_32_bits(value: Json) -> bool:
    """Tell quickly whether the value may hold a number with ten digits or an exponent."""
    text = as_written(value).translate(_DIGITS_TO_ZERO)
    return (b"0" * 10 in text or b"0e" in text) and re.search(_LONG_NUMBER, text) is not None


def to_json(value: Json) -> str:
    """Format a value as one line of JSON, for a message."""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}
