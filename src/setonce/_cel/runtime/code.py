"""What a node compiles to: a closure over one evaluation's frame."""

from collections.abc import Callable
from typing import TypeAlias

import msgspec

from setonce._cel.budget import Meter
from setonce._cel.values import Value
from setonce._fields.values import ABSENT


class Frame(Meter):
    """The variables of one evaluation, each in the slot that the compiler gave it."""

    __slots__ = ("slots",)

    def __init__(self, slots: list[Value], worked: int = 0) -> None:
        self.cost = 0
        self.worked = worked
        self.slots = slots


Run: TypeAlias = Callable[[Frame], Value]


class Code(msgspec.Struct, frozen=True):
    """A compiled node. `cost` is the fixed cost of every run, which the caller charges."""

    run: Run
    cost: int = 0
    constant: Value = ABSENT


def constant(value: Value) -> Code:
    return Code(lambda frame: value, 0, value)
