"""The rules of a CRD, in which `self` and `oldSelf` have the types of their schema."""

from functools import cached_property
from typing import Literal

from setonce._cel.budget import Budget
from setonce._cel.compiler import Program
from setonce._cel.environment import Environment
from setonce._cel.errors import CompileError
from setonce._cel.schema.shapes import Shape
from setonce._cel.types import optional_of
from setonce._cel.values import NONE, Invalid, Optional, Value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json
from setonce._kube.versions import DEFAULT_MINOR


class Rule:
    def __init__(self, program: Program, shape: Shape, optional_old_self: bool) -> None:
        self._program = program
        self._shape = shape
        self._optional_old_self = optional_old_self
        self.tree = program.checked.tree
        self.uses_old_self = 1 in program.reads

    def evaluate(self, value: Json, old: Json, budget: Budget) -> bool | str:
        """Evaluate the rule on plain JSON values. `old` is `ABSENT` if there is no old value."""
        old_self = self._old_self(old) if self.uses_old_self else None
        answer = self._program.run([self._shape.bind(value), old_self], budget)
        # A nullable value can be null whatever its static type.
        return answer if type(answer) in (bool, str) else False

    def _old_self(self, old: Json) -> Value:
        if old is ABSENT or (old is None and self._optional_old_self):
            return NONE if self._optional_old_self else Invalid("no such attribute(s): oldSelf")
        value = self._shape.bind(old)
        return Optional(value) if self._optional_old_self and type(value) is not Invalid else value

    @cached_property
    def estimated_cost(self) -> int:
        """The server's upper estimate for one evaluation."""
        from setonce._cel.cost.estimator import estimate

        return estimate(self._program.checked, self._shape)


def compile_rule(
    source: str,
    schema: Schema,
    *,
    resource_root: bool = False,
    optional_old_self: bool = False,
    minor: int = DEFAULT_MINOR,
    result: Literal["bool", "string"] = "bool",
    new: bool = False,
) -> Rule:
    """Compile a rule as this minor version does for a stored CRD or, with `new`, a new one."""
    environment = Environment(minor, new)
    shape = Shape(schema, environment, resource_root)
    if shape.type is None:
        raise CompileError("a rule cannot be placed on a schema without a type")
    old_type = optional_of(shape.type) if optional_old_self else shape.type
    program = Program(source, {"self": shape.type, "oldSelf": old_type}, environment)
    if program.result_type.name != result:
        raise CompileError(f"the expression must evaluate to a {result}, not {program.result_type}")
    return Rule(program, shape, optional_old_self)
