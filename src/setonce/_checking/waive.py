"""Stage 7: take out the violations that the policy file's waivers cover.

A waiver with a field says that the cluster does not hold the old value. So the field is copied
from the new object into the old one, and the model is asked again. What still fails is not waived,
and neither is anything that would keep the new object from being created.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.answers import Answer
from setonce._checking.judge.edits import with_edits
from setonce._checking.judge.judgement import Judgement, Reply, ask
from setonce._checking.judge.questions import Question, cause, causes
from setonce._checking.waivers import covers, waived_warning
from setonce._fields.comparison import Difference, Equivalence, differences, is_unset
from setonce._fields.paths import FieldPath, starts_with, value_at, values_at, with_value
from setonce._fields.values import ABSENT
from setonce._findings import Finding, Violation

if TYPE_CHECKING:
    from setonce._policy.rules import Waiver


class WaivedViolation(msgspec.Struct, frozen=True):
    violation: Violation
    waiver: Waiver
    question: Question
    """The question to which the violation was the answer."""
    path: FieldPath
    """A place that the waiver covers, at which the violation can be shown."""


class WaivedJudgement(msgspec.Struct, frozen=True):
    """A judgement without the violations that are waived, and those of its first request."""

    judgement: Judgement
    waived: Sequence[WaivedViolation] = ()
    whole: Waiver | None = None
    """The waiver without a field, which signs off a loss of data."""


def waive(judgement: Judgement) -> WaivedJudgement:
    policy = judgement.model.policing
    waivers = policy.waivers.of(judgement.change.subject) if policy else []
    if not waivers:
        return WaivedJudgement(judgement)
    whole = next((waiver for waiver in waivers if not waiver.path), None)
    update, create, waived = judgement.update, judgement.create, list[WaivedViolation]()
    if create:
        create, waived = _waive_in_place(create, waivers)
        if update:
            update, waived = _waive_update(judgement, update, create, waivers)
    delete = [
        waived_warning(f, whole) if whole and isinstance(f, Violation) else f
        for f in judgement.delete
    ]
    left = msgspec.structs.replace(judgement, update=update, create=create, delete=delete)
    return WaivedJudgement(left, waived, whole)


def _waive_update(
    judgement: Judgement, update: Reply, create: Reply, waivers: list[Waiver]
) -> tuple[Reply, list[WaivedViolation]]:
    question, policy = update.question, judgement.model.policing
    assert question.old
    assert policy
    old, schema = question.old.content, judgement.model.schema_of(question.new)
    edits = list(
        differences(question.previous, question.new.content, schema, Equivalence.LIST_TYPES)
    )
    covered = {w: found for w in waivers if w.path and (found := list(_covered(edits, w.path)))}

    def ask_with(chosen: Sequence[Waiver]) -> Reply:
        copied = {(e.path, e.new is ABSENT): e for waiver in chosen for e in covered[waiver]}
        varied = question.varied(old=with_edits(old, copied.values()))
        return ask(varied, judgement.change.deployer) if chosen else update

    again, waived = ask_with(list(covered)), []
    failing = causes(again.answer) | causes(create.answer)
    if gone := [v for v in update.answer.violations if cause(v) not in failing]:
        for waiver, [edit, *_] in covered.items():
            alone = causes(ask_with([waiver]).answer)
            others = causes(ask_with([w for w in covered if w is not waiver]).answer)
            waived += [
                WaivedViolation(v, waiver, question, edit.path)
                for v in gone
                if cause(v) not in alone or cause(v) in others
            ]
        # The old object that was put together here may fail in ways that the real one does not.
        real = causes(question.send())
        again = _keeping(again, [f for f in again.answer.findings if _is_real(f, real)])
    left, in_place = _waive_in_place(again if gone else update, waivers, create)
    waived += in_place
    if all(policy.is_own(each.violation) for each in waived):
        return left, waived
    said = causes(left.answer)
    more = [f for f in (*create.answer.violations, *create.answer.unknowns) if cause(f) not in said]
    return _keeping(left, [*left.answer.findings, *more]), waived


def _is_real(finding: Finding, real: set[Hashable]) -> bool:
    return not isinstance(finding, Violation) or cause(finding) in real


def _waive_in_place(
    reply: Reply, waivers: list[Waiver], create: Reply | None = None
) -> tuple[Reply, list[WaivedViolation]]:
    """Waive the violations that need no copy, since they are about nothing but a waived place."""
    question, policy = reply.question, reply.question.model.policing
    assert policy

    def is_waived(violation: Violation, waiver: Waiver) -> bool:
        if not covers(waiver, violation.path):
            return False
        if policy.is_own(violation):
            return True
        if not waiver.path:
            # A rule on the whole object may well be rejecting the edit of one field.
            return not question.old or cause(violation) in causes(
                question.repeated().touched().send()
            )
        # A stored value can change without an edit, as when the server generated it.
        place = violation.origin.place if violation.origin else violation.path
        creatable = create is not None and cause(violation) not in causes(create.answer)
        return creatable and covers(waiver, place)

    left, waived = [], []
    for f in reply.answer.findings:
        if isinstance(f, Violation) and (found := [w for w in waivers if is_waived(f, w)]):
            waived.append(WaivedViolation(f, found[0], question, f.path))
        else:
            left.append(f)
    return _keeping(reply, left), waived


def _keeping(reply: Reply, findings: list[Finding]) -> Reply:
    return Reply(reply.question, Answer(findings, reply.answer.obj))


def _covered(edits: list[Difference], field: FieldPath) -> Iterator[Difference]:
    """Yield the edits at or below the field, and the field's share of an edit to its parent."""
    for edit in edits:
        if starts_with(edit.path, field):
            yield edit
        elif starts_with(edit.path, field[: len(edit.path)]) and isinstance(edit.path[-1], str):
            rest = field[len(edit.path) :]
            parts = dict([*values_at(edit.old, rest), *values_at(edit.new, rest)])
            remainder = edit.old
            for part in reversed(parts):
                remainder = with_value(remainder, part, value_at(edit.new, part))
            if parts:
                emptied = is_unset(remainder, Equivalence.EMPTY_IS_ABSENT)
                shown = (*edit.path, *next(iter(parts)))
                yield Difference(shown, edit.old_path, edit.old, edit.new if emptied else remainder)
