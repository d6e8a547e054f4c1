"""Search the model for a valid object that cannot be updated, even to change its labels."""

import itertools
from collections.abc import Iterator, Sequence

import msgspec

from setonce._analysis.guards import compared_field
from setonce._analysis.references import mentions
from setonce._analysis.rules import PlacedRule, rule_behind
from setonce._cel.syntax.names import escape
from setonce._fields.paths import FieldPath, starts_with, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, canonical
from setonce._findings import Finding
from setonce._search.builder import Builder
from setonce._search.examples import concrete

OBJECTS_TRIED = 60
_ODD_NODES_TRIED = 3
_EMPTY: dict[str | None, Json] = {"string": "", "array": [], "object": {}}


class Wedge(msgspec.Struct, frozen=True):
    steps: list[Object]
    """An object that is accepted, and the same object with a label, which is rejected."""
    error: Finding


def find_wedge(builder: Builder, rule: PlacedRule) -> Wedge | None:
    """Find an object for which the rule is false, or fails with an error, when nothing changes."""
    scope = {"self": rule.place, "oldSelf": rule.place}
    found = mentions(rule.tree, scope)
    read = [mention.path for mention in found if mention.reads_value]
    objects: Iterator[Object | None] = itertools.chain(
        _shapes(builder, rule.place, [mention.path for mention in found], read),
        _steered(builder, rule),
    )
    if compared_field(rule.tree) == ():
        plain = _shapes(builder, rule.place, [], [])
        objects = itertools.chain(plain, unequal_to_themselves(builder, rule.place))
    for wedge in _wedges(builder, objects, builder):
        cause = rule_behind(wedge.error, builder.schema)
        if cause and cause.declared is rule.declared and starts_with(cause.place, rule.place):
            return wedge
    return None


def wedges_near(before: Builder, after: Builder, path: FieldPath) -> Iterator[Wedge]:
    """Find objects stored under `before` that the rules for this field wedge under `after`."""
    return _wedges(before, _shapes(before, (), [path], [path]), after)


def _wedges(builder: Builder, objects: Iterator[Object | None], after: Builder) -> Iterator[Wedge]:
    seen = set()
    for obj in itertools.islice(filter(None, objects), OBJECTS_TRIED):
        if (key := canonical(obj)) not in seen and (stored := builder.after([obj])):
            seen.add(key)
            labelled = with_value(obj, ("metadata", "labels", "touched"), "yes")
            for error in after.send(stored, labelled).findings:
                if error.severity == "error":
                    yield Wedge([obj, labelled], error)


def _shapes(
    builder: Builder, place: FieldPath, named: Sequence[FieldPath], read: Sequence[FieldPath]
) -> Iterator[Object | None]:
    """Yield objects with the named fields absent, then present, then all present but one."""
    held = builder.holding(place)
    if held is None:
        return
    yield held.obj
    full = held.obj
    for path in named:
        at = concrete(full, builder.schema, path)
        if value_at(full, at) is ABSENT and (one := builder.holding(path)):
            yield one.obj
            full = builder.setting(full, at, one.value) or full
    yield full
    paths = [concrete(full, builder.schema, path) for path in named]
    for at in dict.fromkeys(p[:n] for p in paths for n in range(len(p), len(place), -1)):
        if value_at(full, at) is not ABSENT:
            yield builder.setting(full, at, ABSENT)
    for path in read:
        yield from _odd_values(builder, path)
        yield from unequal_to_themselves(builder, path)


def _odd_values(builder: Builder, path: FieldPath) -> Iterator[Object | None]:
    """Yield objects with valid values that often break conversions, indexing and division."""
    node = builder.schema.at(path) or UNTYPED
    odd = [1, "1"] if node.int_or_string else [_EMPTY.get(node.type, 0)]
    return (_with(builder, path, value) for value in odd if node.type != "boolean")


def unequal_to_themselves(builder: Builder, path: FieldPath) -> Iterator[Object | None]:
    """Yield objects with values that some API servers treat as unequal to themselves."""
    below = list((builder.schema.at(path) or UNTYPED).walk(path))
    nullable = [at for at, node in below if node.nullable]
    keyed = [(at, n) for at, n in below if any(escape(key) != key for key in n.list_map_keys)]
    sets = [(at, node) for at, node in below if node.list_type == "set" and _is_odd(node.items)]
    for at, node in sets[:_ODD_NODES_TRIED]:
        yield _with(builder, at, builder.examples.filled(node))
    for at in nullable[:_ODD_NODES_TRIED]:
        yield _with(builder, at, None)
    for at, node in keyed[:_ODD_NODES_TRIED]:
        items = builder.examples.resized([], node, 2)
        # The items must differ only in the keys that the server cannot find.
        plain = {key: items[0][key] for key in node.list_map_keys if escape(key) == key}
        yield _with(builder, at, [item | plain for item in items])


def _is_odd(items: Schema | None) -> bool:
    return items is not None and (items.type not in ("string", "integer") or bool(items.format))


def _with(builder: Builder, path: FieldPath, value: Json) -> Object | None:
    held = builder.holding(path)
    return builder.setting(held.obj, held.path, value) if held else None


def _steered(builder: Builder, rule: PlacedRule) -> Iterator[Object]:
    if held := builder.holding(rule.place):
        yield from builder.failing(held, rule)
