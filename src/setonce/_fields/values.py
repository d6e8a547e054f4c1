"""JSON values. They are never mutated, so unchanged subtrees can be shared between objects."""

import enum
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
"""Bytes that are the same exactly for identical values, for use as a hash key."""

_as_written = msgspec.json.Encoder().encode  # quicker, as it does not sort


def identical(left: Json, right: Json) -> bool:
    """Equality as JSON has it, where `true` is not `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if isinstance(left, dict | list):
        return _as_written(left) == _as_written(right) or canonical(left) == canonical(right)
    return isinstance(left, bool) == isinstance(right, bool)


def to_json(value: Json) -> str:
    """One line of JSON, for a message."""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}
