"""Which values a schema's rules set out to keep from changing.

This only reads the rules. Whether a change is in fact refused is for the model to say.
"""

from collections.abc import Iterator

import msgspec

from setonce._analysis.references import (
    Scope,
    field_of,
    mentions,
    scoped_nodes,
    tested_field,
    uses_old_self,
)
from setonce._analysis.rules import PlacedRule, transition_rules
from setonce._cel.syntax.tree import Call, Literal, Node
from setonce._fields.paths import EACH, FieldPath, overlaps, starts_with
from setonce._fields.schemas import Schema

# A field's path starts with the variable that it is read from.
SIDES: Scope = {"self": ("self",), "oldSelf": ("oldSelf",)}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Guard(msgspec.Struct, frozen=True):
    """A value, and the rules that guard it; none if something else does, such as a policy."""

    path: FieldPath
    rules: tuple[PlacedRule, ...] = ()
    by_equality: bool = True
    """False where rules only restrict how it changes, as `self >= oldSelf` does."""


def guards_of(schema: Schema) -> list[Guard]:
    found: dict[FieldPath, Guard] = {}
    for rule in transition_rules(schema):
        if _only_ratchets(rule.tree):
            continue
        for below, by_equality in _guarded(rule.tree).items():
            path = (*rule.place, *below)
            if path and path[0] != "metadata" and schema.at(path):
                known = found.get(path, Guard(path, (), by_equality=False))
                found[path] = Guard(path, (*known.rules, rule), known.by_equality or by_equality)
    return list(found.values())


def _guarded(tree: Node) -> dict[FieldPath, bool]:
    """What is compared with its old self, then whatever else is read on both sides."""
    found: dict[FieldPath, bool] = {}
    for node, scope in scoped_nodes(tree, SIDES):
        if isinstance(node, Call) and (path := compared_field(node, scope)) is not None:
            whole = _whole(path)
            found[whole] = found.get(whole) or (node.function == "==" and EACH not in path)
    read = [mention.path for mention in mentions(tree, SIDES) if mention.reads_value]
    for path in (_whole(path[1:]) for path in read if ("oldSelf", *path[1:]) == path):
        if ("self", *path) in read and not any(overlaps(path, other) for other in found):
            found[path] = False
    return found


def _whole(path: FieldPath) -> FieldPath:
    """A rule that loops over items guards the collection that it loops over."""
    return path[: next((i for i, step in enumerate(path) if not isinstance(step, str)), None)]


def compared_field(node: Node, scope: Scope = SIDES) -> FieldPath | None:
    """The `x` of `self.x == oldSelf.x`, or of any other comparison of the two."""
    if not (isinstance(node, Call) and node.function in _COMPARISONS):
        return None
    left, right = (field_of(argument, scope) for argument in node.arguments)
    if left is None or right is None or left[0] == right[0] or left[1:] != right[1:]:
        return None
    return left[1:]


def _only_ratchets(tree: Node) -> bool:
    """`self == oldSelf || check`: any value may follow that passes a check of the value alone."""
    unchanged: list[FieldPath] = []
    checked: list[FieldPath] = []
    for way in _ways_to_pass(tree):
        if not uses_old_self(way):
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
    """The fields that the expression says are unchanged, if it says nothing else."""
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
    """Whether its rules say `self == oldSelf` of it, and nothing more."""
    return all(len(_sameness(rule.tree)) == 1 == len(_conjuncts(rule.tree)) for rule in guard.rules)


def is_conditional(guard: Guard) -> bool:
    """Whether each of its rules bites only in some states of other fields."""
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
