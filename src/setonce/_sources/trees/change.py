"""Work out which two revisions `--base` compares. In a git hook, the new one is not on disk."""

import os
from collections import Counter
from functools import cached_property
from pathlib import Path

from setonce._errors import InputError
from setonce._sources.trees.history import History
from setonce._sources.trees.snapshot import Snapshot, lies_in


class GitChange:
    """A change from the merge base with `ref` to the work tree.

    In a git hook, the change ends at what is being committed or pushed.
    """

    def __init__(self, history: History, ref: str) -> None:
        self.history, self.ref = history, ref
        repository = history.repository
        # For a push, the pre-commit framework gives the range. For a commit, git gives the index.
        start, end = (os.environ.get(f"PRE_COMMIT_{it}_REF") for it in ("FROM", "TO"))
        self._pushed = repository.commit(end) if start and end else None
        self._index = None if self._pushed else repository.index_of_the_hook()
        if not (start and self._pushed):
            self.base = repository.merge_base(ref)
        elif ref != "HEAD":
            self.base = repository.merge_base(ref, self._pushed)
        else:
            # A force push replaces the remote's commit, so compare with it, not the merge base.
            replaced = "PRE_COMMIT_REMOTE_NAME" in os.environ and repository.commit(start)
            self.base = replaced or repository.merge_base(start, self._pushed)

    @cached_property
    def old(self) -> Snapshot:
        return self.history.commit(self.base)

    @cached_property
    def new(self) -> Snapshot:
        if self._pushed:
            return self.history.commit(self._pushed)
        if self._index:
            return self.history.staged(self._index)
        return self.history.work_tree(with_untracked="PRE_COMMIT" not in os.environ)

    def inside(self, path: str) -> str | None:
        """Return the user's path relative to the repository's root, or None if it is outside."""
        inside = self.history.repository.path_inside(Path(path))
        return None if inside is None else "/".join(inside.parts)

    def require_inside(self, path: str) -> str:
        inside = self.inside(path)
        if inside is None:
            raise InputError(f"it is outside the repository {self.history.repository.root}", path)
        return inside

    def former_path(self, path: str) -> str | None:
        """Return the name that a file or folder had at the base, if git sees it as renamed."""
        votes: Counter[str] = Counter()
        for was, now in self._renames:
            if lies_in(now, path):
                depth = now[len(path) :].count("/")
                votes["/".join(was.split("/")[: -depth or None])] += 1
        return next((old for old, _ in votes.most_common() if not self.new.exists(old)), None)

    @cached_property
    def _renames(self) -> list[tuple[str, str]]:
        repository = self.history.repository
        return repository.renames(self.base, self._pushed, self._index) if self.base else []
