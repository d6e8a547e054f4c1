"""Describe what one Kustomization or Application has deployed."""

from collections import Counter
from collections.abc import Callable, Iterable

import msgspec

from setonce._cluster.live import LiveCluster, Wanted
from setonce._fields.values import Object


class Inventory(msgspec.Struct, frozen=True, kw_only=True):
    owner: str
    """The Kustomization or Application, as reports name it."""
    path: str | None = None
    """Its folder in the repository, if that is known."""
    renames: bool = False
    """Whether it may add objects to those in the files, or rename them."""
    prunes: bool = True
    candidates: Callable[[], Iterable[Wanted]]
    owns: Callable[[Object], bool]


def commonest(owners: Iterable[str]) -> str | None:
    """Return the most common owner. A few objects may still be labelled with a previous one."""
    return next((owner for owner, _ in Counter(filter(None, owners)).most_common(1)), None)


def read_one(cluster: LiveCluster, wanted: Wanted) -> Object | None:
    return next((manifest.content for manifest in cluster.read([wanted]).manifests), None)
