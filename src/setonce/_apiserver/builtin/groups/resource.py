"""ResourceClaim, ResourceClaimTemplate, ResourceSlice and DeviceClass."""

from setonce._apiserver.builtin.rules import Defaults, Frozen, Gate, Gates, Rules
from setonce._fields.values import Object


def _request(request: Object) -> Object:
    request = {"allocationMode": "ExactCount"} | request
    return {"count": 1} | request if request["allocationMode"] == "ExactCount" else request


_DEFAULTS: Defaults = {
    "ExactDeviceRequest": _request,
    "DeviceSubRequest": _request,
    "DeviceToleration": {"operator": "Equal"},
}

_CAPACITY = Gate("DRAConsumableCapacity")
_PARTITIONS = Gate("DRAPartitionableDevices")
_BINDING = Gate("DRADeviceBindingConditions")
# Neither kind drops a request's tolerations, and a template keeps distinctAttribute too.
_REQUEST_GATES: Gates = {
    "ExactDeviceRequest": {"capacity": _CAPACITY},
    "DeviceSubRequest": {"capacity": _CAPACITY},
}
_GATES: Gates = {
    **_REQUEST_GATES,
    "DeviceConstraint": {"distinctAttribute": _CAPACITY},
    "DeviceCapacity": {"requestPolicy": _CAPACITY},
    "DeviceClassSpec": {"extendedResourceName": Gate("DRAExtendedResource")},
    "ResourceSliceSpec": dict.fromkeys(["perDeviceNodeSelection", "sharedCounters"], _PARTITIONS),
    "Device": {
        **dict.fromkeys(["allNodes", "consumesCounters", "nodeName", "nodeSelector"], _PARTITIONS),
        **dict.fromkeys(["bindingConditions", "bindingFailureConditions", "bindsToNode"], _BINDING),
        "allowMultipleAllocations": _CAPACITY,
        "taints": Gate("DRADeviceTaints"),
    },
}

KINDS = {
    "ResourceClaim": Rules(frozen=[Frozen("spec")], defaults=_DEFAULTS, gates=_GATES),
    "ResourceClaimTemplate": Rules(
        frozen=[Frozen("spec")], defaults=_DEFAULTS, gates=_REQUEST_GATES
    ),
    "ResourceSlice": Rules(
        frozen=[Frozen("spec.driver"), Frozen("spec.nodeName"), Frozen("spec.pool.name")],
        gates=_GATES,
    ),
    "DeviceClass": Rules(gates=_GATES),
}
