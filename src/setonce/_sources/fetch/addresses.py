"""Read the URLs that a stranger may have written."""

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
    """Why a source could not be had. The fetcher adds which source it was, and what to do."""


class AbsentError(FetchError):
    """The host or the mirror works, and has no such file."""


class Address(msgspec.Struct, frozen=True):
    """A URL that leads to another machine."""

    url: str
    scheme: str
    host: str
    port: int

    @property
    def origin(self) -> tuple[str, str, int]:
        return self.scheme, self.host, self.port


class OnDisk(msgspec.Struct, frozen=True):
    """Where a URL leads in a mirror that is a folder."""

    mirror: Path
    path: Path
    is_in_checkout: bool

    def checked(self, path: Path) -> Path:
        """Return the real path of a file or folder, which no link may lead out of the mirror."""
        if not lies_in(path, self.mirror):
            raise FetchError(f"a link or path leads out of the mirror {self.mirror}")
        return Path(os.path.realpath(path))


def lies_in(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def address_of(url: str, schemes: Collection[str]) -> Address:
    """Accept only these schemes, and nothing that git or helm could read in another way."""
    short = _SCP_LIKE.fullmatch(url) if "ssh" in schemes else None
    try:
        parts = urlsplit(f"ssh://{short[1] or ''}{short[2]}/" if short else url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise FetchError("its URL is malformed") from None
    if parts.scheme not in schemes:
        raise FetchError(f"its URL must start with {' or '.join(f'{s}://' for s in schemes)}")
    # Programs disagree on where the host ends if it is followed by one of these.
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
