"""Stage 7: remove the violations that the policy file's waivers cover.

A waiver with a field says that the cluster does not have the old value. The field is therefore
copied from the new object into the old one, and the update is checked again. Violations that remain
are not waived. Neither is anything that would prevent creating the new object.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.answers import Answer
from setonce._checking.judge.judgement import Judgement, Reply, ask
from setonce._checking.judge.questions import Question, cause, causes
from setonce._checking.waived import WaivedJudgement, WaivedViolation
from setonce._checking.waivers import covers, waived_warning
from setonce._fields.comparison import Difference, Equivalence, differences, is_unset
from setonce._fields.paths import FieldPath, overlaps, starts_with, value_at, values_at, with_value
from setonce._fields.values import ABSENT
from setonce._findings import Finding, Violation

if TYPE_CHECKING:
    from setonce._policy.rules import Waiver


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
    policy, on_create = judgement.model.policing, causes(create.answer)
    assert policy
    copies = _Copies(update.question, waivers)
    curable = [v for v in update.answer.violations if cause(v) not in on_create]
    left, waived = update, list(copies.waived(curable))
    if waived:
        again = ask(copies.of(waivers), judgement.change.deployer)
        # The old object constructed here may fail in ways that the real one does not.
        real = causes(update.question.send())
        kept = [f for f in again.answer.findings if cause(f) in real or f.severity != "error"]
        left = _adding(
            _keeping(again, kept), [v for v in update.answer.violations if v not in curable]
        )
    left, in_place = _waive_in_place(left, waivers, create)
    waived += in_place
    # Waiving the policy file's own rules needs no fresh cluster, so it implies no create.
    if not all(policy.is_own(each.violation) for each in waived):
        left = _adding(left, [*create.answer.violations, *create.answer.unknowns])
    return left, waived


class _Copies:
    """Variants of an update in which the old object already has some of the new values."""

    def __init__(self, question: Question, waivers: list[Waiver]) -> None:
        self._question = question
        new, schema = question.new.content, question.model.schema_of(question.new)
        self._edits = list(differences(question.previous, new, schema, Equivalence.LIST_TYPES))
        self._covered = {w: list(_covered(self._edits, w.path)) for w in waivers if w.path}

    def of(self, waivers: Sequence[Waiver]) -> Question:
        edits = {(e.path, e.new is ABSENT): e for w in waivers for e in self._covered.get(w, ())}
        return self._having(edits.values())

    def waived(self, violations: list[Violation]) -> Iterator[WaivedViolation]:
        """Yield each violation together with each waiver that covers one of its causes."""
        waivers = [waiver for waiver, edits in self._covered.items() if edits]
        if not waivers:
            return
        with_all = causes(self.of(waivers).send())
        unedited = causes(self._question.repeated().touched().send())
        for waiver in waivers:
            alone = causes(self.of([waiver]).send())
            without = causes(self.of([w for w in waivers if w is not waiver]).send())
            others = [edit for edit in self._edits if not overlaps(waiver.path, edit.path)]
            by_itself = causes(self._having(others).send()) - unedited
            for violation in violations:
                key = cause(violation)
                is_needed = key not in with_all and (key not in alone or key in without)
                if is_needed or (violation.origin and key in by_itself):
                    path = self._covered[waiver][0].path
                    yield WaivedViolation(violation, waiver, self._question, path)

    def _having(self, edits: Iterable[Difference]) -> Question:
        from setonce._checking.judge.edits import with_edits

        assert self._question.old
        return self._question.varied(old=with_edits(self._question.old.content, edits))


def _waive_in_place(
    reply: Reply, waivers: list[Waiver], create: Reply | None = None
) -> tuple[Reply, list[WaivedViolation]]:
    """Waive the violations that concern only a waived field, and so need no second check."""
    question, policy = reply.question, reply.question.model.policing
    assert policy

    def is_waived(violation: Violation, waiver: Waiver) -> bool:
        if not covers(waiver, violation.path):
            return False
        if policy.is_own(violation):
            return True
        if not waiver.path:
            # A rule on the whole object may be rejecting an edit to a single field.
            return not question.old or cause(violation) in causes(
                question.repeated().touched().send()
            )
        # A stored value can change without an edit, for example if the API server generated it.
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


def _adding(reply: Reply, findings: Sequence[Finding]) -> Reply:
    said = causes(reply.answer)
    return _keeping(reply, [*reply.answer.findings, *(f for f in findings if cause(f) not in said)])


def _covered(edits: list[Difference], field: FieldPath) -> Iterator[Difference]:
    """Yield the edits at or below the field, and the part of a parent's edit that changes it."""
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
