"""Which built-in kinds take data with them when they are deleted."""

import msgspec

from setonce._fields.paths import value_at
from setonce._kube.objects import Manifest


class HeldData(msgspec.Struct, frozen=True):
    """Data that is lost when an object is deleted."""

    fate: str
    """A clause that says what is lost."""


def data_held(live: Manifest, *, with_dependents: bool = True) -> HeldData | None:
    match live.group, live.kind:
        case "", "PersistentVolumeClaim":
            return HeldData("the claim's volume goes with it, unless its reclaim policy is Retain")
        case "", "PersistentVolume" if _spec(live, "persistentVolumeReclaimPolicy") == "Delete":
            return HeldData("persistentVolumeReclaimPolicy: Delete takes the storage with it")
        case "", "Namespace":
            return HeldData("everything in the namespace goes with it")
        case "apiextensions.k8s.io", "CustomResourceDefinition":
            return HeldData("every object of the kind that it defines goes with it")
        case "apps", "StatefulSet" if with_dependents and deletes_its_claims(live):
            return HeldData("whenDeleted: Delete takes the volumes with it")
    return None


def deletes_its_claims(stateful_set: Manifest) -> bool:
    when_deleted = _spec(stateful_set, "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return when_deleted == "Delete" and bool(_spec(stateful_set, "volumeClaimTemplates"))


def _spec(manifest: Manifest, *path: str) -> object:
    return value_at(manifest.content, ("spec", *path))
