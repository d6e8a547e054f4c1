"""Report wrong types, unknown fields and duplicates in the same words at every step."""

from setonce._apiserver.answers import violation
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import Schema
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import Json
from setonce._findings import Finding

_TYPE_NAMES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def has_type(value: Json, wanted: str) -> bool:
    actual = _TYPE_NAMES[type(value)]
    return actual == wanted or (actual == "integer" and wanted == "number")


def type_violation(value: Json, schema: Schema, path: FieldPath) -> Finding:
    wanted = "integer or string" if schema.int_or_string else schema.type
    message = f"must be of type {wanted}, not {_TYPE_NAMES[type(value)]}"
    if wanted == "string" and isinstance(value, int | float):
        message += "; quote it"
    return violation("invalid", path, message)


def unknown_field(path: FieldPath, parent: Schema | None) -> Finding:
    hint = did_you_mean(str(path[-1]), parent.properties) if parent else ""
    return violation("unknown-field", path, f"is not a field of this kind{hint}")


def duplicate_item(path: FieldPath, list_schema: Schema) -> Finding:
    what = " and ".join(list_schema.list_map_keys) or "value"
    return violation("duplicate", path, f"has the same {what} as an earlier item")
