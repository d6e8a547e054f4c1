"""Read a repository as Flux or Argo CD deploys it, if it has an entry point for either."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from setonce._config.config import Config
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.trees.history import History
from setonce._sources.units import Revisions

_SIGNS = ("toolkit.fluxcd.io/", "fluxcd.controlplane.io/", "argoproj.io/", "argocd-apps")


@contextlib.contextmanager
def discovered(
    history: History, commit: str | None, paths: Sequence[str], config: Config
) -> Iterator[tuple[Revisions | None, list[str]]]:
    """Yield the units that the paths ask for, and the paths with which no unit has to do."""
    old = Checkout(history, history.commit(commit))
    new = Checkout(history, history.work_tree(), old)
    if not any(any(side.mentioning(*_SIGNS)) for side in (old, new)):
        yield None, [*paths]
        return
    from setonce._sources.discovery.repository import DeployedRepository, toolbox
    from setonce._sources.discovery.selection import Selection

    inside = {path: path_from_root(history, path) for path in paths}
    with toolbox(config) as tools:
        selection = Selection(history.repository, [], config)
        deployed = DeployedRepository(old, new, tools, selection)
        covered = {
            path: it for path, it in inside.items() if it is not None and deployed.covers(it)
        }
        selection.paths = [*covered.values()] if paths else [""] * deployed.covers("")
        rest = [path for path in paths if path not in covered]
        yield deployed.revisions() if selection.paths else None, rest


def path_from_root(history: History, path: str) -> str | None:
    inside = history.repository.path_inside(Path(path))
    return None if inside is None else "/".join(inside.parts)
