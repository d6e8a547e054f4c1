"""Run a schema's CEL rules (`x-kubernetes-validations`) over an object."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import msgspec

from setonce._apiserver.answers import unknown, violation
from setonce._apiserver.custom.correlation import NEVER_RATCHETED, children, is_unchanged
from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, CostExceeded, EvaluationError, Undecidable
from setonce._cel.rules import Rule, compile_rule
from setonce._cel.syntax.tree import Node
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, parse_path
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object, canonical
from setonce._findings import Finding, RuleOrigin

MANY_RULES = 32
_MAX_MESSAGE_BYTES = 5 * 1024
_REASONS = {
    "FieldValueForbidden": "Forbidden",
    "FieldValueRequired": "Required value",
    "FieldValueDuplicate": "Duplicate value",
}


class _Site(msgspec.Struct, frozen=True):
    """A value that rules run on."""

    path: FieldPath
    new: Json
    old: Json
    matched: tuple[Json, Json, Schema] | None
    """The nearest value at or above this one that has an old value. It decides ratcheting."""


class RuleSet:
    """The rules of one CRD version, each compiled when an object first reaches it."""

    def __init__(self, schema: Schema, minor: int) -> None:
        self._schema = schema
        self._minor = minor
        self._nodes: dict[Schema, list[_Validation] | None] = {}
        self._crowds: dict[Schema, _Crowd] = {}

    def violations(self, new: Object, old: Object | None, ratchets: bool = True) -> list[Finding]:
        found, budget = [], Budget()
        was = ABSENT if old is None else old
        for rule, site in self._walk(new, was, self._schema, (), None, budget):
            try:
                found.append(rule.judge(site, budget, ratchets))
            except EvaluationError as error:
                found.append(rule.failure_by(error, site))
                if isinstance(error, CostExceeded):
                    break
        return [finding for finding in found if finding]

    def _rules_at(self, schema: Schema) -> "list[_Validation] | None":
        """Return a node's rules, or None if there are no rules on it or below it."""
        if schema not in self._nodes:
            is_resource = schema is self._schema or schema.embedded_resource
            own = [
                _Validation(schema, index, is_resource, self._minor)
                for index in range(len(schema.rules))
            ]
            self._nodes[schema] = own if _holds_rules(schema.raw) else None
        return self._nodes[schema]

    def _walk(
        self,
        new: Json,
        old: Json,
        schema: Schema,
        path: FieldPath,
        matched: tuple[Json, Json, Schema] | None,
        budget: Budget,
    ) -> "Iterator[tuple[_Validation, _Site]]":
        if old is not ABSENT:
            matched = None if path in NEVER_RATCHETED else (new, old, schema)
        rules = self._rules_at(schema) or []
        site = _Site(path, new, ABSENT if old is None else old, matched)
        if len(rules) >= MANY_RULES:
            crowd = self._crowds.get(schema) or self._crowds.setdefault(schema, _Crowd(rules))
            rules = crowd.undecided(site, budget)
        for rule in rules:
            yield rule, site
        for step, value, was, child in children(new, old, schema):
            if value is not None and self._rules_at(child) is not None:
                yield from self._walk(value, was, child, (*path, step), matched, budget)


class _Crowd:
    """Many rules on one value. Those that read none of its fields are run once and remembered."""

    def __init__(self, rules: "list[_Validation]") -> None:
        from setonce._apiserver.custom.rule_index import RuleIndex

        self._rules = rules
        self._index = RuleIndex([rule.tree for rule in rules], MANY_RULES)
        self._by_outline: dict[bytes, tuple[set[int], dict[int, int], int]] = {}

    def undecided(self, site: _Site, budget: Budget) -> "list[_Validation]":
        """Return the rules that must run, and take the cost of the others from the budget."""
        sides = [site.new] if site.old is ABSENT else [site.new, site.old]
        if not all(isinstance(side, dict) for side in sides):
            return self._rules
        touched: set[int] = set()
        outlines = [self._index.outline(side, touched) for side in sides]
        if (key := canonical(outlines)) not in self._by_outline:
            self._by_outline[key] = self._run_on(*outlines)
        failing, costs, total = self._by_outline[key]
        touched |= failing
        spared = total - sum(costs.get(number, 0) for number in touched)
        if spared > budget.remaining:
            return self._rules
        budget.spend(spared)
        return [self._rules[number] for number in sorted(touched)]

    def _run_on(self, new: Json, old: Json = ABSENT) -> tuple[set[int], dict[int, int], int]:
        """Return the rules that do not pass, the cost of each that does, and the sum of that."""
        costs, site = {}, _Site((), new, old, None)
        for number, rule in enumerate(self._rules):
            budget = Budget()
            limit = budget.remaining
            with contextlib.suppress(EvaluationError):
                if rule.judge(site, budget, ratchets=False) is None:
                    costs[number] = limit - budget.remaining
        return set(range(len(self._rules))) - costs.keys(), costs, sum(costs.values())


class _Validation:
    """One entry of `x-kubernetes-validations`."""

    def __init__(self, schema: Schema, index: int, is_resource: bool, minor: int) -> None:
        self._raw = raw = schema.rules[index]
        self._index = index
        self._schema = schema
        self._is_resource = is_resource
        self._minor = minor
        self._source = " ".join(raw["rule"].split())
        self._message = (raw.get("message") or "").strip()

    def judge(self, site: _Site, budget: Budget, ratchets: bool) -> Finding | None:
        rule = self._rule
        if isinstance(rule, CompileError):
            problem = f"cannot compile the rule `{self._source}`: {rule}"
            return unknown("uncompilable-rule", problem, site.path)
        if rule.uses_old_self and site.old is ABSENT and not self._raw.get("optionalOldSelf"):
            return None
        try:
            if rule.evaluate(site.new, site.old, budget):
                return None
        except Undecidable as why:
            problem = f"cannot evaluate the rule `{self._source}`: {why}"
            return unknown("uncompilable-rule", problem, site.path)
        if ratchets and not rule.uses_old_self and site.matched and is_unchanged(*site.matched):
            return None
        code = "immutable" if rule.uses_old_self and site.matched else "rule-failed"
        below = field_path_of(self._raw)
        values = () if below or isinstance(site.new, dict | list) else (site.old, site.new)
        origin = RuleOrigin(self._raw["rule"], site.path, self._index)
        message = self._wording(site, budget)
        return violation(code, (*site.path, *below), message, *values, origin=origin)

    def failure_by(self, error: EvaluationError, site: _Site) -> Finding:
        said = f"the rule `{self._source}` fails with an error: {error}"
        origin = RuleOrigin(self._raw["rule"], site.path, self._index, error=str(error))
        message = f"{self._message} ({said})" if self._message else said
        return violation("rule-error", site.path, message, origin=origin)

    @property
    def tree(self) -> Node | None:
        return self._rule.tree if isinstance(self._rule, Rule) else None

    @cached_property
    def _rule(self) -> Rule | CompileError:
        return self._compile(self._raw["rule"], "bool")

    @cached_property
    def _message_expression(self) -> Rule | CompileError | None:
        source = self._raw.get("messageExpression")
        return self._compile(source, "string") if source else None

    def _compile(self, source: str, result: Literal["bool", "string"]) -> Rule | CompileError:
        try:
            return compile_rule(
                source,
                self._schema,
                resource_root=self._is_resource,
                optional_old_self=bool(self._raw.get("optionalOldSelf")),
                minor=self._minor,
                result=result,
            )
        except CompileError as error:
            return error

    def _wording(self, site: _Site, budget: Budget) -> str:
        message = self._computed(site, budget) or self._message or f"failed rule: {self._source}"
        reason = _REASONS.get(self._raw.get("reason") or "")
        return f"{reason}: {message}" if reason else message

    def _computed(self, site: _Site, budget: Budget) -> str:
        """Evaluate messageExpression. Return "" if the server would use the plain message."""
        if not isinstance(self._message_expression, Rule):
            return ""
        try:
            text = str(self._message_expression.evaluate(site.new, site.old, budget)).strip()
        except (EvaluationError, Undecidable):
            return ""
        return "" if "\n" in text or len(text.encode()) > _MAX_MESSAGE_BYTES else text


def field_path_of(rule: Object) -> FieldPath:
    """Return a rule's `fieldPath`, or the empty path if it has none that can be read."""
    try:
        return parse_path(rule.get("fieldPath") or "")
    except InputError:
        return ()


def _holds_rules(raw: Json) -> bool:
    if not isinstance(raw, dict):
        return False
    properties = (raw.get("properties") or {}).values()
    below = [*properties, raw.get("items"), raw.get("additionalProperties")]
    return bool(raw.get("x-kubernetes-validations")) or any(map(_holds_rules, below))
