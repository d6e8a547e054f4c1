"""Ingress, IngressClass, NetworkPolicy, ServiceCIDR and IPAddress."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.addresses import (
    kept_range,
    one_of_each_family,
    parse_address,
    parse_range,
    strict_range,
)
from setonce._apiserver.builtin.validation.kinds.services import service_name
from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES, named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    at_least_one,
    at_most_one,
    each,
    exactly_one,
    field,
    flaw,
    forbidden,
    listed,
    max_bytes,
    max_items,
    must,
    on_create,
    one_of,
    only_with,
    under,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import (
    absolute_path,
    dns_label,
    dns_subdomain,
    domain_prefixed_path,
    host_pattern,
    path_segment,
    port,
    port_name,
    port_number,
)
from setonce._fields.paths import value_at
from setonce._fields.values import Object

_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
_NOT_IN_A_PATH = ("//", "/./", "/../", "%2f", "%2F")


def _class_is_named_once(ingress: Object) -> Iterator[Flaw]:
    path = ("metadata", "annotations", _CLASS_ANNOTATION)
    annotated = value_at(ingress, path, None)
    if (
        annotated is not None
        and value_at(ingress, ("spec", "ingressClassName"), annotated) != annotated
    ):
        yield flaw("must be the same as spec.ingressClassName, or be left out", *path)


def _path_fits_its_type(entry: Object) -> Iterator[Flaw]:
    path, is_literal = entry.get("path", ""), entry.get("pathType") in ("Exact", "Prefix")
    if path or is_literal:
        yield from under(absolute_path(path), "path")
    if is_literal and (
        any(part in path for part in _NOT_IN_A_PATH) or path.endswith(("/..", "/."))
    ):
        message = f"cannot contain {listed(_NOT_IN_A_PATH)}, or end in /. or /.."
        yield flaw(f"{message}, when pathType is {entry['pathType']}", "path")


def _wildcard_rule(rule: Object) -> Proviso:
    """Let an update keep an invalid rule for a wildcard host, which older servers did not check."""
    return Proviso(grace="a wildcard host" if "*" in rule.get("host", "") else None)


def _port_range(entry: Object) -> Iterator[Flaw]:
    if not isinstance(entry.get("port"), int):
        yield from forbidden(entry, "endPort", "unless port is a number")
    elif entry.get("endPort", entry["port"]) < entry["port"]:
        yield flaw(f"must be at least port, which is {entry['port']}", "endPort")


def _exceptions_lie_inside(block: Object) -> Iterator[Flaw]:
    whole = parse_range(block.get("cidr", ""))
    for index, part in enumerate(map(parse_range, block.get("except", ())) if whole else ()):
        if (
            whole
            and part
            and (part.network_address not in whole or part.prefixlen <= whole.prefixlen)
        ):
            yield flaw(f"must be a smaller range inside cidr, which is {whole}", "except", index)


def _canonical_address(text: str) -> Iterator[str]:
    if str(parse_address(text)) != text:
        yield "must be an IP address in its shortest form, such as 192.0.2.7 or 2001:db8::7"


_host = all_of(
    must(lambda host: not parse_address(host), "must be a DNS name, not an IP address"),
    host_pattern,
)

NETWORKING_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    "Ingress": TypeRules(on_create(_class_is_named_once), metadata=named()),
    "IngressSpec": TypeRules(
        at_least_one("rules", "defaultBackend"), ingressClassName=dns_subdomain
    ),
    "IngressTLS": TypeRules(
        hosts=each(host_pattern), secretName=unless_stored_fails(dns_subdomain)
    ),
    "IngressRule": TypeRules(inside={"http": _wildcard_rule}, host=_host),
    "HTTPIngressPath": TypeRules(_path_fits_its_type),
    "IngressBackend": TypeRules(exactly_one("service", "resource")),
    "IngressServiceBackend": TypeRules(name=service_name),
    "ServiceBackendPort": TypeRules(
        exactly_one("name", "number"), name=port_name, number=port_number
    ),
    "TypedLocalObjectReference": TypeRules(
        apiGroup=dns_subdomain, kind=path_segment, name=path_segment
    ),
    "IngressClass": TypeRules(metadata=named()),
    "IngressClassSpec": TypeRules(
        needs="controller", controller=all_of(domain_prefixed_path, max_bytes(250))
    ),
    "IngressClassParametersReference": TypeRules(
        only_with("namespace", "scope", "Namespace", needed=True),
        apiGroup=dns_subdomain,
        kind=path_segment,
        name=path_segment,
        scope=one_of("Cluster", "Namespace"),
        namespace=dns_label,
    ),
    "NetworkPolicy": TypeRules(metadata=named()),
    "NetworkPolicySpec": TypeRules(policyTypes=max_items(2)),
    "NetworkPolicyPort": TypeRules(_port_range, port=port, endPort=port_number),
    "NetworkPolicyPeer": TypeRules(
        at_least_one("podSelector", "namespaceSelector", "ipBlock"),
        at_most_one("ipBlock", "podSelector"),
        at_most_one("ipBlock", "namespaceSelector"),
    ),
    "IPBlock": TypeRules(
        _exceptions_lie_inside, field("except", each(kept_range)), cidr=kept_range
    ),
    "ServiceCIDR": TypeRules(metadata=named()),
    "ServiceCIDRSpec": TypeRules(
        needs="cidrs", cidrs=all_of(each(strict_range), one_of_each_family)
    ),
    "IPAddress": TypeRules(metadata=named(_canonical_address)),
    "ParentReference": TypeRules(
        group=dns_subdomain, resource=path_segment, name=path_segment, namespace=path_segment
    ),
}
