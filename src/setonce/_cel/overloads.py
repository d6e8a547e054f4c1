"""Declare the functions of a library.

A signature has the form `size(list<T>) -> int` or, for a method, `string.charAt(int) -> string`.
Single capital letters are type parameters.
"""

import enum
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from setonce._cel.errors import EvaluationError, Undecidable
from setonce._cel.types import DURATION, OPTIONAL, TIMESTAMP, Type
from setonce._cel.values import Value, size_of, type_name

Function = Callable[..., Value]
_F = TypeVar("_F", bound=Function)

_ALIASES = {"duration": DURATION.name, "timestamp": TIMESTAMP.name, "optional": OPTIONAL}
_ALIASES |= {name: f"net.{name}" for name in ("IP", "CIDR")}
_ALIASES |= {name: f"kubernetes.{name}" for name in ("URL", "Quantity", "Semver", "NamedFormat")}

ORDERED_TYPES = ("int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes")


class Charged(enum.Enum):
    """When the server charges a call's own cost. Otherwise it charges 1, and the rest is work."""

    ALWAYS = enum.auto()
    IF_RESOLVED = enum.auto()  # only if the types left the checker with a single overload
    NEVER = enum.auto()


class Overload:
    """One signature of a function, with its implementation and its cost.

    `cost` takes the result and then the arguments. A metered function takes a `Meter` first.
    """

    def __init__(
        self,
        signature: str,
        run: Function,
        cost: Callable[..., int] | None,
        charged: Charged,
        metered: bool,
    ) -> None:
        self.signature, _, self._result = signature.partition(" -> ")
        head, _, self._arguments = self.signature[:-1].partition("(")
        self._receiver, _, name = head.rpartition(".")
        self.name = name.replace("::", ".")
        self.method = bool(self._receiver)
        self.run = run
        self.cost = cost
        self.charged = charged
        self.metered = metered
        self.earlier: dict[int, Function] = {}

    def as_of(self, minor: int) -> "Overload":
        """Return the overload as this version of Kubernetes runs it."""
        later = [until for until in self.earlier if until >= minor]
        if not later:
            return self
        signature = f"{self.signature} -> {self._result}"
        return Overload(signature, self.earlier[min(later)], self.cost, self.charged, self.metered)

    @cached_property
    def parameters(self) -> tuple[Type, ...]:
        return _parse_types(f"{self._receiver} {self._arguments}")

    @cached_property
    def result(self) -> Type:
        return _parse_types(self._result)[0]

    def accepts(self, arguments: tuple[Value, ...]) -> bool:
        return all(
            wanted.is_variable or wanted.name in ("dyn", type_name(argument))
            for wanted, argument in zip(self.parameters, arguments, strict=True)
        )


class Library:
    def __init__(self) -> None:
        self.functions: defaultdict[str, list[Overload]] = defaultdict(list)

    def add(
        self,
        signature: str,
        run: Function,
        cost: Callable[..., int] | None = None,
        charged: Charged = Charged.ALWAYS,
        metered: bool = False,
    ) -> None:
        """Declare an overload. A namespace is written `sets::contains`."""
        overload = Overload(signature, run, cost, charged, metered)
        self.functions[overload.name].append(overload)

    def until(self, minor: int, name: str) -> Callable[[_F], _F]:
        """Register the implementation that a function had up to and including a minor version."""

        def amend(run: _F) -> _F:
            for overload in self.functions[name]:
                overload.earlier[minor] = run
            return run

        return amend

    def declare(self, *signatures: str) -> None:
        """Give the checker the types of functions that are compiled specially or never run."""
        self.function(*signatures)(_undecidable)

    def function(
        self,
        *signatures: str,
        cost: Callable[..., int] | None = None,
        charged: Charged = Charged.ALWAYS,
        metered: bool = False,
    ) -> Callable[[_F], _F]:
        def declare(run: _F) -> _F:
            for signature in signatures:
                self.add(signature, run, cost, charged, metered)
            return run

        return declare


def _undecidable(*arguments: Value) -> Value:
    raise Undecidable("only a cluster can evaluate this function")


def succeeds(parse: Function) -> Function:
    """Turn a function that parses an `X` into the matching `isX`."""

    def test(*arguments: Value) -> bool:
        try:
            parse(*arguments)
        except EvaluationError:
            return False
        return True

    return test


def traversal(size: float) -> int:
    """Return the cost of reading this many characters, with the server's rounding."""
    return math.ceil(size * 0.1)


def scan_cost(result: Value, first: Value, *rest: Value) -> int:
    return traversal(size_of(first))


def double_scan_cost(result: Value, first: Value, *rest: Value) -> int:
    return traversal(2 * size_of(first))


def regex_cost(text_size: int, pattern_size: int) -> int:
    return traversal(1 + text_size) * math.ceil(pattern_size / 4)


def _parse_types(text: str) -> tuple[Type, ...]:
    return _read_types(iter(re.findall(r"\w+<?|>", text)))


def _read_types(words: Iterator[str]) -> tuple[Type, ...]:
    found = []
    while (word := next(words, ">")) != ">":
        name = word.removesuffix("<")
        name = f"${name}" if len(name) == 1 else _ALIASES.get(name, name)
        found.append(Type(name, _read_types(words) if word.endswith("<") else ()))
    return tuple(found)
