"""A frozen quantity that refuses the same amount written another way."""

import itertools
from collections.abc import Iterator

from setonce._analysis.guards import Guard
from setonce._auditing import stories
from setonce._auditing.results import Fault, Proof, Unchecked
from setonce._auditing.subjects import Subject
from setonce._fields.paths import FieldPath, format_path, with_value
from setonce._fields.schemas import UNTYPED
from setonce._search.builder import Builder
from setonce._search.changes import TriedChange, is_refused, starts

MEANING = "A frozen quantity refuses an equal value that is written another way."

_SPELLINGS = (("1024Mi", "1Gi"), ("1000m", "1"), ("0.5", "500m"))
_QUANTITIES_TRIED = 3


def run(subject: Subject) -> Iterator[Fault | Unchecked]:
    for guard in subject.guards:
        below = (subject.schema.at(guard.path) or UNTYPED).walk(guard.path)
        quantities = [path for path, node in below if node.is_quantity]
        quantities.sort(key=lambda path: ("status" in path, len(path)))
        if quantities:
            yield from itertools.islice(_judged(subject, guard, quantities), 1)


def _judged(
    subject: Subject, guard: Guard, quantities: list[FieldPath]
) -> Iterator[Fault | Unchecked]:
    built = False
    for path in quantities[:_QUANTITIES_TRIED]:
        builder = subject.builder_for(path)
        built = built or builder is not None
        if builder and (proof := _proof(subject, builder, Guard(path, guard.rules))):
            message = f"{format_path(path)} refuses an equal quantity that is written another way"
            if len(quantities) > 1:
                message += f"; {format_path(guard.path)} holds {len(quantities)} quantities"
            yield subject.fault("respelling", "warning", path, message, guard.rules[0], proof)
    if not built:
        yield subject.unbuilt("respelling", quantities[0], guard.rules[0])


def _proof(subject: Subject, builder: Builder, guard: Guard) -> Proof | None:
    for held in starts(builder, guard):
        for written, canonical in _SPELLINGS:
            first, last = (with_value(held.obj, held.path, text) for text in (written, canonical))
            stored = builder.after([first])
            if stored and builder.after([last]):
                if is_refused(
                    TriedChange(first, last, held.path, stored, builder.send(stored, last)), guard
                ):
                    return subject.proof(
                        "refused",
                        (first, f"create it with {stories.assignment(held.path, written)}"),
                        (last, f"write it as {canonical}, as a Go client does, which is refused"),
                    )
                break
    return None
