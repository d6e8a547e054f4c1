"""Describe each step of a proof in a few words."""

from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath, format_path, overlaps, value_at
from setonce._fields.values import ABSENT, Json, Object, to_json
from setonce._search.changes import TriedChange

_LONGEST_VALUE = 60
_SIDE_EFFECTS_SHOWN = 2


def assignment(path: FieldPath, value: Json) -> str:
    text = "absent" if value is ABSENT else to_json(value)
    shown = text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
    return f"{format_path(path)}: {shown}"


def before_and_after(change: TriedChange) -> tuple[str, str]:
    """Show the field's old and new value, narrowed to the part that differs if both have it."""
    path = next(differences(change.old, change.new, path=change.path)).path
    while ABSENT in (value_at(change.first, path), value_at(change.last, path)):
        path = path[:-1]
    return (
        assignment(path, value_at(change.first, path)),
        assignment(path, value_at(change.last, path)),
    )


def side_effects(old: Object, new: Object, main: FieldPath) -> str:
    """Describe what else had to change to keep the object valid, such as the type of a union."""
    others = [d for d in differences(old, new) if not overlaps(d.path, main)]
    shown = [assignment(other.path, other.new) for other in others[:_SIDE_EFFECTS_SHOWN]]
    more = ", …" if others[_SIDE_EFFECTS_SHOWN:] else ""
    return f" (with {', '.join(shown)}{more})" if shown else ""
