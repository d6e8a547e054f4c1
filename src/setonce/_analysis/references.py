"""Find the fields and constants that a CEL expression refers to."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import msgspec

from setonce._cel.errors import CompileError
from setonce._cel.syntax import tree as syntax
from setonce._cel.syntax.names import unescape
from setonce._cel.syntax.parser import parse
from setonce._cel.syntax.tree import Call, Comprehension, Has, Index, Literal, Name, Node, Select
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.values import ABSENT, Json

Scope: TypeAlias = Mapping[str, FieldPath]
"""Maps each variable to the field that it refers to."""

COMPARISONS: dict[str, Callable[[Json, Json], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
"""CEL's comparison operators, as functions of plain JSON values."""

_TRANSPARENT = ("orValue", "value", "dyn")


class Mention(msgspec.Struct, frozen=True):
    path: FieldPath
    reads_value: bool
    """False if the expression only tests whether the field is present."""


@functools.lru_cache(maxsize=4096)
def parsed(source: str) -> Node:
    """Parse a rule. For a rule that does not parse, return a tree that refers to nothing."""
    try:
        return parse(source)
    except CompileError:
        return Literal(0, True)


def uses_old_self(node: Node) -> bool:
    return any(name.name == "oldSelf" for name in syntax.free_names(node))


def field_of(node: Node, scope: Scope) -> FieldPath | None:
    """Return the field's path, if the expression is just the value of a field."""
    step: Json
    match node:
        case Name():
            return scope.get(node.name)
        case Call() if node.function in _TRANSPARENT:
            return field_of(node.arguments[0], scope)
        case Select():
            step = unescape(node.field) or node.field
        case Index(key=Literal(value=str() | int() as step)):
            pass
        case Index():
            step = EACH
        case _:
            return None
    parent = field_of(node.operand, scope)
    return None if parent is None else (*parent, step)


def tested_field(node: Node, scope: Scope) -> FieldPath | None:
    """Return the field's path, if the expression just tests whether a field is present."""
    match node:
        case Has():
            return field_of(Select(node.offset, node.operand, node.field), scope)
        case Call(function="hasValue"):
            return field_of(node.arguments[0], scope)
    return None


def constant_of(node: Node) -> Json:
    """Return the JSON value of a literal or a list of literals, and otherwise `ABSENT`."""
    match node:
        case Literal(value=bool() | str() | float() as value):
            return value
        case Literal(value=int() as number):
            return int(number)
        case Call(function="optional.of"):
            return constant_of(node.arguments[0])
        case syntax.ListLiteral():
            items = [constant_of(entry.value) for entry in node.entries]
            return ABSENT if ABSENT in items else items
    return ABSENT


def scoped_nodes(node: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
    """Yield each node with the variables in its scope, without descending into field references."""
    yield node, scope
    if field_of(node, scope) is not None or tested_field(node, scope) is not None:
        return
    for child in syntax.children(node):
        binds = isinstance(node, Comprehension) and child is not node.target
        yield from scoped_nodes(child, _bound(node, scope) if binds else scope)


def _bound(macro: Json, scope: Scope) -> Scope:
    inner = {name: path for name, path in scope.items() if name not in macro.variables}
    target = field_of(macro.target, scope)
    return inner if target is None else inner | {macro.variables[-1]: (*target, EACH)}


def mentions(node: Node, scope: Scope) -> list[Mention]:
    found = []
    for part, inner in scoped_nodes(node, scope):
        if (path := field_of(part, inner)) is not None:
            found.append(Mention(path, reads_value=True))
        elif (path := tested_field(part, inner)) is not None:
            found.append(Mention(path, reads_value=False))
    return list(dict.fromkeys(found))
