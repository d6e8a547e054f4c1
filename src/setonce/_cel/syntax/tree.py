"""The syntax tree that `parser.parse` returns.

Macros stay as written instead of being expanded. Every node has an `offset`, in characters
into the source: for a name it is where the name starts, otherwise where its operator,
bracket, field or function does.
"""

from __future__ import annotations

from collections.abc import Iterator

import msgspec


class Node(msgspec.Struct, frozen=True, eq=False):
    offset: int


class Literal(Node, frozen=True):
    """None, a bool, int, `Uint`, float, str or bytes."""

    value: object


class Name(Node, frozen=True):
    name: str


class Select(Node, frozen=True):
    """`operand.field` or `operand.?field`. The field is as written, with any escapes."""

    operand: Node
    field: str
    optional: bool = False


class Has(Node, frozen=True):
    """`has(operand.field)`."""

    operand: Node
    field: str


class Index(Node, frozen=True):
    """`operand[key]` or `operand[?key]`."""

    operand: Node
    key: Node
    optional: bool = False


class Call(Node, frozen=True):
    """A function, a method or an operator.

    A method's receiver is its first argument. A function's name includes its namespace, as in
    `sets.contains`. An operator's name is its symbol: `==`, `in`, `!`, `?:`, and `-` with one
    argument or two. A chain of `&&`, or of `||`, is one call.
    """

    function: str
    arguments: tuple[Node, ...]
    method: bool = False


class Entry(msgspec.Struct, frozen=True):
    """An item of a list, which has no key, or of a map. An optional one is written with `?`."""

    key: Node | None
    value: Node
    optional: bool


class ListLiteral(Node, frozen=True):
    entries: tuple[Entry, ...]


class MapLiteral(Node, frozen=True):
    entries: tuple[Entry, ...]


class Comprehension(Node, frozen=True):
    """`target.macro(variables, condition, body)`: any macro that binds variables.

    Only `map` and the `transform` macros can have a condition. The predicate of `all`, `exists`,
    `exists_one` and `filter` is the body.
    """

    macro: str
    target: Node
    variables: tuple[str, ...]
    condition: Node | None
    body: Node


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Select() | Has():
            return (node.operand,)
        case Index():
            return node.operand, node.key
        case Call():
            return node.arguments
        case ListLiteral() | MapLiteral():
            return tuple(part for e in node.entries for part in (e.key, e.value) if part)
        case Comprehension():
            return tuple(part for part in (node.target, node.condition, node.body) if part)
    return ()


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and its descendants, parents first and in source order."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(children(current))


def free_names(node: Node) -> Iterator[Name]:
    """Yield the names that no macro binds, in source order, including type names such as `int`."""
    pending: list[tuple[Node, tuple[str, ...]]] = [(node, ())]
    while pending:
        current, bound = pending.pop()
        if isinstance(current, Name) and current.name not in bound:
            yield current
        for child in reversed(children(current)):
            if isinstance(current, Comprehension) and child is not current.target:
                pending.append((child, bound + current.variables))
            else:
                pending.append((child, bound))
