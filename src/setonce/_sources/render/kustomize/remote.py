"""Parse the address of a remote base as kustomize does."""

import re
from urllib.parse import parse_qs

import msgspec

_HOST = re.compile(r"(?i)(?:[a-z+]+://[^/]*/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])")
_FILE = re.compile(r"(?i)https?://.*\.(?:ya?ml|json)")


class RemoteBase(msgspec.Struct, frozen=True):
    url: str
    path: str
    revision: str


def remote_base(reference: str) -> RemoteBase | None:
    """Return the repository and folder, or None if the address is that of a single file."""
    address, _, query = reference.removeprefix("git::").partition("?")
    options = parse_qs(query)
    revision = (options.get("ref") or options.get("version") or [""])[0]
    host = _HOST.match(address)
    if host is None or (_FILE.fullmatch(address) and not revision):
        return None
    rest = address[host.end() :]
    if ending := re.match(r"(.*?_git/[^/]+)|(.*?)(?=//)|(.*?\.git)(?=/|$)", rest):
        repository = ending[0]
    else:
        repository = "/".join(rest.split("/")[:2])
    start = "https://github.com/" if host[0].lower().startswith("github.com") else host[0]
    return RemoteBase(start + repository, rest[len(repository) :].strip("/"), revision)
