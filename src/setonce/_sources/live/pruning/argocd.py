"""Find the objects that have the same Argo CD tracking annotation or label as the live objects."""

from collections.abc import Callable, Iterator, Sequence

from setonce._cluster.connection import ClusterError
from setonce._cluster.live import LiveCluster, Wanted
from setonce._deployers.argocd_marks import MARKS
from setonce._fields.paths import value_at
from setonce._fields.values import Object
from setonce._kube.kinds import CRD_KIND
from setonce._kube.objects import Manifest, group_of
from setonce._sources.live.pruning.inventory import Inventory, commonest, read_one

# Argo CD never prunes a CRD. The other kinds are numerous, and no deployer applies them.
_NOT_SEARCHED = (CRD_KIND, "Event", "EndpointSlice", "Lease", "ControllerRevision", "Node")


def argo_cd_inventory(
    cluster: LiveCluster, live: Sequence[Manifest], notes: list[str]
) -> Inventory | None:
    """Find the inventory from the objects' tracking annotation or label.

    The Application itself is not required, because it is often in another cluster.
    """
    for tracked_by in MARKS:
        if owner := commonest(tracked_by(manifest.content) for manifest in live):
            break
    else:
        return None
    namespace, _, name = owner.rpartition("_")
    wanted = Wanted("argoproj.io/v1alpha1", "Application", namespace or "argocd", name)
    application = read_one(cluster, wanted) or {}
    source = value_at(application, ("spec", "source"), None) or {}
    listed = value_at(application, ("status", "resources"), None)

    def owns(obj: Object) -> bool:
        is_free = not obj["metadata"].get("ownerReferences") and obj["kind"] != CRD_KIND
        return is_free and tracked_by(obj) == owner

    namespaces = sorted({manifest.namespace for manifest in live if manifest.namespace})
    has_more_sources = bool(value_at(application, ("spec", "sources"), None))
    return Inventory(
        owner=f"the Application {name}",
        path=source.get("path"),
        renames=has_more_sources or any(map(source.get, ("helm", "kustomize", "plugin"))),
        candidates=lambda: _listed(listed) if listed else _search(cluster, namespaces, owns, notes),
        owns=owns,
    )


def _listed(entries: list[Object]) -> Iterator[Wanted]:
    for entry in entries:
        version = f"{entry.get('group', '')}/{entry.get('version')}".removeprefix("/")
        if entry.get("kind") and entry.get("name"):
            yield Wanted(version, entry["kind"], entry.get("namespace", ""), entry["name"])


def _search(
    cluster: LiveCluster, namespaces: list[str], owns: Callable[[Object], bool], notes: list[str]
) -> Iterator[Wanted]:
    """Search the metadata of every kind, in these namespaces and at cluster scope."""
    preferred = {(group_of(r.api_version), r.kind): r for r in reversed(cluster.resources())}
    unread = set()
    for resource in preferred.values():
        is_searched = resource.is_listable and resource.kind not in _NOT_SEARCHED
        for namespace in (namespaces if resource.namespaced else [""]) if is_searched else ():
            try:
                found = cluster.metadata(resource, namespace)
            except ClusterError:
                unread.add(resource.kind)
                continue
            for name in (obj["metadata"]["name"] for obj in found if owns(obj)):
                yield Wanted(resource.api_version, resource.kind, namespace, name)
    if unread:
        notes.append(f"{len(unread)} kinds could not be listed, so their pruning is not predicted")
