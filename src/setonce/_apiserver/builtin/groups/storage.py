"""StorageClass, VolumeAttributesClass, VolumeAttachment and the CSI kinds."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_spec import VOLUME_DEFAULTS
from setonce._apiserver.builtin.rules import Frozen, Gate, Rules, Update
from setonce._fields.comparison import differences
from setonce._fields.values import without
from setonce._findings import Finding


def _registered_drivers(update: Update) -> Iterator[Finding]:
    registered = {driver.get("name"): driver for driver in update.old_spec.get("drivers", ())}
    for index, driver in enumerate(update.spec.get("drivers", ())):
        was = registered.get(driver.get("name"), driver)
        if update.minor >= 35:
            was, driver = without(was, "allocatable"), without(driver, "allocatable")
        for change in differences(was, driver, path=("spec", "drivers", index)):
            yield violation("immutable", change.path, "cannot change", change.old, change.new)


KINDS = {
    "StorageClass": Rules(
        frozen=[
            Frozen("provisioner"),
            Frozen("parameters"),
            Frozen("reclaimPolicy"),
            Frozen("volumeBindingMode"),
        ],
        defaults={"StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}},
        empty_differs=["parameters"],
        empty_differs_until=35,
    ),
    "VolumeAttributesClass": Rules(frozen=[Frozen("driverName"), Frozen("parameters")]),
    "VolumeAttachment": Rules(frozen=[Frozen("spec")], defaults=VOLUME_DEFAULTS),
    "CSIDriver": Rules(
        frozen=[Frozen("spec.attachRequired"), Frozen("spec.volumeLifecycleModes")],
        defaults={
            "CSIDriverSpec": {
                "attachRequired": True,
                **dict.fromkeys(["podInfoOnMount", "requiresRepublish"], False),
                **dict.fromkeys(["seLinuxMount", "storageCapacity"], False),
                "fsGroupPolicy": "ReadWriteOnceWithFSType",
                "volumeLifecycleModes": ["Persistent"],
            }
        },
        gates={
            "CSIDriverSpec": {
                "nodeAllocatableUpdatePeriodSeconds": Gate(
                    "MutableCSINodeAllocatableCount", on_since=35
                ),
                "preventPodSchedulingIfMissing": Gate("VolumeLimitScaling", on_since=37),
            }
        },
    ),
    "CSINode": Rules(
        frozen=[
            Frozen(
                "spec.drivers", "except to add or remove a driver", by=_registered_drivers, until=34
            ),
            Frozen(
                "spec.drivers",
                "except to add or remove a driver, and in allocatable",
                by=_registered_drivers,
                since=35,
            ),
        ]
    ),
    "CSIStorageCapacity": Rules(frozen=[Frozen("nodeTopology"), Frozen("storageClassName")]),
}
