"""A read-only tree of files: a commit, the work tree, or something that was downloaded."""

import bisect
import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path

from setonce._errors import InputError
from setonce._fields.values import Json
from setonce._sources.units import UnavailableError
from setonce._system.programs import CannotRunError
from setonce._system.scratch import lacks_room, no_room
from setonce._system.text import MAX_FILE_BYTES, decode
from setonce._yaml.documents import Document, split_documents

# Without a limit, a link that points below itself would be followed for ever.
_LINK_ROUNDS = 5
_MOST_FILES = 2_000_000


class Blob:
    """The content of one file, read when it is first needed. `name` is its name in reports."""

    def __init__(self, name: str, load: Callable[[], bytes], digest: str | None = None) -> None:
        self.name = name
        self._load = load
        if digest:
            self.digest = digest

    @cached_property
    def content(self) -> bytes:
        return self._load()

    @cached_property
    def digest(self) -> str:
        """The id that git gives this content."""
        return hashlib.sha1(b"blob %d\0%s" % (len(self.content), self.content)).hexdigest()

    @cached_property
    def text(self) -> str:
        return decode(self.content, self.name)

    @cached_property
    def documents(self) -> list[Document]:
        return split_documents(self.text, self.name)

    @property
    def value(self) -> Json:
        """The first document, or None if there is none."""
        return self.documents[0].value if self.documents else None

    @cached_property
    def searchable(self) -> str:
        """The text with Unix line endings, or an empty string if the file cannot be read.

        The error is reported later, by the code that needs the file.
        """
        try:
            return self.text.replace("\r\n", "\n").replace("\r", "\n")
        except InputError:
            return ""

    @property
    def readable_documents(self) -> list[Document]:
        try:
            return self.documents
        except InputError:
            return []

    def is_same(self, other: "Blob | None") -> bool:
        return other is not None and (self is other or self.digest == other.digest)


def blob_of(name: str, content: bytes) -> Blob:
    return Blob(name, lambda: content)


def disk_blob(name: str, file: Path) -> Blob:
    return Blob(name, partial(_read, name, file))


class Snapshot:
    """The files of one revision. Paths use slashes and start at the root, whose path is empty."""

    def __init__(
        self,
        files: Mapping[str, Blob],
        links: Mapping[str, str] = {},
        gaps: Mapping[str, str] = {},
        revision: str = "",
        read_ahead: Callable[[Iterable[Blob]], None] = lambda blobs: None,
    ) -> None:
        self.files = files
        self.links = links
        """The target of each symbolic link, as it is written."""
        self.gaps = gaps
        """Maps each folder that cannot be read, such as a submodule, to the reason."""
        self.revision = revision
        self.read_ahead = read_ahead

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self.files)

    def under(self, folder: str) -> list[str]:
        """Return the paths of all the files below a folder, in order."""
        return below(self._paths, folder)

    def is_folder(self, path: str) -> bool:
        at = bisect.bisect_left(self._paths, f"{path}/")
        return not path or (at < len(self._paths) and self._paths[at].startswith(f"{path}/"))

    def exists(self, path: str) -> bool:
        return path in self.files or self.is_folder(path)

    def require_whole(self, path: str) -> None:
        """Raise UnavailableError if anything at or below the path cannot be read."""
        for gap, reason in self.gaps.items():
            if lies_in(gap, path) or lies_in(path, gap):
                raise UnavailableError(reason)

    def holding(self, files: Mapping[str, Blob]) -> "Snapshot":
        """Return a snapshot of the same revision with these files, and no links."""
        return Snapshot(files, {}, self.gaps, self.revision, self.read_ahead)

    def lacking(self, gaps: Mapping[str, str]) -> "Snapshot":
        """Return the same revision with these paths marked unreadable and their files removed."""
        if gaps == self.gaps:
            return self
        paths = sorted([*self.files, *self.links])
        lost = {*gaps, *(path for gap in gaps for path in below(paths, gap))}
        files = {path: blob for path, blob in self.files.items() if path not in lost}
        links = {path: target for path, target in self.links.items() if path not in lost}
        return Snapshot(files, links, gaps, self.revision, self.read_ahead)

    @cached_property
    def with_links_followed(self) -> "Snapshot":
        """This snapshot with each link replaced by its target. Links that leave it are dropped."""
        followed = self
        for _ in range(_LINK_ROUNDS if self.links else 0):
            files = dict(followed.files)
            for link, written in self.links.items():
                target = joined(posixpath.dirname(link), written)
                if target is None or lies_in(link, target) or len(files) > _MOST_FILES:
                    continue
                for path in [target] if target in followed.files else followed.under(target):
                    files[link + path.removeprefix(target)] = followed.files[path]
            if len(files) == len(followed.files):
                break
            followed = self.holding(files)
        return followed


def folder_snapshot(folder: Path, name: str, revision: str = "") -> Snapshot:
    """Take a snapshot of a folder that reports call `name`. Links are not followed."""
    files, links = {}, {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if each != ".git"]
        for file in (Path(parent, each) for each in (*folders, *names)):
            path = file.relative_to(folder).as_posix()
            if file.is_symlink():
                links[path] = str(file.readlink())
            elif file.is_file():
                files[path] = disk_blob(f"{name}/{path}", file)
    return Snapshot(files, links, revision=revision)


def joined(folder: str, reference: str) -> str | None:
    """Resolve a reference relative to a folder. Return None if it leaves the tree."""
    path = posixpath.normpath(posixpath.join(folder, reference))
    if path == ".." or path.startswith(("../", "/")) or "\0" in path:
        return None
    return "" if path == "." else path


def from_root(reference: str) -> str:
    """Normalise a path as Flux does: a leading / or .. stays at the root."""
    return posixpath.normpath(f"/{reference}").lstrip("/")


def below(paths: list[str], folder: str) -> list[str]:
    """Return the paths that are below a folder. `paths` must be sorted."""
    if not folder:
        return paths
    # In sorted order "0" comes right after "/".
    start, end = (bisect.bisect_left(paths, f"{folder}{mark}") for mark in "/0")
    return paths[start:end]


def lies_in(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def write_files(files: Mapping[str, Blob], folder: Path) -> None:
    for path, blob in files.items():
        copy = folder / path
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(blob.content)
        except OSError as error:
            if lacks_room(error):
                raise CannotRunError(no_room(error)) from None
            raise UnavailableError(f"cannot make a copy: {error.strerror}", blob.name) from None


def _read(name: str, file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(min(file.stat().st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise UnavailableError(f"cannot read it: {error.strerror}", name) from None
