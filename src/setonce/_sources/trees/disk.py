"""The files of a revision as they lie on disk."""

import os
from pathlib import Path

from setonce._sources.files import files_under


class Tree:
    """Any folder on disk. The work tree and a commit's files are subclasses."""

    def files_under(self, folder: Path) -> list[Path]:
        return list(files_under(folder))

    def fetch(self, path: Path) -> None:
        """Make sure that a program can read everything at or below the path."""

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
