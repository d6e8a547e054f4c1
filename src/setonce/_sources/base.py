"""Read a change to a git repository by comparing the work tree with its merge base."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.discovery.folders import buildable
from setonce._sources.failures import Reading, settle_failures
from setonce._sources.given import RevisionReader, require_charts, require_objects
from setonce._sources.trees.change import GitChange
from setonce._sources.trees.copies import CopiedTree
from setonce._sources.trees.disk import short_name
from setonce._sources.trees.git import Repository
from setonce._sources.trees.history import History
from setonce._sources.trees.snapshot import lies_in
from setonce._sources.units import Revision, Revisions
from setonce._sources.whole import discovered
from setonce._system.text import STANDARD_INPUT, read_text

_IGNORED = "git ignores it, so it has no old revision; give --base the files it is generated from"
_ASSUMED_ARGO_CD = (
    "the chart {root} may declare Applications, but a download that it needs is missing, "
    "so each folder was checked by itself with --deployer argocd"
)


@contextlib.contextmanager
def read_against_base(ref: str, paths: Sequence[str], config: Config) -> Iterator[Revisions]:
    """Read both revisions for `setonce check --base REF PATH...`.

    If no path is given, read the whole repository.
    """
    if STANDARD_INPUT in paths:
        raise InputError("standard input (-) has no git history; give --base a path")
    paths = _outermost([buildable(path) for path in paths])
    repository = repository_of(paths, config)
    change = GitChange(History(repository), ref)
    # The copies must last until the findings have been traced to their lines.
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch, contextlib.ExitStack() as stack:
        copies = _BothRevisions(change, Path(scratch), is_confined=not paths)
        whole, rest, unavailable_root = None, [*paths], None
        if config.discovers:
            whole, rest, unavailable_root = stack.enter_context(discovered(change, paths, config))
        if whole is None and config.only:
            raise InputError(
                "--only selects a Flux or Argo CD cluster, but neither tool deploys these files"
            )
        read = whole or Revisions(Revision(), Revision())
        if rest or whole is None:
            by_hand = rest or [short_name(repository.root)]
            if unavailable_root and config.deployer is None:
                # Under kubectl, a changed hook would be rejected, but Argo CD recreates it.
                config = msgspec.structs.replace(
                    config, deployer="argocd", prune=bool(config.prune)
                )
                read.new.notes.append(_ASSUMED_ARGO_CD.format(root=unavailable_root))
            read = _with_units_of(_read_by_hand(copies, by_hand, bool(paths), config), read)
        read.new.notes += _notes_on_submodules(change, paths)
        old_policy = copies.old_text(config.policy.file) if config.policy else None
        yield msgspec.structs.replace(read, old_policy=old_policy)


def repository_of(paths: Sequence[str], config: Config) -> Repository:
    return Repository.holding(Path(paths[0] if paths else "."), config.timeout, config.offline)


def find_old(change: GitChange, tree: CopiedTree, path: str) -> Path | None:
    """Return the old revision's copy of a path from the root, even if it has been renamed."""
    copy = tree.find(path)
    former = None if copy else change.former_path(path)
    return tree.find(former) if former else copy


def _outermost(paths: list[str]) -> list[str]:
    """Drop each file that is below one of the given folders.

    Such a file is read with its folder, where it may turn out to be only a patch.
    """
    by_place = {Path(os.path.normpath(Path(path).absolute())): path for path in paths}
    return [
        path
        for place, path in by_place.items()
        if place.is_dir() or by_place.keys().isdisjoint(place.parents)
    ]


def _with_units_of(given: Revisions, found: Revisions) -> Revisions:
    for revision, more in (given.old, found.old), (given.new, found.new):
        revision.units += more.units
        revision.notes += more.notes
    return given


def _notes_on_submodules(change: GitChange, paths: Sequence[str]) -> Iterator[str]:
    """Yield a note for each submodule that has changed and cannot be read."""
    was, now = change.old.gaps, change.new.gaps
    places = [place for place in map(change.inside, paths) if place is not None] if paths else [""]
    for gap, reason in {**was, **now}.items():
        is_asked = any(lies_in(gap, place) or lies_in(place, gap) for place in places)
        if is_asked and was.get(gap) != now.get(gap):
            yield f"not checked, because {reason}"


def _read_by_hand(
    copies: "_BothRevisions", paths: Sequence[str], paths_given: bool, config: Config
) -> Revisions:
    reader = RevisionReader(paths, config, read_values=copies.new_text)
    was, now = zip(*map(copies.find, paths), strict=True)
    old_values = reader.old_values or copies.old_values(reader.values)
    before = reader.read(was, copies.old, old_values)
    after = reader.read(now, copies.new)
    if paths_given:
        _require_history_of_submodules(after)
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


def _require_history_of_submodules(reading: Reading) -> None:
    """Stop the run if a changed submodule lacks history, as for a shallow clone."""
    for gap in (gap for given in reading.inputs.values() for gap in given.gaps):
        if gap.is_changed and (reading.tree.original(gap.path) / ".git").exists():
            raise InputError(gap.error.message)


def _mark_charts_not_upgraded(old: Reading, new: Reading) -> None:
    """Mark a chart as unchanged if none of its files has changed.

    Its objects cannot show that, because an upgrade may render differently from an install.
    """
    installed = {r.unit.key: r for r in old.revision.units if r.unit.source and not r.failures}
    for index, rendered in enumerate(new.revision.units):
        key = rendered.unit.key
        if key in installed and not rendered.unchanged and old.contents(key) == new.contents(key):
            same = msgspec.structs.replace(installed[key], unit=rendered.unit, unchanged=True)
            new.revision.units[index] = same


def _mark_unchanged(old: Revision, new: Revision) -> None:
    """Mark the units whose objects are the same in both revisions.

    In a check of a whole repository, those units produce no findings.
    """
    was = {r.unit.key: [m.content for m in r.manifests] for r in old.units}
    new.units = [
        msgspec.structs.replace(
            r, unchanged=was.get(r.unit.key) == [m.content for m in r.manifests]
        )
        for r in new.units
    ]


class _BothRevisions:
    """Holds copies of both revisions, for the paths that are checked without Flux or Argo CD."""

    def __init__(self, change: GitChange, scratch: Path, is_confined: bool) -> None:
        self._change = change
        history, old, new = change.history, change.old, change.new
        self.old = CopiedTree(history, old, new, scratch / "old", is_confined)
        self.new = CopiedTree(history, new, old, scratch / "new", is_confined)

    def find(self, path: str) -> tuple[Path | None, Path | None]:
        """Return the old and the new copy of a path that the user gave."""
        change = self._change
        inside = change.require_inside(path)
        was, now = find_old(change, self.old, inside), self.new.find(inside, path)
        if was is None and now is None:
            if not os.path.exists(path):  # noqa: PTH110 - never raises
                problem = f"no such file or folder here or at the merge base with {change.ref}"
                raise InputError(problem, path)
            if change.history.repository.ignores(inside):
                raise InputError(_IGNORED, path)
        return was, now

    def old_values(self, current: Mapping[str, str]) -> dict[str, str]:
        """Return the old text of each values file. An untracked file is used in both revisions."""
        old = {}
        for name, text in current.items():
            inside = self._change.inside(name)
            if (former := self.old_text(name)) is not None:
                old[name] = former
            elif not (inside and self._change.history.repository.tracks(inside)):
                old[name] = text
        return old

    def old_text(self, file: str) -> str | None:
        inside = self._change.inside(file)
        copy = find_old(self._change, self.old, inside) if inside else None
        return self.old.read_text(copy) if copy else None

    def new_text(self, file: str) -> str:
        inside = self._change.inside(file)
        copy = self.new.find(inside) if inside else None
        return self.new.read_text(copy) if copy else read_text(file)
