"""Decide whether a few sample values cover every case of a CEL rule.

If a rule only tests a field for presence, or compares its value or size, the field's values fall
into a few classes. One value on either side of each constant then covers them all.
"""

from collections.abc import Iterator

from setonce._analysis.references import (
    COMPARISONS,
    Scope,
    constant_of,
    field_of,
    mentions,
    scoped_nodes,
    tested_field,
)
from setonce._cel.syntax.tree import Call, Comprehension, Node
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.values import ABSENT

SELF: Scope = {"self": (), "oldSelf": ()}
"""Both variables refer to the same value, as they do in an update that changes nothing."""

_LOGIC = ("!", "&&", "||", "?:")
_RELATIONS = (*COMPARISONS, "in")


def opaque_reads(tree: Node, loops: bool = True) -> set[FieldPath]:
    """Find the fields that a rule reads in any other way, such as with a regular expression.

    With `loops`, a list that only one `all` or `exists` reads is not included, because a single
    item decides the result.
    """
    looped: set[FieldPath] = set()
    opaque = set(_opaque(tree, SELF, looped if loops else None))
    reads = [field_of(*scoped) for scoped in scoped_nodes(tree, SELF)] if looped else []
    return opaque | {target for target in looped if reads.count(target) > 1}


def _opaque(node: Node, scope: Scope, looped: set[FieldPath] | None) -> Iterator[FieldPath]:
    if tested_field(node, scope) is not None or _is_plain(node, scope):
        return
    match node:
        case Call() if node.function in _LOGIC:
            for argument in node.arguments:
                yield from _opaque(argument, scope, looped)
            return
        case Call(arguments=(left, right)) if node.function in _RELATIONS:
            if _is_comparison(node.function, left, right, scope):
                return
        case Comprehension(macro="all" | "exists", variables=(variable,)) if looped is not None:
            target = field_of(node.target, scope)
            if target is not None and target not in looped:
                looped.add(target)
                yield from _opaque(node.body, {**scope, variable: (*target, EACH)}, looped)
                return
    yield from (mention.path for mention in mentions(node, scope) if mention.reads_value)


def _is_comparison(relation: str, left: Node, right: Node, scope: Scope) -> bool:
    if relation == "in" and constant_of(right) is ABSENT:
        return False
    sides = [
        side.arguments[0] if isinstance(side, Call) and side.function == "size" else side
        for side in (left, right)
    ]
    return all(constant_of(side) is not ABSENT or _is_plain(side, scope) for side in sides)


def _is_plain(node: Node, scope: Scope) -> bool:
    """Return whether the node is a field reached only by names.

    An index could select an item that no sample has.
    """
    path = field_of(node, scope)
    if path is None or any(isinstance(step, int) for step in path):
        return False
    return any(
        path[: len(start)] == start and EACH not in path[len(start) :] for start in scope.values()
    )
