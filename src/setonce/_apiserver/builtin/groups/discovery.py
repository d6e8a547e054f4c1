"""EndpointSlice."""

from setonce._apiserver.builtin.rules import Frozen, Gate, Rules

KINDS = {
    "EndpointSlice": Rules(
        frozen=[Frozen("addressType")],
        defaults={"EndpointPort": {"protocol": "TCP"}},
        gates={"EndpointHints": {"forNodes": Gate("PreferSameTrafficDistribution", on_since=34)}},
    ),
}
