"""Add markers to Go files and take them out. All other lines stay byte for byte."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


class GoEdits:
    """Lines are numbered as in the files on disk. Nothing is written; see `saving.write_all`."""

    def __init__(self) -> None:
        self._added: dict[Path, dict[int, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self._removed: dict[Path, set[int]] = defaultdict(set)

    def add(self, file: Path, line: int, comments: Iterable[str]) -> None:
        """Put comments at the end of the doc comment of what is declared on a line."""
        self._added[file][line] |= dict.fromkeys(comments)

    def remove(self, file: Path, line: int) -> None:
        self._removed[file].add(line)

    def contents(self) -> dict[Path, bytes]:
        edited = {file: self._edited(file) for file in {**self._added, **self._removed}}
        return {file: data for file, data in edited.items() if data != file.read_bytes()}

    def _edited(self, file: Path) -> bytes:
        lines = []
        for number, line in enumerate(file.read_bytes().split(b"\n"), 1):
            indent, end = line[: len(line) - len(line.lstrip())], b"\r" * line.endswith(b"\r")
            lines += [indent + comment.encode() + end for comment in self._added[file][number]]
            lines += [] if number in self._removed[file] else [line]
        return b"\n".join(lines)
