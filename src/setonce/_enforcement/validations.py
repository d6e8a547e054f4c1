"""Write the admission policy validations for one field. `admission` groups them into policies."""

from collections.abc import Mapping

import msgspec

from setonce._cel.errors import CompileError
from setonce._cel.expressions import compile_expression
from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions import unlocks
from setonce._enforcement.expressions.equality import Approximation, Comparer, Effort
from setonce._enforcement.expressions.fields import FieldConditions
from setonce._enforcement.expressions.logic import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    choice,
    equal,
    negated,
)
from setonce._enforcement.expressions.references import InexpressibleError
from setonce._enforcement.expressions.traits import Dialect, Traits
from setonce._enforcement.scaling import scale_checks
from setonce._enforcement.targets import FieldCheck, Refusal, ServedField, make_check
from setonce._policy import wording
from setonce._policy.conditions import Condition
from setonce._policy.rules import FieldRule

# The API server accepts 100,000 characters, but its compile time grows with the square of the
# length.
_LONGEST = 28_000
# Each is a depth to unroll below the field, and whether to go deeper for quantities and unordered
# lists.
_EFFORTS = [(depth, True) for depth in (32, 8, 6, 5, 4, 3, 2, 1, 0)] + [
    (depth, False) for depth in (6, 4, 2, 0)
]


class FieldChecks(msgspec.Struct, frozen=True):
    checks: list[FieldCheck]
    approximations: list[Approximation]


def field_checks(rule: FieldRule, target: ServedField) -> FieldChecks:
    """Write the most exact checks that fit the length limit, or raise InexpressibleError."""
    _require_no_failure(rule, target)
    dialect = Dialect(in_crd=False, minor=target.minor, built_in=target.built_in)
    for depth, pursues_grave in _EFFORTS:
        effort = Effort(len(rule.path) + depth, pursues_grave=pursues_grave)
        comparer = Comparer(Traits(rule.equivalence, dialect), effort)
        try:
            checks = _Builder(rule, target, comparer).checks()
            for check in checks:
                _require_compilable(check, target.minor)
        except InexpressibleError:
            if (depth, pursues_grave) == _EFFORTS[-1]:
                raise
        else:
            break
    return FieldChecks(checks, comparer.approximations)


def _require_no_failure(rule: FieldRule, target: ServedField) -> None:
    """Reject a condition that could fail when the rule needs a 403.

    The API server returns 422 for an error in an expression, whatever its `reason` is.
    """
    conditions = [rule.when] if rule.recreate == "never" and rule.action == "deny" else []
    if rule.unsupported and not rule.unsupported.related:
        conditions.append(rule.unsupported.when)
    for condition in conditions:
        if condition and (culprit := condition.can_fail(target.schemas)):
            raise InexpressibleError(
                f"its when condition could fail with an error at {culprit}, and the API server "
                "would then return 422, not 403"
            )


def _require_compilable(check: FieldCheck, minor: int) -> None:
    for expression in check.variables.values():
        if len(expression) > _LONGEST:
            raise InexpressibleError("its expression would be too long")
        try:
            compile_expression(expression, ("object", "oldObject", "params"), minor=minor, new=True)
        except CompileError as error:
            raise InexpressibleError(f"it would not compile: {error}") from None


class _Builder:
    def __init__(self, rule: FieldRule, target: ServedField, comparer: Comparer) -> None:
        self._rule, self._target, self._comparer = rule, target, comparer
        self._old, self._new = target.reference("oldObject"), target.reference("object")
        self._conditions = FieldConditions(rule, comparer, self._old, self._new, self._spell)

    def checks(self) -> list[FieldCheck]:
        rule = self._rule
        checks = [self._unsupported()] if rule.unsupported else []
        checks += [self._mode()] if rule.mode else []
        return checks + scale_checks(rule, self._target, self._comparer)

    def _spell(self, condition: Condition, renamed: Mapping[str, str] | None = None) -> str:
        names = {"related": "params", **(renamed or {})}
        return f"({condition.for_admission(self._target.schemas, names)})"

    def _mode(self) -> FieldCheck:
        rule, prefix = self._rule, self._target.variable_prefix(self._rule)
        conditions = {"Kept": any_of(equal("oldObject", "null"), self._conditions.kept())}
        conditions |= {"Unlocked": self._conditions.unlocked()} if rule.unlock else {}
        check = make_check(rule, prefix, conditions, self._refusal(rule.recreate == "never"))
        refuses_filling_in = rule.mode in ("immutable", "fixed-keys") and rule.recreate == "allow"
        if not (rule.unsupported and rule.unsupported.related and refuses_filling_in):
            return check
        # Admission policies run in no fixed order. Return 403 here too, so that a 422 cannot come
        # before the 403 of the policy that reads the related object.
        unfilled = any_of(check.validations[0][0], self._conditions.fills_nothing_in())
        first = unfilled, self._refusal(forbidden=True)
        return msgspec.structs.replace(check, validations=[first, *check.validations])

    def _refusal(self, forbidden: bool) -> Refusal:
        message = wording.refusal(self._rule, forbidden=forbidden)
        computed = unlocks.message_expression(self._comparer, self._rule, self._old, forbidden)
        return Refusal(message, computed, forbidden)

    def _unsupported(self) -> FieldCheck:
        rule = self._rule
        assert rule.unsupported
        when, related = rule.unsupported.when, rule.unsupported.related
        unrelated, same_related = FALSE, TRUE
        if related:
            was, now = (side.at(related.name_path) for side in (self._old, self._new))
            unrelated = negated(equal("params.metadata.name", now.or_else(string_literal(""))))
            same_related = was.identical(now)
        if related and related.namespace_path:
            was, now = (side.at(related.namespace_path) for side in (self._old, self._new))
            own = "object.metadata.?namespace.orValue('')"
            meant = choice(equal(now.or_else("''"), "''"), own, now.value)
            unrelated = any_of(unrelated, f"params.metadata.namespace != ({meant})")
            same_related = all_of(same_related, equal(was.or_else("''"), now.or_else("''")))
        already_had = all_of(
            negated(equal("oldObject", "null")),
            same_related,
            self._conditions.holds_only_old_values(),
            self._spell(when, {"object": "oldObject"}),
        )
        passes = any_of(
            unrelated, self._conditions.holds_no_value(), negated(self._spell(when)), already_had
        )
        refusal = Refusal(wording.unsupported_refusal(rule), forbidden=True)
        check = make_check(rule, self._target.variable_prefix(rule), {"Supported": passes}, refusal)
        return msgspec.structs.replace(
            check, on_create=True, fails_open=bool(related), parameters=self._target.related_kind
        )
