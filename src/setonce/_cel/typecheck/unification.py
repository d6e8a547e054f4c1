"""Decide which types are assignable to which, and bind type variables accordingly."""

from collections.abc import Sequence

from setonce._cel.errors import CompileError
from setonce._cel.types import DYN, NULL, Type

_NEVER_NULL = frozenset(("bool", "bytes", "double", "int", "list", "map", "string", "type", "uint"))
# Macros can double a type at each step; real expressions stay far below this.
_MAX_STEPS = 400_000


class Unifier:
    def __init__(self) -> None:
        self._bound: dict[str, Type] = {}
        self._undo: list[tuple[str, Type | None]] = []
        self._count = 0
        self._steps = 0

    def fresh(self) -> Type:
        self._count += 1
        return Type(f"${self._count}")

    def instantiate(self, generic: Type, variables: dict[str, Type]) -> Type:
        """Replace the variables of a signature's type with fresh ones."""
        if generic.parameters:
            inner = [self.instantiate(each, variables) for each in generic.parameters]
            return Type(generic.name, tuple(inner))
        return variables.setdefault(generic.name, self.fresh()) if generic.is_variable else generic

    def assign(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """Return whether all the types are assignable. Variables are bound only if they are."""
        self._undo.clear()
        if self._all_fit(given, wanted):
            return True
        for name, previous in reversed(self._undo):
            if previous is None:
                del self._bound[name]
            else:
                self._bound[name] = previous
        return False

    def resolve(self, given: Type, unbound: Type | None = None) -> Type:
        self._step()
        if given.parameters:
            return Type(given.name, tuple([self.resolve(p, unbound) for p in given.parameters]))
        if not given.is_variable:
            return given
        bound = self._bound.get(given.name)
        return self.resolve(bound, unbound) if bound else unbound or given

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise CompileError("the types in the expression are too large to check")

    def _all_fit(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        return len(given) == len(wanted) and all(map(self._fits, given, wanted))

    def _fits(self, given: Type, wanted: Type) -> bool:
        self._step()
        if wanted.is_variable:
            if self._bind(wanted, given):
                return True
            if wanted.name in self._bound:
                return False
        if given.is_variable:
            return self._bind(given, wanted)
        if given == DYN or wanted == DYN:
            return True
        if given == NULL or wanted == NULL:
            return given.name not in _NEVER_NULL and wanted.name not in _NEVER_NULL
        if given.name != wanted.name or given.fields != wanted.fields:
            return False
        return given.name == "type" or self._all_fit(given.parameters, wanted.parameters)

    def _bind(self, variable: Type, other: Type) -> bool:
        previous = self._bound.get(variable.name)
        if other in (variable, previous):
            return True
        if previous is not None:
            if not self._fits(other, previous):
                return False
            other = most_general(other, previous)
        if self._occurs(variable, other):
            return previous is not None
        self._undo.append((variable.name, previous))
        self._bound[variable.name] = other
        return True

    def _occurs(self, variable: Type, within: Type) -> bool:
        self._step()
        if within == variable:
            return True
        if bound := self._bound.get(within.name):
            return self._occurs(variable, bound)
        return any(self._occurs(variable, inner) for inner in within.parameters)


def most_general(first: Type, second: Type) -> Type:
    return first if _covers(first, second) else second


def _covers(general: Type, specific: Type) -> bool:
    if general == DYN or general.is_variable:
        return True
    if general.name != specific.name:
        return False
    return general.name == "type" or all(map(_covers, general.parameters, specific.parameters))
