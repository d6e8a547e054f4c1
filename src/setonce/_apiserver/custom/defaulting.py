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
    filled = value.copy()
    for name, default in schema.defaults.items():
        filled.setdefault(name, default)
    for name, field in filled.items():
        if type(field) is not str and (child := schema.child(name)):
            filled[name] = with_defaults(field, child)
    return filled
