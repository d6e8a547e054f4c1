"""Find the commonest reasons for which the API server rejects a CRD."""

import contextlib
from collections.abc import Collection, Iterator

import msgspec

from setonce._apiserver.answers import violation
from setonce._apiserver.custom.definitions import Definition, MalformedCrdError, Version
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd, unkeyed_list
from setonce._apiserver.custom.validation import schema_violations
from setonce._cel import regexes
from setonce._cel.errors import CompileError, EvaluationError
from setonce._cel.estimates import RULE_LIMIT, TOTAL_LIMIT, RuleCost, estimate_schema
from setonce._cel.rules import compile_rule
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object, identical
from setonce._findings import Violation
from setonce._kube.objects import Manifest

_HUGE = 100


class RejectedRule(msgspec.Struct, frozen=True):
    """The CEL rule at `index` among those on the field `place`, and why it is not valid."""

    place: FieldPath
    index: int
    reason: str


def crd_violations(new: Object, old: Object | None, minor: int) -> Iterator[Violation]:
    """Validate a CRD that is created, or that replaces `old`.

    An update may keep what an older server has stored: a schema that does not change, one that
    was not structural, and a rule that only compiles as a stored one.
    """
    try:
        definition = Definition(Manifest(new)).read_in_full()
    except MalformedCrdError as error:
        if not (old and _is_malformed_alike(old, error)):
            yield violation("invalid", error.path, error.problem)
        return
    if not old and (problem := _name_problem(definition)):
        yield violation("invalid", ("metadata", "name"), problem)
    stored = _versions_of(old)
    for version in definition.versions.values():
        before = stored.get(version.name)
        if not (before and identical(before.schema.raw, version.schema.raw)):
            yield from _version_violations(version, stored.values(), minor)


def require_valid(definition: Definition) -> Definition:
    """Raise InputError, naming the line, if the name or a schema is not valid. Skip the rules."""
    crd, invalid = definition.manifest, f"CRD {definition.name} is not valid"
    if problem := _name_problem(definition):
        raise crd.error(f"{invalid}: its name {problem}", ("metadata", "name"))
    for version in definition.versions.values():
        for path, problem in (*_structure_problems(version), *_keyword_problems(version)):
            message = f"{invalid}: {format_path(path) or 'the schema'} {problem}"
            raise crd.error(message, place_in_crd(version, path))
    return definition


def rejected_rules(root: Schema, minor: int, stored: Collection[str] = ()) -> list[RejectedRule]:
    """List the rules that the server rejects. `stored` are the expressions that it has already."""
    reasons = {
        (place, index): _rule_problem(root, place, node, rule, minor, rule["rule"] not in stored)
        for place, node in root.walk()
        for index, rule in enumerate(node.rules)
    }
    costly = _over_budget(root, minor) if reasons else {}
    return [
        RejectedRule(*rule, reason)
        for rule, problem in reasons.items()
        if (reason := problem or costly.get(rule))
    ]


def _is_malformed_alike(old: Object, error: MalformedCrdError) -> bool:
    try:
        Definition(Manifest(old)).read_in_full()
    except MalformedCrdError as before:
        return (before.path, before.problem) == (error.path, error.problem)
    return False


def _versions_of(crd: Object | None) -> dict[str, Version]:
    with contextlib.suppress(MalformedCrdError):
        return Definition(Manifest(crd)).read_in_full().versions if crd else {}
    return {}


def _name_problem(definition: Definition) -> str | None:
    name = f"{definition.plural}.{definition.group}"
    return None if definition.name == name else f"must be {name}"


def _version_violations(
    version: Version, stored: Collection[Version], minor: int
) -> Iterator[Violation]:
    structure = list(_structure_problems(version))
    if structure and any(any(_structure_problems(before)) for before in stored):
        structure = []
    problems = [*structure, *_keyword_problems(version)]
    for path, problem in problems:
        yield violation("invalid", place_in_crd(version, path), problem)
    if problems:  # The server compiles no rule of a schema that is not valid.
        return
    known = {r["rule"] for before in stored for _, node in before.schema.walk() for r in node.rules}
    for rule in rejected_rules(version.schema, minor, known):
        path = (*place_in_crd(version, rule.place), RULES_KEY, rule.index, "rule")
        yield violation("invalid", path, f"is not a valid rule: {rule.reason}")


def _structure_problems(version: Version) -> Iterator[tuple[FieldPath, str]]:
    """Say what keeps a schema from being structural."""
    if version.schema.type != "object" and not version.schema.preserves_unknown:
        yield (), "must have type: object"
    for path, node in version.schema.walk():
        is_typed = node.type or node.int_or_string or node.preserves_unknown
        if path and not is_typed and "$ref" not in node.raw:
            yield path, "has no type"
        if node.type == "array" and node.items is None:
            yield path, "is an array without items"


def _keyword_problems(version: Version) -> Iterator[tuple[FieldPath, str]]:
    for path, node in version.schema.walk():
        yield from ((path, problem) for problem in _node_problems(node))


def _node_problems(node: Schema) -> Iterator[str]:
    if "$ref" in node.raw:
        yield "has a $ref, which CRDs do not support"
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
        for found in schema_violations(node.default, ABSENT, node):
            if isinstance(found, Violation):
                yield f"has a default that {found.message}"


def _rule_problem(
    root: Schema, place: FieldPath, node: Schema, rule: Object, minor: int, is_new: bool
) -> str | None:
    try:
        compiled = compile_rule(
            rule["rule"],
            node,
            resource_root=not place or node.embedded_resource,
            optional_old_self=bool(rule.get("optionalOldSelf")),
            minor=minor,
            new=is_new,
        )
    except CompileError as error:
        return f"it does not compile: {error}"
    if compiled.uses_old_self and (unkeyed := unkeyed_list(root, place)) is not None:
        return (
            f"oldSelf cannot be used inside {format_path(unkeyed)}, whose items have no keys; "
            "make it a list of type map, or put the rule on the list"
        )
    if rule.get("optionalOldSelf") is not None and not compiled.uses_old_self:
        return "optionalOldSelf is set, but the rule does not use oldSelf"
    if "\n" in rule["rule"].strip() and not (rule.get("message") or "").strip():
        return "a rule of several lines needs a message"
    return None


def _over_budget(root: Schema, minor: int) -> dict[tuple[FieldPath, int], str]:
    estimate = estimate_schema(root, minor)
    if estimate.refused or estimate.accepted:
        return {(cost.path, cost.index): _too_costly(cost) for cost in estimate.refused}
    costliest = max(estimate.rules, key=lambda cost: cost.cost)
    together = _times(estimate.total, TOTAL_LIMIT)
    reason = f"the schema's rules together cost {together} the budget, and none more than this"
    return {(costliest.path, costliest.index): reason}


def _too_costly(cost: RuleCost) -> str:
    what = "its estimated cost" if cost.key == "rule" else "the cost of its messageExpression"
    repeats = f", as it may run {cost.cardinality:,} times" if cost.cardinality > 1 else ""
    return f"{what} is {_times(cost.cost, RULE_LIMIT)} the budget{repeats}"


def _times(cost: int, limit: int) -> str:
    return f"over {_HUGE} times" if cost > _HUGE * limit else f"{cost / limit:.2f} times"
