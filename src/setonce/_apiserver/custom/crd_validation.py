"""Validate the schemas of a CRD as the API server does, with their defaults and their rules."""

import contextlib
import functools
from collections.abc import Collection, Iterator

import msgspec

from setonce._apiserver.answers import violation
from setonce._apiserver.custom.definitions import Definition, MalformedCrdError, Version
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd, unkeyed_list
from setonce._apiserver.custom.schema_problems import NOT_STRUCTURAL, field_at, schema_problems
from setonce._cel.errors import CompileError
from setonce._cel.estimates import RULE_LIMIT, TOTAL_LIMIT, RuleCost, estimate_schema
from setonce._cel.rules import compile_rule
from setonce._fields.paths import EACH, FieldPath, format_path, values_at
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object, identical
from setonce._findings import Violation
from setonce._kube.objects import Manifest
from setonce._kube.versions import DEFAULT_MINOR

_HUGE = 100
_MOST_SELECTABLE = 8
_SELECTABLE_TYPES = ("string", "boolean", "integer")


class RejectedRule(msgspec.Struct, frozen=True):
    """The CEL rule at `index` among those on the field `place`, and why it is not valid."""

    place: FieldPath
    index: int
    reason: str


def crd_violations(new: Object, old: Object | None, minor: int) -> Iterator[Violation]:
    """Validate a CRD that is created, or that replaces `old`.

    An update may keep what an older server has stored: a schema that does not change, some
    problems that the stored schema has too, and a rule that only compiles as a stored one.
    """
    try:
        definition = Definition(Manifest(new)).read_in_full()
    except MalformedCrdError as error:
        if not (old and _is_malformed_alike(old, error)):
            yield violation("invalid", error.path, error.problem)
        return
    stored = _versions_of(old)
    for version in definition.versions.values():
        before = stored.get(version.name)
        if not (
            before
            and before.has_status == version.has_status
            and identical(before.schema.raw, version.schema.raw)
        ):
            yield from _schema_violations(new, version, stored.values(), minor)
        if not (before and minor >= 35 and _selectable(old, before) == _selectable(new, version)):
            yield from _selectable_violations(new, version)


def require_sound_schemas(definition: Definition) -> Definition:
    """Raise InputError, naming the line, if a schema is not valid. Rules are not compiled."""
    crd, invalid = definition.manifest, f"CRD {definition.name} is not valid"
    for version in definition.versions.values():
        for problem in schema_problems(version, DEFAULT_MINOR):
            message = f"{invalid}: {format_path(problem.field) or 'the schema'} {problem.message}"
            raise crd.error(message, (*place_in_crd(version, problem.field), *problem.keyword))
        for found in _selectable_violations(crd.content, version):
            raise crd.error(f"{invalid}: {found.field} {found.message}", found.path)
    return definition


def rejected_rules(root: Schema, minor: int, stored: Collection[str] = ()) -> list[RejectedRule]:
    """List the rules that the server rejects. `stored` are the expressions that it has already."""
    reasons = {
        (place, index): _rule_problem(root, place, node, rule, minor, stored)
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


def _schema_violations(
    crd: Object, version: Version, stored: Collection[Version], minor: int
) -> Iterator[Violation]:
    problems = schema_problems(version, minor)
    if problems and stored:
        graces = {each.grace for before in stored for each in schema_problems(before, minor)} - {""}
        if not crd["spec"].get("preserveUnknownFields"):
            graces.discard(NOT_STRUCTURAL)
        problems = [problem for problem in problems if problem.grace not in graces]
    for problem in problems:
        path = (*place_in_crd(version, problem.field), *problem.keyword)
        message = f"{format_path(problem.field) or 'the schema'} {problem.message}"
        yield violation(
            "invalid", path, f"is not valid: {message}" if problem.keyword else problem.message
        )
    if problems:  # The server compiles no rule of a schema that is not valid.
        return
    rules = [rule for before in stored for _, node in before.schema.walk() for rule in node.rules]
    known = {rule.get(key) or "" for rule in rules for key in ("rule", "messageExpression")}
    for rule in rejected_rules(version.schema, minor, known):
        path = (*place_in_crd(version, rule.place), RULES_KEY, rule.index, "rule")
        yield violation("invalid", path, f"is not a valid rule: {rule.reason}")


def _selectable(crd: Object | None, version: Version) -> dict[FieldPath, Json]:
    return dict(values_at(crd, (*version.path[:3], "selectableFields", EACH, "jsonPath")))


def _selectable_violations(crd: Object, version: Version) -> Iterator[Violation]:
    seen: set[str] = set()
    for path, text in _selectable(crd, version).items():
        found = (
            field_at(version.schema, text) if isinstance(text, str) and "[" not in text else None
        )
        if not found or found[0][0] == "metadata" or found[1].type not in _SELECTABLE_TYPES:
            message = "must lead to a string, boolean or integer outside metadata, as in .spec.a"
            yield violation("invalid", path, message)
        elif text in seen or len(seen) == _MOST_SELECTABLE:
            yield violation(
                "invalid", path, f"must be one of at most {_MOST_SELECTABLE} different paths"
            )
        seen.add(str(text))


def _rule_problem(
    root: Schema, place: FieldPath, node: Schema, rule: Object, minor: int, stored: Collection[str]
) -> str | None:
    compile_one = functools.partial(
        compile_rule,
        schema=node,
        resource_root=not place or node.embedded_resource,
        optional_old_self=bool(rule.get("optionalOldSelf")),
        minor=minor,
    )
    try:
        compiled = compile_one(rule["rule"], new=rule["rule"] not in stored)
    except CompileError as error:
        return f"it does not compile: {error}"
    try:
        if source := rule.get("messageExpression"):
            compile_one(source, result="string", new=source not in stored)
    except CompileError as error:
        return f"its messageExpression does not compile: {error}"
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
