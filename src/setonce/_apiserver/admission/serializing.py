"""Serialize a built-in object as Go does, which is the form that an admission policy reads.

The model omits all zero values. Go keeps empty structs and fields that are not `omitempty`, so in
`container.resources.limits` only the last key can be missing. Go also writes quantities in their
canonical form.
"""

from setonce._apiserver.builtin.schemas import POINTER
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json

_DECIMAL_SUFFIXES = dict(zip(range(-9, 19, 3), ["n", "u", "m", "", *"kMGTPE"], strict=True))
_BINARY_SUFFIXES = dict(enumerate(["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]))


def serialized(value: Json, schema: Schema) -> Json:
    if schema.is_quantity:
        return _canonical_quantity(str(value))
    if isinstance(value, list) and schema.items:
        return [serialized(item, schema.items) for item in value]
    if not isinstance(value, dict):
        return value
    zeros = {name: _zero(name, schema) for name in schema.properties if name not in value}
    fields = value | {name: zero for name, zero in zeros.items() if zero is not ABSENT}
    return {
        name: serialized(part, child) if (child := schema.child(name)) else part
        for name, part in fields.items()
    }


def _zero(name: str, parent: Schema) -> Json:
    """Return the value that Go writes for an unset field, or `ABSENT`.

    OpenAPI marks a field that is always written by giving it its zero value as a default.
    """
    field = parent.properties[name]
    if POINTER in field.raw:
        return ABSENT
    if "$ref" in field.raw:
        return {}
    if field.is_quantity:
        return 0
    if field.default is not ABSENT and not field.default:
        return field.default
    return None if name in parent.required and field.items else ABSENT


def _canonical_quantity(text: str) -> str:
    """Write a quantity in its original notation, with the largest unit that gives an integer."""
    size = parse_quantity(text)
    if not size:
        return text if size is None else "0"
    if text.endswith("i") and size.denominator == 1 and not -1024 < size < 1024:
        power = max(power for power in _BINARY_SUFFIXES if size % 1024**power == 0)
        return f"{size // 1024**power}{_BINARY_SUFFIXES[power]}"
    nanos = int(size * 10**9)
    power = max(power for power in _DECIMAL_SUFFIXES if nanos % 10 ** (power + 9) == 0)
    has_exponent = power and text[-1].isdigit() and "e" in text.lower()
    return (
        f"{nanos // 10 ** (power + 9)}{f'e{power}' if has_exponent else _DECIMAL_SUFFIXES[power]}"
    )
