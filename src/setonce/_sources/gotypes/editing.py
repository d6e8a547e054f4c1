"""Add and remove markers in Go files. All other lines stay the same, byte for byte."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


class GoEdits:
    """Collects edits by the line numbers on disk. `saving.write_all` writes the result."""

    def __init__(self) -> None:
        self._added: dict[Path, dict[int, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self._removed: dict[Path, set[int]] = defaultdict(set)

    def add(self, file: Path, line: int, comments: Iterable[str]) -> None:
        """Append comments to the doc comment of the declaration on a line."""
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
