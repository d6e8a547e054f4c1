"""The commonest reasons, other than its rules, for which a server refuses a CRD.

A counterexample for a CRD that cannot be installed would prove nothing.
"""

from collections.abc import Iterator

from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.custom.validation import schema_violations
from setonce._auditing.places import place_in_crd
from setonce._cel import regexes
from setonce._cel.errors import EvaluationError
from setonce._fields.paths import format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT


def require_valid(definition: Definition) -> Definition:
    """Raises InputError, naming the line."""
    crd, invalid = definition.manifest, f"CRD {definition.name} is not valid"
    if definition.name != (name := f"{definition.plural}.{definition.group}"):
        raise crd.error(f"{invalid}: its name must be {name}", ("metadata", "name"))
    for version in definition.versions.values():
        if version.schema.type != "object" and not version.schema.preserves_unknown:
            raise crd.error(f"{invalid}: the schema must have type: object", version.path)
        for path, node in version.schema.walk():
            for problem in _problems(node):
                message = f"{invalid}: {format_path(path) or 'the schema'} {problem}"
                raise crd.error(message, place_in_crd(version, path))
    return definition


def _problems(node: Schema) -> Iterator[str]:
    if "$ref" in node.raw:
        yield "has a $ref, which CRDs do not support"
    if not (node.type or node.int_or_string or node.preserves_unknown):
        yield "has no type"
    if node.type == "array" and node.items is None:
        yield "is an array without items"
    if node.properties and node.values:
        yield "has both properties and additionalProperties"
    if node.list_type == "map":
        known = node.items.properties if node.items else {}
        if not node.list_map_keys or not known.keys() >= {*node.list_map_keys}:
            yield "must name properties of its items in x-kubernetes-list-map-keys"
    if node.raw.get("pattern"):
        try:
            regexes.compile_pattern(node.raw["pattern"])
        except EvaluationError as error:
            yield f"has a bad pattern: {error}"
    if isinstance(node.default, str | int | float):
        for violation in schema_violations(node.default, ABSENT, node):
            yield f"has a default that {violation.message}"
