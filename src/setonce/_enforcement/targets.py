"""The types for an admission policy's checks, and for the field that they are written for."""

import re
from collections.abc import Mapping

import msgspec

from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.kinds import Kind
from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions.logic import TRUE, all_of, any_of, negated
from setonce._enforcement.expressions.references import PolicyReference
from setonce._fields.schemas import Schema
from setonce._policy.rules import FieldRule, PolicyRules


class Refusal(msgspec.Struct, frozen=True):
    message: str
    message_expression: str | None = None
    forbidden: bool = False


class FieldCheck(msgspec.Struct, frozen=True, kw_only=True):
    """The part of an admission policy that enforces one field."""

    rule: FieldRule
    variables: dict[str, str]
    validations: list[tuple[str, Refusal]]
    """Each is an expression that must be true, and the rejection to return if it is not."""
    record: str | None = None
    """An expression that is true when an unlock is used, so that the audit log can record it."""
    on_create: bool = False
    on_scale: bool = False
    fails_open: bool = False
    """Whether to allow a request if the check cannot run, as when the parameter kind is missing."""
    parameters: tuple[str, str] | None = None
    """The apiVersion and kind of `params`. The check runs once for each such object."""


class ServedField:
    """A field in one served version of its kind."""

    def __init__(self, policy: PolicyRules, rule: FieldRule, api_version: str, minor: int) -> None:
        self.api_version, self.minor = api_version, minor
        self.kind: Kind = policy.served[rule.kind][api_version]
        self.built_in = not isinstance(self.kind, CustomKind)
        self.related_kind: tuple[str, str] | None = None
        self._siblings = policy.kinds[rule.kind]
        schemas = dict.fromkeys(("object", "oldObject"), self.kind.schema)
        if rule.unsupported and (related := rule.unsupported.related):
            version, kind = next(iter(policy.served[related.kind].items()))
            self.related_kind, schemas["related"] = (version, related.kind.kind), kind.schema
        self.schemas: Mapping[str, Schema] = schemas

    def reference(self, variable: str) -> PolicyReference:
        return PolicyReference(variable, self.kind.schema, certain=True, built_in=self.built_in)

    def variable_prefix(self, rule: FieldRule) -> str:
        """Name a variable after the last step of the path, with a number if fields share it."""
        namesakes = [other for other in self._siblings if _word(other) == _word(rule)]
        return _word(rule) + (str(namesakes.index(rule) + 1) if len(namesakes) > 1 else "")


def make_check(
    rule: FieldRule, prefix: str, conditions: dict[str, str], refusal: Refusal
) -> FieldCheck:
    """Build a check that passes if the first condition is true, or the second (the unlock) is."""
    variables = {prefix + suffix: condition for suffix, condition in conditions.items()}
    kept, *unlocked = (f"variables.{name}" for name in variables)
    passes = any_of(kept, *(all_of(each, _has_verb(rule)) for each in unlocked))
    record = all_of(negated(kept), *unlocked) if unlocked else None
    return FieldCheck(
        rule=rule, variables=variables, validations=[(passes, refusal)], record=record
    )


def _has_verb(rule: FieldRule) -> str:
    """Test the unlock's RBAC verb on the resource, even if the request is for a subresource."""
    if not (rule.unlock and rule.unlock.verb):
        return TRUE
    verb = string_literal(rule.unlock.verb)
    return f"authorizer.requestResource.subresource('').check({verb}).allowed()"


def _word(rule: FieldRule) -> str:
    names = [re.sub("[^A-Za-z]", "", step) for step in rule.path if isinstance(step, str)]
    return names[-1][:40] or "field"
