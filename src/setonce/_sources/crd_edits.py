"""Edit the rules of CRDs: in their files, in the project's copies, and in their Go types."""

from collections import Counter
from pathlib import Path

from setonce._apiserver.custom.definitions import Definition
from setonce._errors import InputError
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Object, identical
from setonce._kube.edited_file import EditedFile
from setonce._kube.objects import Manifest
from setonce._policy.marks import is_generated
from setonce._sources.gotypes.editing import GoEdits
from setonce._sources.gotypes.kinds import GoKind
from setonce._sources.gotypes.markers import validation_marker
from setonce._sources.gotypes.project import GoSources
from setonce._sources.projects import files_naming


class CrdEdits:
    """Collects edits to CRDs in memory. `saving.write_all` writes them to disk."""

    def __init__(self, sources: GoSources) -> None:
        self._sources = sources
        self._files: dict[Path, tuple[Path, EditedFile]] = {}
        self._done: set[tuple[Path, str]] = set()
        self._go = GoEdits()
        self.marked: dict[tuple[str, str, FieldPath], Path] = {}
        """Maps a CRD, a version and a path in its schema to the Go file that has the new rules."""

    def change(self, crd: Manifest, content: Object) -> None:
        """Change a CRD to `content`. Raise InputError if its own file cannot be edited."""
        if not identical(crd.content, content):
            self._change_files(crd, content)
        old, new = Definition(crd), Definition(Manifest(content))
        for version, kind in self._sources.kinds_of(old).items():
            before, after = old.versions[version].schema, new.versions[version].schema
            for place, node in after.walk():
                added = [
                    rule for rule in node.rules if rule not in (before.at(place) or UNTYPED).rules
                ]
                file: Path | None
                if place == ():
                    file = self._mark_root(kind, node, added)
                else:
                    file = self._mark_below(kind, after, place, added) if added else None
                self.marked |= {(crd.name, version, place): file} if file else {}

    def contents(self) -> dict[Path, bytes]:
        edited = {path: file.data() for path, file in self._files.values() if file.is_changed}
        return edited | self._go.contents()

    def catch_up(self, crd: Manifest, bare: Object, content: Object) -> None:
        """Update to `content` the copies that still match `bare`, the CRD without our rules."""
        own = Path(crd.document.file) if crd.document else None
        if own and own.is_file() and not identical(bare, content):
            for copy in files_naming(crd.name, own):
                self._file(copy).change_versions(Manifest(bare), content)

    def _change_files(self, crd: Manifest, content: Object) -> None:
        own = Path(crd.document.file) if crd.document else None
        if own is None or not own.is_file():
            raise InputError(
                "only a CRD that is written in a file can be edited; leave out --write",
                str(own or crd.name),
            )
        if self._is_first(own, crd):
            self._file(own).change(crd, content)
        for copy in files_naming(crd.name, own):
            if self._is_first(copy, crd) and not self._file(copy).change_versions(crd, content):
                # This copy is another release of the CRD, so it may get its own change later.
                self._done.discard((copy.resolve(), crd.name))

    def _is_first(self, path: Path, crd: Manifest) -> bool:
        key = path.resolve(), crd.name
        is_first = key not in self._done
        self._done.add(key)
        return is_first

    def _file(self, path: Path) -> EditedFile:
        if path.resolve() not in self._files:
            self._files[path.resolve()] = path, EditedFile(path)
        return self._files[path.resolve()][1]

    def _mark_root(self, kind: GoKind, root: Schema, added: list[Object]) -> Path:
        """Make the root type's generated markers match the CRD, even if the CRD is unchanged."""
        wanted = [rule for rule in root.rules if is_generated(rule) or rule in added]
        written = list(kind.rules(kind.root))
        for rule, marker, file in written:
            if is_generated(rule) and rule not in wanted:
                self._go.remove(file.path, marker.line)
        missing = [rule for rule in wanted if rule not in [each for each, _, _ in written]]
        self._go.add(kind.root.file.path, kind.root.line, map(validation_marker, missing))
        return kind.root.file.path

    def _mark_below(
        self, kind: GoKind, root: Schema, place: FieldPath, added: list[Object]
    ) -> Path | None:
        """Add markers for the new rules of a nested field, and return the Go file.

        A marker applies wherever its type is used. If the declaration is shared, return None and
        leave the edit to the author.
        """
        homes = {path: _home(kind, path) for path, _ in root.walk()}
        home = homes[place]
        if home is None or Counter(homes.values())[home] > 1:
            return None
        self._go.add(*home, map(validation_marker, added))
        return home[0]


def _home(kind: GoKind, path: FieldPath) -> tuple[Path, int] | None:
    """Return the file and line of the declaration whose markers apply to a schema node.

    That is the node's field or, for an item of a list or map, its type.
    """
    value = kind.at(path)
    if value is None or path[-1:] != (EACH,):
        return (value.file.path, value.line) if value else None
    return next(((file.path, declared.line) for declared, file in value.types), None)
