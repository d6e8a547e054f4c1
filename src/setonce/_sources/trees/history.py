"""Take snapshots of a repository's commits and of its work tree, all in the same way.

A file that `git status` does not list is read from git and not from the disk. So a sparse checkout,
converted line endings or a missing download cannot make it differ from its commit.
"""

import hashlib
import os
import posixpath
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from setonce._errors import InputError
from setonce._sources.trees.disk import short_name
from setonce._sources.trees.git import LINK, SUBMODULE, Repository, TreeEntry
from setonce._sources.trees.snapshot import Blob, Snapshot, disk_blob, lies_in
from setonce._sources.units import UnavailableError
from setonce._system.programs import ProgramError

_NO_CONTENT = "git does not have its content; fetch it, or set up its filter, such as Git LFS"
# A placeholder id for a commit that does not exist yet. It always differs from the base.
_UNCOMMITTED = hashlib.sha1(b"work tree").hexdigest()


class _Store(NamedTuple):
    """The repository and commit that files are read from. The commit is None for an index."""

    repository: Repository
    commit: str | None = None


class History:
    """Makes the snapshots of one repository. They share the files that they have in common."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        root, here = repository.root, Path.cwd()
        self._here = here.relative_to(root).as_posix() if here.is_relative_to(root) else None
        self._blobs: dict[TreeEntry, Blob] = {}
        self._unread: dict[Blob, tuple[_Store, TreeEntry]] = {}
        self._read: dict[Blob, bytes | None] = {}
        self._refs: dict[str, str | None] = {}
        self._commits: dict[str | None, Snapshot] = {}

    def commit_named(self, ref: str) -> str | None:
        if ref not in self._refs:
            self._refs[ref] = self.repository.commit(ref)
        return self._refs[ref]

    def commit(self, commit: str | None) -> Snapshot:
        """Return the snapshot of a commit. None gives the empty state before the first commit."""
        if commit not in self._commits:
            parts = _Parts()
            if commit:
                store = _Store(self.repository, commit)
                self._add(parts, store, self.repository.entries(commit), "")
            self._commits[commit] = parts.snapshot(commit or "", self)
        return self._commits[commit]

    def work_tree(self, with_untracked: bool = True) -> Snapshot:
        """Return what `git commit` would record after `git add`."""
        parts = _Parts()
        self._add_work_tree(parts, self.repository, "", with_untracked)
        return parts.snapshot(_UNCOMMITTED, self)

    def staged(self, index: Path) -> Snapshot:
        """Return what `git commit` records from this index."""
        parts = _Parts()
        self._add(parts, _Store(self.repository), self.repository.staged(index), "")
        return parts.snapshot(_UNCOMMITTED, self)

    def name(self, path: str) -> str:
        """Return a path from the root as the user would write it."""
        if self._here == ".":
            return path or "."
        if self._here is None or not path:
            return short_name(self.repository.root / path)
        if lies_in(path, self._here):
            return path[len(self._here) + 1 :] or "."
        return f"{self.repository.root}/{path}"

    def read_ahead(self, blobs: Iterable[Blob]) -> None:
        """Read many files with one call of git."""
        batches: dict[_Store, dict[Blob, TreeEntry]] = {}
        for blob in blobs:
            if blob in self._unread:
                store, entry = self._unread.pop(blob)
                batches.setdefault(store, {})[blob] = entry
        for (repository, commit), batch in batches.items():
            contents = repository.contents([*batch.values()], commit)
            self._read.update(zip(batch, contents, strict=True))

    def _add_work_tree(
        self, parts: "_Parts", repository: Repository, prefix: str, with_untracked: bool
    ) -> None:
        edited, entries = repository.edited(with_untracked), list(repository.staged())
        submodules = [entry.path for entry in entries if entry.mode == SUBMODULE]
        inner = {path: found for path in submodules if (found := repository.submodule(path))}
        for path in repository.edited_submodules([*inner], with_untracked) & inner.keys():
            self._add_work_tree(parts, inner.pop(path), f"{prefix}{path}/", with_untracked)
            edited.add(path)
        staged = [entry for entry in entries if entry.path in inner or entry.path not in edited]
        self._add(parts, _Store(repository), staged, prefix)
        for path in edited:
            file = repository.root / path
            if file.is_symlink():
                parts.links[prefix + path] = str(file.readlink())
            elif file.is_file() and Path(os.path.realpath(file)).is_relative_to(repository.root):
                saved = disk_blob(self.name(prefix + path), file)
                load = partial(_as_added, repository, path, saved)
                parts.files[prefix + path] = Blob(saved.name, load)

    def _add(
        self, parts: "_Parts", store: _Store, entries: Iterable[TreeEntry], prefix: str
    ) -> None:
        links: dict[str, Blob] = {}
        for entry in entries:
            path = prefix + entry.path
            if not {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
                raise InputError("git would refuse to check this path out", path)
            if entry.mode == SUBMODULE:
                self._add_submodule(parts, store.repository, entry, path)
                continue
            key = TreeEntry(entry.mode, entry.object_id, path) if prefix else entry
            if key not in self._blobs:
                blob = Blob(self.name(path), partial(self._content, key), entry.object_id)
                self._blobs[key], self._unread[blob] = blob, (store, entry)
            (links if entry.mode == LINK else parts.files)[path] = self._blobs[key]
        self.read_ahead(links.values())
        for path, blob in links.items():
            try:
                parts.links[path] = os.fsdecode(blob.content)
            except UnavailableError:
                about = f"the link {blob.name} at {blob.digest[:12]}"
                parts.gaps[path] = f"git does not have {about}; fetch it first"

    def _add_submodule(
        self, parts: "_Parts", repository: Repository, entry: TreeEntry, path: str
    ) -> None:
        about = f"the submodule {self.name(path)} at {entry.object_id[:12]}"
        inner = repository.submodule(entry.path)
        if inner is None:
            parts.gaps[path] = f"{about} is not checked out; run git submodule update --init"
            return
        try:
            entries = list(inner.entries(entry.object_id))
            self._add(parts, _Store(inner, entry.object_id), entries, f"{path}/")
        except ProgramError:
            parts.gaps[path] = f"git does not have {about}; run git fetch --unshallow in it"

    def _content(self, key: TreeEntry) -> bytes:
        blob = self._blobs[key]
        if blob in self._unread:
            self.read_ahead([blob])
        content = self._read[blob]
        if content is None:
            raise UnavailableError(_NO_CONTENT, blob.name)
        return content


def _as_added(repository: Repository, path: str, saved: Blob) -> bytes:
    return repository.as_added(path, saved.content)


class _Parts:
    def __init__(self) -> None:
        self.files: dict[str, Blob] = {}
        self.links: dict[str, str] = {}
        self.gaps: dict[str, str] = {}

    def snapshot(self, revision: str, history: History) -> Snapshot:
        # Only a forged commit has a file below one of its own links.
        for path in self.files.keys() | self.links.keys() if self.links else ():
            folder = path
            while folder := posixpath.dirname(folder):
                if folder in self.links:
                    raise InputError("git would refuse to check this path out", path)
        return Snapshot(self.files, self.links, self.gaps, revision, history.read_ahead)
