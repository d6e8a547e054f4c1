"""Trace each violation back to the edit that caused it.

The API server reports the field that a rule is attached to, which may be far above the edit or next
to it. If several edits could be the cause, the update is checked again with each one applied alone,
and undone alone.
"""

import itertools
import time
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

import msgspec

from setonce._checking.judge.edits import with_edits, without_edits
from setonce._checking.judge.questions import Question
from setonce._checking.waived import WaivedJudgement
from setonce._checking.waivers import covers, waived_warning
from setonce._fields.comparison import Difference, Equivalence, differences
from setonce._fields.paths import EACH, FieldPath, starts_with, value_at
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._findings import Finding
from setonce._kube.objects import Manifest

# Beyond these limits, a finding stays at the path that the API server would report.
_MAX_SUSPECTS = 200
_MAX_CPU_SECONDS = 2
# These findings already have the right path, whichever edit triggered them.
_SELF_LOCATING = {"unknown-field", "duplicate", "too-large", "version-not-served"}
_IN_THE_AUTHORS_WORDS = {
    "immutable",
    "rule-failed",
    "rule-error",
    "policy-denied",
    "policy-warning",
    "admission-denied",
    "admission-error",
    "admission-warning",
}


def blamed_findings(waived: WaivedJudgement) -> list[Finding]:
    """Return the update's findings and the waived violations, each at the edit that caused it."""
    update = waived.judgement.update
    findings = _blame(update.question, update.answer.findings) if update else []
    shown: dict[Hashable, Finding] = {}
    for _, group in itertools.groupby(waived.waived, lambda e: (e.waiver, id(e.question))):
        cases = list(group)
        waiver, question = cases[0].waiver, cases[0].question
        blamed = _blame(question, [case.violation for case in cases])
        # Whether a waiver is reported as unused must not depend on how far the search got.
        covered = [finding for finding in blamed if covers(waiver, finding.path)] or [
            msgspec.structs.replace(case.violation, path=case.path) for case in cases
        ]
        for f in covered:
            shown.setdefault((f.path, f.message), waived_warning(f, waiver))
    return [*findings, *shown.values()]


def _blame(question: Question, findings: Sequence[Finding]) -> list[Finding]:
    if question.old is None:
        return list(findings)
    old, new = question.previous, question.new.content
    inquiry = _Inquiry(question, old)
    blamed: dict[Hashable, Finding] = {}
    for finding in findings:
        traced = finding.severity != "note" and finding.code not in _SELF_LOCATING
        moved = [_at_edit(finding, edit) for edit in inquiry.culprits(finding)] if traced else []
        for result in moved or [_in_place(finding, old, new)]:
            shown = _with_old_version(result, question.old)
            blamed.setdefault((result.code, result.path, result.message), shown)
    return list(blamed.values())


class _Inquiry:
    """Finds the edits that cause a finding. Edits are identified by their index."""

    def __init__(self, question: Question, old: Object) -> None:
        new, schema = question.new.content, question.model.schema_of(question.new)
        self._edits = edits = list(differences(old, new, schema, Equivalence.LIST_TYPES))
        result = cache(lambda: question.send().obj)
        self._loud: list[int] = []
        # A removal that leaves the stored value unchanged is tried last. It can still change a
        # default.
        self._quiet: list[int] = []
        self._at: dict[FieldPath, list[int]] = {}
        self._below: dict[FieldPath, list[int]] = {}
        for index, edit in enumerate(edits):
            if edit.new is ABSENT and identical(edit.old, value_at(result(), edit.path)):
                self._quiet.append(index)
                continue
            self._loud.append(index)
            self._at.setdefault(edit.path, []).append(index)
            for depth in range(len(edit.path)):
                self._below.setdefault(edit.path[:depth], []).append(index)
        self._deadline = time.process_time() + _MAX_CPU_SECONDS

        def complaints(manifest: Object) -> set[Hashable]:
            answer = question.varied(new=manifest).touched().send()
            return {answer.verdict, *map(_complaint, answer.findings)}

        self._with_all = cache(lambda: complaints(new))
        self._with_none = cache(lambda: complaints(old))
        self._with_only = cache(lambda index: complaints(with_edits(old, [edits[index]])))
        self._with_all_but = cache(lambda index: complaints(without_edits(new, [edits[index]])))

    def culprits(self, finding: Finding) -> list[Difference]:
        path = finding.path
        above = [i for depth in range(len(path) + 1) for i in self._at.get(path[:depth], ())]
        below = self._below.get(path, [])
        if len(above) == 1 and not below:
            return [self._edits[above[0]]]
        for suspects in above + below, self._loud, self._quiet:
            if guilty := list(self._causing(finding, suspects)):
                return [self._edits[index] for index in guilty]
        return [self._edits[index] for index in above]

    def _causing(self, finding: Finding, suspects: list[int]) -> Iterator[int]:
        complaint = _complaint(finding)
        if suspects and complaint not in self._with_all():
            return  # Only a create fails in this way.
        for index in suspects[:_MAX_SUSPECTS]:
            if time.process_time() > self._deadline:
                return
            undone = self._with_all_but(index)
            # A rejection carries no warnings, so it does not show whether this one is gone.
            telling = finding.severity != "warning" or "rejected" not in undone
            if (telling and complaint not in undone) or (
                complaint in self._with_only(index) and complaint not in self._with_none()
            ):
                yield index


def _complaint(finding: Finding) -> Hashable:
    """Return a key that identifies a violation even if list items change position."""
    path = tuple(EACH if isinstance(step, int) else step for step in finding.path)
    return finding.code, path, finding.message


def _with_old_version(finding: Finding, old: Manifest) -> Finding:
    """Set the real old value on a finding about `apiVersion`.

    Edits are tried in the new API version, so a change of version is not one of them.
    """
    is_about_it = finding.path == ("apiVersion",) and finding.old is not None
    return msgspec.structs.replace(finding, old=old.api_version) if is_about_it else finding


def _at_edit(finding: Finding, edit: Difference) -> Finding:
    if starts_with(finding.path, edit.path):
        below = finding.path[len(edit.path) :]
        return _with_values(finding, value_at(edit.old, below), value_at(edit.new, below))
    message = finding.message
    if finding.path and finding.code not in _IN_THE_AUTHORS_WORDS:
        message = f"{finding.field} {message}"
    moved = msgspec.structs.replace(finding, path=edit.path, message=message, old=None, new=None)
    return _with_values(moved, edit.old, edit.new)


def _in_place(finding: Finding, old: Object, new: Object) -> Finding:
    if finding.severity == "note" or finding.old is not None or finding.new is not None:
        return finding
    was, now = value_at(old, finding.path), value_at(new, finding.path)
    # No edit caused this, so showing a whole subtree would only be noise.
    return finding if isinstance(now, dict | list) else _with_values(finding, was, now)


def _with_values(finding: Finding, old: Json, new: Json) -> Finding:
    """Set the finding's values. If the old manifest had none, keep the stored value or default."""
    return msgspec.structs.replace(
        finding, old=finding.old if old is ABSENT else old, new=None if new is ABSENT else new
    )
