"""Variables, and chains of fields and indexes such as `a.b[0].?c`."""

from collections.abc import Sequence

import msgspec

from setonce._cel.errors import EvaluationError
from setonce._cel.runtime.code import Code, Frame, Run
from setonce._cel.schema.views import TypedMap, without_schema
from setonce._cel.values import (
    NONE,
    Invalid,
    Optional,
    Uint,
    Unavailable,
    Value,
    lookup,
    read,
    type_name,
)
from setonce._fields.values import ABSENT

_KEY_TYPES = frozenset((str, int, Uint, bool, float))
_NOT_AS_STORED = frozenset((Invalid, Optional, Unavailable))


class Access(msgspec.Struct, frozen=True):
    key: Code
    optional: bool


def variable(slot: int) -> Run:
    def run(frame: Frame) -> Value:
        value = frame.slots[slot]
        return without_schema(read(value)) if type(value) in _NOT_AS_STORED else value

    return run


def chain(start: Run, steps: Sequence[Access], test: bool) -> Run:
    """Follow the steps, at a cost of 1 each. With `test`, return whether the last one exists."""

    def general(frame: Frame) -> Value:
        return _follow(frame, start(frame), steps, test)

    if any(step.optional or type(step.key.constant) is not str for step in steps):
        return general
    names = [step.key.constant for step in steps]
    tested = names.pop() if test else None

    def fields(frame: Frame) -> Value:
        value = start(frame)
        if type(value) is Optional:
            return _follow(frame, value, steps, test)
        for name in names:
            frame.cost += 1
            found = value.find(name) if type(value) is TypedMap else read(lookup(value, name))
            if found is ABSENT:
                raise _missing(value, name)
            value = found
        if tested is None:
            return value
        frame.cost += 1
        return lookup(value, tested) is not ABSENT

    return fields


def _follow(frame: Frame, value: Value, steps: Sequence[Access], test: bool) -> Value:
    optional = type(value) is Optional
    if optional:
        value = without_schema(value).value
    for step in steps:
        if value is ABSENT:
            break
        frame.cost += step.key.cost
        key = step.key.run(frame)
        if type(key) not in _KEY_TYPES:
            raise EvaluationError(f"invalid qualifier type: {type_name(key)}")
        if test and step is steps[-1]:
            frame.cost += 1
            return lookup(value, key) is not ABSENT
        optional = optional or step.optional
        found = read(lookup(value, key))
        if found is ABSENT and not optional:
            raise _missing(value, key)
        frame.cost += found is not ABSENT
        value = found
    if test:
        return False
    return (NONE if value is ABSENT else Optional(value)) if optional else value


def _missing(container: Value, key: Value) -> EvaluationError:
    problem = "index out of bounds" if type_name(container) == "list" else "no such key"
    return EvaluationError(f"{problem}: {key}")
