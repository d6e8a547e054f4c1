"""Edit an object so that a CEL expression evaluates to true, or to false.

The edits are proposals based on the expression's syntax, and the model checks each one. `oldSelf`
is treated as `self`. Where the syntax is not understood, its fields are varied one at a time.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from setonce._analysis.references import (
    COMPARISONS,
    Scope,
    constant_of,
    field_of,
    mentions,
    tested_field,
)
from setonce._cel.syntax.tree import Call, Comprehension, Node
from setonce._fields.paths import EACH, FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, canonical
from setonce._search import scalars
from setonce._search.examples import Examples, concrete

Keeps: TypeAlias = Callable[[Object], bool]
"""Whether an edited object still has what the caller built it for."""

_Goal: TypeAlias = tuple[Node, bool, Scope]

_PROPOSALS = 48
_STEPS = 1500
_RELATIONS: dict[str, Callable[[Json, Json], bool]] = {
    **COMPARISONS,
    "in": lambda item, whole: item in whole,
    "startsWith": lambda text, start: text.startswith(start),
    "endsWith": lambda text, end: text.endswith(end),
    "contains": operator.contains,
}


def steered(
    obj: Object,
    schema: Schema,
    examples: Examples,
    keeps: Keeps,
    rule: tuple[FieldPath, Node],
    outcome: bool,
) -> Iterator[Object]:
    """Yield edits of the object for which the rule, placed at its path, might return `outcome`."""
    path, node = rule
    steering = _Steering(schema, examples, keeps)
    proposals = steering.towards(obj, node, outcome, {"self": path, "oldSelf": path})
    return itertools.islice(_distinct(proposals, obj), _PROPOSALS)


def _distinct(objects: Iterable[Object], known: Object) -> Iterator[Object]:
    seen = {canonical(known)}
    for obj in objects:
        if (key := canonical(obj)) not in seen:
            seen.add(key)
            yield obj


class _Steering:
    def __init__(self, schema: Schema, examples: Examples, keeps: Keeps) -> None:
        self._schema = schema
        self._examples = examples
        self._keeps = keeps
        self._steps_left = _STEPS

    def towards(self, obj: Object, node: Node, want: bool, scope: Scope) -> Iterator[Object]:
        self._steps_left -= 1
        if self._steps_left < 0:
            return iter(())
        match node:
            case Call(function="!"):
                return self.towards(obj, node.arguments[0], not want, scope)
            case Call(function="&&" | "||"):
                goals = [(argument, want, scope) for argument in node.arguments]
                needs_all = want == (node.function == "&&")
                return self._any(obj, [goals] if needs_all else [[goal] for goal in goals])
            case Call(function="?:", arguments=(condition, then, otherwise)):
                sides = (True, then), (False, otherwise)
                ways = [[(condition, side, scope), (arm, want, scope)] for side, arm in sides]
                return self._any(obj, ways)
            case Comprehension(macro="all" | "exists" | "exists_one" | "existsOne"):
                return self._quantified(obj, node, want, scope)
        return filter(self._keeps, self._atom(obj, node, want, scope))

    def _any(self, obj: Object, ways: list[list[_Goal]]) -> Iterator[Object]:
        for row in itertools.zip_longest(*(self._all(obj, goals) for goals in ways)):
            yield from filter(None, row)

    def _all(self, obj: Object, goals: Sequence[_Goal]) -> Iterator[Object]:
        if not goals:
            yield obj
            return
        for nearer in self.towards(obj, *goals[0]):
            yield from self._all(nearer, goals[1:])

    def _quantified(
        self, obj: Object, node: Comprehension, want: bool, scope: Scope
    ) -> Iterator[Object]:
        path = self._field(node.target, scope)
        if path is None or self._at(path).type != "array":
            yield from filter(self._keeps, self._varied(obj, node, scope))
            return
        obj = self._reaching(obj, path)
        items = value_at(obj, path, [])
        goals = [
            (node.body, want, {**scope, node.variables[-1]: (*path, index)})
            for index in range(len(items) + 1)
        ]
        if want == (node.macro == "all"):
            yield from self._all(obj, goals[:-1])
        else:
            yield from self._any(obj, [[goal] for goal in goals[:-1]])
            yield from self.towards(self._reaching(obj, (*path, len(items))), *goals[-1])

    def _atom(self, obj: Object, node: Node, want: bool, scope: Scope) -> Iterator[Object]:
        if isinstance(constant := constant_of(node), bool):
            yield from [obj] if constant == want else []
        elif (path := tested_field(node, scope)) is not None and EACH not in path:
            if want or path:  # The object itself cannot be taken away.
                yield self._reaching(obj, path) if want else with_value(obj, path, ABSENT)
        elif (path := self._field(node, scope)) is not None:
            yield self._set(obj, path, want)
        elif isinstance(node, Call) and node.function in _RELATIONS:
            yield from self._related(obj, node, want, scope)
        else:
            yield from self._varied(obj, node, scope)

    def _related(self, obj: Object, node: Call, want: bool, scope: Scope) -> Iterator[Object]:
        """Give one operand a value or a size for which the comparison returns `want`."""
        understood = False
        for side, direction in (0, 1), (1, -1):
            subject, other = node.arguments[side], node.arguments[1 - side]
            sized = isinstance(subject, Call) and subject.function == "size"
            path = self._field(_operand(subject) if sized else subject, scope)
            if path is None:
                continue
            if path == self._field(other, scope):
                yield self._reaching(obj, path)  # only an update can tell the two apart
                return
            start, given = self._evaluated(self._reaching(obj, path), other, scope)
            if given is ABSENT:
                continue
            understood = True
            current = value_at(start, path)
            choices = self._sizes if sized else self._values
            for value in choices(current, self._at(path), given, node):
                pair = (len(value) if sized else value, given)[::direction]
                if _holds(node.function, *pair) == want:
                    yield with_value(start, path, value)
                    if value is current:
                        return
        if not understood:
            yield from self._varied(obj, node, scope)

    def _evaluated(self, obj: Object, node: Node, scope: Scope) -> tuple[Object, Json]:
        """Evaluate a constant, a field or a size. Also return the object with that field added."""
        if isinstance(node, Call) and node.function == "size":
            obj, whole = self._evaluated(obj, _operand(node), scope)
            return obj, len(whole) if isinstance(whole, str | list | dict) else ABSENT
        if (path := self._field(node, scope)) is None:
            return obj, constant_of(node)
        obj = self._reaching(obj, path)
        return obj, value_at(obj, path)

    def _values(self, current: Json, schema: Schema, given: Json, node: Call) -> Iterator[Json]:
        yield current
        if node.function == "in" and isinstance(current, list | dict):
            child = self._examples.filled(schema.values or UNTYPED)
            if isinstance(current, list):
                yield from ([*current, given], [item for item in current if item != given])
            elif isinstance(given, str):
                yield from ({**current, given: child}, with_value(current, (given,), ABSENT))
            return
        yield from given if node.function == "in" else [given]
        yield from itertools.islice(self._examples.others(current, schema), 12)
        if type(given) in (int, float):
            yield from (given + 1, given - 1)
        elif isinstance(given, str) and isinstance(current, str) and node.method:
            yield from (given + current, current + given)

    def _sizes(self, current: Json, schema: Schema, given: Json, _: Call) -> Iterator[Json]:
        if isinstance(current, str | list | dict) and isinstance(given, int):
            yield current
            for size in (size for size in (given, given + 1, given - 1) if 0 <= size <= 1024):
                if isinstance(current, str):
                    yield current.ljust(size, "x")[:size]
                else:
                    yield self._examples.resized(current, schema, size)

    def _varied(self, obj: Object, node: Node, scope: Scope) -> Iterator[Object]:
        found = [
            (concrete(obj, self._schema, mention.path), mention.reads_value)
            for mention in mentions(node, scope)
        ]
        for path in (path for path, reads_value in found if reads_value):
            obj = self._reaching(obj, path)
        yield obj
        changes = [self._changes(obj, path, node, reads_value) for path, reads_value in found]
        for row in itertools.zip_longest(*changes):
            yield from filter(None, row)

    def _changes(self, obj: Object, path: FieldPath, node: Node, read: bool) -> Iterator[Object]:
        current = value_at(obj, path)
        if not path:
            return
        if not read:
            yield self._reaching(obj, path) if current is ABSENT else with_value(obj, path, ABSENT)
            return
        values = itertools.islice(self._examples.others(current, self._at(path)), 6)
        suggested = scalars.suggested_strings([node]) if isinstance(current, str) else ()
        for value in itertools.chain(values, () if self._at(path).raw.get("enum") else suggested):
            yield with_value(obj, path, value)

    def _field(self, node: Node, scope: Scope) -> FieldPath | None:
        path = field_of(node, scope)
        return None if path is None or EACH in path else path

    def _at(self, path: FieldPath) -> Schema:
        return self._schema.at(path) or UNTYPED

    def _reaching(self, obj: Object, path: FieldPath) -> Object:
        reached: Object = self._examples.reaching(obj, self._schema, path)
        return reached

    def _set(self, obj: Object, path: FieldPath, value: Json) -> Object:
        edited: Object = with_value(self._reaching(obj, path), path, value)
        return edited


def _operand(call: Json) -> Node:
    first: Node = call.arguments[0]
    return first


def _holds(relation: str, left: Json, right: Json) -> bool | None:
    try:
        return _RELATIONS[relation](left, right)
    except (TypeError, AttributeError):
        return None
