"""IngressClass, NetworkPolicy, IPAddress and ServiceCIDR. An Ingress has no immutable fields."""

from setonce._apiserver.builtin.rules import Frozen, Rules, Update
from setonce._fields.values import Object


def _policy_spec(spec: Object) -> Object:
    return {"policyTypes": ["Ingress", "Egress"] if "egress" in spec else ["Ingress"]} | spec


def _becomes_dual_stack(update: Update) -> bool:
    was, now = update.old_spec.get("cidrs", []), update.spec.get("cidrs", [])
    return len(was) == 1 and len(now) == 2 and now[:1] == was


KINDS = {
    "IngressClass": Rules(
        frozen=[Frozen("spec.controller")],
        defaults={"IngressClassParametersReference": {"scope": "Cluster"}},
    ),
    "NetworkPolicy": Rules(
        defaults={"NetworkPolicySpec": _policy_spec, "NetworkPolicyPort": {"protocol": "TCP"}}
    ),
    "IPAddress": Rules(frozen=[Frozen("spec.parentRef")]),
    "ServiceCIDR": Rules(
        frozen=[Frozen("spec.cidrs", "except to add a second range", unless=_becomes_dual_stack)]
    ),
}
