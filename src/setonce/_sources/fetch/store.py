"""Keep downloads in the cache by their digest, and give a run its own copies of them."""

import hashlib
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._sources.fetch.archives import unpack
from setonce._sources.fetch.cache import Cache


class Fetched(msgspec.Struct, frozen=True):
    """A chart or a repository on disk. Do not modify it, because it may be the user's mirror."""

    path: Path
    revision: str
    """The chart's version, or the commit. It is empty if it is not known."""
    digest: str = ""
    """The digest of the OCI manifest, if it is known."""


class Downloaded(msgspec.Struct, frozen=True):
    content: bytes
    revision: str = ""
    digest: str = ""


class Store:
    def __init__(self, config: Config) -> None:
        self._cache = Cache(config)
        self._is_offline = config.offline
        self._copies: dict[tuple[bytes, str], Path] = {}

    def get(
        self, request: tuple[str, ...], is_fixed: bool, download: Callable[[], Downloaded]
    ) -> Downloaded:
        """Use the cache if the result cannot have changed, or under --offline. Else download."""
        if (is_fixed or self._is_offline) and (kept := self.kept(request)):
            return kept
        result = download()
        content_hash = hashlib.sha256(result.content).hexdigest()
        if self._cache.download(content_hash) is None:
            self._cache.keep_download(result.content, content_hash)
        noted = msgspec.json.encode([content_hash, result.revision, result.digest])
        self._cache.keep_download(noted, *request)
        return result

    def kept(self, request: tuple[str, ...]) -> Downloaded | None:
        """Return the last result of a request, if the cache still has it."""
        if noted := self._cache.download(*request):
            content_hash, revision, digest = msgspec.json.decode(noted)
            if (content := self._cache.download(content_hash)) is not None:
                return Downloaded(content, revision, digest)
        return None

    def file(self, content: bytes, name: str) -> Path:
        return self._copy(content, name, lambda path: path.write_bytes(content))

    def folder(self, archive: bytes) -> Path:
        return self._copy(archive, "tree", lambda path: unpack(archive, path))

    def _copy(self, content: bytes, name: str, write: Callable[[Path], object]) -> Path:
        key = hashlib.sha256(content).digest(), name
        if key not in self._copies:
            path = Path(tempfile.mkdtemp(dir=self.scratch), name)
            write(path)
            self._copies[key] = path
        return self._copies[key]

    @property
    def scratch(self) -> Path:
        return Path(self._scratch.name).resolve()

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="setonce-")

    def close(self) -> None:
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()
