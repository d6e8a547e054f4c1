"""PersistentVolume."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_spec import VOLUME_DEFAULTS
from setonce._apiserver.builtin.rules import Frozen, Gate, Rules, Update, paths, set_once
from setonce._fields.paths import FieldPath
from setonce._findings import Finding

_FREE = paths(
    "spec.accessModes",
    "spec.capacity",
    "spec.claimRef",
    "spec.mountOptions",
    "spec.nodeAffinity",
    "spec.persistentVolumeReclaimPolicy",
    "spec.storageClassName",
    "spec.volumeAttributesClassName",
    "spec.csi.controllerExpandSecretRef",
)
_RENAMED_LABELS = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
}
_AFFINITY: FieldPath = ("spec", "nodeAffinity")
_ATTRIBUTES = Gate("VolumeAttributesClass", on_since=34, dropped_since=31)


def _attributes_need_csi(update: Update) -> Iterator[Finding]:
    """Require a CSI source. With the gate off, this is checked only once the field is stored."""
    if "volumeAttributesClassName" in update.old_spec and "csi" not in update.spec:
        yield violation("invalid", ("spec", "volumeAttributesClassName"), "needs a csi source")


def _affinity_is_new_or_renamed(update: Update) -> bool:
    return "nodeAffinity" not in update.old_spec or all(
        change.path[-1] == "key" and _RENAMED_LABELS.get(change.old) == change.new
        for change in update.changes(_AFFINITY)
    )


KINDS = {
    "PersistentVolume": Rules(
        frozen=[
            Frozen("spec", "where it gives the volume's source or its volumeMode", but=_FREE),
            set_once("spec.csi.controllerExpandSecretRef"),
            Frozen(
                "spec.nodeAffinity",
                "once it is set, except from a beta label to its successor",
                unless=_affinity_is_new_or_renamed,
            ),
            Frozen("spec.volumeAttributesClassName", until=30),
            Frozen(
                "spec.volumeAttributesClassName",
                "to nothing",
                unless=lambda u: "volumeAttributesClassName" in u.spec,
                since=34,
            ),
        ],
        defaults={
            **VOLUME_DEFAULTS,
            "PersistentVolumeSpec": {
                "persistentVolumeReclaimPolicy": "Retain",
                "volumeMode": "Filesystem",
            },
        },
        gates={"PersistentVolumeSpec": {"volumeAttributesClassName": _ATTRIBUTES}},
        checks=[_attributes_need_csi],
    ),
}
