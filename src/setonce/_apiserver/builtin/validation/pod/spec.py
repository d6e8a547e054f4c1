"""The pod spec as a whole, and the Pod or template that holds it."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from setonce._apiserver.builtin.pod_parts import MIRROR, containers
from setonce._apiserver.builtin.validation.addresses import (
    address,
)
from setonce._apiserver.builtin.validation.meta import labels, named, template_metadata
from setonce._apiserver.builtin.validation.pod import security
from setonce._apiserver.builtin.validation.pod.containers import (
    CONTAINER_TYPES,
    containers_fit_the_pod,
    init_container,
)
from setonce._apiserver.builtin.validation.pod.environment import ENVIRONMENT_TYPES, file_sources
from setonce._apiserver.builtin.validation.pod.placement import PLACEMENT_TYPES
from setonce._apiserver.builtin.validation.pod.resources import (
    RESOURCE_TYPES,
    overhead,
    pod_resources,
)
from setonce._apiserver.builtin.validation.pod.volumes import (
    VOLUME_TYPES,
    claims_of_ephemeral_volumes,
)
from setonce._apiserver.builtin.validation.terms import (
    MAX_INT32,
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    between,
    each,
    field,
    flaw,
    forbidden,
    has,
    max_bytes,
    max_items,
    missing,
    must,
    on_create,
    under,
    unique,
    unless_stored_fails,
    until,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    dns_subdomain,
    matching,
    qualified_name,
)
from setonce._fields.paths import EACH, values_at
from setonce._fields.values import Object

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_SEARCH_PART = "_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?"

_any_search_domain = matching(
    rf"\.|(?=.{{1,253}}\.?$){_SEARCH_PART}(\.{_SEARCH_PART})*\.?",
    "dot-separated parts of lower-case letters, digits, '-' and '_'",
)
_search_domain = all_of(
    until(32, unless_stored_fails(lambda text: dns_subdomain(text.removesuffix(".")))),
    _any_search_domain,
)
_deletion_cost = unless_stored_fails(
    must(
        lambda text: (
            re.fullmatch("0|-[0-9]{1,10}|[1-9][0-9]{0,9}", text)
            and -MAX_INT32 - 1 <= int(text) <= MAX_INT32
        ),
        "must be a 32-bit whole number, without '+' or leading zeros",
    )
)


def _own_name_servers(spec: Object) -> Iterator[Flaw]:
    if spec.get("dnsPolicy") == "None" and "nameservers" not in spec.get("dnsConfig", ()):
        yield missing("dnsConfig", "nameservers", why="when dnsPolicy is None")


def _overridden_hostname(spec: Object) -> Iterator[Flaw]:
    for name in ("hostNetwork", "setHostnameAsFQDN") if "hostnameOverride" in spec else ():
        if spec.get(name):
            yield flaw(f"cannot be set when {name} is true", "hostnameOverride")


def _list_of_objects(text: str) -> Iterator[str]:
    try:
        msgspec.json.decode(text or "null", type=list[Object | None] | None)
    except msgspec.DecodeError:
        yield "must be a JSON list of tolerations"


def _annotations(pod: Object) -> Iterator[Flaw]:
    annotations, path = pod.get("metadata", {}).get("annotations"), ("metadata", "annotations")
    if not annotations:
        return
    tests = all_of(field(_DELETION_COST, _deletion_cost), field(_TOLERATIONS, _list_of_objects))
    yield from under(tests(annotations), *path)
    if MIRROR in annotations and "nodeName" not in pod["spec"]:
        yield flaw("can be set only along with nodeName", *path, MIRROR)
    yield from security.profile_annotations(pod)


def _as_first_written(pod: Object) -> Iterator[Flaw]:
    """Run the checks that apply to a template, and to a Pod when it is created."""
    why = "except through the ephemeralcontainers subresource of a running Pod"
    yield from forbidden(pod.get("spec", {}), "ephemeralContainers", why, "spec")
    if "annotations" in pod.get("metadata", ()):
        yield from security.profiles_match_annotations(pod)


def _runnable(spec: Object) -> Iterator[Flaw]:
    """Check a Pod's images. A template is exempt, since something else may still fix them."""
    for place, container in containers(spec):
        if (image := container.get("image", "")) != image.strip():
            yield flaw("cannot have white space around it", *place, "image")
    for path, image in values_at(spec, ("volumes", EACH, "image")):
        yield from under(has("reference")(image), *path)


def _mirror_pod_claims_nothing(pod: Object) -> Iterable[Flaw]:
    is_mirror = MIRROR in pod["metadata"].get("annotations", ())
    why = f"in a mirror Pod, which has the annotation {MIRROR}"
    return forbidden(pod["spec"], "resourceClaims", why, "spec") if is_mirror else ()


def _gated_pod_has_no_node(spec: Object) -> Iterable[Flaw]:
    is_gated = "schedulingGates" in spec
    return forbidden(spec, "nodeName", "while there are schedulingGates") if is_gated else ()


POD_TYPES: TypeTables = {
    **CONTAINER_TYPES,
    **ENVIRONMENT_TYPES,
    **PLACEMENT_TYPES,
    **RESOURCE_TYPES,
    **VOLUME_TYPES,
    **security.SECURITY_TYPES,
    "Pod": TypeRules(
        _annotations,
        on_create(_as_first_written),
        claims_of_ephemeral_volumes,
        _mirror_pod_claims_nothing,
        metadata=named(),
        spec=all_of(_runnable, on_create(_gated_pod_has_no_node)),
    ),
    "PodTemplate": TypeRules(metadata=named()),
    "PodTemplateSpec": TypeRules(_annotations, _as_first_written, metadata=template_metadata),
    "PodSpec": TypeRules(
        containers_fit_the_pod,
        pod_resources,
        file_sources,
        security.host_namespaces,
        security.host_processes,
        security.operating_system,
        _own_name_servers,
        _overridden_hostname,
        skips="ephemeralContainers",
        activeDeadlineSeconds=between(1, MAX_INT32),
        hostname=dns_label,
        hostnameOverride=all_of(max_bytes(64), dns_subdomain),
        initContainers=each(init_container),
        nodeName=dns_subdomain,
        nodeSelector=labels,
        overhead=overhead,
        priorityClassName=dns_subdomain,
        resourceClaims=unique("name"),
        runtimeClassName=dns_subdomain,
        schedulingGates=unique("name"),
        serviceAccountName=dns_subdomain,
        subdomain=dns_label,
        topologySpreadConstraints=unique("topologyKey", "whenUnsatisfiable"),
        volumes=unique("name"),
    ),
    "PodDNSConfig": TypeRules(
        nameservers=all_of(max_items(3), each(address)),
        searches=all_of(
            max_items(32),
            each(_search_domain),
            must(lambda all: len(" ".join(all)) <= 2048, "can have only 2048 characters in all"),
        ),
    ),
    "PodDNSConfigOption": TypeRules(needs="name"),
    "HostAlias": TypeRules(ip=address, hostnames=each(dns_subdomain)),
    "PodReadinessGate": TypeRules(conditionType=qualified_name),
}
