"""What an admission policy's checks are made for, and what they consist of."""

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
    """The part of one admission policy that serves one field."""

    rule: FieldRule
    variables: dict[str, str]
    validations: list[tuple[str, Refusal]]
    """Each is an expression that must be true, and the answer if it is not."""
    record: str | None = None
    """True when an unlock is used, which the audit log is to show."""
    on_create: bool = False
    on_scale: bool = False
    fails_open: bool = False
    """Whether a request may pass when the server cannot run it, as when `parameters` is gone."""
    parameters: tuple[str, str] | None = None
    """The apiVersion and kind of the objects that it runs once for, as `params`."""


class ServedField:
    """One served version of a field's kind."""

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
        """A name after the field's last step, numbered if another field would share it."""
        namesakes = [other for other in self._siblings if _word(other) == _word(rule)]
        return _word(rule) + (str(namesakes.index(rule) + 1) if len(namesakes) > 1 else "")


def make_check(
    rule: FieldRule, prefix: str, conditions: dict[str, str], refusal: Refusal
) -> FieldCheck:
    """A request passes if the first condition holds, or the second, which is the unlock's."""
    variables = {prefix + suffix: condition for suffix, condition in conditions.items()}
    kept, *unlocked = (f"variables.{name}" for name in variables)
    passes = any_of(kept, *(all_of(each, _has_verb(rule)) for each in unlocked))
    record = all_of(negated(kept), *unlocked) if unlocked else None
    return FieldCheck(
        rule=rule, variables=variables, validations=[(passes, refusal)], record=record
    )


def _has_verb(rule: FieldRule) -> str:
    """The verb is granted on the resource, also for a request to one of its subresources."""
    if not (rule.unlock and rule.unlock.verb):
        return TRUE
    verb = string_literal(rule.unlock.verb)
    return f"authorizer.requestResource.subresource('').check({verb}).allowed()"


def _word(rule: FieldRule) -> str:
    names = [re.sub("[^A-Za-z]", "", step) for step in rule.path if isinstance(step, str)]
    return names[-1][:40] or "field"
