"""Search the model for two updates that together make a change which it rejects in one."""

import itertools
from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from setonce._analysis.guards import Guard, compared_field
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.custom.pruning import prune
from setonce._fields.paths import EACH, FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Json, Object
from setonce._search.builder import EDIT_TRIES, Builder
from setonce._search.changes import TriedChange, changes_from, is_refused, starts
from setonce._search.examples import MAP_KEY

Via: TypeAlias = Literal[
    "remove-field",
    "null",
    "empty",
    "other-version",
    "remove-item",
    "remove-parent",
    "rename-key",
    "remove-spec",
]
"""The kinds of bypass, starting with the most ordinary."""

REFUSALS_TRIED = 3
_OPEN_NODES_TRIED = 3


class Bypass(msgspec.Struct, frozen=True):
    via: Via
    at: FieldPath
    """What the middle step removes, empties or renames."""
    change: TriedChange
    middle: Object

    @property
    def middle_is_zero(self) -> bool:
        return type(value := value_at(self.middle, self.at)) in (int, float) and not value

    @property
    def steps(self) -> list[Object]:
        return [self.change.first, self.middle, self.change.last]


class Search(msgspec.Struct, frozen=True):
    refused: bool
    """Whether any change was rejected. If none was, there is nothing to bypass."""
    bypass: Bypass | None = None


def find_bypass(builder: Builder, guard: Guard) -> Search:
    """Find the most ordinary way to bypass a guard."""
    wanted = REFUSALS_TRIED if _values_matter(builder, guard) else 1
    refused = list(itertools.islice(_refused_changes(builder, guard), wanted))
    proven = (b for b in _candidates(builder, guard, refused) if builder.after(b.steps))
    return Search(bool(refused), next(proven, None))


def is_only_from_zero(builder: Builder, bypass: Bypass) -> bool:
    """Return whether the bypass removes a false or a 0, while the other value cannot be removed."""
    is_zero = bypass.via == "remove-field" and bypass.change.old in (False, 0)
    return is_zero and builder.after([bypass.change.last, bypass.middle]) is None


def _values_matter(builder: Builder, guard: Guard) -> bool:
    """Return whether the rules or the schema may treat some values of the field differently."""
    node = builder.schema.at(guard.path) or UNTYPED
    special = node.default is not ABSENT or node.type == "boolean" or "enum" in node.raw
    return special or any(compared_field(rule.tree) is None for rule in guard.rules)


def _refused_changes(builder: Builder, guard: Guard) -> Iterator[TriedChange]:
    """Yield one rejected change for each starting object, as a bypass may need certain values."""
    for held in starts(builder, guard):
        refused = (change for change in changes_from(builder, held) if is_refused(change, guard))
        yield from itertools.islice(refused, 1)


def _candidates(builder: Builder, guard: Guard, refused: list[TriedChange]) -> Iterator[Bypass]:
    depth = len(guard.path)
    is_spec = guard.path == ("spec",)
    for change in refused:
        yield from () if is_spec else _without(builder, guard, change, depth)
        yield from _emptied(builder, change)
    for change in refused:
        yield from _by_other_versions(builder, change)
    for length in range(depth - 1, 1, -1):
        for change in refused:
            yield from _without(builder, guard, change, length)
    yield from _by_renaming(builder, guard) if refused else ()
    for change in refused if depth > 1 or is_spec else ():
        yield from _without(builder, guard, change, 1)


def _without(builder: Builder, guard: Guard, change: TriedChange, length: int) -> Iterator[Bypass]:
    """Remove the field, or its parent whose path has this length, or set it to null."""
    at = change.path[:length]
    parent, node = (builder.schema.at(path) or UNTYPED for path in (at[:-1], at))
    is_field, is_item = length == len(guard.path), guard.path[length - 1] is EACH
    via: Via = "remove-item" if is_item else "remove-field" if is_field else "remove-parent"
    via = "remove-spec" if at == ("spec",) else via
    if at[-1] not in parent.required or node.default is not ABSENT:
        yield from _through(builder, change, via, at, ABSENT)
    if node.nullable:
        yield from _through(builder, change, "null" if via == "remove-field" else via, at, None)
    if is_item:
        yield from _by_swapping(builder, change, at)


def _emptied(builder: Builder, change: TriedChange) -> Iterator[Bypass]:
    if change.old:
        yield from _through(builder, change, "empty", change.path, type(change.old)())


def _through(
    builder: Builder, change: TriedChange, via: Via, at: FieldPath, value: Json
) -> Iterator[Bypass]:
    middle = builder.setting(change.first, at, value, after=change.stored)
    # Repairing the step may have removed a parent, which is a less ordinary bypass.
    if middle and value_at(middle, at[:-1]) is not ABSENT:
        yield Bypass(via, at, change, middle)


def _by_swapping(builder: Builder, change: TriedChange, at: FieldPath) -> Iterator[Bypass]:
    """Replace the item with another for one update, in case the list or map must not be empty."""
    whole, schema = value_at(change.first, at[:-1]), builder.schema.at(at[:-1]) or UNTYPED
    larger = builder.examples.resized(whole, schema, len(whole) + 1)
    for bypass in _through(
        builder, change, "remove-item", at[:-1], with_value(larger, at[-1:], ABSENT)
    ):
        yield msgspec.structs.replace(bypass, at=at)


def _by_other_versions(builder: Builder, change: TriedChange) -> Iterator[Bypass]:
    if not isinstance(builder.kind, CustomKind) or builder.kind.definition.converts_by_webhook:
        return
    definition = builder.kind.definition
    for version in definition.versions.values():
        if version.served and version is not builder.kind.version:
            api_version = f"{definition.group}/{version.name}"
            other = Builder(builder.server, api_version, definition.kind, minor=builder.minor)
            for obj in change.last, with_value(change.first, change.path, ABSENT):
                converted = prune({**obj, "apiVersion": api_version}, version.schema)[0]
                if middle := other.repaired(converted, lambda _: True, change.stored, EDIT_TRIES):
                    yield Bypass("other-version", ("apiVersion",), change, middle)


def _by_renaming(builder: Builder, guard: Guard) -> Iterator[Bypass]:
    """Try renaming an unknown field.

    If both objects have the same number of fields, the API server's `==` ignores an unknown field
    that only one of them has.
    """
    below = (builder.schema.at(guard.path) or UNTYPED).walk(guard.path)
    open_nodes = (path for path, node in below if node.preserves_unknown and node.type == "object")
    for path in itertools.islice(open_nodes, _OPEN_NODES_TRIED):
        inner = Guard((*path, MAP_KEY), guard.rules)
        for change in itertools.islice(_refused_changes(builder, inner), 1):
            dropped = with_value(change.first, change.path, ABSENT)
            middle = with_value(dropped, (*change.path[:-1], "renamed"), change.old)
            yield Bypass("rename-key", change.path, change, middle)
