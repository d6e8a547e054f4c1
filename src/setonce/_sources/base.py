"""Check the work tree against its merge base with a git ref."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from setonce._checking.results import Report
from setonce._config.config import Options
from setonce._errors import InputError
from setonce._sources.discovery.folders import buildable
from setonce._sources.given import Inquiry, Sources, require_objects
from setonce._sources.trees.disk import Rendering
from setonce._sources.trees.git import Repository
from setonce._sources.trees.revisions import CommitTree, WorkTree
from setonce._system.text import STANDARD_INPUT, read_text


def check_against_base(
    ref: str, paths: Sequence[str], crds: Sources, options: Options, rendering: Rendering
) -> Report:
    if STANDARD_INPUT in paths:
        raise InputError("standard input (-) has no history; give --base a path")
    paths = _outermost([buildable(path) for path in paths])
    inquiry = Inquiry(paths, crds, options, rendering)
    repository = Repository.holding(Path(paths[0]), rendering.timeout)
    work_tree = WorkTree(repository)
    # The copies must last until the findings have been traced to their lines.
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
        base = _Base(repository, ref, Path(scratch))
        copies = [base.find(path) for path in paths]
        for path, copy in zip(paths, copies, strict=True):
            if copy is None:
                _require_new(path, ref, work_tree)
        new = inquiry.read([path if os.path.lexists(path) else None for path in paths], work_tree)
        try:
            old = inquiry.read(copies, base.tree, inquiry.old_values or base.values(inquiry.values))
        except InputError as error:
            raise base.blamed(error) from None
        old.skipped_files, old.notes = [], []
        if not old.manifests:
            require_objects(new, paths)
        if options.policy:
            inquiry.previous_policy = base.text_of(options.policy)
        return inquiry.judge(old, new)


class _Base:
    def __init__(self, repository: Repository, ref: str, scratch: Path) -> None:
        self._repository = repository
        self._ref = ref
        self._commit = repository.merge_base(ref)
        self.tree = CommitTree(repository, self._commit, scratch)

    def find(self, path: str) -> Path | None:
        """The old copy of a path, under whatever name it had."""
        inside = self._repository.path_inside(Path(path))
        if inside is None:
            raise InputError(f"it is outside the repository {self._repository.root}", path)
        return self._find(inside)

    def _find(self, path: PurePosixPath) -> Path | None:
        copy = self.tree.find(path)
        if copy or self._commit is None:
            return copy
        former = self._repository.former_path(path, self._commit)
        return self.tree.find(former) if former else None

    def values(self, current: Mapping[str, str]) -> dict[str, str]:
        """Each values file as it was. One that git does not track serves both sides."""
        old = {}
        for name, text in current.items():
            inside = self._repository.path_inside(Path(name))
            if (former := self.text_of(name)) is not None:
                old[name] = former
            elif not (inside and self._repository.tracks(inside)):
                old[name] = text
        return old

    def text_of(self, file: str) -> str | None:
        inside = self._repository.path_inside(Path(file))
        copy = self._find(inside) if inside else None
        return read_text(copy) if copy else None

    def blamed(self, error: InputError) -> InputError:
        """The same error, saying that it is not about today's files."""
        message = f"at the merge base with {self._ref}: {self.tree.in_users_terms(error.message)}"
        return InputError(message, error.file and self.tree.name(Path(error.file)), error.line)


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
