"""Point a finding at the line that the author changed, because rendered objects have no lines."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from setonce._fields.values import Json
from setonce._findings import Excerpt, Finding
from setonce._kube.objects import Manifest
from setonce._sources.discovery.declared import DeclaredUnit
from setonce._sources.discovery.fields import as_text
from setonce._sources.trees.snapshot import Blob

_CHOOSES_A_CHART = re.compile(r"\b(?:version|tag|semver|digest|targetRevision|ref)\b")
_ONE_VALUE = re.compile(r"""( *(?:- +)?[\w./-]+: +)(["']?)([^"'#{}\[\]]+?)\2 *""")
_REFERENCE = re.compile(r"""(?m)^ *(?:- +|path: +)["']?(?:\.\.?/)*([\w./-]*\w)/?["']? *(?:#.*)?$""")
_MOST_LINES = 20_000


class _EditedLine(msgspec.Struct, frozen=True):
    file: str
    line: int
    text: str
    """The new text of the line. It is empty if lines were only removed."""
    removed: str
    distance: int
    """The number of units between the file and the object."""
    is_in_deleted_file: bool = False

    def drops(self, file: str) -> bool:
        """Tell whether the edit removes a reference to the file, or to a folder above it."""
        was, now = (set(_REFERENCE.findall(text)) for text in (self.removed, self.text))
        return not self.is_in_deleted_file and any(f"/{it}/" in f"/{file}/" for it in was - now)


class UnitEdits:
    """Finds the edit that caused a finding in a unit.

    `units` has the old and new revision of that unit, and then of each unit that it depends on.
    """

    def __init__(self, units: Sequence[tuple[DeclaredUnit | None, DeclaredUnit | None]]) -> None:
        self._units = units

    def located(self, finding: Finding, manifest: Manifest | None, is_unchanged: bool) -> Finding:
        """Move a finding to the edit that best explains it, unless it is on a changed line.

        If the object and the rules for it are unchanged, a field's finding stays in its own file.
        """
        if not self._lines or (finding.file, finding.line) in self._places:
            return finding
        if is_unchanged and finding.path and finding.file in self._own_files:
            return finding
        units = [unit for unit in self._units[0] if unit]
        names = {unit.name.name for unit in units} | ({manifest.name} if manifest else set())
        kind = manifest.kind.lower() if manifest and not finding.path else None
        best = max(self._lines, key=lambda edit: self._fit(edit, finding, names, kind))
        if best.is_in_deleted_file and best.file == finding.file:
            return finding
        return replace(finding, file=best.file, line=best.line, excerpt=_excerpt(best, finding))

    def _fit(
        self, edit: _EditedLine, finding: Finding, names: set[str], kind: str | None
    ) -> tuple[int, ...]:
        """Score how well an edit explains a finding. The strongest evidence comes first."""
        both = f"{edit.text}\n{edit.removed}"
        key = next((step for step in reversed(finding.path) if isinstance(step, str)), None)
        files = [] if finding.path else [finding.file or "", *self._declared_in]
        return (
            _holds(edit.text, finding.new) + _holds(edit.removed, finding.old),
            any(map(edit.drops, files)),
            edit.file == finding.file,
            not edit.is_in_deleted_file,
            edit.file in self._declared_in,
            any(_holds(both, name) for name in names) + any(name in edit.file for name in names),
            bool(key and key in both) or bool(kind and kind in edit.removed.lower()),
            -edit.distance,
            bool(_CHOOSES_A_CHART.search(both)),
            not edit.text.lstrip().startswith("#") or edit.text.strip("# ") in edit.removed,
        )

    @cached_property
    def _declared_in(self) -> list[str]:
        """The file that declares each of the units."""
        return [unit.place().file for pair in self._units for unit in pair if unit]

    @cached_property
    def _own_files(self) -> set[str]:
        """The names of the files in the repository that the unit reads."""
        blobs = ((it, blob) for it in self._units[0] if it for blob in it.inputs.files.values())
        return {blob.name for unit, blob in blobs if blob in unit.site.checkout.paths}

    @cached_property
    def _places(self) -> set[tuple[str | None, int | None]]:
        return {(edit.file, edit.line) for edit in self._lines if not edit.is_in_deleted_file}

    @cached_property
    def _lines(self) -> list[_EditedLine]:
        checkouts = [unit.site.checkout for pair in self._units for unit in pair if unit]
        base = checkouts[0].base
        head = next((it for it in checkouts if it is not base), base)
        found: dict[str, int] = {}
        for distance, pair in enumerate(self._units):
            was, now = ({*unit.inputs.files.values()} if unit else set() for unit in pair)
            for blob in was | now:
                if (path := head.paths.get(blob) or base.paths.get(blob)) is not None:
                    found.setdefault(path, distance)
        ignoring = (path for path in head.files.files if path.endswith(".sourceignore"))
        found |= dict.fromkeys(ignoring, len(self._units))
        return [
            edit
            for path, distance in sorted(found.items())
            for edit in _edited(base.files.files.get(path), head.files.files.get(path), distance)
        ]


def _edited(old: Blob | None, new: Blob | None, distance: int) -> Iterator[_EditedLine]:
    if old and old.is_same(new):
        return
    was, now = (blob.searchable.splitlines()[:_MOST_LINES] if blob else [] for blob in (old, new))
    if new is None:
        for number, text in enumerate(was, 1) if old else ():
            yield _EditedLine(old.name if old else "", number, "", text, distance, True)
        return
    for action, start, end, first, last in difflib.SequenceMatcher(None, was, now).get_opcodes():
        removed = "\n".join(was[start:end])
        if action == "delete":
            yield _EditedLine(new.name, max(min(first + 1, len(now)), 1), "", removed, distance)
        for number in range(first, last) if action != "equal" else ():
            own = was[start + number - first] if end - start == last - first else removed
            yield _EditedLine(new.name, number + 1, now[number], own, distance)


def _holds(text: str, value: Json) -> bool:
    if value is None or isinstance(value, dict | list) or not (written := as_text(value)):
        return False
    return written in text and bool(re.search(rf"(?<![\w.]){re.escape(written)}(?!\w)", text))


def _excerpt(edit: _EditedLine, finding: Finding) -> Excerpt | None:
    """Show the line only if it has nothing but the new value. Other lines may contain a secret."""
    match = _ONE_VALUE.fullmatch(edit.text)
    if match is None or finding.new is None or match[3] != as_text(finding.new):
        return None
    return Excerpt(edit.text, match.start(3), match.end(3))
