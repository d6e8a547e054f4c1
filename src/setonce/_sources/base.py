"""Read the work tree, and its merge base with a git ref."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.discovery.folders import buildable
from setonce._sources.failures import Reading, settle_failures
from setonce._sources.given import RevisionReader, require_charts, require_objects
from setonce._sources.trees.disk import short_name
from setonce._sources.trees.git import Repository
from setonce._sources.trees.history import History
from setonce._sources.trees.revisions import CommitTree, WorkTree
from setonce._sources.units import Revision, Revisions
from setonce._sources.whole import discovered
from setonce._system.text import STANDARD_INPUT, read_text


@contextlib.contextmanager
def read_against_base(ref: str, paths: Sequence[str], config: Config) -> Iterator[Revisions]:
    """Read `setonce check --base REF PATH...`. With no path, read the whole repository."""
    if STANDARD_INPUT in paths:
        raise InputError("standard input (-) has no history; give --base a path")
    paths = _outermost([buildable(path) for path in paths])
    repository = repository_of(paths, config)
    # The copies must last until the findings have been traced to their lines.
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch, contextlib.ExitStack() as stack:
        base = _Base(repository, ref, Path(scratch))
        whole, rest = None, [*paths]
        if config.discovers:
            whole, rest = stack.enter_context(discovered(base.history, base.commit, paths, config))
        if whole is None and config.only:
            raise InputError("--only needs Flux or Argo CD objects, and none deploys these files")
        read = whole or Revisions(Revision(), Revision())
        if rest or whole is None:
            given = _read_by_hand(base, rest or [short_name(repository.root)], bool(paths), config)
            read = _with_units_of(given, read)
        old_policy = base.text_of(config.policy.file) if config.policy else None
        yield msgspec.structs.replace(read, old_policy=old_policy)


def repository_of(paths: Sequence[str], config: Config) -> Repository:
    return Repository.holding(Path(paths[0] if paths else "."), config.timeout, config.offline)


def _with_units_of(given: Revisions, found: Revisions) -> Revisions:
    for revision, more in (given.old, found.old), (given.new, found.new):
        revision.units += more.units
        revision.notes += more.notes
    return given


def _read_by_hand(
    base: "_Base", paths: Sequence[str], paths_given: bool, config: Config
) -> Revisions:
    reader, work_tree = RevisionReader(paths, config), WorkTree(base.repository)
    copies = [base.find(path) for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        if copy is None:
            _require_new(path, base.ref, work_tree)
    old_values = reader.old_values or base.values(reader.values)
    before = reader.read(copies, base.tree, old_values)
    after = reader.read([path if os.path.lexists(path) else None for path in paths], work_tree)
    settle_failures(before, after, paths_given)
    old, new = before.revision, after.revision
    old.skipped_files, old.notes = [], []
    if not old.manifests:
        require_objects(new, paths)
    require_charts(config, old, new)
    if not paths_given:
        _mark_unchanged(old, new)
        if config.is_for_helm and old_values == reader.values:
            _mark_charts_not_upgraded(before, after)
    return Revisions(old, new, crds=reader.crds)


def _mark_charts_not_upgraded(old: Reading, new: Reading) -> None:
    """An upgrade may render other objects than the install did, though no file has changed."""
    installed = {r.unit.key: r for r in old.revision.units if r.unit.source and not r.failures}
    for index, rendered in enumerate(new.revision.units):
        key = rendered.unit.key
        if key in installed and not rendered.unchanged and old.contents(key) == new.contents(key):
            same = msgspec.structs.replace(installed[key], unit=rendered.unit, unchanged=True)
            new.revision.units[index] = same


def _mark_unchanged(old: Revision, new: Revision) -> None:
    """In a whole repository, what the change does not touch raises nothing."""
    was = {r.unit.key: [m.content for m in r.manifests] for r in old.units}
    new.units = [
        msgspec.structs.replace(
            r, unchanged=was.get(r.unit.key) == [m.content for m in r.manifests]
        )
        for r in new.units
    ]


class _Base:
    def __init__(self, repository: Repository, ref: str, scratch: Path) -> None:
        self.repository = repository
        self.ref = ref
        self.history = History(repository)
        self.commit = repository.merge_base(ref)
        self.tree = CommitTree(repository, self.commit, scratch)

    def find(self, path: str) -> Path | None:
        """The old copy of a path, under whatever name it had."""
        inside = self.repository.path_inside(Path(path))
        if inside is None:
            raise InputError(f"it is outside the repository {self.repository.root}", path)
        return self._find(inside)

    def _find(self, path: PurePosixPath) -> Path | None:
        copy = self.tree.find(path)
        if copy or self.commit is None:
            return copy
        former = self.repository.former_path(path, self.commit)
        return self.tree.find(former) if former else None

    def values(self, current: Mapping[str, str]) -> dict[str, str]:
        """Each values file as it was. One that git does not track serves both sides."""
        old = {}
        for name, text in current.items():
            inside = self.repository.path_inside(Path(name))
            if (former := self.text_of(name)) is not None:
                old[name] = former
            elif not (inside and self.repository.tracks(inside)):
                old[name] = text
        return old

    def text_of(self, file: str) -> str | None:
        inside = self.repository.path_inside(Path(file))
        copy = self._find(inside) if inside else None
        return read_text(copy) if copy else None


def _outermost(paths: list[str]) -> list[str]:
    """A path given twice, or a file below a given folder, would be judged twice."""
    by_place = {Path(os.path.normpath(Path(path).absolute())): path for path in paths}
    return [
        path
        for place, path in by_place.items()
        if place.is_dir() or by_place.keys().isdisjoint(place.parents)
    ]


def _require_new(path: str, ref: str, work_tree: WorkTree) -> None:
    if not os.path.lexists(path):
        raise InputError(f"no such file or folder, now or at the merge base with {ref}", path)
    if work_tree.ignores(Path(path)):
        problem = "git ignores it, so it has no old side; give --base the files it is made from"
        raise InputError(problem, path)
