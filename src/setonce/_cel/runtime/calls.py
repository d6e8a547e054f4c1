"""Calls: the operators that may skip an operand, and dispatch to a library's overloads."""

from collections.abc import Callable, Iterable, Sequence

from setonce._cel.equality import SCALARS, equal, equal_or
from setonce._cel.errors import Aborted, EvaluationError, Undecidable, no_overload
from setonce._cel.overloads import Charged, Overload, traversal
from setonce._cel.runtime.code import Code, Frame, Run, constant
from setonce._cel.values import Optional, Uint, Value, size_of
from setonce._fields.values import ABSENT

_PRIMITIVES = frozenset((str, int, Uint, float, bool))


def decide(operands: Iterable[tuple[Run, int]], decisive: bool, frame: Frame) -> bool:
    """Run and charge each operand until one decides the result, which overrides any error."""
    pending: Exception | None = None
    for operand, cost in operands:
        frame.cost += cost
        try:
            if boolean(operand(frame)) == decisive:
                return decisive
        except Aborted:
            raise
        except EvaluationError as error:
            pending = pending or error
        except Undecidable as reason:
            pending = pending if type(pending) is Undecidable else reason
    if pending:
        raise pending
    return not decisive


def logical(operands: Sequence[Code], decisive: bool) -> Code:
    """Compile `||` if `decisive` is true, and `&&` if it is false."""
    parts = [(operand.run, operand.cost) for operand in operands]
    return Code(lambda frame: decide(parts, decisive, frame))


def boolean(value: Value) -> bool:
    if type(value) is not bool:
        raise no_overload()
    return value


def conditional(condition: Code, chosen: Code, otherwise: Code) -> Code:
    test = condition.run

    def run(frame: Frame) -> Value:
        branch = chosen if boolean(test(frame)) else otherwise
        frame.cost += branch.cost
        return branch.run(frame)

    return Code(run, condition.cost)


def alternative(first: Code, fallback: Code, unwrapped: bool) -> Code:
    """Compile `or` or, with `unwrapped`, `orValue`."""

    def run(frame: Frame) -> Value:
        value = first.run(frame)
        if type(value) is not Optional:
            raise no_overload()
        if value.value is not ABSENT:
            return value.value if unwrapped else value
        frame.cost += fallback.cost
        return fallback.run(frame)

    return Code(run, first.cost)


def equality(left: Code, right: Code, negated: bool) -> Code:
    first, second = left.run, right.run

    def run(frame: Frame) -> bool:
        a, b = first(frame), second(frame)
        kind = type(a)
        if kind is type(b) and kind in SCALARS:
            sized = kind is str or kind is bytes
            frame.cost += traversal(min(len(a), len(b))) if sized else 1
            return (a == b) is not negated
        frame.charge(traversal(min(size_of(a), size_of(b))))
        return not equal_or(False, a, b, frame) if negated else equal(a, b, frame)

    return Code(run, left.cost + right.cost)


def constant_membership(item: Code, items: Value) -> Code | None:
    """Compile `in` for a constant list of primitives, which the server looks up at no cost."""
    if type(items) is not list or not all(type(each) in _PRIMITIVES for each in items):
        return None
    if not items:
        return constant(False)
    known, read = {(type(each) is bool, each) for each in items}, item.run

    def run(frame: Frame) -> bool:
        value = read(frame)
        return type(value) in _PRIMITIVES and (type(value) is bool, value) in known

    return Code(run, item.cost)


def dispatch(overloads: Sequence[Overload], arguments: Sequence[Code]) -> Code:
    """Call the first overload that accepts the values, and cache the choice by their classes."""
    chosen: dict[object, Callable[..., Value]] = {}

    def choose(classes: object, *values: Value) -> Callable[..., Value]:
        for overload in overloads:
            if overload.accepts(values):
                chosen[classes] = _bind(overload, resolved=len(overloads) == 1)
                return chosen[classes]
        raise no_overload()

    runs = [argument.run for argument in arguments]
    first, last = (runs[0], runs[-1]) if runs else (constant(None).run,) * 2

    def unary(frame: Frame) -> Value:
        a = first(frame)
        return (chosen.get(type(a)) or choose(type(a), a))(frame, a)

    def binary(frame: Frame) -> Value:
        a, b = first(frame), last(frame)
        classes = type(a), type(b)
        return (chosen.get(classes) or choose(classes, a, b))(frame, a, b)

    def general(frame: Frame) -> Value:
        values = [run(frame) for run in runs]
        classes = tuple(map(type, values))
        return (chosen.get(classes) or choose(classes, *values))(frame, *values)

    run: Run = {1: unary, 2: binary}.get(len(runs), general)
    return Code(run, sum(argument.cost for argument in arguments))


def _bind(overload: Overload, resolved: bool) -> Callable[..., Value]:
    function, cost, metered = overload.run, overload.cost, overload.metered
    charged = overload.charged is Charged.ALWAYS or (
        resolved and overload.charged is Charged.IF_RESOLVED
    )

    def call(frame: Frame, *values: Value) -> Value:
        if cost is None or not charged:
            frame.cost += 1
            if cost and not metered:
                frame.work(cost(None, *values))
            return function(frame, *values) if metered else function(*values)
        result = None
        try:
            result = function(frame, *values) if metered else function(*values)
        finally:
            frame.charge(cost(result, *values))
        return result

    return call
