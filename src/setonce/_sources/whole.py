"""Read a repository as Flux or Argo CD deploys it, if it has an entry point for either."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from setonce._config.config import Config
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.files import MANIFEST_SUFFIXES
from setonce._sources.trees.change import GitChange
from setonce._sources.trees.snapshot import lies_in
from setonce._sources.units import Revisions

_SIGNS = ("toolkit.fluxcd.io/", "fluxcd.controlplane.io/", "argoproj.io/", "argocd-apps")


class Discovered(NamedTuple):
    revisions: Revisions | None
    """The revisions of the units that the paths select."""
    unused_paths: list[str]
    unavailable_root: str | None = None
    """A chart that may declare Applications for those paths, but that lacks a download."""


@contextlib.contextmanager
def discovered(change: GitChange, paths: Sequence[str], config: Config) -> Iterator[Discovered]:
    """Follow the repository's Flux and Argo CD objects, if it has any."""
    inside = {path: change.inside(path) for path in paths}
    if not _has_signs(change, [it for it in inside.values() if it is not None] if paths else [""]):
        yield Discovered(None, [*paths])
        return
    from setonce._sources.discovery.repository import DeployedRepository, toolbox
    from setonce._sources.discovery.selection import Selection

    history = change.history
    old = Checkout(history, change.old)
    new = Checkout(history, change.new, old)
    with toolbox(config) as tools:
        selection = Selection(history.repository, [], config)
        deployed = DeployedRepository(old, new, tools, selection)
        covered = {
            path: it for path, it in inside.items() if it is not None and deployed.covers(it)
        }
        selection.paths = [*covered.values()] if paths else [""] * deployed.covers("")
        rest = [path for path in paths if path not in covered]
        revisions = deployed.revisions() if selection.paths else None
        yield Discovered(revisions, rest, deployed.unavailable_root)


def _has_signs(change: GitChange, paths: Sequence[str]) -> bool:
    """Tell whether any manifest in either revision mentions Flux or Argo CD.

    JSON files can be large and numerous, so they are only searched below the given paths.
    """
    blobs = {
        blob: None
        for side in (change.old, change.new)
        for path, blob in side.files.items()
        if path.endswith(MANIFEST_SUFFIXES)
        if not path.endswith(".json") or any(lies_in(path, asked) for asked in paths)
    }
    change.history.read_ahead(blobs)
    return any(sign in blob.searchable for blob in blobs for sign in _SIGNS)
