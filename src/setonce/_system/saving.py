"""Write several files as one step: after a failure or an interrupt, all have changed or none."""

import contextlib
import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from setonce._errors import InputError

_STOPPING = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def write_all(contents: Mapping[Path, bytes | None]) -> None:
    """Write each file, or remove it if given None. Follow links, and keep modes and owners."""
    path = None
    try:
        with _uninterrupted(), contextlib.ExitStack() as leftovers, contextlib.ExitStack() as undo:
            changes = {}
            for number, (path, data) in enumerate(contents.items()):
                changes[path] = leftovers.enter_context(_FileChange(path, data, number))
                changes[path].prepare()
            for path in changes:
                undo.callback(changes[path].undo)
                changes[path].make()
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", str(path)) from None


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Delay the signals that stop the process until the block has ended."""
    received: list[int] = []
    held = _STOPPING if threading.current_thread() is threading.main_thread() else []
    usual = {each: signal.signal(each, lambda number, _: received.append(number)) for each in held}
    try:
        yield
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)
        for number in received[:1]:
            signal.raise_signal(number)


class _FileChange(contextlib.AbstractContextManager["_FileChange"]):
    """One file's change. Space and permissions are checked before any file changes."""

    def __init__(self, path: Path, data: bytes | None, number: int) -> None:
        self._path = path if data is None else Path(os.path.realpath(path))
        self._data = data
        self._spare = self._path.with_name(f".setonce-{os.getpid()}-{number}.tmp")
        self._before: bytes | None = None
        self._is_in_place = False

    def __exit__(self, *_: object) -> None:
        if os.path.lexists(self._spare):
            self._spare.unlink()

    def prepare(self) -> None:
        with contextlib.suppress(FileNotFoundError), self._path.open("r+b") as existing:
            self._before = existing.read()
        if self._data is None:
            return
        try:
            with self._spare.open("xb") as stream:
                if self._before is not None:
                    self._take_on_the_files_traits()
                stream.write(self._data)
                stream.flush()
                os.fsync(stream.fileno())
        except PermissionError:
            # We may edit the file but not replace it, since another user owns it or its folder.
            if self._before is None:
                raise
            self._is_in_place = True

    def _take_on_the_files_traits(self) -> None:
        old, new = self._path.stat(), self._spare.stat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(self._spare, old.st_uid, old.st_gid)
        shutil.copystat(self._path, self._spare)
        os.utime(self._spare)
        # A rename would separate the file from its other hard links.
        self._is_in_place = old.st_nlink > 1

    def make(self) -> None:
        if self._data is None:
            self._path.replace(self._spare)
        elif self._is_in_place:
            self._overwrite(self._data)
        else:
            try:
                self._spare.replace(self._path)
            except OSError as error:
                if error.errno != errno.EBUSY:  # which is the answer for a mounted file
                    raise
                self._overwrite(self._data)

    def undo(self) -> None:
        with contextlib.suppress(OSError):  # the first failure is the one to report
            if self._data is None:
                self._spare.replace(self._path)
            elif self._before is None:
                self._path.unlink()
            else:
                self._overwrite(self._before)

    def _overwrite(self, data: bytes) -> None:
        with self._path.open("r+b") as stream:
            stream.write(data)
            stream.truncate()
