"""Service, Endpoints and EndpointSlice."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.addresses import (
    address,
    address_range,
    kept_address,
    kept_range,
    one_of_each_family,
    parse_address,
    reachable,
)
from setonce._apiserver.builtin.validation.meta import labels, named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    at_least_one,
    between,
    each,
    flaw,
    forbidden,
    if_set,
    max_items,
    missing,
    must,
    on_create,
    one_of,
    repeats,
    under,
    unique,
    unless_stored_has,
    until,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    dns_subdomain,
    label_value,
    port,
    port_number,
    qualified_name,
    rfc1035_label,
)
from setonce._fields.paths import EACH, FieldPath, values_at
from setonce._fields.values import Object, canonical

_SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
_TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
_TOPOLOGY_HINTS = "service.kubernetes.io/topology-aware-hints"
_WITH_NODE_PORTS = ("NodePort", "LoadBalancer")

service_name = all_of(until(35, rfc1035_label), dns_label)


def _is_headless(spec: Object) -> bool:
    return spec.get("clusterIP") == "None"


def _fits_its_type(spec: Object) -> Iterator[Flaw]:
    kind = spec["type"]
    if kind == "ExternalName":
        written = "clusterIP" if "clusterIP" in spec else "clusterIPs"
        yield from forbidden(
            spec, f"{written} ipFamilies ipFamilyPolicy", "when type is ExternalName"
        )
        name = spec.get("externalName", "").removesuffix(".")
        lack = [missing(why="when type is ExternalName")]
        yield from under(dns_subdomain(name) if name else lack, "externalName")
    elif "ports" not in spec and not _is_headless(spec):
        yield missing("ports", why="unless the Service is headless")
    if kind not in _WITH_NODE_PORTS and not (kind == "ClusterIP" and "externalIPs" in spec):
        why = "unless the Service has node ports or externalIPs"
        yield from forbidden(spec, "externalTrafficPolicy", why)
    if kind != "LoadBalancer":
        names = "loadBalancerSourceRanges loadBalancerClass allocateLoadBalancerNodePorts"
        yield from forbidden(spec, names, "unless type is LoadBalancer")
    if kind != "LoadBalancer" or spec["externalTrafficPolicy"] != "Local":
        why = "unless type is LoadBalancer and externalTrafficPolicy is Local"
        yield from forbidden(spec, "healthCheckNodePort", why)


def _node_ports(spec: Object) -> Iterator[Flaw]:
    """Check node ports. Two protocols can share one, but on a create only for the same port."""
    owners: dict[int, int | None] = {}
    for index, entry in enumerate(spec.get("ports", ())):
        number, path = entry.get("nodePort"), ("ports", index, "nodePort")
        if number and spec["type"] == "ClusterIP":
            yield flaw("cannot be set when type is ClusterIP", *path)
        elif number and spec["type"] in _WITH_NODE_PORTS:
            if owners.setdefault(number, entry.get("port")) != entry.get("port"):
                found = flaw("is already the node port of another port", *path)
                yield found.provided(Proviso(on_create=True))
            if number == spec.get("healthCheckNodePort"):
                yield flaw("cannot be the same as healthCheckNodePort", *path)


def _several_have_names(ports: list[Object]) -> Iterator[Flaw]:
    for index, entry in enumerate(ports) if ports[1:] else ():
        if "name" not in entry:
            yield missing(index, "name", why="when there are several ports")


def _cluster_addresses(spec: Object) -> Iterator[Flaw]:
    texts = spec.get("clusterIPs", [])
    if spec["type"] == "ExternalName" or not texts:
        return
    if "clusterIP" not in spec:
        yield missing("clusterIP", why="along with clusterIPs, and must be the first of them")
    elif texts[0] != spec["clusterIP"]:
        yield flaw("must be the same as clusterIP", "clusterIPs", 0)
    if texts == ["None"]:
        return
    families = spec.get("ipFamilies", [])
    for index, text in enumerate(texts):
        is_copy = index == 0 and text == spec.get("clusterIP")
        path: FieldPath = ("clusterIP",) if is_copy else ("clusterIPs", index)
        yield from under(kept_address(text), *path)
        ip = parse_address(text)
        if ip and families[index : index + 1] not in ([], [f"IPv{ip.version}"]):
            yield flaw(f"must be an {families[index]} address, as ipFamilies says", *path)


def _annotations(service: Object) -> Iterator[Flaw]:
    annotations, path = service["metadata"].get("annotations", {}), ("metadata", "annotations")
    if (
        len({annotations[key] for key in (_TOPOLOGY_MODE, _TOPOLOGY_HINTS) if key in annotations})
        > 1
    ):
        yield flaw(f"must be the same as {_TOPOLOGY_HINTS}", *path, _TOPOLOGY_MODE)
    if _SOURCE_RANGES in annotations and "loadBalancerSourceRanges" not in service["spec"]:
        if service["spec"]["type"] != "LoadBalancer":
            yield flaw("cannot be set unless spec.type is LoadBalancer", *path, _SOURCE_RANGES)
        found = unless_stored_has(_listed_ranges)(annotations[_SOURCE_RANGES])
        yield from under(found, *path, _SOURCE_RANGES)


def _listed_ranges(text: str) -> Iterator[str | Flaw]:
    for part in text.split(",") if text.strip() else ():
        yield from address_range(part.strip())


def _slice_addresses(endpoint_slice: Object) -> Iterator[Flaw]:
    kind = endpoint_slice.get("addressType")
    for path, text in values_at(endpoint_slice, ("endpoints", EACH, "addresses", EACH)):
        if kind == "FQDN":
            yield from under(_domain(text.removesuffix(".")), *path)
        elif kind in ("IPv4", "IPv6"):
            unchanged = Proviso(grace=canonical(endpoint_slice["endpoints"]))
            yield from (f.provided(unchanged) for f in under(_endpoint_address(text), *path))
            if (ip := parse_address(text)) and f"IPv{ip.version}" != kind:
                yield flaw(f"must be an {kind} address, as addressType says", *path)


def _slice_port_names(ports: list[Object]) -> Iterator[Flaw]:
    return repeats((((i, "name"), entry.get("name", "")) for i, entry in enumerate(ports)), "name")


_domain = all_of(
    dns_subdomain,
    must(lambda name: "." in name, "must have at least two parts"),
    lambda name: [problem for part in name.split(".") for problem in dns_label(part)],
)
_endpoint_address = all_of(address, reachable)

SERVICE_TYPES: TypeTables = {
    "Service": TypeRules(_annotations, metadata=named(on_create(service_name))),
    "ServiceSpec": TypeRules(
        _fits_its_type,
        _node_ports,
        _cluster_addresses,
        ports=all_of(
            _several_have_names,
            unique("name"),
            unique("port", "protocol"),
            unique("nodePort", "protocol"),
        ),
        selector=labels,
        clusterIPs=one_of_each_family,
        ipFamilies=all_of(unique(), each(one_of("IPv4", "IPv6"))),
        externalIPs=each(all_of(kept_address, reachable)),
        loadBalancerSourceRanges=each(lambda text: kept_range(text.strip())),
        loadBalancerClass=qualified_name,
        healthCheckNodePort=port_number,
        trafficDistribution=all_of(
            until(33, one_of("PreferClose")),
            one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
        ),
    ),
    "ServicePort": TypeRules(
        name=dns_label, port=port_number, targetPort=port, appProtocol=qualified_name
    ),
    "ClientIPConfig": TypeRules(timeoutSeconds=between(1, 86400)),
    "Endpoints": TypeRules(
        inside={"subsets": lambda endpoints: Proviso(grace=canonical(endpoints.get("subsets")))},
        metadata=named(),
    ),
    "EndpointSubset": TypeRules(
        at_least_one("addresses", "notReadyAddresses"), ports=_several_have_names
    ),
    "EndpointAddress": TypeRules(ip=_endpoint_address, hostname=dns_label, nodeName=dns_subdomain),
    "EndpointPort": TypeRules(name=dns_label, port=port_number, appProtocol=qualified_name),
}
SLICE_TYPES: TypeTables = {
    "EndpointSlice": TypeRules(
        _slice_addresses,
        waives="endpoints",
        metadata=named(),
        endpoints=max_items(1000),
        ports=all_of(max_items(20_000), _slice_port_names),
    ),
    "Endpoint": TypeRules(addresses=max_items(100), hostname=dns_label, nodeName=dns_subdomain),
    "EndpointHints": TypeRules(
        forZones=all_of(max_items(8), unique("name")), forNodes=all_of(max_items(8), unique("name"))
    ),
    "ForZone": TypeRules(waives="name", name=label_value),
    "ForNode": TypeRules(name=dns_subdomain),
    "EndpointPort": TypeRules(name=if_set(dns_label), appProtocol=qualified_name),
}
