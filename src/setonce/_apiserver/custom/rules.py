"""Run a schema's CEL rules (`x-kubernetes-validations`) over an object."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from setonce._apiserver.answers import doubt, violation
from setonce._apiserver.custom.correlation import NEVER_RATCHETED, children, is_unchanged
from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, CostExceeded, EvaluationError
from setonce._cel.rules import Rule, compile_rule
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, parse_path
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding

_MAX_MESSAGE_BYTES = 5 * 1024
_REASONS = {
    "FieldValueForbidden": "Forbidden",
    "FieldValueRequired": "Required value",
    "FieldValueDuplicate": "Duplicate value",
}


class RuleSet:
    """The rules of one CRD version, each compiled when an object first reaches it."""

    def __init__(self, schema: Schema, minor: int) -> None:
        self._schema = schema
        self._minor = minor
        self._compiled: dict[tuple[Schema, int, str], Rule | CompileError] = {}
        self._has_rules: dict[Schema, bool] = {}

    def violations(self, new: Object, old: Object | None) -> list[Finding]:
        found: list[Finding] = []
        before = ABSENT if old is None else old
        # The server runs no further rule once one is over budget; that one has been reported.
        with contextlib.suppress(CostExceeded):
            for finding in self._walk(new, before, self._schema, (), None, Budget()):
                found.append(finding)
        return found

    def _reaches_rules(self, schema: Schema) -> bool:
        if schema not in self._has_rules:
            self._has_rules[schema] = _holds_rules(schema.raw)
        return self._has_rules[schema]

    def _walk(
        self,
        new: Json,
        old: Json,
        schema: Schema,
        path: FieldPath,
        matched: tuple[Json, Json, Schema] | None,
        budget: Budget,
    ) -> Iterator[Finding]:
        """`matched` is the nearest value at or above this one that has an old self."""
        if old is not ABSENT:
            matched = None if path in NEVER_RATCHETED else (new, old, schema)
        for index in range(len(schema.rules)):
            yield from self._run(
                index, new, ABSENT if old is None else old, schema, path, matched, budget
            )
        for step, value, was, child in children(new, old, schema):
            if value is not None and self._reaches_rules(child):
                yield from self._walk(value, was, child, (*path, step), matched, budget)

    def _run(
        self,
        index: int,
        new: Json,
        old: Json,
        schema: Schema,
        path: FieldPath,
        matched: tuple[Json, Json, Schema] | None,
        budget: Budget,
    ) -> Iterator[Finding]:
        declared = schema.rules[index]
        source = " ".join(declared["rule"].split())
        rule = self._compile(schema, index, "rule", not path)
        if isinstance(rule, CompileError):
            yield doubt("uncompilable-rule", f"cannot compile the rule `{source}`: {rule}", path)
            return
        if rule.uses_old_self and old is ABSENT and not declared.get("optionalOldSelf"):
            return
        message = (declared.get("message") or "").strip()
        try:
            if rule.evaluate(new, old, budget):
                return
        except EvaluationError as error:
            said = f"the rule `{source}` fails with an error: {error}"
            yield violation("rule-error", path, f"{message} ({said})" if message else said)
            if isinstance(error, CostExceeded):
                raise
            return
        if not rule.uses_old_self and matched and is_unchanged(*matched):
            return
        if declared.get("messageExpression"):
            wording = self._compile(schema, index, "messageExpression", not path)
            message = _computed_message(wording, new, old, budget) or message
        message = message or f"failed rule: {source}"
        if reason := _REASONS.get(declared.get("reason") or ""):
            message = f"{reason}: {message}"
        code = "immutable" if rule.uses_old_self and matched else "rule-failed"
        yield violation(code, (*path, *_field_path(declared)), message)

    def _compile(
        self, schema: Schema, index: int, key: Literal["rule", "messageExpression"], is_root: bool
    ) -> Rule | CompileError:
        if (schema, index, key) not in self._compiled:
            declared = schema.rules[index]
            try:
                self._compiled[schema, index, key] = compile_rule(
                    declared[key],
                    schema,
                    resource_root=is_root or schema.embedded_resource,
                    optional_old_self=bool(declared.get("optionalOldSelf")),
                    minor=self._minor,
                    result="bool" if key == "rule" else "string",
                )
            except CompileError as error:
                self._compiled[schema, index, key] = error
        return self._compiled[schema, index, key]


def _holds_rules(raw: Json) -> bool:
    if not isinstance(raw, dict):
        return False
    below = [
        *(raw.get("properties") or {}).values(),
        raw.get("items"),
        raw.get("additionalProperties"),
    ]
    return bool(raw.get("x-kubernetes-validations")) or any(map(_holds_rules, below))


def _computed_message(wording: Rule | CompileError, new: Json, old: Json, budget: Budget) -> str:
    """Empty where the server would fall back on the plain message."""
    if isinstance(wording, CompileError):
        return ""
    try:
        text = str(wording.evaluate(new, old, budget)).strip()
    except EvaluationError:
        return ""
    return "" if "\n" in text or len(text.encode()) > _MAX_MESSAGE_BYTES else text


def _field_path(declared: Object) -> FieldPath:
    try:
        return parse_path(declared["fieldPath"]) if declared.get("fieldPath") else ()
    except InputError:
        return ()
