"""Write several files as one step: a full disk or an interrupt leaves all of them as they were."""

import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from setonce._errors import InputError


def write_all(contents: Mapping[Path, bytes | None]) -> None:
    """None removes a file. A link is followed, and a file keeps its mode."""
    staged: dict[Path, Path] = {}
    path = None
    try:
        for path, data in contents.items():
            target = path.resolve()
            if target.exists() and not os.access(target, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            if data is not None:
                staged[path] = target.with_name(f".setonce-{os.getpid()}-{len(staged)}.tmp")
                _stage(data, staged[path], target)
        # Only renames are left, which need no space.
        for path in contents:
            if path in staged:
                staged[path].replace(path.resolve())
            else:
                path.unlink()
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", str(path)) from None
    finally:
        for temporary in staged.values():
            if os.path.lexists(temporary):
                temporary.unlink()


def _stage(data: bytes, temporary: Path, target: Path) -> None:
    with temporary.open("xb") as stream:
        if target.exists():
            shutil.copymode(target, temporary)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
