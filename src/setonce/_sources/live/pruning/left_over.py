"""Find what a deployer will prune, if the given files are everything that it applies."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from setonce._cluster.live import LiveCluster
from setonce._config.config import Config
from setonce._kube.objects import Manifest, group_of, object_id
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE
from setonce._sources.live.pruning.argocd import argo_cd_inventory
from setonce._sources.live.pruning.flux import flux_inventory
from setonce._sources.live.pruning.inventory import Inventory

_READERS = {"flux": flux_inventory, "argocd": argo_cd_inventory}


class Pruning:
    def __init__(self, cluster: LiveCluster, paths: Sequence[str], config: Config) -> None:
        self._cluster = cluster
        self._paths = [Path(path).resolve() for path in paths]
        self._config = config
        self._seen: set[str] = set()
        self.notes: list[str] = []

    def left_over(self, live: Sequence[Manifest], staying: Sequence[Manifest]) -> list[Manifest]:
        """Return the deployed objects that are no longer in the files.

        `live` are the live objects of one unit, and `staying` are all the new manifests.
        """
        read, is_asked = _READERS.get(self._config.deployer or ""), self._config.prune
        inventory = (
            read(self._cluster, live, self.notes) if read and is_asked is not False else None
        )
        if inventory is None or inventory.owner in self._seen or not (inventory.prunes or is_asked):
            return []
        self._seen.add(inventory.owner)
        if not (is_asked or self._is_whole(inventory, staying)):
            self.notes.append(
                f"pruning is not predicted, because {inventory.owner} may deploy more than these "
                "files; if they are all that it deploys, add --prune"
            )
            return []
        kept = {object_id(manifest, self._config.namespace) for manifest in staying}
        kept |= {identity._replace(namespace="") for identity in kept}
        found = self._cluster.read(
            want for want in inventory.candidates() if (group_of(want[0]), *want[1:]) not in kept
        )
        self.notes += sorted(
            {
                f"cannot read {w.kind} objects from the cluster ({why})"
                for w, why in found.refusals.items()
            }
        )
        return [manifest for manifest in found.manifests if inventory.owns(manifest.content)]

    def _is_whole(self, inventory: Inventory, staying: Sequence[Manifest]) -> bool:
        if inventory.renames or any("${" in f"{m.namespace}{m.name}" for m in staying):
            return False
        return any(_covers(path, inventory.path) for path in self._paths)


def _covers(given: Path, declared: str | None) -> bool:
    """Tell whether a path contains the whole folder that a deployer declares in its repository."""
    if not (given.is_dir() or given.suffix == CHART_ARCHIVE):
        return False
    root = next((folder for folder in (given, *given.parents) if (folder / ".git").exists()), None)
    steps = PurePosixPath((declared or "").strip("/")).parts
    if root is None:
        # Outside git, assume a complete copy or render, unless it is below the declared folder.
        return not any(steps and folder.parts[-len(steps) :] == steps for folder in given.parents)
    if declared is None:
        return given == root or (given / CHART_FILE).is_file()
    return root.joinpath(*steps).is_relative_to(given)
