"""Macros that bind variables. They run as plain loops, but cost what the server's expansions do."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

import msgspec

from setonce._cel.budget import LIST_COST
from setonce._cel.errors import EvaluationError, no_overload
from setonce._cel.runtime.calls import boolean, decide
from setonce._cel.runtime.code import Code, Frame
from setonce._cel.schema.views import TypedList, without_schema
from setonce._cel.values import NONE, Optional, Value, lookup, members, to_key, type_name
from setonce._fields.values import ABSENT


class Loop(msgspec.Struct, frozen=True):
    target: Code
    slots: Sequence[int]
    condition: Code | None
    body: Code
    work: int
    """The work of one iteration. The server charges nothing for a body of constants and logic."""

    def passes(self, frame: Frame, target: Value, cost: int) -> Iterator[Value]:
        """Bind the variables to each element that meets the condition, and yield the first
        variable.
        """
        slots, first, condition = frame.slots, self.slots[0], self.condition
        elements = target.readable() if isinstance(target, TypedList) else members(target)
        two, is_list = len(self.slots) == 2, type_name(target) == "list"
        for index, element in enumerate(elements):
            if two and is_list:
                slots[self.slots[1]], element = element, index
            elif two:
                slots[self.slots[1]] = lookup(target, element)
            slots[first] = element
            frame.work(self.work)
            if condition:
                frame.charge(condition.cost)
                if not boolean(condition.run(frame)):
                    continue
            frame.charge(cost)
            yield element


def _quantifier(loop: Loop, decisive: bool) -> Code:
    exit_test = 3 if decisive else 2
    operand, cost = (loop.body.run, 0), exit_test + 1 + loop.body.cost

    def run(frame: Frame) -> bool:
        target, done = loop.target.run(frame), itertools.count()
        passes = zip(loop.passes(frame, target, cost), done, strict=False)
        answer = decide((operand for _ in passes), decisive, frame)
        # The server notices that it can stop only at the next element.
        frame.cost += exit_test if next(done) < len(target) else 0
        return answer

    return Code(run, loop.target.cost + 1)


def _selection(loop: Loop, frame: Frame, cost_each: int) -> list[Value]:
    body = loop.body.run
    passes = loop.passes(frame, loop.target.run(frame), loop.body.cost)
    chosen = [element for element in passes if boolean(body(frame))]
    frame.charge(cost_each * len(chosen))
    return chosen


def _exists_one(loop: Loop) -> Code:
    return Code(lambda frame: len(_selection(loop, frame, 2)) == 1, loop.target.cost + 2)


def _filter(loop: Loop) -> Code:
    return Code(lambda frame: _selection(loop, frame, LIST_COST + 3), loop.target.cost + 1)


def _mapped(loop: Loop, frame: Frame, target: Value) -> list[Value]:
    body = loop.body
    cost = 2 + body.cost + (LIST_COST if body.constant is ABSENT else 0)
    return [body.run(frame) for _ in loop.passes(frame, target, cost)]


def _map(loop: Loop) -> Code:
    return Code(lambda frame: _mapped(loop, frame, loop.target.run(frame)), loop.target.cost + 1)


def _sort_by(loop: Loop) -> Code:
    from setonce._cel.library.list_extensions import pairwise_cost, sort_by_keys

    def run(frame: Frame) -> Value:
        target = loop.target.run(frame)
        if type_name(target) != "list":
            raise no_overload()
        keys = _mapped(loop, frame, target)
        frame.charge(pairwise_cost(None, keys))
        return sort_by_keys(target, keys)

    return Code(run, loop.target.cost + 3)


def _transform_map(loop: Loop) -> Code:
    def run(frame: Frame) -> Value:
        passes = loop.passes(frame, loop.target.run(frame), 3 + loop.body.cost)
        return {to_key(key): loop.body.run(frame) for key in passes}

    return Code(run, loop.target.cost + 1)


def _transform_entries(loop: Loop) -> Code:
    def run(frame: Frame) -> Value:
        result: dict[Hashable, Value] = {}
        for _ in loop.passes(frame, loop.target.run(frame), 2 + loop.body.cost):
            entries = loop.body.run(frame)
            if type_name(entries) != "map":
                raise no_overload()
            frame.work(len(entries))
            for key in members(entries):
                if to_key(key) in result:
                    raise EvaluationError(f"insert failed: key {key} already exists")
                result[to_key(key)] = lookup(entries, key)
        return result

    return Code(run, loop.target.cost + 1)


def _optional_map(loop: Loop, wrapped: bool) -> Code:
    def run(frame: Frame) -> Value:
        before = frame.cost
        target = loop.target.run(frame)
        if type(target) is not Optional:
            raise no_overload()
        if target.value is ABSENT:
            frame.cost += 1
            return NONE
        # The server's expansion evaluates the target a second time.
        frame.charge(frame.cost - before + loop.target.cost + 1 + loop.body.cost + wrapped)
        frame.slots[loop.slots[0]] = target.value
        value = loop.body.run(frame)
        return without_schema(Optional(value) if wrapped else value)

    return Code(run, loop.target.cost + 1)


MACROS: dict[str, Callable[[Loop], Code]] = {
    "all": lambda loop: _quantifier(loop, decisive=False),
    "exists": lambda loop: _quantifier(loop, decisive=True),
    "exists_one": _exists_one,
    "existsOne": _exists_one,
    "filter": _filter,
    "map": _map,
    "optFlatMap": lambda loop: _optional_map(loop, wrapped=False),
    "optMap": lambda loop: _optional_map(loop, wrapped=True),
    "sortBy": _sort_by,
    "transformList": _map,
    "transformMap": _transform_map,
    "transformMapEntry": _transform_entries,
}
