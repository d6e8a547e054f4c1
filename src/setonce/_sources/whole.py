"""Read a repository as Flux or Argo CD deploys it, if it has an entry point for either."""

import contextlib
from collections.abc import Iterator, Sequence

from setonce._config.config import Config
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.files import MANIFEST_SUFFIXES
from setonce._sources.trees.change import GitChange
from setonce._sources.trees.snapshot import lies_in
from setonce._sources.units import Revisions

_SIGNS = ("toolkit.fluxcd.io/", "fluxcd.controlplane.io/", "argoproj.io/", "argocd-apps")


@contextlib.contextmanager
def discovered(
    change: GitChange, paths: Sequence[str], config: Config
) -> Iterator[tuple[Revisions | None, list[str]]]:
    """Yield the revisions of the units that the paths select, and the paths that no unit uses."""
    inside = {path: change.inside(path) for path in paths}
    if not _has_signs(change, [it for it in inside.values() if it is not None] if paths else [""]):
        yield None, [*paths]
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
        yield deployed.revisions() if selection.paths else None, rest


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
