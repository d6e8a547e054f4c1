"""Which built-in kinds take data with them when they are deleted."""

from setonce._fields.paths import value_at
from setonce._kube.objects import Manifest


def data_held(live: Manifest, *, with_dependents: bool = True) -> str:
    """A clause that says what deleting the object destroys, or nothing."""
    match live.group, live.kind:
        case "", "PersistentVolumeClaim":
            return "the claim's volume goes with it, unless its reclaim policy is Retain"
        case "", "PersistentVolume" if _spec(live, "persistentVolumeReclaimPolicy") == "Delete":
            return "persistentVolumeReclaimPolicy: Delete takes the storage with it"
        case "", "Namespace":
            return "everything in the namespace goes with it"
        case "apiextensions.k8s.io", "CustomResourceDefinition":
            return "every object of the kind that it defines goes with it"
        case "apps", "StatefulSet" if with_dependents and deletes_its_claims(live):
            return "whenDeleted: Delete takes the volumes with it"
    return ""


def deletes_its_claims(stateful_set: Manifest) -> bool:
    when_deleted = _spec(stateful_set, "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    return when_deleted == "Delete" and bool(_spec(stateful_set, "volumeClaimTemplates"))


def _spec(manifest: Manifest, *path: str) -> object:
    return value_at(manifest.content, ("spec", *path))
