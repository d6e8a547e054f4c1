"""Compute how large the server assumes a value can be, given its schema."""

from typing import NamedTuple

from setonce._cel import types
from setonce._cel.schema.shapes import Shape
from setonce._cel.values import UINT_MAX
from setonce._fields.values import ABSENT

MAX_REQUEST_BYTES = 3 * 1024 * 1024

_MAX_CONTENT = MAX_REQUEST_BYTES - 2  # without the quotes or brackets
_BYTES_PER_CHARACTER = 4
_MAP_ENTRY_OVERHEAD = 6
_FIELD_OVERHEAD = 4
# The minimum and maximum length of each format in JSON.
_FORMAT_LENGTHS = {"date": (12, 12), "date-time": (21, 32), "duration": (3, 32)}
_LEAST_LENGTHS = {"boolean": 4, "integer": 1, "number": 1}
_ENUMS_BOUND_SINCE = 29
_INT_OR_STRING_BOUND_SINCE = 34


class Size(NamedTuple):
    least: int
    most: int

    def union(self, other: "Size") -> "Size":
        return Size(min(self.least, other.least), max(self.most, other.most))


ANY_SIZE = Size(0, UINT_MAX)


def most_elements(shape: Shape) -> int:
    """Return the most items, entries or bytes that a value can have: 0 for objects and numbers."""
    schema, minor = shape.schema, shape.environment.minor
    if shape.element:
        is_list = schema.type == "array"
        each = least_length(shape.element) + (1 if is_list else _MAP_ENTRY_OVERHEAD)
        return int(schema.raw.get("maxItems" if is_list else "maxProperties", _MAX_CONTENT // each))
    if schema.int_or_string:
        if minor < _INT_OR_STRING_BOUND_SINCE:
            return _MAX_CONTENT
    elif schema.type != "string":
        return 0
    elif schema.format in _FORMAT_LENGTHS:
        return _FORMAT_LENGTHS[schema.format][1]
    if (length := schema.raw.get("maxLength")) is not None:
        return int(length) * (1 if shape.type == types.BYTES else _BYTES_PER_CHARACTER)
    if schema.raw.get("enum") and shape.type == types.STRING and minor >= _ENUMS_BOUND_SINCE:
        return max(len(each.encode()) if type(each) is str else 0 for each in schema.raw["enum"])
    return _MAX_CONTENT


def least_length(shape: Shape) -> int:
    """Return the length of the shortest JSON that matches the schema."""
    schema = shape.schema
    if schema.int_or_string:
        return 1
    if schema.type == "string" and schema.format in _FORMAT_LENGTHS:
        return _FORMAT_LENGTHS[schema.format][0]
    length = _LEAST_LENGTHS.get(schema.type or "", 2)
    for name in set(schema.required) if shape.is_object else ():
        child = shape.child(name)
        if child and child.type and child.schema.default is ABSENT:
            length += len(name.encode()) + least_length(child) + _FIELD_OVERHEAD
    return length


def size_at(root: Shape, path: tuple[str, ...]) -> Size | None:
    """Return the size at a path made of escaped fields, `@items`, `@keys` and `@values`."""
    shape = root
    for position, step in enumerate(path, 1):
        if step == "@keys":
            # The server assumes that every key is empty.
            return Size(0, 0) if shape.schema.values and position == len(path) else None
        inner = shape.element if step in ("@items", "@values") else shape.field(step)
        if inner is None:
            return None
        shape = inner
    return Size(0, most_elements(shape))
