"""Fill in a schema's defaults, from the top down."""

from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json


def with_defaults(value: Json, schema: Schema) -> Json:
    if value is None and not schema.nullable and schema.default is not ABSENT:
        value = schema.default
    if isinstance(value, list) and schema.items:
        return [with_defaults(item, schema.items) for item in value]
    if not isinstance(value, dict):
        return value
    filled = {}
    for name, field in (
        value | {n: d for n, d in schema.defaults.items() if n not in value}
    ).items():
        child = schema.child(name) if isinstance(field, dict | list | None) else None
        filled[name] = with_defaults(field, child) if child else field
    return filled
