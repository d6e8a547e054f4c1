"""Values that the files don't hold: SOPS ciphertext, Flux's variables, unstable Helm values.

The model is first asked with the stand-ins as they are. Only if it objects do we look for them,
and turn each error that may hang on one into a doubt.
"""

import re
from collections.abc import Callable, Hashable, Iterator

import msgspec

from setonce._apiserver.answers import Answer, doubt
from setonce._fields.comparison import Difference, differences
from setonce._fields.paths import FieldPath, overlaps, starts_with, value_at, with_value
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._findings import Finding

_VARIABLE = r"(?<!\$)\$\{[#A-Za-z_]"
_ENCRYPTED = doubt("encrypted-value", "the verdict hangs on a value that SOPS has encrypted")
_SUBSTITUTED = doubt("substituted-value", "the verdict hangs on a variable that Flux fills in")
_IDENTITY = ("apiVersion", "kind")


class Placeholders:
    """`old` is empty for a create. `unstable` are the notes on values that renders disagree on."""

    def __init__(
        self, old: Object, new: Object, unstable: tuple[Finding, ...], variables: bool
    ) -> None:
        self._old, self._new = old, new
        self._variables = variables
        self._unstable = {note.path: note for note in unstable}
        self._notes = dict(self._find(old)) | dict(self._find(new)) | self._unstable

    def __bool__(self) -> bool:
        return bool(self._notes)

    def sift(
        self, answer: Answer, on_create: Answer, ask: Callable[[Object], Answer], built_in: bool
    ) -> tuple[Object, list[Finding]]:
        """The manifest with only its certain edits, and the findings that are left."""
        certain, edited = self._with_placeholders_undone()
        regardless = _complaints(ask(certain) if edited else answer)
        standing = _complaints(ask(self._old)) if self._old else set()
        emptied = _complaints(ask(self._without_placeholders(certain)))
        of_the_manifest_alone = _complaints(on_create)
        # Built-in checks compare a field with its neighbours, such as a port with a Service's type.
        interpreted = [f.path for f in answer.findings if built_in and f.path in self._notes]

        def suspects(finding: Finding) -> list[FieldPath]:
            complaint, path = _complaint(finding), finding.path
            if complaint not in regardless:
                return [p for p in edited if overlaps(p, path)] or edited
            if complaint not in of_the_manifest_alone:
                return []
            if finding.code == "unknown-field":
                return [path] if self._note_on(path[-1]) else []
            near = [p for p in self._notes if overlaps(p, path)]
            near = near or [p for p in interpreted if starts_with(path, p[:-1])]
            return near or ([] if complaint in emptied else list(self._notes))

        left: dict[Hashable, Finding] = {}
        for finding in answer.findings:
            paths = [] if finding.severity == "note" else suspects(finding)
            if not paths:
                left[_complaint(finding)] = finding
            # What the server took the last time, in the very same words, it takes again.
            elif _complaint(finding) not in standing or any(map(self._differs, paths)):
                left |= {paths[0]: self._notes[paths[0]]} if finding.severity == "error" else {}
        return certain, list(left.values())

    def _find(self, value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Finding]]:
        if isinstance(value, dict | list):
            for step, part in value.items() if isinstance(value, dict) else enumerate(value):
                if note := self._note_on(step) or self._note_on(part):
                    yield (*path, step), msgspec.structs.replace(note, path=(*path, step))
                else:
                    yield from self._find(part, (*path, step))

    def _note_on(self, value: Json) -> Finding | None:
        if not isinstance(value, str):
            return None
        if value.startswith("ENC[AES256_GCM,"):
            return _ENCRYPTED
        return _SUBSTITUTED if self._variables and re.search(_VARIABLE, value) else None

    def _differs(self, path: FieldPath) -> bool:
        return not identical(value_at(self._old, path), value_at(self._new, path))

    def _with_placeholders_undone(self) -> tuple[Object, list[FieldPath]]:
        certain, edited = self._new, []
        for edit in differences(self._old, self._new) if self._old else ():
            for placeholder, path, was in self._undoings(edit):
                certain = with_value(certain, path, was)
                edited.append(placeholder)
        return certain, edited

    def _undoings(self, edit: Difference) -> Iterator[tuple[FieldPath, FieldPath, Json]]:
        """Each placeholder in an edit, with the place to reset and what stood there."""
        if isinstance(edit.path[-1], int) and ABSENT in (edit.old, edit.new):
            return  # A list that grew or shrank has changed, whatever the item holds.
        above = [p for p in self._unstable if starts_with(edit.path, p)]
        if above or edit.path in self._notes or edit.old_path in self._notes:
            own = edit.path if edit.path in self._notes else edit.old_path
            yield (above[0] if above else own), edit.path, edit.old
        elif edit.old is ABSENT:
            below = (p for p in self._notes if starts_with(p, edit.path))
            yield from ((p, p, ABSENT) for p in below if isinstance(p[-1], str))

    def _without_placeholders(self, manifest: Object) -> Object:
        for path in self._notes:
            if isinstance(path[-1], str) and path[0] not in _IDENTITY:
                manifest = with_value(manifest, path, ABSENT)
        return manifest


def _complaints(answer: Answer) -> set[Hashable]:
    return set(map(_complaint, answer.findings))


def _complaint(finding: Finding) -> Hashable:
    return finding.code, finding.path, finding.message
