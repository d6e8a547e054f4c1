"""The lines that `--verbose` prints. They never hold the values of an object."""

from collections.abc import Callable

_write: Callable[[str], None] | None = None


def log_to(write: Callable[[str], None] | None) -> None:
    global _write
    _write = write


def log(line: str) -> None:
    if _write:
        _write(line)
