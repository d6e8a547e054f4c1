"""Read the inventory of the Kustomization that the live objects' labels name."""

import re
from collections.abc import Iterator, Sequence

from setonce._cluster.live import LiveCluster, Wanted
from setonce._deployers.base import annotation
from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object
from setonce._kube.objects import Manifest
from setonce._sources.live.pruning.inventory import Inventory, commonest, read_one

_GROUP = "kustomize.toolkit.fluxcd.io"
_RENAMING = ("namePrefix", "nameSuffix", "components")
_ENTRY = re.compile(r"([^_]*)_(.+)_([^_]*)_([^_]+)")


def flux_inventory(
    cluster: LiveCluster, live: Sequence[Manifest], notes: list[str]
) -> Inventory | None:
    owner = commonest(_owner(manifest.content) for manifest in live)
    if owner is None:
        return None
    namespace, _, name = owner.partition("/")
    kustomization = read_one(cluster, Wanted(f"{_GROUP}/v1", "Kustomization", namespace, name))
    if kustomization is None:
        notes.append(
            f"pruning is not predicted, because the Kustomization {owner} could not be read"
        )
        return None
    spec = kustomization.get("spec") or {}
    entries = value_at(kustomization, ("status", "inventory", "entries"), None) or []
    target = spec.get("targetNamespace")
    is_moved = bool(target) and {manifest.namespace for manifest in live} != {target}
    return Inventory(
        owner=f"the Kustomization {owner}",
        path=spec.get("path") or ".",
        renames=is_moved or any(spec.get(key) for key in _RENAMING),
        prunes=bool(spec.get("prune")),
        candidates=lambda: _listed(entries),
        owns=lambda obj: _owner(obj) == owner,
    )


def _owner(obj: Object) -> str:
    namespace, name = (annotation(obj, f"{_GROUP}/{k}", "labels") for k in ("namespace", "name"))
    return f"{namespace}/{name}" if namespace and name else ""


def _listed(entries: list[Json]) -> Iterator[Wanted]:
    """Parse inventory entries. An id is `namespace_name_group_Kind`, with `__` for a colon."""
    for entry in entries:
        if match := _ENTRY.fullmatch(str(value_at(entry, ("id",), ""))):
            namespace, name, group, kind = match.groups()
            version = f"{group}/{entry.get('v')}".removeprefix("/")
            yield Wanted(version, kind, namespace, name.replace("__", ":"))
