"""Match the paths that `--exclude` and `check.exclude` leave out."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from setonce._config.config import Config
from setonce._errors import InputError


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that tests a relative path against patterns in .gitignore syntax."""
    from pathspec import GitIgnoreSpec

    try:
        # Shell completion adds a leading ./ to a path.
        anchored = [p[1:] if p.startswith("./") else p for p in patterns]
        return GitIgnoreSpec.from_lines(anchored).match_file
    except ValueError as error:
        raise InputError(f"cannot parse a path pattern: {error}") from None


class Exclusions:
    def __init__(self, config: Config) -> None:
        self._lists = [
            (start, matcher(patterns))
            for start, patterns in (
                (".", config.exclude),
                (config.folder, config.exclude_in_folder),
            )
            if patterns
        ]

    def __bool__(self) -> bool:
        return bool(self._lists)

    def cover(self, file: Path, argument: Path | None = None) -> bool:
        """Tell whether a file is excluded.

        A pattern may also be relative to the argument, because OLD and NEW are two copies of a
        tree.
        """
        return any(
            matches(relative)
            for start, matches in self._lists
            for folder in (Path(start), argument or Path(start))
            if not (relative := os.path.relpath(file, folder)).startswith("../")
        )
