"""Build pairs of valid objects that differ in one field, and ask the model about the update."""

import itertools
from collections.abc import Iterator

import msgspec

from setonce._analysis.guards import Guard
from setonce._apiserver.answers import Answer
from setonce._fields.paths import FieldPath, overlaps, value_at
from setonce._fields.values import Json, Object, canonical
from setonce._search import scalars
from setonce._search.builder import Builder, Held

STARTS_TRIED = 12
CHANGES_TRIED = 6


class TriedChange(msgspec.Struct, frozen=True):
    first: Object
    last: Object
    path: FieldPath
    """The path of the field in both objects."""
    stored: Object
    """The first object as the server stores it."""
    answer: Answer

    @property
    def old(self) -> Json:
        return value_at(self.first, self.path)

    @property
    def new(self) -> Json:
        return value_at(self.last, self.path)


def changes_from(builder: Builder, held: Held) -> Iterator[TriedChange]:
    stored = builder.after([held.obj])
    if stored is None:
        return
    for last in itertools.islice(builder.changed(held), CHANGES_TRIED):
        yield TriedChange(held.obj, last, held.path, stored, builder.send(stored, last))


def is_refused(change: TriedChange, guard: Guard) -> bool:
    """Return whether the update is rejected for changing this field, and not for another reason."""
    if not guard.rules:
        return change.answer.verdict == "rejected"
    return any(
        error.code == "immutable" and any(overlaps(error.path, rule.place) for rule in guard.rules)
        for error in change.answer.findings
    )


def starts(builder: Builder, guard: Guard) -> Iterator[Held]:
    """Yield various objects with the field, as a rule may apply only to some values or states."""
    held = builder.holding(guard.path)
    if held is None:
        return
    seen: set[bytes] = set()
    for obj in itertools.chain([held.obj], _other_starts(builder, guard, held)):
        if (key := canonical(obj)) not in seen and len(seen) < STARTS_TRIED:
            seen.add(key)
            yield Held(obj, held.path)


def _other_starts(builder: Builder, guard: Guard, held: Held) -> Iterator[Object]:
    for constant in dict.fromkeys(scalars.constants([rule.tree for rule in guard.rules])):
        if constant and type(constant) is type(held.value):
            yield from filter(None, [builder.setting(held.obj, held.path, constant)])
    # An empty value counts as not set.
    others = (obj for obj in builder.changed(held) if value_at(obj, held.path) not in ("", [], {}))
    yield from itertools.islice(others, 2)
    for rule in guard.rules:
        yield from builder.failing(held, rule)
