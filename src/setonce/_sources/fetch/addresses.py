"""Parse and validate URLs, which may come from an untrusted pull request."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

_SCP_LIKE = re.compile(r"([\w.-]+@)?([\w.-]+):(?!:|//)(.*)")
_HOST = re.compile(r"\w[\w.-]*|[0-9a-f:]+", re.ASCII)
_PORTS = {"http": 80, "https": 443, "oci": 443, "ssh": 22, "git": 9418}


class FetchError(Exception):
    """Says why a source is unavailable. The fetcher adds the name of the source and what to do."""


class AbsentError(FetchError):
    """The host or the mirror works, but does not have the file."""


class Address(msgspec.Struct, frozen=True):
    """A validated URL of a remote host."""

    url: str
    scheme: str
    host: str
    port: int

    @property
    def origin(self) -> tuple[str, str, int]:
        return self.scheme, self.host, self.port


class OnDisk(msgspec.Struct, frozen=True):
    """The path that a URL maps to in a mirror that is a folder."""

    mirror: Path
    path: Path
    is_in_checkout: bool

    def checked(self, path: Path) -> Path:
        """Return the real path of a file or folder. Raise FetchError if it leaves the mirror."""
        if not lies_in(path, self.mirror):
            raise FetchError(f"a link or path points outside the mirror {self.mirror}")
        return Path(os.path.realpath(path))


def lies_in(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def address_of(url: str, schemes: Collection[str]) -> Address:
    """Parse a URL. Reject other schemes, and anything that git or helm could parse differently."""
    short = _SCP_LIKE.fullmatch(url) if "ssh" in schemes else None
    try:
        parts = urlsplit(f"ssh://{short[1] or ''}{short[2]}/" if short else url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise FetchError("its URL is malformed") from None
    if parts.scheme not in schemes:
        raise FetchError(f"its URL must start with {' or '.join(f'{s}://' for s in schemes)}")
    # Programs disagree about where the host name ends if one of these characters follows it.
    authority = url.partition("://")[2].partition("/")[0]
    is_ambiguous = re.search(r"[\\?#]|@.*@|@.*%", authority) or parts.netloc.startswith("-")
    if parts.scheme in ("ssh", "git") and "%" in authority:
        is_ambiguous = True
    if is_ambiguous or not url.isprintable() or not _HOST.fullmatch(host):
        raise FetchError("its URL is malformed")
    return Address(url, parts.scheme, host, port or _PORTS[parts.scheme])


def without_credentials(text: str) -> str:
    """Remove the user, password and query from each URL in a text."""
    text = re.sub(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:]*:(?![0-9]+(?:/|\s|$))\S*@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)
