"""The keywords that a CRD's schema can have. Any other is an unknown field of the CRD."""

from collections.abc import Iterator

from setonce._apiserver.shapes import unknown_field
from setonce._fields.paths import EACH, FieldPath, values_at
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object
from setonce._findings import Finding

_EXTENSIONS = (
    *("preserve-unknown-fields", "embedded-resource", "int-or-string", "validations"),
    *("list-map-keys", "list-type", "map-type"),
)
_KEYWORDS = frozenset(
    [
        *("id", "$schema", "$ref", "description", "type", "format", "title", "default", "enum"),
        *("maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum", "multipleOf", "pattern"),
        *("maxLength", "minLength", "maxItems", "minItems", "uniqueItems", "nullable", "example"),
        *("maxProperties", "minProperties", "required", "items", "allOf", "oneOf", "anyOf", "not"),
        *("properties", "additionalProperties", "patternProperties", "dependencies"),
        *("additionalItems", "definitions", "externalDocs"),
        *(f"x-kubernetes-{name}" for name in _EXTENSIONS),
    ]
)
_OF_A_RULE = frozenset(
    ["rule", "message", "messageExpression", "reason", "fieldPath", "optionalOldSelf"]
)


def unknown_keywords(crd: Object) -> Iterator[Finding]:
    for path, schema in values_at(crd, ("spec", "versions", EACH, "schema", "openAPIV3Schema")):
        yield from _in_schema(schema, path)


def _in_schema(schema: Json, path: FieldPath) -> Iterator[Finding]:
    """Yield the unknown keywords.

    Below `items` and `additionalProperties`, the API server drops them without a warning.
    """
    if not isinstance(schema, dict):
        return
    yield from _unknown(schema, _KEYWORDS, path)
    for keyword in filter(schema.__contains__, ("properties", "allOf", "anyOf", "oneOf")):
        for place, part in values_at(schema[keyword], (EACH,), (*path, keyword)):
            yield from _in_schema(part, place)
    yield from _in_schema(schema.get("not"), (*path, "not"))
    for place, rule in values_at(schema, ("x-kubernetes-validations", EACH), path):
        yield from _unknown(rule, _OF_A_RULE, place)


def _unknown(fields: Json, known: frozenset[str], path: FieldPath) -> list[Finding]:
    if not isinstance(fields, dict) or known.issuperset(fields):
        return []
    parent = Schema({"properties": {name: {} for name in sorted(known)}})
    return [unknown_field((*path, name), parent) for name in fields if name not in known]
