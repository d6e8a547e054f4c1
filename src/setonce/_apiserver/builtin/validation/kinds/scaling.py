"""HorizontalPodAutoscaler and PodDisruptionBudget."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.amounts import (
    container_resource,
    no_negative_amount,
    positive_amount,
)
from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES, named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    at_least_one,
    at_most_one,
    between,
    exactly_one,
    flaw,
    has,
    must,
    not_empty,
    one_of,
    only_with,
    positive,
    since,
    unless_stored_has,
)
from setonce._apiserver.builtin.validation.texts import count_or_share, dns_label, path_segment
from setonce._fields.values import Object

_SOURCES = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}


def _replica_bounds(spec: Object) -> Iterator[Flaw]:
    least = spec.get("minReplicas", 1)
    if 0 < spec.get("maxReplicas", 0) < least:
        yield flaw(f"must be at least minReplicas, which is {least}", "maxReplicas")
    if least < 0:
        yield flaw("must be at least 1", "minReplicas")
    elif least == 0:
        yield flaw(
            "must be at least 1 unless the cluster has HPAScaleToZero on", "minReplicas"
        ).provided(Proviso(until=36, grace="zero"))
        if not any(
            metric.get("type") in ("Object", "External") for metric in spec.get("metrics", ())
        ):
            yield flaw("can be 0 only with an Object or External metric", "minReplicas")


def _names_its_group(target: Object) -> Iterator[Flaw]:
    group, slash, _ = target.get("apiVersion", "").partition("/")
    if not (group and slash) and target.get("kind") != "ReplicationController":
        yield flaw("must have the target's API group, as in apps/v1", "apiVersion")


_api_version = must(lambda text: text.count("/") < 2, "must be VERSION or GROUP/VERSION")
_share_or_amount = exactly_one("averageUtilization", "averageValue")

AUTOSCALER_TYPES: TypeTables = {
    "HorizontalPodAutoscaler": TypeRules(metadata=named()),
    "HorizontalPodAutoscalerSpec": TypeRules(
        _replica_bounds,
        maxReplicas=positive,
        scaleTargetRef=since(34, unless_stored_has(_names_its_group)),
        targetCPUUtilizationPercentage=positive,
    ),
    "CrossVersionObjectReference": TypeRules(
        kind=path_segment, name=path_segment, apiVersion=since(34, unless_stored_has(_api_version))
    ),
    "MetricSpec": TypeRules(
        *(only_with(name, "type", kind, needed=True) for kind, name in _SOURCES.items()),
        type=one_of(*_SOURCES),
    ),
    "ResourceMetricSource": TypeRules(target=_share_or_amount),
    "ContainerResourceMetricSource": TypeRules(
        name=container_resource, container=dns_label, target=_share_or_amount
    ),
    "PodsMetricSource": TypeRules(target=has("averageValue")),
    "ObjectMetricSource": TypeRules(target=at_least_one("value", "averageValue")),
    "ExternalMetricSource": TypeRules(target=exactly_one("value", "averageValue")),
    "MetricIdentifier": TypeRules(skips="selector", name=path_segment),
    "MetricTarget": TypeRules(
        type=one_of("Utilization", "Value", "AverageValue"),
        value=positive_amount,
        averageValue=positive_amount,
        averageUtilization=positive,
    ),
    "HPAScalingRules": TypeRules(
        stabilizationWindowSeconds=between(0, 3600),
        selectPolicy=one_of("Max", "Min", "Disabled"),
        policies=not_empty,
        tolerance=no_negative_amount,
    ),
    "HPAScalingPolicy": TypeRules(
        type=one_of("Pods", "Percent"), value=positive, periodSeconds=between(1, 1800)
    ),
}
BUDGET_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    "PodDisruptionBudget": TypeRules(metadata=named(path_segment, any_finalizer=True)),
    "PodDisruptionBudgetSpec": TypeRules(
        at_most_one("minAvailable", "maxUnavailable"),
        minAvailable=count_or_share,
        maxUnavailable=count_or_share,
    ),
}
