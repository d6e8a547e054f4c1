"""Reduce a server's OpenAPI to what the model reads, given the release before it.

OpenAPI does not say which scalars are pointers, so a field that the earlier release has keeps its
shape from there. A new number or boolean is assumed to be a pointer unless it is always written.
"""

import re
from collections.abc import Iterator, Mapping

from setonce._apiserver.builtin.schemas import POINTER, Resource
from setonce._fields.values import Json, Object, without

_KEYWORDS = re.compile(
    "type|format|enum|required|x-kubernetes-(list-type|list-map-keys|map-type|patch-.*)"
)
_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True, "x-kubernetes-map-type": "atomic"}
_TIME = {"type": "string", "format": "date-time"}
# Types with a JSON form of their own. The `custom` package handles a CRD's schema.
_INLINED: dict[str, Object] = {
    "Quantity": {"x-kubernetes-int-or-string": True, "format": "quantity"},
    "IntOrString": {"x-kubernetes-int-or-string": True},
    "Time": _TIME,
    "MicroTime": _TIME,
    **dict.fromkeys(["RawExtension", "FieldsV1", "JSONSchemaProps"], _ANYTHING),
}


def short_name(reference: str) -> str:
    """Shorten `#/components/schemas/io.k8s.api.core.v1.Pod` to `core.v1.Pod`."""
    return ".".join(reference.rpartition("/")[2].split(".")[-3:])


def reduced(raw: Object) -> Object:
    """Return a schema with only the keywords that the model reads."""
    schema = {key: value for key, value in raw.items() if _KEYWORDS.fullmatch(key)}
    if raw.get("default", {}) != {}:
        schema["default"] = raw["default"]
    if reference := (raw.get("allOf") or [raw])[0].get("$ref"):
        name = short_name(reference)
        schema |= _INLINED.get(name.rpartition(".")[2], {"$ref": name})
    for keyword in {"items", "additionalProperties"} & raw.keys():
        schema[keyword] = reduced(raw[keyword])
    if "properties" in raw:
        schema["properties"] = {name: _field(field) for name, field in raw["properties"].items()}
    return schema


def _field(raw: Object) -> Object:
    schema = reduced(raw)
    return schema | {POINTER: True} if "$ref" in schema and "default" not in raw else schema


def updatable_kinds(api_version: str, discovery: Object, schemas: Object) -> dict[str, Resource]:
    """Return the kinds of one API version, by names such as `apps/v1 Deployment`."""
    definitions = {
        "{group}/{version} {kind}".format(**named).lstrip("/"): short_name(name)
        for name, raw in schemas.items()
        for named in raw.get("x-kubernetes-group-version-kind", [])
    }
    names = {resource["name"] for resource in discovery["resources"]}
    return {
        name: Resource(
            definitions[name],
            resource["name"],
            resource["namespaced"],
            tuple(resource.get("shortNames", ())),
            f"{resource['name']}/status" in names,
        )
        for resource in discovery["resources"]
        if "/" not in resource["name"] and "update" in resource["verbs"]
        if (name := f"{api_version} {resource['kind']}") in definitions
    }


def used_definitions(roots: list[str], schemas: Object) -> Object:
    """Return the reduced definitions that the roots lead to."""
    written = {short_name(name): raw for name, raw in schemas.items()}
    found: Object = {}
    while roots:
        name, *roots = roots
        if name not in found:
            found[name] = reduced(written[name])
            roots = [*_references(found[name]), *roots]
    return found


def _references(schema: Json) -> Iterator[str]:
    for key, value in schema.items() if isinstance(schema, dict) else ():
        yield from [value] if key == "$ref" else _references(value)


def following(earlier: Mapping[str, Object], definitions: Object) -> Object:
    """Return the definitions with what is known of their fields from the earlier release."""
    return {name: _following(earlier.get(name, {}), raw) for name, raw in definitions.items()}


def _following(earlier: Object, raw: Object) -> Object:
    known, properties = earlier.get("properties", {}), {}
    for name, field in raw.get("properties", {}).items():
        if name in known and _shape(known[name]) == _shape(field):
            properties[name] = known[name] | {key: field[key] for key in field.keys() & {"enum"}}
        elif field.get("type") in ("integer", "boolean") or field.get("format") == "quantity":
            is_optional = "default" not in field and name not in raw.get("required", ())
            properties[name] = field | ({POINTER: True} if is_optional else {})
        else:
            properties[name] = field
    return raw | {"properties": properties}


def _shape(field: Object) -> Object:
    element = field.get("items") or field.get("additionalProperties")
    own = without(field, POINTER, "default", "enum", "items", "additionalProperties")
    return own | ({"element": _shape(element)} if element else {})
