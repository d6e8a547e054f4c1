"""The files of a revision as they lie on disk."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from setonce._errors import InputError
from setonce._sources.files import files_under
from setonce._system.text import read_text


class TreeGap(msgspec.Struct, frozen=True):
    """A file or a submodule that a revision has, but that cannot be read."""

    path: Path
    error: InputError
    is_changed: bool
    """False if git knows that the other revision has the same."""


class Tree:
    """Any folder on disk. The copy of a git revision is a subclass."""

    is_confined = False
    """Whether nobody vouches for the files, so that they may lead to nothing outside the tree."""

    def files_under(self, folder: Path) -> list[Path]:
        return list(files_under(folder))

    def fetch(self, path: Path) -> None:
        """Make sure that a program can read everything at or below the path."""

    def fetch_files(self, paths: Iterable[Path]) -> None:
        """Make sure that a program can read those of the paths that are files."""

    def borrow(self, path: Path) -> None:
        """Supply the user's own file for this path, if git ignores it."""

    def is_ignored(self, path: Path) -> bool:
        """Tell whether the user has this path, and the revision lacks it since git ignores it."""
        return False

    def gaps_at(self, path: Path) -> list[TreeGap]:
        """Return what cannot be read at, below or around a path that has been fetched."""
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
        """Raise InputError if a link in the folder leads to a file that must not be read."""

    def original(self, path: Path) -> Path:
        """Return the path in the user's own files of which this one is a copy, or the same."""
        return path

    def name(self, path: Path) -> str:
        """Return what the user calls the path."""
        return str(path)

    def in_users_terms(self, message: str) -> str:
        """Rewrite a program's message with paths that the user knows."""
        return message


def short_name(path: Path) -> str:
    """Write an absolute path that we worked out as a relative one, if it lies below here."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
