"""The kinds that set a cluster up: nodes, classes of pods, leases, APIs and flow control."""

from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.validation.addresses import (
    address_range,
    one_of_each_family,
)
from setonce._apiserver.builtin.validation.kinds.records import micro_time
from setonce._apiserver.builtin.validation.meta import generated_name, labels, named
from setonce._apiserver.builtin.validation.pod.placement import TOLERATION_TYPES
from setonce._apiserver.builtin.validation.pod.resources import overhead
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    at_least_one,
    at_most,
    between,
    each,
    flaw,
    forbidden,
    missing,
    not_negative,
    one_of,
    only_with,
    positive,
    under,
    unique,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    dns_subdomain,
    label_value,
    matching,
    path_segment,
    port_number,
    qualified_name,
    rfc1035_label,
)
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without

_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_FLOW_VERBS = ("get", "list", "create", "update", "delete", "deletecollection", "patch", "watch")


def _priority(priority_class: Object) -> Iterator[Flaw]:
    name, value = generated_name(priority_class["metadata"]), priority_class.get("value", 0)
    if not name.startswith("system-"):
        yield from under(at_most(1_000_000_000)(value), "value")
    elif _SYSTEM_PRIORITIES.get(name) != value or "globalDefault" in priority_class:
        yield flaw("cannot start with system-, which is kept for Kubernetes", "metadata", "name")


def _distinct_tolerations(tolerations: list[Object]) -> Iterable[str | Flaw]:
    return unique()([without(toleration, "tolerationSeconds") for toleration in tolerations])


def _api_service(service: Object) -> Iterator[Flaw]:
    spec = service.get("spec", {})
    name = f"{spec.get('version', '')}.{spec.get('group', '')}"
    if service["metadata"].get("name") != name:
        yield flaw(f"must be the version and the group, {name}", "metadata", "name")


def _api_backend(spec: Object) -> Iterator[Flaw]:
    if "group" not in spec and spec.get("version") != "v1":
        yield missing("group")
    if "service" not in spec:
        yield from forbidden(spec, "caBundle insecureSkipTLSVerify", "without a service")
    elif spec.get("caBundle"):
        yield from forbidden(spec, "insecureSkipTLSVerify", "along with caBundle")


def _star_or(test: ValueTest = lambda _: ()) -> ValueTest:
    def tested(items: list[str]) -> Iterable[str | Flaw]:
        if "*" not in items:
            return each(test)(items)
        return ["cannot have other entries beside '*'"] if items[1:] else ()

    return tested


def _hands_can_be_dealt(queuing: Object) -> Iterator[Flaw]:
    if queuing["handSize"] > queuing["queues"]:
        yield flaw(f"must be at most queues, which is {queuing['queues']}", "handSize")
    elif queuing["queues"] > 1 and queuing["queues"] ** min(queuing["handSize"], 61) > 2**60:
        yield flaw("is too large for this many queues; a hand can take 60 bits", "handSize")


def _only_exempt_is_exempt(level: Object) -> Iterator[Flaw]:
    if (level["metadata"].get("name") == "exempt") != (
        value_at(level, ("spec", "type")) == "Exempt"
    ):
        yield flaw("must be Exempt for the level named exempt, and only for it", "spec", "type")


def _only_exempt_comes_first(schema: Object) -> Iterator[Flaw]:
    if schema["spec"]["matchingPrecedence"] == 1 and schema["metadata"].get("name") != "exempt":
        yield flaw("can be 1 only in the schema named exempt", "spec", "matchingPrecedence")


_flow_verbs = _star_or(one_of(*_FLOW_VERBS, "proxy"))
_url_path = matching(r"/|(?!.*//)/[^ *]*((?<=/)\*)?", "a path such as /healthz or /healthz/*")

CLUSTER_TYPES: TypeTables = {
    **TOLERATION_TYPES,
    "Node": TypeRules(metadata=named()),
    "NodeSpec": TypeRules(
        taints=unique("key", "effect"), podCIDRs=all_of(each(address_range), one_of_each_family)
    ),
    "Taint": TypeRules(key=qualified_name, value=label_value),
    "PriorityClass": TypeRules(_priority, metadata=named()),
    "RuntimeClass": TypeRules(
        metadata=named(any_finalizer=True),
        handler=dns_label,
    ),
    "Overhead": TypeRules(podFixed=overhead),
    "Scheduling": TypeRules(nodeSelector=labels, tolerations=_distinct_tolerations),
    "Lease": TypeRules(metadata=named(any_finalizer=True)),
    "LeaseSpec": TypeRules(
        leaseDurationSeconds=positive,
        leaseTransitions=not_negative,
        acquireTime=micro_time,
        renewTime=micro_time,
    ),
    "StorageVersionMigration": TypeRules(metadata=named()),
    "GroupResource": TypeRules(waives="group"),
    "APIService": TypeRules(_api_service, metadata=named(path_segment, any_finalizer=True)),
    "APIServiceSpec": TypeRules(
        _api_backend,
        needs="version",
        group=dns_subdomain,
        version=rfc1035_label,
        groupPriorityMinimum=between(1, 20000),
        versionPriority=between(1, 1000),
    ),
    "ServiceReference": TypeRules(needs="namespace name", port=port_number),
    "FlowSchema": TypeRules(_only_exempt_comes_first, metadata=named()),
    "FlowSchemaSpec": TypeRules(matchingPrecedence=between(1, 10000)),
    "FlowDistinguisherMethod": TypeRules(type=one_of("ByUser", "ByNamespace")),
    "PriorityLevelConfigurationReference": TypeRules(name=dns_subdomain),
    "PolicyRulesWithSubjects": TypeRules(at_least_one("resourceRules", "nonResourceRules")),
    "Subject": TypeRules(
        only_with("user", "kind", "User", needed=True),
        only_with("group", "kind", "Group", needed=True),
        only_with("serviceAccount", "kind", "ServiceAccount", needed=True),
        kind=one_of("User", "Group", "ServiceAccount"),
    ),
    "ServiceAccountSubject": TypeRules(
        name=lambda name: () if name == "*" else dns_subdomain(name), namespace=dns_label
    ),
    "ResourcePolicyRule": TypeRules(
        at_least_one("namespaces", "clusterScope"),
        verbs=_flow_verbs,
        apiGroups=_star_or(),
        resources=_star_or(),
        namespaces=_star_or(dns_label),
    ),
    "NonResourcePolicyRule": TypeRules(verbs=_flow_verbs, nonResourceURLs=_star_or(_url_path)),
    "PriorityLevelConfiguration": TypeRules(_only_exempt_is_exempt, metadata=named()),
    "PriorityLevelConfigurationSpec": TypeRules(
        only_with("limited", "type", "Limited", needed=True),
        only_with("exempt", "type", "Exempt"),
        type=one_of("Limited", "Exempt"),
    ),
    "LimitedPriorityLevelConfiguration": TypeRules(
        nominalConcurrencyShares=not_negative,
        lendablePercent=between(0, 100),
        borrowingLimitPercent=not_negative,
    ),
    "LimitResponse": TypeRules(
        only_with("queuing", "type", "Queue", needed=True), type=one_of("Queue", "Reject")
    ),
    "QueuingConfiguration": TypeRules(
        _hands_can_be_dealt,
        queues=between(1, 10_000_000),
        handSize=positive,
        queueLengthLimit=positive,
    ),
}
