"""Keep downloads and renders between runs.

Each entry is one file that is renamed into place, so parallel runs need no lock. The file starts
with the hash of its content, so an entry that a crash has damaged counts as missing.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from setonce._config.config import Config
from setonce._errors import InputError

_SIZE_VARIABLE = "SETONCE_CACHE_MIB"
_DEFAULT_MIB = 1024
_HASH_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    home = given if given.is_absolute() else Path(os.path.expanduser("~"), ".cache")  # noqa: PTH111 - never raises
    return home / "setonce" / "store"


def clear_cache() -> None:
    try:
        shutil.rmtree(cache_folder())
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"cannot remove it: {error.strerror}", str(cache_folder())) from None


class Cache:
    """A thread-safe cache on disk. If its folder cannot be used, runs are only slower."""

    def __init__(self, config: Config) -> None:
        self._is_on = not config.no_cache
        self._limit = _size_limit()
        self._size: int | None = None
        self._lock = threading.Lock()

    def text(self, key: str, make: Callable[[], str]) -> str:
        """Return the render that is cached under a hex digest, or make it and cache it."""
        if (stored := self._read("renders", key)) is not None:
            return stored.decode(errors="surrogatepass")
        made = make()
        self._write("renders", key, made.encode(errors="surrogatepass"))
        return made

    def download(self, *names: str) -> bytes | None:
        """Return what `keep_download` stored under these names."""
        return self._read("sources", _key_of(names))

    def keep_download(self, content: bytes, *names: str) -> None:
        self._write("sources", _key_of(names), content)

    @cached_property
    def _folder(self) -> Path | None:
        """The cache folder, or None if it is not private to the user. Renders contain Secrets."""
        folder = cache_folder()
        if not (self._is_on and folder.is_absolute()):
            return None
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if status.st_uid != os.geteuid():
                return None
            if status.st_mode & 0o077:
                folder.chmod(0o700)
        except OSError:
            return None
        return folder

    def _read(self, section: str, key: str) -> bytes | None:
        if self._folder is None:
            return None
        file = self._folder / section / key
        try:
            stored = file.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(file)  # the least recently used entries are removed first
        content = stored[_HASH_BYTES:]
        return content if hashlib.sha256(content).digest() == stored[:_HASH_BYTES] else None

    def _write(self, section: str, key: str, content: bytes) -> None:
        if self._folder is None or len(content) > self._limit // 2:
            return
        folder = self._folder / section
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            # After the rename, deleting the temporary file fails. That error is suppressed too.
            with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as stream:
                stream.writelines([hashlib.sha256(content).digest(), content])
                stream.flush()
                Path(stream.name).replace(folder / key)
        with self._lock:
            if self._size is not None:
                self._size += _HASH_BYTES + len(content)
            if self._size is None or self._size > self._limit:
                self._size = _trim(self._folder, self._limit)


def _key_of(names: tuple[str, ...]) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()


def _size_limit() -> int:
    text = os.environ.get(_SIZE_VARIABLE, "").strip() or str(_DEFAULT_MIB)
    if not text.isdecimal():
        raise InputError(f"{_SIZE_VARIABLE} must be a whole number of MiB, such as {_DEFAULT_MIB}")
    return int(text) * 2**20


def _trim(folder: Path, limit: int) -> int:
    """Remove old entries if the folder is over the limit, and return the size that is left."""
    entries = []
    with contextlib.suppress(OSError):
        for file in folder.glob("*/*"):
            with contextlib.suppress(OSError):  # another run may have removed it
                status = file.stat()
                entries.append((status.st_mtime_ns, status.st_size, file))
    total = sum(size for _, size, _ in entries)
    # Trim well below the limit, so that the next write need not list the folder again.
    goal = limit * 3 // 4 if total > limit else limit
    for _, size, file in sorted(entries):
        if total <= goal:
            break
        with contextlib.suppress(OSError):
            file.unlink()
        total -= size
    return total
