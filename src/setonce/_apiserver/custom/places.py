"""Find a field's schema in its CRD, and the lists above the field."""

from setonce._apiserver.custom.definitions import Version
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import UNTYPED, Schema

RULES_KEY = "x-kubernetes-validations"


def place_in_crd(version: Version, path: FieldPath) -> FieldPath:
    place, schema = version.path, version.schema
    for step in path:
        if step is not EACH and step in schema.properties:
            place = (*place, "properties", step)
        else:
            place = (*place, "items" if schema.items else "additionalProperties")
        schema = schema.child(step) or UNTYPED
    return place


def unkeyed_list(schema: Schema, path: FieldPath) -> FieldPath | None:
    """Return the first list above a field whose items cannot be matched with the old items."""
    for length, step in enumerate(path):
        parent = schema.at(path[:length]) or UNTYPED
        if step is EACH and parent.items and parent.list_type != "map":
            return path[:length]
    return None
