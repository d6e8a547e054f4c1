"""The requests and limits of containers, and those of a whole pod."""

from collections.abc import Iterator

from setonce._apiserver.builtin.pod_parts import peak
from setonce._apiserver.builtin.validation.amounts import (
    HUGE_PAGES,
    amounts,
    can_be_overcommitted,
    container_resource,
    thousandths,
)
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    each_key,
    exactly_one,
    flaw,
    forbidden,
    missing,
    must,
    under,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import dns_label, dns_subdomain
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import Json, Object

_SIDES = ("limits", "requests")
_pod_resource = must(
    lambda name: name in ("cpu", "memory") or name.startswith(HUGE_PAGES),
    "must be cpu, memory or hugepages-SIZE",
)


def _requests_fit_limits(resources: Object) -> Iterator[Flaw]:
    limits = resources.get("limits", {})
    for name, request in resources.get("requests", {}).items():
        if name not in limits:
            if not can_be_overcommitted(name):
                yield missing("limits", name, why="and must equal the request")
        elif thousandths(request) > thousandths(limits[name]):
            yield flaw(f"must be at most its limit, which is {limits[name]}", "requests", name)
        elif thousandths(request) < thousandths(limits[name]) and not can_be_overcommitted(name):
            yield flaw(f"must equal its limit, which is {limits[name]}", "requests", name)


def _whole_pages(entry: tuple[str, Json]) -> Iterator[str]:
    size, amount = entry[0].removeprefix(HUGE_PAGES), entry[1]
    page, total = thousandths(size), -(-thousandths(amount) // 1000)
    if page <= 0 or page % 1000 or total % (page // 1000):
        yield "must be a whole number of pages, of a size such as 2Mi that ends its name"


def _huge_pages(resources: Object) -> Iterator[Flaw]:
    entries = [(side, *entry) for side in _SIDES for entry in resources.get(side, {}).items()]
    for side, name, amount in entries:
        if name.startswith(HUGE_PAGES):
            yield from under(unless_stored_fails(_whole_pages)((name, amount)), side, name)
            if not any(other in ("cpu", "memory") for _, other, _ in entries):
                yield flaw("needs a request or limit for cpu or memory beside it", side, name)


def _claimed_once(claims: list[Object]) -> Iterator[Flaw]:
    """Require that a claim is used either as a whole or by some of its requests."""
    seen: dict[str | None, set[str | None]] = {}
    for index, claim in enumerate(claims):
        earlier, request = seen.setdefault(claim.get("name"), set()), claim.get("request")
        if earlier and (request is None or not earlier.isdisjoint([None, request])):
            yield flaw("is already used by an earlier item", index, "name")
        earlier.add(request)


def overhead(entries: Object) -> Iterator[Flaw]:
    yield from under(all_of(each_key(container_resource), amounts)(entries))
    yield from (Flaw(f.message, f.path[1:]) for f in _huge_pages({"limits": entries}))


def container_resources(resources: Object) -> Iterator[Flaw]:
    for side in _SIDES:
        if any(map(container_resource, resources.get(side, ()))):
            yield from under(each_key(container_resource)(resources[side]), side)


def pod_resources(spec: Object) -> Iterator[Flaw]:
    resources = spec.get("resources")
    if not resources:
        return
    yield from forbidden(resources, "claims", "for a whole pod", "resources")
    for side in _SIDES:
        yield from under(each_key(_pod_resource)(resources.get(side, {})), "resources", side)
        for name, amount in resources.get(side, {}).items():
            is_summed = side == "requests" or name.startswith(HUGE_PAGES)
            if is_summed and peak(spec, side, name) > thousandths(amount):
                message = f"must be at least the containers' {side} together"
                yield flaw(message, "resources", side, name)
    for path, amount in values_at(spec, ("containers", EACH, "resources", "limits", EACH)):
        limit = value_at(resources, path[-2:], None)
        if limit is not None and thousandths(amount) > thousandths(limit):
            yield flaw(f"must be at most the pod's limit, which is {limit}", *path)


RESOURCE_TYPES: TypeTables = {
    "ResourceRequirements": TypeRules(
        _requests_fit_limits, _huge_pages, limits=amounts, requests=amounts, claims=_claimed_once
    ),
    "ResourceClaim": TypeRules(request=dns_label),
    "PodResourceClaim": TypeRules(
        exactly_one("resourceClaimName", "resourceClaimTemplateName"),
        name=dns_label,
        resourceClaimName=dns_subdomain,
        resourceClaimTemplateName=dns_subdomain,
    ),
}
