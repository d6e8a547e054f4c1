"""Trace each violation back to the edit that caused it.

The server names the node that a rule sits on, which may be far above the edit or beside it.
Where several edits could be to blame, the model is asked again with one made, or one undone.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from functools import cache

import msgspec

from setonce._apiserver.answers import Answer
from setonce._fields.comparison import Difference, Equivalence, differences
from setonce._fields.paths import EACH, FieldPath, starts_with, value_at, with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._findings import Finding

# Past these, a finding stays where the server would put it.
_MAX_SUSPECTS = 200
_MAX_CPU_SECONDS = 2
# These are about their own place, whichever edit brought them out.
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


def blame(
    answer: Answer, old: Object, new: Object, schema: Schema | None, ask: Callable[[Object], Answer]
) -> list[Finding]:
    """The answer's findings, each error moved to the edited leaves. `ask` judges another `new`."""
    edits = list(differences(old, new, schema, Equivalence.LIST_TYPES))
    inquiry = _Inquiry(old, new, edits, answer.obj, ask)
    blamed: dict[Hashable, Finding] = {}
    for finding in answer.findings:
        traced = finding.severity != "note" and finding.code not in _SELF_LOCATING
        moved = [_at_edit(finding, edit) for edit in inquiry.culprits(finding)] if traced else []
        for result in moved or [_in_place(finding, old, new)]:
            blamed.setdefault((result.code, result.path, result.message), result)
    return list(blamed.values())


class _Inquiry:
    """Edits are known by their index."""

    def __init__(
        self,
        old: Object,
        new: Object,
        edits: list[Difference],
        result: Object,
        ask: Callable[[Object], Answer],
    ) -> None:
        self._edits = edits
        self._loud: list[int] = []
        # A removal that leaves the value in place is hardly an edit, but it can move a default.
        self._quiet: list[int] = []
        self._at: dict[FieldPath, list[int]] = {}
        self._below: dict[FieldPath, list[int]] = {}
        for index, edit in enumerate(edits):
            if edit.new is ABSENT and identical(edit.old, value_at(result, edit.path)):
                self._quiet.append(index)
                continue
            self._loud.append(index)
            self._at.setdefault(edit.path, []).append(index)
            for depth in range(len(edit.path)):
                self._below.setdefault(edit.path[:depth], []).append(index)
        self._deadline = time.process_time() + _MAX_CPU_SECONDS

        def complaints(manifest: Object) -> set[Hashable]:
            # With no change at all kubectl sends nothing, which would clear every edit's name.
            answer = ask(with_value(manifest, ("metadata", "annotations", "touched"), ""))
            return {answer.verdict, *map(_complaint, answer.findings)}

        self._with_none = cache(lambda: complaints(old))
        self._with_only = cache(lambda index: complaints(_make(edits[index], old)))
        self._with_all_but = cache(lambda index: complaints(_undo(edits[index], new)))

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
        for index in suspects[:_MAX_SUSPECTS]:
            if time.process_time() > self._deadline:
                return
            undone = self._with_all_but(index)
            # A rejection comes without warnings, so it says nothing about one.
            telling = finding.severity != "warning" or "rejected" not in undone
            if (telling and complaint not in undone) or (
                complaint in self._with_only(index) and complaint not in self._with_none()
            ):
                yield index


def _complaint(finding: Finding) -> Hashable:
    """What tells one violation from another while list items shift about."""
    path = tuple(EACH if isinstance(step, int) else step for step in finding.path)
    return finding.code, path, finding.message


def _make(edit: Difference, old: Object) -> Object:
    return _changed(old, edit.old_path, edit.old, edit.new)


def _undo(edit: Difference, new: Object) -> Object:
    return _changed(new, edit.path, edit.new, edit.old)


def _changed(obj: Object, path: FieldPath, was: Json, becomes: Json) -> Object:
    index = path[-1]
    if was is ABSENT and isinstance(index, int):
        items = value_at(obj, path[:-1])
        path, becomes = path[:-1], [*items[:index], becomes, *items[index:]]
    changed: Object = with_value(obj, path, becomes)
    return changed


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
    # No edit is to blame, so a whole subtree would only be noise.
    return finding if isinstance(now, dict | list) else _with_values(finding, was, now)


def _with_values(finding: Finding, old: Json, new: Json) -> Finding:
    """Where the old manifest was silent, the stored value (a default, say) is the old one."""
    return msgspec.structs.replace(
        finding, old=finding.old if old is ABSENT else old, new=None if new is ABSENT else new
    )
