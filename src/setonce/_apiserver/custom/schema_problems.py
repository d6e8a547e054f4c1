"""Check a CRD's schema as the API server does, apart from compiling its rules."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from setonce._apiserver.custom import structure
from setonce._apiserver.custom.definitions import Version
from setonce._apiserver.custom.places import RULES_KEY
from setonce._apiserver.custom.pruning import prune
from setonce._apiserver.custom.rules import RuleSet
from setonce._apiserver.custom.validation import schema_violations
from setonce._cel import regexes
from setonce._cel.errors import EvaluationError
from setonce._fields.paths import EACH, FieldPath, format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding, Violation

NOT_STRUCTURAL = "not structural"
_PRESERVES = "x-kubernetes-preserve-unknown-fields"
_EMBEDDED = "x-kubernetes-embedded-resource"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_LIST_TYPE = "x-kubernetes-list-type"
_LIST_KEYS = "x-kubernetes-list-map-keys"
_MAP_TYPE = "x-kubernetes-map-type"
_OBJECT_FIELDS = {"apiVersion": "string", "kind": "string", "metadata": "object"}
_BRANCHES = ("allOf", "anyOf", "oneOf")
_UNSUPPORTED = ("$ref", "id", "additionalItems", "patternProperties", "definitions", "dependencies")
_NOT_IN_A_BRANCH = (
    *("type", "additionalProperties", "default", "title", "description", "nullable"),
    *(_PRESERVES, _EMBEDDED, _INT_OR_STRING, _LIST_TYPE, _LIST_KEYS, _MAP_TYPE, RULES_KEY),
)
_NOT_AT_A_ROOT_WITH_STATUS = (
    *("$schema", "default", "enum", "minProperties", "maxProperties", "not", *_BRANCHES),
    *(_EMBEDDED, _INT_OR_STRING, _MAP_TYPE),
)
# These are pointers in Go, so that they count as set even if they are false, zero or empty.
_SET_WHEN_EMPTY = re.compile(
    r"\$ref|additional.*|default|dependencies|not|items|(min|max|multiple).*|.*-(list|map)-type"
)
_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")
_PATH_STEP = r"\.([^.\[\]]+)|\['((?:[^'\\]|\\.)*)']"


class SchemaProblem(NamedTuple):
    field: FieldPath
    """The field of the custom resource whose schema is invalid."""
    keyword: FieldPath
    """The path from that schema to the invalid part."""
    message: str
    grace: str = ""
    """An update may keep the problem if the stored CRD has one with the same `grace`."""


class _NodeFault(NamedTuple):
    message: str
    keyword: FieldPath = ()
    grace: str = ""


def schema_problems(version: Version, minor: int) -> list[SchemaProblem]:
    problems = [SchemaProblem((), f.keyword, f.message, f.grace) for f in _of_the_root(version)]
    nodes = list(version.schema.walk())
    for path, node in nodes:
        faults = [*_of_keywords(node.raw), *_of_lists(node), *_of_rules(node)]
        faults += (f._replace(grace=NOT_STRUCTURAL) for f in _of_structure(node, path))
        problems += (SchemaProblem(path, f.keyword, f.message, f.grace) for f in faults)
    # Like the server, validate defaults only if the schema has no other problem.
    for path, node in () if problems else nodes:
        if node.default is not ABSENT:
            faults = list(_of_the_default(version.schema, path, node, minor))
            problems += (SchemaProblem(path, f.keyword, f.message, f.grace) for f in faults)
    return problems


def field_at(schema: Schema, text: str) -> tuple[FieldPath, Schema] | None:
    """Follow a path such as `.spec['a.b']`, as rules and selectable fields give it."""
    if not re.fullmatch(f"(?:{_PATH_STEP})+", text):
        return None
    path = tuple(
        plain or re.sub(r"\\(.)", r"\1", quoted) for plain, quoted in re.findall(_PATH_STEP, text)
    )
    for name in path:
        if name not in schema.properties and schema.raw.get("additionalProperties") is None:
            return None
        if name not in schema.properties and schema.properties:
            return None
        schema = schema.child(name) or Schema({})
    return path, schema


def _is_set(raw: Object, keyword: str) -> bool:
    value = raw.get(keyword)
    return bool(value) or (value is not None and _SET_WHEN_EMPTY.fullmatch(keyword) is not None)


def _each_set(raw: Object, keywords: tuple[str, ...], why: str) -> Iterator[_NodeFault]:
    for keyword in keywords:
        if keyword in raw and _is_set(raw, keyword):
            yield _NodeFault(f"has {keyword}, {why}", (keyword,))


def _of_the_root(version: Version) -> Iterator[_NodeFault]:
    root = version.schema
    if root.type != "object" and (root.type or not (root.preserves_unknown or root.int_or_string)):
        yield _NodeFault("must have type: object", grace=NOT_STRUCTURAL)
    yield from _each_set(
        root.raw, ("nullable", "additionalProperties"), "which the root cannot have"
    )
    if version.has_status:
        why = "which the root cannot have together with the status subresource"
        yield from _each_set(root.raw, _NOT_AT_A_ROOT_WITH_STATUS, why)
    if metadata := root.properties.get("metadata"):
        others = tuple(metadata.raw.keys() - {"type", "properties", "example", "externalDocs"})
        extra = [f.keyword for f in _each_set(metadata.raw, tuple(sorted(others)), "")]
        extra += [
            ("properties", n) for n in metadata.properties if n not in ("name", "generateName")
        ]
        for keyword in extra:
            message = "can specify only the type, the name and the generateName of metadata"
            yield _NodeFault(message, ("properties", "metadata", *keyword), NOT_STRUCTURAL)


def _of_structure(node: Schema, path: FieldPath) -> Iterator[_NodeFault]:
    is_typed = node.type or node.int_or_string or node.preserves_unknown
    if path and not is_typed and "$ref" not in node.raw:
        yield _NodeFault("has no type")
    if node.type == "array" and node.items is None:
        yield _NodeFault("is an array without items")
    if node.int_or_string:
        yield from _each_set(node.raw, (_PRESERVES, _EMBEDDED), f"which {_INT_OR_STRING} rules out")
    if node.embedded_resource:
        if node.type != "object" or not (node.properties or node.preserves_unknown):
            yield _NodeFault(
                f"is a resource, so it needs type: object, and properties or {_PRESERVES}"
            )
        yield from _each_set(node.raw, ("additionalProperties",), "which a resource cannot have")
    for name, wanted in _OBJECT_FIELDS.items() if node.embedded_resource or not path else ():
        if name in node.properties and node.properties[name].type != wanted:
            yield _NodeFault(f"must give {name} the type {wanted}", ("properties", name))
    # The server compares branches with the schema beside them only at the root.
    yield from _of_branches(node.raw, None if path else node, _INT_OR_STRING_FORMS)


_INT_OR_STRING_FORMS = (("anyOf",), ("allOf", 0, "anyOf"))


def _of_branches(
    raw: Object, declared: Schema | None, exempt: tuple[FieldPath, ...] = (), at: FieldPath = ()
) -> Iterator[_NodeFault]:
    """Check allOf, anyOf, oneOf and not. At `exempt`, an int-or-string may list its two types."""
    for keyword in _BRANCHES:
        branches = raw.get(keyword) or ()
        if (*at, keyword) in exempt and branches == [{"type": "integer"}, {"type": "string"}]:
            continue
        for index, branch in enumerate(branches):
            yield from _of_a_branch(branch, declared, exempt, (*at, keyword, index))
    if raw.get("not") is not None:
        yield from _of_a_branch(raw["not"], declared, exempt, (*at, "not"))


def _of_a_branch(
    raw: Object, declared: Schema | None, exempt: tuple[FieldPath, ...], at: FieldPath
) -> Iterator[_NodeFault]:
    why = "which is not allowed inside allOf, anyOf, oneOf or not"
    for fault in (*_each_set(raw, _NOT_IN_A_BRANCH, why), *_of_keywords(raw)):
        yield _NodeFault(fault.message, (*at, *fault.keyword))
    yield from _of_branches(raw, declared, exempt, at)
    parts: list[tuple[FieldPath, Object, Schema | None]] = [
        (("properties", name), part, declared and declared.properties.get(name))
        for name, part in (raw.get("properties") or {}).items()
    ]
    if raw.get("items") is not None:
        parts.append((("items",), raw["items"], declared and declared.items))
    for steps, part, known in parts:
        if steps == ("properties", "metadata"):
            yield _NodeFault(f"has metadata, {why}", (*at, *steps))
        elif declared and not known:
            yield _NodeFault(f"must declare {steps[-1]} outside {at[0]} too", (*at, *steps))
        yield from _of_a_branch(part, known, exempt, (*at, *steps))


def _of_keywords(raw: Object) -> Iterator[_NodeFault]:
    for fault in _each_set(raw, _UNSUPPORTED, "which CRDs do not support"):
        yield _NodeFault(fault.message.replace("has $ref", "has a $ref"), fault.keyword)
    yield from _each_set(raw, ("uniqueItems",), f"which CRDs do not support; use {_LIST_TYPE}: set")
    if raw.get("properties") and raw.get("additionalProperties") not in (None, True):
        yield _NodeFault("has both properties and additionalProperties", ("additionalProperties",))
    if raw.get(_PRESERVES) is False:
        yield _NodeFault(f"has {_PRESERVES}: false, which must be left out", (_PRESERVES,))
    if raw.get("pattern"):
        try:
            regexes.compile_pattern(raw["pattern"])
        except EvaluationError as error:
            yield _NodeFault(f"has a bad pattern: {error}", ("pattern",))


def _of_lists(node: Schema) -> Iterator[_NodeFault]:
    for keyword, wanted in (_MAP_TYPE, "object"), (_LIST_TYPE, "array"):
        if node.type != wanted:
            yield from _each_set(node.raw, (keyword,), f"which needs type: {wanted}")
    if node.raw.get(_MAP_TYPE) not in (None, "atomic", "granular"):
        yield _NodeFault(f"must have atomic or granular as its {_MAP_TYPE}", (_MAP_TYPE,))
    if node.list_type != "map":
        yield from _each_set(node.raw, (_LIST_KEYS,), f"which needs {_LIST_TYPE}: map")
    items = node.items
    if items is None or node.list_type == "atomic":
        return
    if items.nullable:
        yield _NodeFault(
            f"is a {node.list_type}, whose items cannot be nullable", ("items",), "keys"
        )
    if node.list_type == "map":
        yield from _of_list_keys(node.list_map_keys, items)
    elif items.list_type != "atomic" or (items.type == "object" and not items.atomic_map):
        yield _NodeFault("is a set, whose items must be scalars or be atomic", ("items",), "sets")


def _of_list_keys(keys: list[str], items: Schema) -> Iterator[_NodeFault]:
    is_named = keys and items.type == "object" and items.properties.keys() >= {*keys}
    if not is_named or len(keys) > len({*keys}):
        yield _NodeFault(f"must name properties of its items, once each, in {_LIST_KEYS}")
        return
    for name in keys:
        key, place = items.properties[name], ("items", "properties", name)
        if key.type in ("array", "object"):
            yield _NodeFault(f"has the key {name}, which must be a scalar", place)
        elif key.nullable or (name not in items.required and key.default is ABSENT):
            message = f"has the key {name}, which must be required or have a default"
            yield _NodeFault(f"{message}, and cannot be nullable", place, "keys")


def _of_rules(node: Schema) -> Iterator[_NodeFault]:
    for index, rule in enumerate(node.rules):
        message, path = rule.get("message") or "", rule.get("fieldPath")
        if message and (not message.strip() or re.search("[\r\n]", message.strip())):
            yield _NodeFault(
                "has a rule whose message must be one line", (RULES_KEY, index, "message")
            )
        if rule.get("reason") not in (None, *_REASONS):
            wanted = f"has a rule whose reason must be one of {', '.join(_REASONS)}"
            yield _NodeFault(wanted, (RULES_KEY, index, "reason"))
        if path and field_at(node, path) is None:
            wanted = "has a rule whose fieldPath must lead to a field below it, as in .a.b"
            yield _NodeFault(wanted, (RULES_KEY, index, "fieldPath"))


def _of_the_default(
    root: Schema, path: FieldPath, node: Schema, minor: int
) -> Iterator[_NodeFault]:
    if path and path[0] in _OBJECT_FIELDS:
        yield _NodeFault(f"has a default, which nothing in {path[0]} can have", ("default",))
        return
    above = [(root.at(path[:length]) or root, step) for length, step in enumerate(path)]
    if any(step is EACH and parent.values for parent, step in above):
        return  # The server does not try the defaults in a map's values.
    raw = node.raw if path else node.raw | {_EMBEDDED: True}
    holder = Schema({"type": "object", "properties": {"value": raw}})
    held = {"value": node.default}
    if not any(parent.embedded_resource and step in _OBJECT_FIELDS for parent, step in above):
        for found in prune(held, holder)[1]:
            yield _about_the_default(found)._replace(grace="pruned defaults")
    found_all: list[Finding] = schema_violations(held, ABSENT, holder)
    found_all += (f for f in structure.violations(held, None, holder) if f.code != "duplicate")
    for old in () if found_all else (held, None):
        found_all = found_all or RuleSet(holder, minor).violations(held, old)
    yield from (_about_the_default(found) for found in found_all if isinstance(found, Violation))


def _about_the_default(found: Finding) -> _NodeFault:
    part = f"whose {format_path(found.path[1:])}" if found.path[1:] else "that"
    verb = "fails a rule: " if found.code in ("rule-failed", "rule-error", "immutable") else ""
    return _NodeFault(f"has a default {part} {verb}{found.message}", ("default", *found.path[1:]))
