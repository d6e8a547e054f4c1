"""Namespace, ResourceQuota and LimitRange."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from setonce._apiserver.builtin.validation.amounts import (
    amounts,
    any_resource,
    can_be_overcommitted,
    container_resource,
    is_standard_in_quota,
    quota_resource,
    thousandths,
)
from setonce._apiserver.builtin.validation.meta import finalizer, named, values_fit_the_operator
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    each,
    each_key,
    field,
    flaw,
    forbidden,
    listed,
    missing,
    on_create,
    one_of,
    under,
    unique,
)
from setonce._apiserver.builtin.validation.texts import dns_label, qualified_name
from setonce._fields.paths import EACH, FieldPath, values_at
from setonce._fields.values import Object

_COMPUTE = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
# The standard resources that a quota can limit in each scope; in any other, pods and _COMPUTE.
_IN_SCOPE = {
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
}
_OPPOSITES = {"NotBestEffort": "BestEffort", "NotTerminating": "Terminating"}
_WITH_VALUES = ("PriorityClass", "VolumeAttributesClass")
_RISING = ("min", "defaultRequest", "default", "max")
_RATIO = "maxLimitRequestRatio"


def _scopes(spec: Object) -> Iterator[Flaw]:
    patterns: list[FieldPath] = [
        ("scopes", EACH),
        ("scopeSelector", "matchExpressions", EACH, "scopeName"),
    ]
    for pattern in patterns:
        scopes = dict(values_at(spec, pattern))
        for path, scope in scopes.items():
            if _OPPOSITES.get(scope) in scopes.values():
                yield flaw(f"cannot be used along with {_OPPOSITES[scope]}", *path)
            allowed = _IN_SCOPE.get(scope, ("pods", *_COMPUTE))
            for name in filter(is_standard_in_quota, spec.get("hard", ())):
                if name not in allowed:
                    message = f"is not in the scope {scope}, which has {listed(allowed, 'and')}"
                    yield flaw(message, "hard", name)


def _scope_operator(requirement: Object) -> Iterable[str | Flaw]:
    has_values = requirement.get("scopeName") in _WITH_VALUES
    return () if has_values else field("operator", one_of("Exists"))(requirement)


def _limit_type(name: str) -> Iterable[str | Flaw]:
    standard = one_of("Container", "Pod", "PersistentVolumeClaim")
    return qualified_name(name) if "/" in name else standard(name)


def _limited_resources(item: Object) -> Iterator[Flaw]:
    kind = item.get("type")
    test = each_key(container_resource if kind in ("Pod", "Container") else any_resource)
    for name in (*_RISING, _RATIO):
        yield from under(field(name, test)(item))
    if kind == "Pod":
        yield from forbidden(item, "default defaultRequest", "when type is Pod")
    if kind == "PersistentVolumeClaim" and "storage" not in item.get("min", {}) | item.get(
        "max", {}
    ):
        yield missing("max", "storage", why="for a claim, unless min has storage")


def _limits_rise(item: Object) -> Iterator[Flaw]:
    for low, high in combinations(_RISING, 2):
        for name, amount in item.get(low, {}).items():
            bound = item.get(high, {}).get(name, amount)
            must_equal = (low, high) == _RISING[1:3] and not can_be_overcommitted(name)
            if thousandths(amount) > thousandths(bound):
                yield flaw(f"must be at most {high}, which is {bound}", low, name)
            elif must_equal and thousandths(amount) < thousandths(bound):
                yield flaw(f"must equal default, which is {bound}", low, name)


def _ratios(item: Object) -> Iterator[Flaw]:
    for name, ratio in item.get(_RATIO, {}).items():
        least, most = (thousandths(item.get(side, {}).get(name, 0)) for side in ("min", "max"))
        if thousandths(ratio) < 1000:
            yield flaw("must be at least 1", _RATIO, name)
        elif least and name in item.get("max", ()) and thousandths(ratio) / 1000 > most / least:
            yield flaw(
                f"must be at most max divided by min, which is {most / least:g}", _RATIO, name
            )


NAMESPACE_TYPES: TypeTables = {
    "Namespace": TypeRules(metadata=named(dns_label)),
    "NamespaceSpec": TypeRules(finalizers=on_create(each(all_of(qualified_name, finalizer)))),
    "ResourceQuota": TypeRules(metadata=named()),
    "ResourceQuotaSpec": TypeRules(_scopes, hard=all_of(each_key(quota_resource), amounts)),
    "ScopedResourceSelectorRequirement": TypeRules(_scope_operator, values_fit_the_operator),
    "LimitRange": TypeRules(metadata=named()),
    "LimitRangeSpec": TypeRules(waives="limits", limits=unique("type")),
    "LimitRangeItem": TypeRules(_limited_resources, _limits_rise, _ratios, type=_limit_type),
}
