"""Values that the files don't hold: SOPS ciphertext, Flux's variables, unstable Helm values.

The model is first asked with the stand-ins as they are. Only if it objects do we look for them,
and turn each error that may hang on one into a doubt.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeAlias

import msgspec

from setonce._apiserver.answers import Answer, unknown
from setonce._fields.comparison import Difference, differences
from setonce._fields.paths import EACH, FieldPath, PathStep, starts_with, value_at, with_value
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._findings import Finding

_VARIABLE = r"(?<!\$)\$\{[#A-Za-z_][^}]*"
_ENCRYPTED = unknown("encrypted-value", "the verdict hangs on a value that SOPS has encrypted")
_SUBSTITUTED = unknown("substituted-value", "the verdict hangs on a variable that Flux fills in")
_IDENTITY = ("apiVersion", "kind")
# In built-in kinds these decide whether other fields are frozen, or what those hold.
_DECIDING = [("spec", name) for name in ("suspend", "completionMode", "podCIDR", "dataSource")]
# And a finding below one of these steps hangs on a field elsewhere, whose path ends like this.
_REFERENCES: dict[PathStep, FieldPath] = {
    "volumeMounts": ("volumes", EACH, "name"),
    "volumeDevices": ("volumes", EACH, "name"),
    "versions": ("versions", EACH, "name"),
    "volume.beta.kubernetes.io/storage-class": ("spec", "storageClassName"),
}

Ask: TypeAlias = Callable[[Object], Answer]


class _Index:
    """Placeholders by the place that each bears on. An object may hold thousands."""

    def __init__(
        self, placeholders: Iterable[FieldPath], place: Callable[[FieldPath], FieldPath]
    ) -> None:
        self._at: dict[FieldPath, list[FieldPath]] = {}
        self._below: dict[FieldPath, list[FieldPath]] = {}
        for placeholder in placeholders:
            path = place(placeholder)
            self._at.setdefault(path, []).append(placeholder)
            for depth in range(len(path)):
                self._below.setdefault(path[:depth], []).append(placeholder)

    def at_or_above(self, path: FieldPath) -> list[FieldPath]:
        return [p for depth in range(len(path), -1, -1) for p in self._at.get(path[:depth], ())]

    def below(self, path: FieldPath) -> list[FieldPath]:
        return self._below.get(path, [])


class _Trials(msgspec.Struct):
    """What the model complains of when it is asked in other ways."""

    undone: set[Hashable]
    """With each edit of a placeholder undone."""
    emptied: set[Hashable]
    """With the placeholders left out."""
    created: set[Hashable]
    """In creating the new object."""
    repeated: set[Hashable]
    """In applying the old manifest again."""
    first_time: set[Hashable]
    """In creating the old object, which the server did."""
    misread: set[FieldPath]
    """The placeholders that a built-in kind refuses as they stand."""
    neighbours: _Index
    """The same, by what they may be compared with."""
    deciding: list[FieldPath]


class Placeholders:
    """`old` is empty for a create. `unstable` are the notes on values that renders disagree on."""

    def __init__(
        self, old: Object, new: Object, unstable: tuple[Finding, ...], variables: bool
    ) -> None:
        self._old, self._new = old, new
        self._variables = variables
        self._unstable = {note.path: note for note in unstable}
        self._notes = dict(self._find(old)) | dict(self._find(new)) | self._unstable
        self._written = _Index(self._notes, lambda path: path)
        self._stored = _Index(self._notes, _stored_at)
        self.certain = new
        """The manifest with only those edits in which no placeholder has a part."""
        self._edited: dict[FieldPath, None] = {}
        for edit in differences(old, new) if old and self._notes else ():
            for placeholder, path, was in self._undoings(edit):
                self.certain = with_value(self.certain, path, was)
                self._edited[placeholder] = None

    def __bool__(self) -> bool:
        return bool(self._notes)

    def sift(self, answer: Answer, ask: Ask, create: Ask, built_in: bool) -> list[Finding]:
        """The findings that hold whatever the values are, and a note for each that may not."""
        misread = [f.path for f in answer.findings if built_in and f.path in self._notes]
        trials = _Trials(
            undone=_complaints(ask(self.certain) if self._edited else answer),
            emptied=_complaints(ask(self._without_placeholders())),
            created=_complaints(create(self._new)),
            repeated=_complaints(ask(self._old)) if self._old else set(),
            first_time=_complaints(create(self._old)) if self._old else set(),
            misread=set(misread),
            neighbours=_Index(misread, _neighbourhood),
            deciding=[path for path in self._notes if built_in and path[:2] in _DECIDING],
        )
        left: dict[Hashable, Finding] = {}
        for finding in answer.findings:
            suspects = self._suspects(finding, trials) or self._copied_to(finding.path, answer.obj)
            if built_in and not suspects:
                suspects = self._referred_to(finding.path)
            if finding.severity == "note" or not suspects:
                left[_complaint(finding)] = finding
            elif finding.severity == "error" and not self._passed_before(finding, suspects, trials):
                left[suspects[0]] = self._notes[suspects[0]]
        return list(left.values())

    def _suspects(self, finding: Finding, trials: _Trials) -> list[FieldPath]:
        """The placeholders on which a finding may hang."""
        complaint, path = _complaint(finding), finding.path
        if finding.code == "unknown-field":
            return [path] if path in self._notes and self._note_on(path[-1]) else []
        near = self._written.at_or_above(path) + self._written.below(path)
        if complaint not in trials.undone:
            return [p for p in near if p in self._edited] or list(self._edited)
        # Built-in checks compare a field with its neighbours, such as a port with a Service's type.
        beside = trials.neighbours.at_or_above(path)
        if complaint in trials.created:
            is_artefact = complaint not in trials.emptied or complaint in trials.first_time
            return near or beside or (list(self._notes) if is_artefact else [])
        # It is about the step from old to new.
        held = self._stored.at_or_above(path)
        if complaint in trials.repeated:
            # Even no edit is refused, as when a placeholder keeps a list from being merged.
            misread = [p for p in near if p in trials.misread or finding.code != "immutable"]
            return misread or held or beside or trials.deciding
        is_open = self._edited.__contains__ if finding.code == "immutable" else self._differs
        held = [*filter(is_open, held), *(p for p in held if isinstance(p[-1], int))]
        return held or trials.deciding or (beside if finding.code != "immutable" else [])

    def _copied_to(self, path: FieldPath, stored: Object) -> list[FieldPath]:
        """The server fills some fields in from others, such as a Job's labels."""
        value = value_at(stored, path)
        if path in self._notes or not self._note_on(value):
            return []
        return [p for p in self._notes if value_at(self._new, p) == value]

    def _referred_to(self, path: FieldPath) -> list[FieldPath]:
        ends = [_REFERENCES[step] for step in path if step in _REFERENCES]
        return [p for p in self._notes for end in ends if starts_with(p[-len(end) :], end)]

    def _passed_before(self, finding: Finding, suspects: list[FieldPath], trials: _Trials) -> bool:
        """What the server took the last time, in the very same words, it takes again."""
        complaint = _complaint(finding)
        places = suspects if complaint in trials.created else [*suspects, finding.path]
        return complaint in trials.repeated and not any(map(self._differs, places))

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

    def _undoings(self, edit: Difference) -> Iterator[tuple[FieldPath, FieldPath, Json]]:
        """Each placeholder in an edit, with the place to reset and what stood there."""
        if isinstance(edit.path[-1], int) and ABSENT in (edit.old, edit.new):
            return  # A list that grew or shrank has changed, whatever the item holds.
        above = [p for p in self._unstable if starts_with(edit.path, p)]
        if not above and _has_the_same_variables(edit.old, edit.new):
            return  # What stands around them has changed.
        if above or edit.path in self._notes or edit.old_path in self._notes:
            own = edit.path if edit.path in self._notes else edit.old_path
            yield (above[0] if above else own), edit.path, edit.old
        elif edit.path[-1] == "imagePullPolicy" and ABSENT in (edit.old, edit.new):
            # Its default hangs on the image's tag.
            if (image := (*edit.path[:-1], "image")) in self._notes:
                yield image, edit.path, edit.old
        elif edit.old is ABSENT:
            below = self._written.below(edit.path)
            yield from ((p, p, ABSENT) for p in below if isinstance(p[-1], str))

    def _without_placeholders(self) -> Object:
        manifest = self.certain
        for path in self._notes:
            if isinstance(path[-1], str) and path[0] not in _IDENTITY:
                manifest = with_value(manifest, path, ABSENT)
        return manifest


def _has_the_same_variables(old: Json, new: Json) -> bool:
    found = [re.findall(_VARIABLE, text) if isinstance(text, str) else [] for text in (old, new)]
    return bool(found[0]) and found[0] == found[1]


def _neighbourhood(path: FieldPath) -> FieldPath:
    """The parent, or the whole list, since a field of an item may be its key."""
    return path[:-2] if len(path) > 1 and isinstance(path[-2], int) else path[:-1]


def _stored_at(path: FieldPath) -> FieldPath:
    """A Secret keeps stringData under data, and an item may move within its list."""
    if path[0] == "stringData":
        return ("data", *path[1:])
    is_of_an_item = any(isinstance(step, int) for step in path[-2:])
    return _neighbourhood(path) if is_of_an_item else path


def _complaints(answer: Answer) -> set[Hashable]:
    return set(map(_complaint, answer.findings))


def _complaint(finding: Finding) -> Hashable:
    return finding.code, finding.path, finding.message
