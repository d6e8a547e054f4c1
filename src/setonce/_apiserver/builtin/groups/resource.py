"""ResourceClaim, ResourceClaimTemplate and ResourceSlice. Nothing in a DeviceClass is frozen."""

from setonce._apiserver.builtin.rules import Defaults, Frozen, Rules
from setonce._fields.values import Object


def _request(request: Object) -> Object:
    request = {"allocationMode": "ExactCount"} | request
    return {"count": 1} | request if request["allocationMode"] == "ExactCount" else request


_DEFAULTS: Defaults = {
    "ExactDeviceRequest": _request,
    "DeviceSubRequest": _request,
    "DeviceToleration": {"operator": "Equal"},
}

KINDS = {
    "ResourceClaim": Rules(frozen=[Frozen("spec")], defaults=_DEFAULTS),
    "ResourceClaimTemplate": Rules(
        frozen=[Frozen("spec")], defaults=_DEFAULTS, drops_gated_fields=False
    ),
    "ResourceSlice": Rules(
        frozen=[Frozen("spec.driver"), Frozen("spec.nodeName"), Frozen("spec.pool.name")]
    ),
}
