"""Read the files of a revision from the disk."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from setonce._errors import InputError
from setonce._sources.files import files_under
from setonce._system.text import read_text


class TreeGap(msgspec.Struct, frozen=True):
    """A file or a submodule that is in a revision but cannot be read."""

    path: Path
    error: InputError
    is_changed: bool
    """False if git knows that it is the same in the other revision."""


class Tree:
    """Gives access to files on disk. A subclass does the same for the copy of a git revision."""

    is_confined = False
    """Whether the files are untrusted, so that they may not refer to anything outside the tree."""

    def files_under(self, folder: Path) -> list[Path]:
        return list(files_under(folder))

    def fetch(self, path: Path) -> None:
        """Make sure that a program can read everything at or below the path."""

    def fetch_files(self, paths: Iterable[Path]) -> None:
        """Make sure that a program can read those of the paths that are files."""

    def borrow(self, path: Path) -> None:
        """Copy in the user's own file at this path, if git ignores it."""

    def is_ignored(self, path: Path) -> bool:
        """Tell whether the path is on disk but not in the revision, because git ignores it."""
        return False

    def gaps_at(self, path: Path) -> list[TreeGap]:
        """Return what cannot be read at, below or above a path that has been fetched."""
        return []

    def may_read(self, path: Path) -> bool:
        return True

    def read_text(self, file: Path) -> str:
        for gap in self.gaps_at(file):
            raise gap.error
        try:
            return read_text(file)
        except InputError as error:
            raise InputError(error.message, self.name(file), error.line) from None

    def refuse_outward_links(self, folder: Path) -> None:
        """Raise InputError if a link in the folder points to a file that must not be read."""

    def original(self, path: Path) -> Path:
        """Return the user's own path that this one is a copy of, or else the path itself."""
        return path

    def name(self, path: Path) -> str:
        """Return the path as the user would write it."""
        return str(path)

    def in_users_terms(self, message: str) -> str:
        """Replace the temporary paths in a program's message with paths that the user knows."""
        return message


def short_name(path: Path) -> str:
    """Return an absolute path as a relative one, if it is below the current directory."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
