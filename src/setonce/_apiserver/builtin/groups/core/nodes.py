"""Node."""

from setonce._apiserver.builtin.rules import Frozen, If, Rules, Update
from setonce._fields.values import Object, without


def _node_spec(spec: Object) -> Object:
    """Keep podCIDR equal to the first of podCIDRs. If they differ, podCIDR is used."""
    spec = without(spec, "configSource")
    ranges = spec.get("podCIDRs", [])
    if "podCIDR" in spec and ranges[:1] != [spec["podCIDR"]]:
        ranges = [spec["podCIDR"]]
    return spec | {"podCIDR": ranges[0], "podCIDRs": ranges} if ranges else spec


def _assigned_once(name: str) -> Frozen:
    def is_unassigned(update: Update) -> bool | If:
        if name in update.old_spec:
            return False
        return update.knows_live_state or If("the cluster has not assigned another")

    return Frozen(f"spec.{name}", "once it is set", unless=is_unassigned)


KINDS = {
    "Node": Rules(
        frozen=[
            _assigned_once("podCIDR"),
            _assigned_once("podCIDRs"),
            _assigned_once("providerID"),
            Frozen("spec.externalID"),
        ],
        defaults={"NodeSpec": _node_spec},
    ),
}
