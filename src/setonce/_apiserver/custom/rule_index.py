"""Tell which of a value's many rules read anything that a given object holds.

A policy puts one rule for each field on the root of a CRD, and the search sends a few small objects
for each field. Running every rule for every object would cost the square of their number.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import msgspec

from setonce._cel.syntax.names import unescape
from setonce._cel.syntax.tree import Has, Name, Node, Select, children
from setonce._fields.values import Object


class _Readers(msgspec.Struct):
    """The rules that concern one field, by their number."""

    of_any_part: set[int] = set()
    of_the_whole: set[int] = set()
    fields: dict[str, _Readers] = {}


class RuleIndex:
    def __init__(self, trees: Sequence[Node | None], many: int) -> None:
        self._many = many
        self._root = _Readers()
        for number, tree in enumerate(trees):
            for path, is_whole in _reads(tree) if tree else ():
                _register(self._root, number, path, is_whole)

    def outline(self, value: Object, touched: set[int]) -> Object:
        """Return an outline of the value, which has only the maps that many rules read from.

        A rule gives the same result for the outline, at the same cost, unless it is added to
        `touched`.
        """
        return _outline(value, self._root, touched, self._many)


def _outline(value: Object, readers: _Readers, touched: set[int], many: int) -> Object:
    touched |= readers.of_the_whole
    outline = {}
    for name, part in value.items():
        if (below := readers.fields.get(name)) is None:
            continue
        if isinstance(part, dict) and len(below.of_any_part) >= many:
            outline[name] = _outline(part, below, touched, many)
        else:
            touched |= below.of_any_part
    return outline


def _register(readers: _Readers, number: int, path: tuple[str, ...], is_whole: bool) -> None:
    readers.of_any_part.add(number)
    if not path:
        readers.of_the_whole |= {number} if is_whole else set()
        return
    # The name of a property is escaped, and the key of a map is not.
    for name in {path[0], unescape(path[0]) or path[0]}:
        _register(readers.fields.setdefault(name, _Readers()), number, path[1:], is_whole)


def _reads(tree: Node) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Yield each field of `self` or `oldSelf`, and whether more than its presence is read."""
    pending = [tree]
    while pending:
        node = start = pending.pop()
        path: tuple[str, ...] = ()
        while isinstance(node, Select | Has):
            path = (node.field, *path)
            node = node.operand
        if isinstance(node, Name) and node.name in ("self", "oldSelf"):
            yield path, not isinstance(start, Has)
        else:
            pending += children(node)
