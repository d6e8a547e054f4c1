"""IngressClass, NetworkPolicy, IPAddress and ServiceCIDR. Nothing in an Ingress is frozen."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.rules import Frozen, Rules, Update
from setonce._fields.values import Object
from setonce._findings import Finding


def _policy_spec(spec: Object) -> Object:
    return {"policyTypes": ["Ingress", "Egress"] if "egress" in spec else ["Ingress"]} | spec


def _names_its_parameters(update: Update) -> Iterator[Finding]:
    for name in ("kind", "name") if "parameters" in update.spec else ():
        if name not in update.spec["parameters"]:
            yield violation("required", ("spec", "parameters", name), "is required")


def _becomes_dual_stack(update: Update) -> bool:
    was, now = update.old_spec.get("cidrs", []), update.spec.get("cidrs", [])
    return len(was) == 1 and len(now) == 2 and now[:1] == was


KINDS = {
    "IngressClass": Rules(
        frozen=[Frozen("spec.controller")],
        defaults={"IngressClassParametersReference": {"scope": "Cluster"}},
        checks=[_names_its_parameters],
    ),
    "NetworkPolicy": Rules(
        defaults={"NetworkPolicySpec": _policy_spec, "NetworkPolicyPort": {"protocol": "TCP"}}
    ),
    "IPAddress": Rules(frozen=[Frozen("spec.parentRef")]),
    "ServiceCIDR": Rules(
        frozen=[Frozen("spec.cidrs", "except to add a second range", unless=_becomes_dual_stack)]
    ),
}
