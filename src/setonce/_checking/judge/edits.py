"""Apply or undo some of the edits between two revisions of an object."""

from collections.abc import Iterable

from setonce._fields.comparison import Difference
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, Object


def with_edits(old: Object, edits: Iterable[Difference]) -> Object:
    """Return the old object with these edits applied."""
    for edit in sorted(edits, key=_order):
        path, value = edit.old_path, edit.new
        if edit.old is ABSENT and isinstance(index := path[-1], int):
            items = value_at(old, path[:-1], [])
            path, value = path[:-1], [*items[:index], value, *items[index:]]
        old = with_value(old, path, value)
    return old


def without_edits(new: Object, edits: Iterable[Difference]) -> Object:
    """Return the new object with these edits undone."""
    return with_edits(new, (Difference(e.old_path, e.path, e.new, e.old) for e in edits))


def _order(edit: Difference) -> tuple[int, int, int]:
    """Return a sort key with which no edit shifts a list item that a later edit refers to."""
    depth, index = -len(edit.old_path), edit.old_path[-1]
    if not isinstance(index, int) or ABSENT not in (edit.old, edit.new):
        return depth, 0, 0
    return (depth, 1, -index) if edit.new is ABSENT else (depth, 2, index)
