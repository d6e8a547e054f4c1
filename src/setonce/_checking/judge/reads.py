"""Work out which fields the result of a CEL rule depends on."""

import functools
from collections.abc import Iterator

from setonce._analysis.references import Scope, field_of, parsed, scoped_nodes
from setonce._cel.syntax.tree import Call
from setonce._fields.paths import FieldPath
from setonce._findings import RuleOrigin


@functools.lru_cache(maxsize=1024)
def fields_read(origin: RuleOrigin) -> list[tuple[FieldPath, bool]]:
    """Return each field, and whether it is only compared for equality with its old value."""
    roots = ("object", "oldObject") if origin.policy else ("self", "oldSelf")
    scope: Scope = {root: (root, *origin.place) for root in roots} | {"variables": ("variables",)}
    variables, sources, found = dict(origin.variables), [origin.expression], []
    while sources:
        for path, by_equality in _reads(sources.pop(), scope):
            if path[0] != "variables":
                found.append((path[1:], by_equality))
            else:
                sources += [variables.pop(n) for n in list(variables) if path[1:2] in ((), (n,))]
    return found


def _reads(source: str, scope: Scope) -> Iterator[tuple[FieldPath, bool]]:
    compared: set[int] = set()
    for node, inner in scoped_nodes(parsed(source), scope):
        if (path := field_of(node, inner)) is not None:
            yield path, id(node) in compared
        elif isinstance(node, Call) and node.function in ("==", "!="):
            left, right = (field_of(argument, inner) for argument in node.arguments)
            if left and right and left[1:] == right[1:]:
                compared.update(map(id, node.arguments))
