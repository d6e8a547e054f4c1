"""Find rules that reject what a Go client sends back: the same value, written another way."""

import itertools
from collections.abc import Iterator

from setonce._analysis.guards import Guard, guards_of
from setonce._analysis.round_trips import rewrites
from setonce._auditing import stories
from setonce._auditing.results import Fault, Proof, Unchecked
from setonce._auditing.subjects import Subject
from setonce._fields.paths import FieldPath, format_path, with_value
from setonce._fields.schemas import UNTYPED
from setonce._findings import Severity
from setonce._search.builder import Builder
from setonce._search.changes import TriedChange, is_refused, starts
from setonce._search.round_trips import round_trip

MEANING = "A rule rejects the same value written another way, which Go clients often send."

_SPELLINGS = (("1024Mi", "1Gi"), ("1000m", "1"), ("0.5", "500m"))
_QUANTITIES_TRIED = 3
_REWRITES_TRIED = 8


def run(subject: Subject) -> Iterator[Fault | Unchecked]:
    for guard in subject.guards:
        below = (subject.schema.at(guard.path) or UNTYPED).walk(guard.path)
        quantities = [path for path, node in below if node.is_quantity]
        quantities.sort(key=lambda path: ("status" in path, len(path)))
        if quantities:
            yield from itertools.islice(_judged(subject, guard, quantities), 1)
    for guard in guards_of(subject.schema):
        if guard.path and guard.basis != "ratchet":
            yield from itertools.islice(_round_trips(subject, guard), 1)


def _round_trips(subject: Subject, guard: Guard) -> Iterator[Fault]:
    """Find the rewrites that a guard rejects.

    Without the Go types a rewrite is a guess, and only that of a duration is likely enough to
    report.
    """
    found = rewrites(subject.schema, guard.path, subject.encodings)
    likely = [each for each in found if each.is_certain or each.compare == "duration"]
    for rewrite in likely[:_REWRITES_TRIED]:
        builder = subject.builder_for(guard.path)
        held = builder.holding(guard.path) if builder else None
        objects = round_trip(builder, held.obj, rewrite) if builder and held else None
        stored = builder.after(objects[:1]) if builder and objects else None
        if not (builder and objects and stored):
            continue
        answer = builder.send(stored, objects[1])
        if is_refused(TriedChange(*objects, rewrite.path, stored, answer), guard):
            does = "will" if rewrite.is_certain else "may"
            message = (
                f"a Go client {does} {rewrite.action} in any update, and the rule rejects that"
            )
            shape = stories.assignment(rewrite.path, rewrite.stored)
            proof = subject.proof(
                "refused",
                (objects[0], f"create an object with {shape}"),
                (objects[1], f"{rewrite.action}, which is rejected"),
            )
            severity: Severity = "note" if rewrite.only_empties else "warning"
            yield subject.fault(
                "respelling", severity, rewrite.path, message, guard.rules[0], proof
            )


def _judged(
    subject: Subject, guard: Guard, quantities: list[FieldPath]
) -> Iterator[Fault | Unchecked]:
    built = False
    for path in quantities[:_QUANTITIES_TRIED]:
        builder = subject.builder_for(path)
        built = built or builder is not None
        if builder and (proof := _proof(subject, builder, Guard(path, guard.rules))):
            message = (
                f"the rule for {format_path(path)} rejects the same quantity written another way"
            )
            if len(quantities) > 1:
                message += f"; {format_path(guard.path)} contains {len(quantities)} quantity fields"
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
                        (first, f"create an object with {stories.assignment(held.path, written)}"),
                        (last, f"rewrite it as {canonical} like a Go client, which is rejected"),
                    )
                break
    return None
