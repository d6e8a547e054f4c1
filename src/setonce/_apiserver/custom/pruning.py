"""Drop unknown fields, and the nulls that a schema neither allows nor replaces."""

from setonce._apiserver import metadata
from setonce._apiserver.shapes import has_type, type_violation, unknown_field
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding

_NO_FIELDS = Schema({"nullable": True})


def prune(obj: Object, schema: Schema) -> tuple[Object, list[Finding]]:
    """Return the pruned object, and a finding for each field that strict validation rejects."""
    refused: list[Finding] = []
    return _prune_fields(
        obj, schema, (), refused, schema.preserves_unknown, is_resource=True
    ), refused


def pruned_value(value: Json, schema: Schema, is_root: bool) -> Json:
    """Prune the value of any one node of a schema."""
    return prune(value, schema)[0] if is_root else _prune(value, schema, (), [])


def _prune(
    value: Json, schema: Schema, path: FieldPath, refused: list[Finding], preserving: bool = False
) -> Json:
    preserving = preserving or schema.preserves_unknown
    if isinstance(value, dict):
        return _prune_fields(value, schema, path, refused, preserving, schema.embedded_resource)
    if isinstance(value, list) and (schema.items or not preserving):
        items = schema.items or _NO_FIELDS
        return [
            _prune(item, items, (*path, i), refused, preserving) for i, item in enumerate(value)
        ]
    return value


def _prune_fields(
    fields: Object,
    schema: Schema,
    path: FieldPath,
    refused: list[Finding],
    preserving: bool,
    is_resource: bool,
) -> Object:
    kept: Object = {}
    for name, value in fields.items():
        child = schema.child(name)
        if is_resource and name == "metadata":
            kept[name] = _coerce_metadata(value, (*path, name), refused)
        elif is_resource and name in ("apiVersion", "kind"):
            kept[name] = value
        elif child is not None:
            if isinstance(value, (dict, list)):
                kept[name] = _prune(value, child, (*path, name), refused)
            elif value is not None or child.nullable or child.default is not ABSENT:
                kept[name] = value
        elif preserving:
            kept[name] = value
        elif "additionalProperties" in schema.raw:
            kept[name] = _prune(value, _NO_FIELDS, (*path, name), refused)
        else:
            refused.append(unknown_field((*path, name), schema))
    return kept


def _coerce_metadata(value: Json, path: FieldPath, refused: list[Finding]) -> Object:
    """Convert metadata as its Go type does, which drops empty values and those of a wrong type."""
    coerced = _coerce(value, metadata.SCHEMA, path, refused)
    return {name: field for name, field in (coerced or {}).items() if field or field == 0}


def _coerce(value: Json, schema: Schema, path: FieldPath, refused: list[Finding]) -> Json:
    if value is None or schema.type is None:
        return "" if schema.type == "string" else value
    if not has_type(value, schema.type):
        refused.append(type_violation(value, schema, path))
        return None
    if isinstance(value, list):
        items = schema.items or UNTYPED
        return [_coerce(item, items, (*path, index), refused) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, field in value.items():
        if child := schema.child(name):
            is_text = type(field) is child.plain_type is str
            kept[name] = field if is_text else _coerce(field, child, (*path, name), refused)
        else:
            refused.append(unknown_field((*path, name), schema))
    return kept
