"""Run one policy's expressions for one request and one parameter."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import msgspec

from setonce._apiserver.admission.declarations import PolicySpec, Validation
from setonce._apiserver.answers import FORBIDDEN, INVALID
from setonce._cel import types
from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError, Undecidable
from setonce._cel.expressions import Expression, LazyMap, compile_expression
from setonce._fields.values import Object, without

_STATUSES = {"Invalid": INVALID, "Forbidden": FORBIDDEN, "RequestEntityTooLarge": 413}
_CONDITION_BUDGET = 2_500_000
_MAX_MESSAGE_BYTES = 5 * 1024


class Objection(msgspec.Struct, frozen=True):
    """A validation that failed, or an error that occurred while evaluating the policy."""

    cause: Literal["failed", "error", "fatal"]
    """`failurePolicy` applies to both kinds of error. A fatal one ignores `validationActions`."""
    message: str
    status: int = INVALID
    doubt: str | None = None
    """If it is unknown whether this happens, the reason."""
    expression: str = ""

    def doubted(self, doubt: str | None) -> "Objection":
        return msgspec.structs.replace(self, doubt=doubt or self.doubt)


class _OutOfBudgetError(Exception):
    """The cost budget is used up. This ends the whole policy; other errors end one expression."""


class CompiledPolicy:
    """A compiled policy. Raises CompileError if the API server would have rejected it."""

    def __init__(self, spec: PolicySpec, minor: int, mutates: bool = False) -> None:
        self._spec = spec
        names = ["object", "oldObject", "request", "namespaceObject"]
        names += ["params"] * (spec.param_kind is not None)
        self._variables: dict[str, Expression] = {}

        def compiled(source: str, *, authorizer: bool = True) -> Expression:
            declared = names + ["authorizer"] * authorizer
            try:
                return compile_expression(
                    source, declared, minor=minor, composed=self._variables, mutates=mutates
                )
            except CompileError as error:
                raise CompileError(f"{_quoted(source)}: {error}") from None

        def condition(source: str) -> Expression:
            expression = compiled(source)
            if expression.result_type != types.BOOL:
                raise CompileError(
                    f"{_quoted(source)}: its type is {expression.result_type}, not bool"
                )
            return expression

        self.compiled = compiled
        self._conditions = [condition(each.expression) for each in spec.match_conditions]
        for variable in spec.variables:
            self._variables[variable.name] = compiled(variable.expression)
        self._validations = [condition(each.expression) for each in spec.validations]
        self._messages = {
            source: compiled(source, authorizer=False)
            for source in filter(None, (each.message_expression for each in spec.validations))
        }
        self._annotations = [compiled(each.value_expression) for each in spec.audit_annotations]

    def objections(self, given: Object) -> list[Objection]:
        try:
            matches, doubt, errors = self._match(given)
            if not matches:
                return []
            found = errors or [*self._validate(given), *self._annotate(given)]
        except _OutOfBudgetError as error:
            return [Objection("error", str(error))]
        return [objection.doubted(doubt) for objection in found]

    def matches(self, given: Object) -> tuple[bool, list[Objection]]:
        """For a mutating policy: tell whether it runs, and return its conditions' errors."""
        try:
            matches, doubt, errors = self._match(given)
        except _OutOfBudgetError as error:
            return False, [Objection("error", str(error))]
        if doubt:
            raise Undecidable(doubt)
        return matches and not errors, errors

    def value_of(self, expression: Expression, given: Object) -> object:
        """Evaluate one patch of a mutating policy, with its own cost budget."""
        budget = Budget()
        try:
            return _evaluate(expression, self._composed(given, budget), budget)
        except _OutOfBudgetError as error:
            raise EvaluationError(str(error)) from None

    def _match(self, given: Object) -> tuple[bool, str | None, list[Objection]]:
        """Evaluate the match conditions. If one is false, errors in the others do not matter."""
        budget, doubt, errors = Budget(_CONDITION_BUDGET), None, []
        # Conditions see no Namespace, and see the requested resource instead of the matched one.
        request = given["request"] | {"resource": given["request"]["requestResource"]}
        variables = {**given, "request": request, "namespaceObject": None}
        for declared, condition in zip(self._spec.match_conditions, self._conditions, strict=True):
            try:
                if _evaluate(condition, variables, budget) is False:
                    return False, None, []
            except EvaluationError as error:
                errors.append(_error(declared.expression, error))
            except Undecidable as undecided:
                doubt = doubt or str(undecided)
        return True, doubt, errors

    def _validate(self, given: Object) -> Iterator[Objection]:
        budget = Budget()
        variables = self._composed(given, budget)
        for declared, validation in zip(self._spec.validations, self._validations, strict=True):
            doubt = None
            try:
                if _evaluate(validation, variables, budget) is True:
                    continue
            except EvaluationError as error:
                yield _error(declared.expression, error)
                continue
            except Undecidable as undecided:
                doubt = str(undecided)
            message = self._message(declared, given, budget)
            yield Objection(
                "failed", message, _STATUSES[declared.reason], doubt, declared.expression
            )

    def _message(self, declared: Validation, given: Object, budget: Budget) -> str:
        computed: object = None
        if expression := self._messages.get(declared.message_expression):
            try:
                computed = _evaluate(expression, self._composed(_anonymous(given), budget), budget)
            except (EvaluationError, Undecidable):
                computed = None
        text = computed.strip() if isinstance(computed, str) else ""
        if text and "\n" not in text and len(text.encode()) <= _MAX_MESSAGE_BYTES:
            return text
        return declared.message.strip() or f"failed expression: {_one_line(declared.expression)}"

    def _annotate(self, given: Object) -> Iterator[Objection]:
        budget = Budget()
        variables = self._composed(_anonymous(given), budget)
        for declared, value in zip(self._spec.audit_annotations, self._annotations, strict=True):
            try:
                _evaluate(value, variables, budget)
            except EvaluationError as error:
                yield Objection("fatal", _error(declared.value_expression, error).message)
            except Undecidable:
                continue  # The audit log does not affect the verdict.

    def _composed(self, given: Object, budget: Budget) -> Object:
        def compute(name: str) -> object:
            try:
                return _evaluate(self._variables[name], variables, budget)
            except EvaluationError as error:
                raise EvaluationError(f"in variables.{name}: {error}") from None

        lazy = LazyMap({name: partial(compute, name) for name in self._variables})
        variables = {**given, "variables": lazy}
        return variables


def _evaluate(expression: Expression, variables: Object, budget: Budget) -> object:
    try:
        return expression.evaluate(variables, budget)
    except EvaluationError as error:
        if budget.remaining < 0:
            raise _OutOfBudgetError(str(error)) from None
        raise


def _anonymous(given: Object) -> Object:
    """Remove the authorizer. Messages and audit annotations lack it, even inside a variable."""
    return without(given, "authorizer")


def _error(source: str, error: EvaluationError) -> Objection:
    message = f"the expression {_quoted(source)} fails with an error: {error}"
    return Objection("error", message, expression=source)


def _quoted(source: str) -> str:
    return f"`{_one_line(source)}`"


def _one_line(source: str) -> str:
    return " ".join(source.split())
