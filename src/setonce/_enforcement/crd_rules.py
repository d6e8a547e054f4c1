"""Write the CRD rule for a field. It goes on the root, so removing a parent cannot bypass it."""

import re

import msgspec

from setonce._cel.errors import CompileError
from setonce._cel.estimates import RULE_LIMIT
from setonce._cel.rules import compile_rule
from setonce._enforcement.expressions import unlocks
from setonce._enforcement.expressions.equality import Approximation, Comparer, Effort
from setonce._enforcement.expressions.fields import FieldConditions
from setonce._enforcement.expressions.logic import any_of
from setonce._enforcement.expressions.references import InexpressibleError, RuleReference
from setonce._enforcement.expressions.traits import Dialect, Traits
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.schemas import Schema
from setonce._fields.values import Object
from setonce._policy import wording
from setonce._policy.conditions import Condition, Read
from setonce._policy.marks import marked
from setonce._policy.rules import FieldRule

OVER_BUDGET = "an exact CRD rule would be over the cost budget"
# Before this version, kubectl rejects a CRD whose rules have fieldPath or messageExpression.
_RICH_RULES_SINCE = 29
_LONGEST = 20_000
_FULL_DEPTH = 64
_VARIABLES = {"object": "self", "oldObject": "oldSelf"}


class CrdRule(msgspec.Struct, frozen=True):
    content: Object
    cost: int
    approximations: list[Approximation]


def efforts(path: FieldPath) -> list[Effort]:
    """Return the efforts to try, from an exact comparison to a strict one."""
    return [Effort(_FULL_DEPTH), Effort(_FULL_DEPTH, loops=False), Effort(len(path), loops=False)]


def roots(schema: Schema) -> tuple[RuleReference, RuleReference]:
    return RuleReference("oldSelf", schema), RuleReference("self", schema)


def crd_rule(rule: FieldRule, schema: Schema, minor: int, effort: Effort) -> CrdRule:
    """Write the rule. Raise InexpressibleError if it would be wrong or could not be installed."""
    comparer = Comparer(Traits(rule.equivalence, Dialect(in_crd=True, minor=minor)), effort)
    old, new = roots(schema)
    conditions = FieldConditions(rule, comparer, old, new, lambda when: _spell(when, schema, minor))
    expression = any_of(conditions.kept(), conditions.unlocked())
    cost = estimated_cost(expression, schema, minor)
    content = rule_content(marked(expression), wording.refusal(rule), rule.path, minor)
    approximations = list(comparer.approximations)
    message = unlocks.message_expression(comparer, rule, old, forbidden=False)
    if message and minor >= _RICH_RULES_SINCE:
        compiled = compile_rule(message, schema, resource_root=True, minor=minor, result="string")
        if compiled.estimated_cost <= RULE_LIMIT:
            content["messageExpression"] = message
            cost += compiled.estimated_cost
    return CrdRule(content, cost, approximations)


def rule_content(expression: str, message: str, path: FieldPath, minor: int) -> Object:
    content = {"rule": str(expression), "message": message}
    field_path = _field_path(path) if minor >= _RICH_RULES_SINCE else ""
    return content | ({"fieldPath": field_path} if field_path else {})


def estimated_cost(expression: str, schema: Schema, minor: int) -> int:
    if len(expression) > _LONGEST:
        raise InexpressibleError("an exact CRD rule would be too long")
    try:
        compiled = compile_rule(expression, schema, resource_root=True, minor=minor, new=True)
    except CompileError as error:
        raise InexpressibleError(f"it would not compile as a CRD rule: {error}") from None
    if compiled.estimated_cost > RULE_LIMIT:
        raise InexpressibleError(OVER_BUDGET)
    return compiled.estimated_cost


def _field_path(path: FieldPath) -> str:
    """Return the rule's fieldPath, cut short where its syntax cannot go on, such as at a list."""
    text = ""
    for step in path:
        if not (isinstance(step, str) and re.fullmatch(r"[\w./ -]+", step, re.ASCII)):
            break
        text += f".{step}" if step.isidentifier() else f"['{step}']"
    return text


def _spell(condition: Condition, schema: Schema, minor: int) -> str:
    schemas = dict.fromkeys(_VARIABLES, schema)
    # Sets and times must be compared in the same way as in the other engines.
    traits = Traits(Equivalence.EXACT, Dialect(in_crd=True, minor=minor))

    def spell(read: Read) -> str:
        if read.variable not in _VARIABLES and not read.steps:
            return read.variable
        if read.variable not in _VARIABLES or not read.steps:
            raise InexpressibleError(
                "a CRD rule needs a when condition that reads only plain fields"
            )
        field = RuleReference(_VARIABLES[read.variable], schema).at(read.steps)
        if read.tests_presence:
            return f"({field.present})"
        if not traits.is_native(field.schema) or field.schema.format in ("byte", "date"):
            raise InexpressibleError(
                f"a CRD rule would read {format_path(read.path)} differently from the policy"
            )
        return field.or_else(read.zero(schemas))

    return f"({condition.rewritten(spell)})"
