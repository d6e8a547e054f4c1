"""Work out which fields a transition rule guards, and which changes to them it rejects.

The rule is evaluated with sample values for one field, and with all other fields unknown. A change
that it rejects in that state is always rejected. The model of the API server decides whether a
particular update is rejected.
"""

import typing
from collections.abc import Iterator
from typing import TypeAlias

import msgspec

from setonce._analysis.references import (
    COMPARISONS,
    Scope,
    constant_of,
    field_of,
    mentions,
    scoped_nodes,
    tested_field,
)
from setonce._analysis.rules import PlacedRule, transition_rules
from setonce._cel.syntax.tree import Call, Literal, Node
from setonce._fields.paths import EACH, FieldPath, overlaps, starts_with
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json

# A field's path starts with the object that it is read from, in CRDs and admission policies alike.
SIDES: Scope = {
    "self": ("self",),
    "oldSelf": ("oldSelf",),
    "object": ("self",),
    "oldObject": ("oldSelf",),
}

Basis: TypeAlias = typing.Literal["equality", "value", "presence", "ratchet", "other"]
"""What a rule requires of a field: that it equals its old value, that it has another relation to
its old value, that it stays present or absent, that a changed value passes a check, or something
else.
"""

Transition: TypeAlias = typing.Literal["grow", "shrink", "remove", "add", "fill"]

_CHANGES: dict[Transition, tuple[Json, Json]] = {
    "grow": ("a", "b"),
    "shrink": ("b", "a"),
    "remove": ("a", ABSENT),
    "add": (ABSENT, "a"),
    "fill": ("", "a"),
}


class Guard(msgspec.Struct, frozen=True):
    """A field and the rules that guard it. A guard from a policy file has no rules."""

    path: FieldPath
    rules: tuple[PlacedRule, ...] = ()
    basis: Basis = "equality"
    refuses: frozenset[Transition] = frozenset()
    """The changes that are always rejected."""
    condition: frozenset[Transition] = frozenset()
    """The changes that are rejected or not depending on the values, or on other fields."""

    @property
    def limits_value(self) -> bool:
        return self.basis in ("equality", "value")


def guards_of(schema: Schema) -> list[Guard]:
    """List a guard for each transition rule and each field that it guards."""
    return [guard for rule in transition_rules(schema) for guard in guards_by(rule)]


def guards_by(rule: PlacedRule) -> Iterator[Guard]:
    is_ratchet = _only_ratchets(rule.tree)
    fields = _guarded(rule.tree)
    for field, basis in fields.items():
        allows = {
            change: _Supposing(field, old, new).truth(rule.tree)
            for change, (old, new) in _CHANGES.items()
            # A rule does not run where its own node is missing.
            if field or ABSENT not in (old, new)
        }
        refuses = frozenset(change for change in allows if allows[change] is False)
        condition = frozenset(change for change in allows if allows[change] is None)
        # Next to a comparison, a presence test that rejects nothing is only a precondition.
        is_aside = basis == "presence" and {*fields.values()} != {"presence"}
        if refuses or (condition and not is_aside):
            path = (*rule.place, *field)
            yield Guard(path, (rule,), "ratchet" if is_ratchet else basis, refuses, condition)


def value_guards(schema: Schema) -> list[Guard]:
    """List one guard for each field whose value a rule limits based on its old value."""
    found: dict[FieldPath, Guard] = {}
    for guard in guards_of(schema):
        path = guard.path
        if guard.limits_value and path and path[0] != "metadata" and schema.at(path):
            found[path] = combined(found[path], guard) if path in found else guard
    return list(found.values())


def combined(first: Guard, second: Guard) -> Guard:
    """Join two guards of one field."""
    basis = min(first.basis, second.basis, key=typing.get_args(Basis).index)
    refuses = first.refuses | second.refuses
    condition = (first.condition | second.condition) - refuses
    return Guard(first.path, first.rules + second.rules, basis, refuses, condition)


def _guarded(tree: Node) -> dict[FieldPath, Basis]:
    """Find the fields that are compared with their old value, then others named in both objects."""
    found: dict[FieldPath, Basis] = {}
    for node, scope in scoped_nodes(tree, SIDES):
        if isinstance(node, Call) and (path := compared_field(node, scope)) is not None:
            is_equality = node.function == "==" and EACH not in path
            found[_whole(path)] = "equality" if is_equality else found.get(_whole(path), "value")
    named = mentions(tree, SIDES)
    read = [mention.path for mention in named if mention.reads_value]
    for path in (_whole(path[1:]) for path in read if path[0] == "oldSelf"):
        if ("self", *path) in read and not any(overlaps(path, other) for other in found):
            found[path] = "value"
    paths = [mention.path for mention in named if EACH not in mention.path]
    twice = [path[1:] for path in paths if path[0] == "self" and ("oldSelf", *path[1:]) in paths]
    for path in twice:
        is_deepest = not any(other != path and starts_with(other, path) for other in twice)
        if is_deepest and not any(overlaps(path, other) for other in found):
            found[path] = "presence"
    return found or {(): "other"}


def _whole(path: FieldPath) -> FieldPath:
    """Cut the path at its first item, since a rule that loops guards the whole collection."""
    return path[: next((i for i, step in enumerate(path) if not isinstance(step, str)), None)]


def compared_field(node: Node, scope: Scope = SIDES) -> FieldPath | None:
    """Return the `x` of `self.x == oldSelf.x`, or of any other comparison of the two."""
    if not (isinstance(node, Call) and node.function in COMPARISONS):
        return None
    left, right = (field_of(argument, scope) for argument in node.arguments)
    if left is None or right is None or left[0] == right[0] or left[1:] != right[1:]:
        return None
    return left[1:]


def _only_ratchets(tree: Node) -> bool:
    """Recognise `self == oldSelf || check`, which allows any new value that passes the check."""
    unchanged: list[FieldPath] = []
    checked: list[FieldPath] = []
    for way in _ways_to_pass(tree):
        if all(m.path[0] == "self" for m in mentions(way, SIDES)):
            checked += [m.path[1:] for m in mentions(way, SIDES) if m.reads_value]
            checked += [m.path[1:-1] for m in mentions(way, SIDES) if not m.reads_value]
        elif compared := _sameness(way):
            unchanged += compared
        elif not _only_presence(way):
            return False
    return any(starts_with(path, prefix) for path in checked for prefix in unchanged)


def _ways_to_pass(node: Node) -> Iterator[Node]:
    match node:
        case Call(function="||"):
            for argument in node.arguments:
                yield from _ways_to_pass(argument)
        case Call(function="?:", arguments=(condition, Literal(value=True), otherwise)):
            yield from (*_ways_to_pass(condition), *_ways_to_pass(otherwise))
        case Call(
            function="?:", arguments=(Call(function="!=") as test, then, Literal(value=True))
        ):
            yield from (Call(test.offset, "==", test.arguments), *_ways_to_pass(then))
        case _:
            yield node


def _sameness(node: Node) -> list[FieldPath]:
    """List the fields that the expression requires to be unchanged, if it requires nothing else."""
    tests = [part for part in _conjuncts(node) if not _only_presence(part)]
    paths = [
        compared_field(t) if isinstance(t, Call) and t.function == "==" else None for t in tests
    ]
    return [] if None in paths else [path for path in paths if path is not None]


def _only_presence(node: Node) -> bool:
    if isinstance(node, Call) and node.function in ("!", "&&", "||"):
        return all(map(_only_presence, node.arguments))
    return tested_field(node, SIDES) is not None


def is_plain_equality(guard: Guard) -> bool:
    """Return whether the guard's rules only require the field to equal its old value."""
    return all(len(_sameness(rule.tree)) == 1 == len(_conjuncts(rule.tree)) for rule in guard.rules)


def is_conditional(guard: Guard) -> bool:
    """Return whether each of the guard's rules applies only in some states of other fields."""
    for rule in guard.rules:
        below = guard.path[len(rule.place) :]
        for part in _conjuncts(rule.tree):
            named = mentions(part, SIDES)
            reads_it = any(m.reads_value and starts_with(m.path[1:], below) for m in named)
            if reads_it and all(overlaps(m.path[1:], below) for m in named):
                return False
    return True


def _conjuncts(node: Node) -> tuple[Node, ...]:
    return node.arguments if isinstance(node, Call) and node.function == "&&" else (node,)


class _Supposing:
    def __init__(self, field: FieldPath, old: Json, new: Json) -> None:
        self._field = field
        self._values = {("oldSelf", *field): old, ("self", *field): new}

    def truth(self, node: Node) -> bool | None:
        if isinstance(constant := constant_of(node), bool):
            return constant
        if tested := tested_field(node, SIDES):
            if tested in self._values:
                return self._values[tested] is not ABSENT
            return starts_with(self._field, tested[1:]) or None
        if not isinstance(node, Call):
            return None
        if node.function in COMPARISONS:
            return self._relation(node)
        parts = list(map(self.truth, node.arguments))
        match node.function, parts:
            case "!", [bool(inner)]:
                return not inner
            case "&&" | "||", _:
                decisive = node.function == "||"
                return decisive if decisive in parts else None if None in parts else not decisive
            case "?:", [condition, then, otherwise] if condition is not None or then == otherwise:
                return then if condition else otherwise
        return None

    def _relation(self, call: Call) -> bool | None:
        holds = COMPARISONS[call.function]
        left, right = (self._operand(argument) for argument in call.arguments)
        if left is None or right is None:
            return None
        if ABSENT in (left, right):
            return call.function == "!="
        return bool(holds(left, right)) if type(left) is type(right) else None

    def _operand(self, node: Node) -> Json:
        path = field_of(node, SIDES)
        if path is not None:
            return self._values.get(path)
        return "" if constant_of(node) == "" else self.truth(node)
