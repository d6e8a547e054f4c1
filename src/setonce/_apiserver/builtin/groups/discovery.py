"""EndpointSlice."""

from setonce._apiserver.builtin.rules import Frozen, Rules

KINDS = {
    "EndpointSlice": Rules(
        frozen=[Frozen("addressType")], defaults={"EndpointPort": {"protocol": "TCP"}}
    ),
}
