"""Reproduce the server's static estimate of what one evaluation of a rule can cost.

This copies the server's inaccuracies. A size is found by following a path from `self`, whatever the
path starts with, so a type name or a literal's item gets the size of `self`.
"""

from collections.abc import Mapping
from functools import reduce

import msgspec
from msgspec.structs import replace

from setonce._cel import types
from setonce._cel.budget import LIST_COST, MAP_COST
from setonce._cel.cost.call_estimates import RESULT_SIZES_SINCE, Operand, estimate_call, pairwise
from setonce._cel.cost.sizes import ANY_SIZE, Size, size_at
from setonce._cel.schema.shapes import Shape
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.tree import Node
from setonce._cel.typecheck.checker import Checked
from setonce._cel.types import Type
from setonce._cel.values import UINT_MAX, size_of

_ONE, _EMPTY = Size(1, 1), Size(0, 0)
_SCALARS = {types.BOOL, types.DOUBLE, types.DURATION, types.INT, types.TIMESTAMP, types.UINT}
# From this minor version on, sizes carry through literals, macros, optionals and `dyn`.
_TRACKS_ENTRIES_SINCE = 33
_PRESENCE_TEST_COUNTED_SINCE = 28
# A macro's fixed cost, and its cost for each element apart from the condition and the body.
_MACRO_COSTS = {
    "all": (1, 3),
    "exists": (1, 4),
    "exists_one": (2, 2),
    "existsOne": (2, 2),
    "filter": (LIST_COST + 1, LIST_COST + 2),
    "map": (LIST_COST + 1, LIST_COST + 2),
    "sortBy": (2 * LIST_COST + 3, LIST_COST + 2),
    "transformList": (LIST_COST + 1, LIST_COST + 2),
    "transformMap": (MAP_COST + 1, 3),
    "transformMapEntry": (MAP_COST + 1, 2),
}


class _Entries(msgspec.Struct, frozen=True):
    keys: Size
    values: Size


class _Fact(msgspec.Struct, frozen=True):
    cost: int
    size: Size | None = None
    path: tuple[str, ...] = ()
    entries: _Entries | None = None

    @property
    def bound(self) -> Size:
        return self.size or ANY_SIZE


_Scope = Mapping[str, _Fact]


def estimate(checked: Checked, root: Shape) -> int:
    return _Estimator(checked, root).fact(checked.tree, {}).cost


class _Estimator:
    def __init__(self, checked: Checked, root: Shape) -> None:
        self.checked = checked
        self.root = root
        self.minor = checked.environment.minor
        self.tracks_entries = self.minor >= _TRACKS_ENTRIES_SINCE

    def fact(self, node: Node, scope: _Scope) -> _Fact:
        found = self._own_fact(node, scope)
        size = found.size or self._size(self.checked.type_of(node), found.path)
        entries = found.entries if self.tracks_entries else None
        return _Fact(min(found.cost, UINT_MAX), size, found.path, entries)

    def _size(self, of_type: Type, path: tuple[str, ...]) -> Size | None:
        by_schema = size_at(self.root, path[1:]) if path else None
        while self.tracks_entries and of_type.name == types.OPTIONAL:
            of_type = of_type.parameters[0]
        return by_schema or (_ONE if of_type in _SCALARS else None)

    def _own_fact(self, node: Node, scope: _Scope) -> _Fact:
        if name := self.checked.names.get(node):
            local = scope.get(name, _Fact(1, path=(name,)))
            return replace(
                local, size=self._size(self.checked.type_of(node), local.path) or local.size
            )
        match node:
            case syntax.Literal():
                return _Fact(0, Size(size_of(node.value), size_of(node.value)))
            case syntax.Has():
                counted = self.minor >= _PRESENCE_TEST_COUNTED_SINCE
                return _Fact(self.fact(node.operand, scope).cost if counted else 0)
            case syntax.Select():
                owner = self.fact(node.operand, scope)
                if node.optional:
                    return _Fact(owner.cost + 1)
                charged = self.checked.type_of(node.operand).name in ("map", "object")
                return _Fact(owner.cost + charged, path=(*owner.path, node.field))
            case syntax.Index():
                return self._index(node, scope)
            case syntax.Call():
                return self._call(node, scope)
            case syntax.ListLiteral() | syntax.MapLiteral():
                return self._literal(node, scope)
        assert isinstance(node, syntax.Comprehension)
        if node.macro in ("optMap", "optFlatMap"):
            return self._optional_map(node, scope)
        return self._comprehension(node, scope)

    def _index(self, node: syntax.Index, scope: _Scope) -> _Fact:
        owner = self.fact(node.operand, scope)
        cost = owner.cost + self.fact(node.key, scope).cost + 1
        if node.optional or self.checked.type_of(node.operand).name == types.OPTIONAL:
            return _Fact(cost)
        return _Fact(cost, owner.entries.values if owner.entries else None, (*owner.path, "@items"))

    def _call(self, node: syntax.Call, scope: _Scope) -> _Fact:
        facts = [self.fact(argument, scope) for argument in node.arguments]
        cost = sum(fact.cost for fact in facts)
        if node.function in ("&&", "||"):
            return _Fact(cost)
        if node.function == "dyn" and self.tracks_entries:
            return replace(facts[0], cost=cost + 1, path=())
        if node.function == "?:":
            _, chosen, otherwise = facts
            cost -= min(chosen.cost, otherwise.cost)
            return _Fact(cost, chosen.bound.union(otherwise.bound), (), _merged(chosen, otherwise))
        operands = [self._operand(*pair) for pair in zip(node.arguments, facts, strict=True)]
        options = [
            estimate_call(each, operands, self.minor) for each in self.checked.overloads[node]
        ]
        sizes = [size for _, size in options if size]
        return _Fact(
            cost + max(option for option, _ in options),
            reduce(Size.union, sizes) if sizes else None,
            entries=_merged(*facts) if node.function == "+" else None,
        )

    def _operand(self, node: Node, fact: _Fact) -> Operand:
        items = size_at(self.root, (*fact.path[1:], "@items")) if fact.path else None
        literal = node.value if isinstance(node, syntax.Literal) else None
        return Operand(self.checked.type_of(node), fact.bound, items or ANY_SIZE, literal)

    def _literal(self, node: syntax.ListLiteral | syntax.MapLiteral, scope: _Scope) -> _Fact:
        keys = [self.fact(entry.key, scope) for entry in node.entries if entry.key]
        values = [self.fact(entry.value, scope) for entry in node.entries]
        is_list = isinstance(node, syntax.ListLiteral)
        cost = (LIST_COST if is_list else MAP_COST) + sum(fact.cost for fact in keys + values)
        entries = _Entries(_ONE if is_list else _spanning(keys), _spanning(values))
        return _Fact(cost, Size(len(values), len(values)), (), entries)

    def _bind(self, node: syntax.Comprehension, target: _Fact) -> dict[str, _Fact]:
        kind, entries = self.checked.type_of(node.target).name, target.entries
        if not self.tracks_entries and kind not in ("list", "map"):
            return dict.fromkeys(node.variables, _Fact(1))
        key_step = "@indices" if kind == "list" else "@keys"
        key = _Fact(1, entries.keys if entries else None, (*target.path, key_step))
        value = _Fact(1, entries.values if entries else None, (*target.path, "@items"))
        bound = (value,) if kind == "list" and len(node.variables) == 1 else (key, value)
        return dict(zip(node.variables, bound, strict=False))

    def _comprehension(self, node: syntax.Comprehension, scope: _Scope) -> _Fact:
        target = self.fact(node.target, scope)
        scope = {**scope, **self._bind(node, target)}
        once, each = _MACRO_COSTS[node.macro]
        body = item = self.fact(node.body, scope)
        each += body.cost + (self.fact(node.condition, scope).cost if node.condition else 0)
        if node.macro == "filter":
            local = scope[node.variables[0]]
            size = self._size(self.checked.type_of(node).parameters[0], local.path)
            item, each = _Fact(1, size or local.size), each + 1
        cost = target.cost + once + target.bound.most * each
        if node.macro == "sortBy":
            of_text = self.checked.type_of(node.body) in (types.STRING, types.BYTES, types.DYN)
            sorting, size = pairwise(target.bound, of_text)
            return _Fact(cost + sorting - 1, size)
        result = self.checked.type_of(node)
        if self.minor < RESULT_SIZES_SINCE or (result == types.BOOL and self.tracks_entries):
            return _Fact(cost)
        entries = _Entries(_ONE, item.bound.union(_EMPTY)) if result.name == "list" else None
        return _Fact(cost, target.bound, (), entries)

    def _optional_map(self, node: syntax.Comprehension, scope: _Scope) -> _Fact:
        """The server's expansion evaluates the target twice, around an empty loop."""
        target = self.fact(node.target, scope)
        local = _Fact(1, path=() if self.tracks_entries else node.variables)
        body = self.fact(node.body, {**scope, node.variables[0]: local})
        return _Fact(2 * (target.cost + 1) + LIST_COST + body.cost + (node.macro == "optMap"))


def _spanning(facts: list[_Fact]) -> Size:
    return reduce(Size.union, [fact.bound for fact in facts]) if facts else _EMPTY


def _merged(first: _Fact, second: _Fact) -> _Entries | None:
    if first.entries is None or second.entries is None:
        return None
    return _Entries(
        first.entries.keys.union(second.entries.keys),
        first.entries.values.union(second.entries.values),
    )
