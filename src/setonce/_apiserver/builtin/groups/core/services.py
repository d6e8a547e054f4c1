"""Service and Endpoints.

The model allocates nothing. If a manifest names no address or port, the stored object has none
either, and the rules treat it as an unknown allocated value.
"""

from collections.abc import Callable, Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core import service_addresses as addresses
from setonce._apiserver.builtin.rules import (
    Applied,
    Frozen,
    Gate,
    If,
    Rules,
    Update,
    ignored,
)
from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import Object, without
from setonce._findings import Finding


def _is_balanced(spec: Object) -> bool:
    return bool(spec["type"] == "LoadBalancer")


def _has_node_ports(spec: Object) -> bool:
    return spec["type"] in ("NodePort", "LoadBalancer")


def _is_external(spec: Object) -> bool:
    return _has_node_ports(spec) or (spec["type"] == "ClusterIP" and "externalIPs" in spec)


def _is_health_checked(spec: Object) -> bool:
    return _is_balanced(spec) and spec["externalTrafficPolicy"] == "Local"


# If a change of type makes a field unused, the server clears it, unless the update also changes it.
_IN_USE: dict[str, Callable[[Object], bool]] = {
    "allocateLoadBalancerNodePorts": _is_balanced,
    "loadBalancerClass": _is_balanced,
    "healthCheckNodePort": _is_health_checked,
    "externalTrafficPolicy": _is_external,
    "internalTrafficPolicy": addresses.has_address,
    **dict.fromkeys(addresses.FIELDS, addresses.has_address),
}


def _service_spec(spec: Object) -> Object:
    spec = {"type": "ClusterIP", "sessionAffinity": "None"} | spec
    defaults: Object = {}
    if spec["sessionAffinity"] == "None":
        spec = without(spec, "sessionAffinityConfig")
    elif value_at(spec, ("sessionAffinityConfig", "clientIP", "timeoutSeconds"), None) is None:
        spec |= {"sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}}}
    if _is_external(spec):
        defaults["externalTrafficPolicy"] = "Cluster"
    if _is_balanced(spec):
        defaults["allocateLoadBalancerNodePorts"] = True
    if addresses.has_address(spec):
        defaults["internalTrafficPolicy"] = "Cluster"
    return defaults | spec


def _service_port(port: Object) -> Object:
    return {"protocol": "TCP"} | ({"targetPort": port["port"]} if "port" in port else {}) | port


def _prepare(update: Update) -> Object:
    spec, old = addresses.with_addresses(update.spec, update.old_spec), update.old_spec
    if old and spec != old:
        if _is_health_checked(old) and _is_health_checked(spec) and "healthCheckNodePort" in old:
            spec = {"healthCheckNodePort": old["healthCheckNodePort"]} | spec
        kept = [name for name in spec if name in _IN_USE and spec[name] == old.get(name)]
        if unused := [name for name in kept if _IN_USE[name](old) and not _IN_USE[name](spec)]:
            spec = without(spec, *unused)
        if _has_node_ports(old) and "ports" in spec:
            spec = spec | {"ports": _with_node_ports(spec, old)}
    return update.new | {"spec": spec}


def _with_node_ports(spec: Object, old: Object) -> list[Object]:
    """Keep each port's node port, matched by name, or drop it if the new type does not use it."""
    ports: list[Object] = spec["ports"]
    had = {
        port.get("name"): port["nodePort"] for port in old.get("ports", ()) if "nodePort" in port
    }
    taken = {port["nodePort"] for port in ports if "nodePort" in port}
    if not _has_node_ports(spec):
        return [without(p, "nodePort") for p in ports] if taken <= set(had.values()) else ports
    if not all(side.get("allocateLoadBalancerNodePorts", True) for side in (spec, old)):
        return ports
    free = {name: {"nodePort": number} for name, number in had.items() if number not in taken}
    return [free.get(port.get("name"), {}) | port for port in ports]


def _not_balanced_throughout(update: Update) -> bool:
    return not (_is_balanced(update.old_spec) and _is_balanced(update.spec))


def _health_check_can_move(update: Update) -> bool | If:
    if not (_is_health_checked(update.old_spec) and _is_health_checked(update.spec)):
        return True
    return "healthCheckNodePort" not in update.old_spec and If("that is the port allocated to it")


def _headless_has_no_node_ports(update: Update) -> Iterator[Finding]:
    spec = update.spec
    if addresses.is_headless(spec) and _has_node_ports(spec):
        message = f"cannot be {spec['type']} for a headless Service; recreate the Service"
        yield violation("immutable" if update.old else "invalid", ("spec", "type"), message)


def _outside_the_usual_range(applied: Applied) -> Iterator[Finding]:
    update = applied.update
    had = _named_node_ports(update.old).values()
    for path, number in _named_node_ports(update.new).items():
        if number not in had and not 30000 <= number <= 32767:
            message = "must be in the cluster's node port range, which by default is 30000-32767"
            yield Finding(code="cluster-setting", severity="warning", message=message, path=path)


def _named_node_ports(service: Object) -> dict[FieldPath, int]:
    """Return the node ports that a Service names and the server allocates, by their paths."""
    if value_at(service, ("spec", "type")) not in ("NodePort", "LoadBalancer"):
        return {}
    patterns: list[FieldPath] = [
        ("spec", "ports", EACH, "nodePort"),
        ("spec", "healthCheckNodePort"),
    ]
    return {path: n for pattern in patterns for path, n in values_at(service, pattern) if n}


def _stays_headless(applied: Applied) -> Iterator[Finding]:
    path = ("spec", "clusterIP")
    if addresses.is_headless(applied.update.spec) and not value_at(applied.manifest, path):
        yield ignored(path, "stays None: the Service is headless until it is recreated", "None")


def _ports_lost_in_the_merge(applied: Applied) -> Iterator[Finding]:
    kept = {(port.get("port"), port["protocol"]) for port in applied.update.spec.get("ports", ())}
    for path, port in values_at(applied.manifest, ("spec", "ports", EACH)):
        if port and (port.get("port"), port.get("protocol") or "TCP") not in kept:
            message = "is lost, because client-side apply merges by port alone; apply server-side"
            yield ignored(path, message)


_BY_WAY_OF_EXTERNAL_NAME = "except by changing through the type ExternalName"

KINDS = {
    "Service": Rules(
        frozen=[
            Frozen("spec.clusterIP", _BY_WAY_OF_EXTERNAL_NAME, unless=addresses.address_can_move),
            Frozen(
                "spec.clusterIPs",
                f"{_BY_WAY_OF_EXTERNAL_NAME}, or to add or release a second address",
                unless=addresses.addresses_can_move,
            ),
            Frozen(
                "spec.ipFamilies",
                "unless the Service is headless, or to add or release a second family",
                unless=addresses.families_can_move,
            ),
            Frozen(
                "spec.loadBalancerClass",
                "while the type is LoadBalancer",
                unless=_not_balanced_throughout,
            ),
            Frozen(
                "spec.healthCheckNodePort",
                "while the type is LoadBalancer and externalTrafficPolicy is Local",
                unless=_health_check_can_move,
            ),
        ],
        defaults={"ServiceSpec": _service_spec, "ServicePort": _service_port},
        gates={
            "ServiceSpec": {"trafficDistribution": Gate("ServiceTrafficDistribution", on_since=31)}
        },
        keeps_empty={"ClientIPConfig": ["timeoutSeconds"]},
        prepare=_prepare,
        checks=[_headless_has_no_node_ports, addresses.fits_the_policy],
        warnings=[_stays_headless, _ports_lost_in_the_merge, _outside_the_usual_range],
    ),
    "Endpoints": Rules(defaults={"EndpointPort": {"protocol": "TCP"}}),
}
