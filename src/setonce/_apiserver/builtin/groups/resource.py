"""ResourceClaim, ResourceClaimTemplate, ResourceSlice and DeviceClass."""

from collections.abc import Iterator

from setonce._apiserver.builtin.rules import Defaults, Frozen, Gate, Gates, Rules, Update, paths
from setonce._fields.paths import values_at
from setonce._fields.values import Object
from setonce._findings import Finding

_SELECTORS = paths(
    "spec.selectors[*].cel.expression",
    *(
        f"{claim}.devices.requests[*].{request}.selectors[*].cel.expression"
        for claim in ("spec", "spec.spec")
        for request in ("exactly", "firstAvailable[*]")
    ),
)


def _selectors_compile(update: Update) -> Iterator[Finding]:
    was, now = (
        {path: source for each in _SELECTORS for path, source in values_at(obj, each)}
        for obj in (update.old, update.new)
    )
    if added := {path: source for path, source in now.items() if source not in was.values()}:
        # Imported here, since it loads CEL, which an object without a new selector does not need.
        from setonce._apiserver.builtin.validation.kinds.device_selectors import selector_violations

        yield from selector_violations(added, update.minor, not _CAPACITY.drops_in(update.minor))


def _request(request: Object) -> Object:
    request = {"allocationMode": "ExactCount"} | request
    return {"count": 1} | request if request["allocationMode"] == "ExactCount" else request


_DEFAULTS: Defaults = {
    "ExactDeviceRequest": _request,
    "DeviceSubRequest": _request,
    "DeviceToleration": {"operator": "Equal"},
}

_CAPACITY = Gate("DRAConsumableCapacity", on_since=36)
_PARTITIONS = Gate("DRAPartitionableDevices", on_since=36)
_BINDING = Gate("DRADeviceBindingConditions", on_since=36)
_OF_A_REQUEST = {
    "capacity": _CAPACITY,
    "tolerations": Gate("DRADeviceTaints", on_since=36, dropped_since=35),
}
_REQUEST_GATES: Gates = {
    "ExactDeviceRequest": _OF_A_REQUEST,
    "DeviceSubRequest": _OF_A_REQUEST,
    # 1.34 keeps this field too, although its feature gate is off.
    "DeviceConstraint": {"distinctAttribute": Gate(_CAPACITY.name, on_since=36, dropped_since=35)},
}
_GATES: Gates = {
    **_REQUEST_GATES,
    "DeviceCapacity": {"requestPolicy": _CAPACITY},
    "DeviceClassSpec": {"extendedResourceName": Gate("DRAExtendedResource", on_since=36)},
    "ResourceSliceSpec": dict.fromkeys(["perDeviceNodeSelection", "sharedCounters"], _PARTITIONS),
    "Device": {
        **dict.fromkeys(["allNodes", "consumesCounters", "nodeName", "nodeSelector"], _PARTITIONS),
        **dict.fromkeys(["bindingConditions", "bindingFailureConditions", "bindsToNode"], _BINDING),
        "allowMultipleAllocations": _CAPACITY,
        "taints": Gate("DRADeviceTaints", on_since=36),
    },
}

KINDS = {
    "ResourceClaim": Rules(
        frozen=[Frozen("spec")], defaults=_DEFAULTS, gates=_GATES, checks=[_selectors_compile]
    ),
    "ResourceClaimTemplate": Rules(
        frozen=[Frozen("spec")],
        defaults=_DEFAULTS,
        gates=_REQUEST_GATES,
        checks=[_selectors_compile],
    ),
    "ResourceSlice": Rules(
        frozen=[Frozen("spec.driver"), Frozen("spec.nodeName"), Frozen("spec.pool.name")],
        gates=_GATES,
        keeps_empty={"ResourceSliceSpec": ["sharedCounters"]},
    ),
    "DeviceClass": Rules(gates=_GATES, checks=[_selectors_compile]),
}
