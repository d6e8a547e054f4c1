"""Expressions over plain JSON values without a schema, as in admission policies.

Pass `Unavailable(reason)` for anything that the files cannot provide, either as a variable
(`authorizer`) or as a value in a map (`request.userInfo`). Pass a `LazyMap` for a policy's
`variables`.
"""

from collections.abc import Callable, Collection, Mapping

from setonce._cel import types
from setonce._cel.budget import Budget
from setonce._cel.compiler import Program
from setonce._cel.environment import Environment
from setonce._cel.errors import EvaluationError, Undecidable
from setonce._cel.typecheck.policy_types import POLICY_TYPES
from setonce._cel.types import DYN, Type
from setonce._cel.values import Unavailable, Value, View
from setonce._fields.values import ABSENT
from setonce._kube.versions import DEFAULT_MINOR

__all__ = ["Expression", "LazyMap", "Unavailable", "compile_expression"]

_KEPT_TYPES = {types.BOOL, types.BYTES, types.DOUBLE, types.DURATION, types.INT, types.NULL}
_KEPT_TYPES |= {types.STRING, types.TIMESTAMP, types.UINT}


class LazyMap(View):
    """A map whose values are computed once, when they are first read."""

    type_name = "map"

    def __init__(self, compute: Mapping[str, Callable[[], object]]) -> None:
        self.raw = compute
        self._known: dict[str, Value] = {}

    def find(self, key: Value) -> Value:
        if type(key) is not str or key not in self.raw:
            return ABSENT
        if key not in self._known:
            try:
                self._known[key] = self.raw[key]()
            except (EvaluationError, Undecidable) as failure:
                self._known[key] = failure
        if isinstance(value := self._known[key], Exception):
            raise value.with_traceback(None)
        return value


class Expression:
    def __init__(self, program: Program, declared: list[str]) -> None:
        self._program = program
        self._declared = declared
        self.result_type = program.result_type
        """A policy's validations and match conditions must have the type named `bool`."""

    def evaluate(self, variables: Mapping[str, object], budget: Budget) -> object:
        """Evaluate the expression. Each variable that it names must be given."""
        values: list[Value] = [None] * len(self._declared)
        for slot in self._program.reads:
            name = self._declared[slot].replace("authorizer.requestResource", "authorizer")
            if name not in variables:
                raise EvaluationError(f"no such attribute(s): {name}")
            values[slot] = variables[name]
        return self._program.run(values, budget)


def compile_expression(
    source: str,
    variables: Collection[str],
    *,
    minor: int = DEFAULT_MINOR,
    new: bool = False,
    composed: Mapping[str, Expression] | None = None,
    mutates: bool = False,
) -> Expression:
    """Compile with variables of any type, except `authorizer`, `request` and `namespaceObject`.

    `composed` holds the variables that a policy has defined so far. With it, `variables.x` has
    the type that the server gives it, and must exist. With `mutates`, `Object{...}` and
    `JSONPatch{...}` are maps of no declared type.
    """
    declared = dict.fromkeys(variables, DYN)
    declared |= {name: own for name, own in POLICY_TYPES.items() if name.split(".")[0] in declared}
    if composed is not None:
        fields = {name: _as_declared(each.result_type) for name, each in composed.items()}
        declared["variables"] = Type("variables", (), fields.get)
    return Expression(Program(source, declared, Environment(minor, new, mutates)), list(declared))


def _as_declared(found: Type) -> Type:
    if found.name in ("list", "map"):
        return Type(found.name, tuple(map(_as_declared, found.parameters)))
    return found if found in _KEPT_TYPES else DYN
