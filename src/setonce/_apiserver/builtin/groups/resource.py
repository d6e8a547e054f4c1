"""ResourceClaim, ResourceClaimTemplate and ResourceSlice. Nothing in a DeviceClass is frozen."""

from setonce._apiserver.builtin.rules import Frozen, Rules
from setonce._fields.values import Object


def _request(request: Object) -> Object:
    request = {"allocationMode": "ExactCount"} | request
    return {"count": 1} | request if request["allocationMode"] == "ExactCount" else request


_CLAIM = Rules(
    frozen=[Frozen("spec")],
    defaults={"ExactDeviceRequest": _request, "DeviceSubRequest": _request},
)

KINDS = {
    "ResourceClaim": _CLAIM,
    "ResourceClaimTemplate": _CLAIM,
    "ResourceSlice": Rules(
        frozen=[Frozen("spec.driver"), Frozen("spec.nodeName"), Frozen("spec.pool.name")]
    ),
}
