"""This repository at one revision, as the sources of Flux and Argo CD see it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from setonce._sources.files import KUSTOMIZATION_FILES, MANIFEST_SUFFIXES
from setonce._sources.trees.history import History
from setonce._sources.trees.snapshot import Blob, Snapshot

_ADDRESS = re.compile(
    r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?|(?:[^/]*@)?([^/:]+):)/*(.+?)(?:\.git)?/*"
)
# The address of a Service: NAME.NAMESPACE.svc, or a shorter name with a port.
_IN_A_CLUSTER = (
    r"\w+://(?:[^/]*@)?[\w-]+\.[\w-]+\.svc(?:\.cluster\.local)?[:/]|http://[\w-]+(?:\.[\w-]+)?:\d+/"
)
COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")


class Checkout:
    def __init__(self, history: History, files: Snapshot, base: "Checkout | None" = None) -> None:
        self.history = history
        self.files = files
        self.base = base or self
        """The trusted revision. Settings that give a render more access are read from it."""
        self._aliases: set[tuple[str, str]] = set()

    @cached_property
    def manifests(self) -> dict[str, Blob]:
        """The files that may contain objects or a kustomization, by path."""
        endings = (*MANIFEST_SUFFIXES, *KUSTOMIZATION_FILES)
        found = {path: blob for path, blob in self.files.files.items() if path.endswith(endings)}
        self.files.read_ahead(found.values())
        return found

    @cached_property
    def paths(self) -> dict[Blob, str]:
        return {blob: path for path, blob in self.files.files.items()}

    def mentioning(self, *words: str) -> Iterator[tuple[str, Blob]]:
        for path, blob in self.manifests.items():
            if any(word in blob.searchable for word in words):
                yield path, blob

    def take_mirrors(self, mirrors: Mapping[str, str]) -> None:
        """Treat each URL whose mirror is this repository's root as a URL of this repository."""
        root = self.history.repository.root
        urls = (url for url, mirror in mirrors.items() if Path(mirror).resolve() == root)
        self._aliases = set(filter(None, map(_identity, urls)))

    def is_at(self, url: str, path: str = "") -> bool:
        """Tell whether a URL refers to this repository. `path` is what a unit reads from it.

        In a fork or a mirror, the files mention none of the clone's remotes. In that case, assume
        that a URL refers to this repository if the path exists here. The same goes for a repository
        of the same name inside the cluster.
        """
        if _identity(url) in self.base._remotes | self._aliases:
            return True
        if not self._is_a_copy_at(url) and (not path or self._is_named or self.base._is_named):
            return False
        return self.files.exists(path) or self.base.files.exists(path)

    def _is_a_copy_at(self, url: str) -> bool:
        """Tell whether a git server inside the cluster has a repository with this one's name."""
        identity = _identity(url) if re.match(_IN_A_CLUSTER, url) else None
        names = {posixpath.basename(path) for _, path in self.base._remotes}
        return identity is not None and posixpath.basename(identity[1]) in names

    def pinned(self, revision: str) -> Snapshot | None:
        """Return the files of a tag or a commit, if this clone has it."""
        name = revision if COMMIT_ID.fullmatch(revision) else f"refs/tags/{revision}"
        commit = self.history.commit_named(name)
        return self.history.commit(commit) if commit else None

    @cached_property
    def _remotes(self) -> set[tuple[str, str]]:
        return set(filter(None, map(_identity, self.history.repository.remote_urls())))

    @cached_property
    def _is_named(self) -> bool:
        sources = self.mentioning("GitRepository", "repoURL")
        urls = (url for _, blob in sources for url in _urls_in(blob.searchable))
        return any(_identity(url) in self.base._remotes for url in urls)


def _urls_in(text: str) -> list[str]:
    return re.findall(r"""(?i)url["']? *: *(?:&\w+ +)?["']?([^\s"',}]+)""", text)


def _identity(url: str) -> tuple[str, str] | None:
    """Return the host and the path, which are the same over SSH and HTTPS."""
    match = _ADDRESS.fullmatch(url.strip().lower())
    return (match[1] or match[2], match[3]) if match else None
