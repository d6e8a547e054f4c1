"""The ranges of `format: int32` and `format: float`, which CRDs enforce from 1.36 on."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.custom.correlation import children, is_unchanged
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json
from setonce._findings import Finding

_LARGEST_FLOAT = 3.4028235677973366e38
_RANGES = {
    ("integer", "int32"): (-(2**31), 2**31 - 1),
    ("number", "float"): (-_LARGEST_FLOAT, _LARGEST_FLOAT),
}


def bound_out_of_range(schema: Schema) -> str | None:
    """Return the keyword of a bound that does not fit the format. No value is then valid."""
    for keyword in "maximum", "minimum", "multipleOf":
        if _is_out_of_range(schema.raw.get(keyword), schema):
            return keyword
    return None


def range_violations(
    new: Json, old: Json, schema: Schema, path: FieldPath = ()
) -> Iterator[Finding]:
    if old is not ABSENT and is_unchanged(new, old, schema):
        return
    if isinstance(new, dict | list):
        for step, value, was, child in children(new, old, schema):
            yield from range_violations(value, was, child, (*path, step))
    elif _is_out_of_range(new, schema):
        yield violation("invalid", path, f"must fit in the format {schema.format}")
    elif type(new) in (int, float) and (keyword := bound_out_of_range(schema)):
        message = f"can have no value, because the CRD's {keyword} does not fit in {schema.format}"
        yield violation("invalid", path, message)


def _is_out_of_range(value: Json, schema: Schema) -> bool:
    limits = _RANGES.get((schema.type or "", schema.format or ""))
    return (
        limits is not None and type(value) in (int, float) and not limits[0] <= value <= limits[1]
    )
