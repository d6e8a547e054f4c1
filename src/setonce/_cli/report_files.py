"""Write the files for `--report`. Each is written completely, and may replace only a report."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from setonce._errors import InputError
from setonce._system.saving import write_all

_START = rb"""(?x)
    <!--\ setonce | <\?xml[^>]*>\s*<testsuites[^>]*name="setonce
    | \{\s*"version":\ 1,\s*"objects" | \{\s*"\$schema":[^[]*\[[^[]*"name":\ "setonce"
"""
_LAST_LINE = (
    rb"setonce check: |no deployed object|\d+ (rejected|accepted|created|removed|unknown|unit)"
)


@contextlib.contextmanager
def claimed(names: Iterable[str]) -> Iterator[None]:
    """Reject existing files that are not reports, and on exit remove reports not replaced.

    Otherwise, an earlier report could be mistaken for the result of a run that did not finish.
    """
    earlier = {}
    for name in names:
        with contextlib.suppress(OSError):  # the error is reported when it is written
            if not _is_stream(name) and (content := Path(name).read_bytes().strip()):
                if not (
                    re.match(_START, content) or re.match(_LAST_LINE, content.splitlines()[-1])
                ):
                    problem = (
                        "it is not a report, so it was not overwritten; give --report another FILE"
                    )
                    raise InputError(problem, name)
                earlier[Path(name).resolve()] = _revision(Path(name))
    try:
        yield
    finally:
        for file, revision in earlier.items():
            with contextlib.suppress(OSError):
                if _revision(file) == revision:
                    file.unlink()


def write_reports(texts: Mapping[str, str]) -> None:
    contents = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    for name in filter(_is_stream, texts):
        try:
            Path(name).write_bytes(contents.pop(name))
        except OSError as error:
            raise InputError(f"cannot write it: {error.strerror}", name) from None
    write_all({Path(name): content for name, content in contents.items()})


def _revision(file: Path) -> tuple[int, int]:
    """Return the file's inode and modification time.

    A write changes one of them: it renames a new file, or writes in place to keep the owner.
    """
    status = file.stat()
    return status.st_ino, status.st_mtime_ns


def _is_stream(name: str) -> bool:
    """Return whether the name is a pipe or a device, such as /dev/stderr, not a regular file."""
    is_special = os.path.exists(name) and not os.path.isfile(name)  # noqa: PTH110, PTH113 - never raise
    return is_special or name.startswith(("/dev/std", "/dev/fd/"))
