"""ResourceClaim, ResourceClaimTemplate, DeviceClass and ResourceSlice, apart from their CEL."""

import re
from collections.abc import Iterator

from setonce._apiserver.builtin.validation.amounts import is_extended
from setonce._apiserver.builtin.validation.meta import bare_metadata, named
from setonce._apiserver.builtin.validation.pod.placement import NODE_SELECTOR_TYPES
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    ValueTest,
    all_of,
    at_least_one,
    at_most_one,
    each_key,
    exactly_one,
    field,
    flaw,
    max_bytes,
    max_items,
    must,
    not_negative,
    one_of,
    only_with,
    positive,
    since,
    unique,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    dns_subdomain,
    driver_name,
    label_value,
    matching,
    qualified_name,
)
from setonce._fields.paths import EACH, values_at
from setonce._fields.values import Object

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]{0,31}"


def _attribute_name(name: str) -> Iterator[str]:
    domain, slash, identifier = name.rpartition("/")
    if not re.fullmatch(_IDENTIFIER, identifier) or (slash and driver_name(domain)):
        yield "must be a C identifier of at most 32 characters, after an optional DOMAIN/"


def _named_requests_exist(claim: Object) -> Iterator[Flaw]:
    known = []
    for request in claim.get("requests", ()):
        known.append(request.get("name"))
        known += [
            f"{request.get('name')}/{sub.get('name')}" for sub in request.get("firstAvailable", ())
        ]
    for name in "constraints", "config":
        for path, wanted in values_at(claim, (name, EACH, "requests", EACH)):
            if wanted not in known:
                yield flaw("must name one of the claim's requests", *path)


_some = max_items(32)
_full_attribute_name = all_of(_attribute_name, must(lambda name: "/" in name, "needs a DOMAIN/"))


def _request(*rules: ValueTest) -> TypeRules:
    return TypeRules(
        *rules,
        only_with("count", "allocationMode", "ExactCount"),
        deviceClassName=dns_subdomain,
        allocationMode=one_of("ExactCount", "All"),
        count=positive,
        selectors=_some,
        tolerations=max_items(16),
    )


_NUMBER = "(0|[1-9][0-9]*)"
_PRERELEASE = f"({_NUMBER}|[0-9]*[-A-Za-z][-0-9A-Za-z]*)"
_semantic_version = matching(
    rf"{_NUMBER}(\.{_NUMBER}){{2}}(-{_PRERELEASE}(\.{_PRERELEASE})*)?"
    r"(\+[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*)?",
    "a semantic version, such as 1.2.3",
)

DEVICE_TYPES: TypeTables = {
    **NODE_SELECTOR_TYPES,
    "ResourceClaim": TypeRules(metadata=named()),
    "ResourceClaimTemplate": TypeRules(metadata=named()),
    "ResourceClaimTemplateSpec": TypeRules(metadata=bare_metadata),
    "DeviceClaim": TypeRules(
        _named_requests_exist,
        requests=all_of(_some, unique("name")),
        constraints=_some,
        config=_some,
    ),
    "DeviceRequest": TypeRules(
        exactly_one("exactly", "firstAvailable"),
        name=dns_label,
        firstAvailable=all_of(max_items(8), unique("name")),
    ),
    "ExactDeviceRequest": _request(),
    "DeviceSubRequest": _request(field("name", dns_label)),
    "DeviceToleration": TypeRules(
        only_with("value", "operator", "Equal"), key=qualified_name, value=label_value
    ),
    "DeviceSelector": TypeRules(needs="cel"),
    "CELDeviceSelector": TypeRules(expression=max_bytes(10 * 1024)),
    "DeviceConstraint": TypeRules(
        at_least_one("matchAttribute", "distinctAttribute"),
        since(36, at_most_one("matchAttribute", "distinctAttribute")),
        requests=all_of(_some, unique()),
        matchAttribute=_full_attribute_name,
        distinctAttribute=_full_attribute_name,
    ),
    "DeviceClaimConfiguration": TypeRules(needs="opaque", requests=all_of(_some, unique())),
    "DeviceClassConfiguration": TypeRules(needs="opaque"),
    "OpaqueDeviceConfiguration": TypeRules(
        driver=driver_name, parameters=must(lambda value: isinstance(value, dict), "must be a map")
    ),
    "DeviceClass": TypeRules(metadata=named()),
    "DeviceClassSpec": TypeRules(
        selectors=_some,
        config=_some,
        extendedResourceName=must(is_extended, "must have a domain, as in example.com/gpu"),
    ),
    "ResourceSlice": TypeRules(metadata=named()),
    "ResourceSliceSpec": TypeRules(
        exactly_one("nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"),
        since(36, at_most_one("sharedCounters", "devices")),
        driver=driver_name,
        nodeName=dns_subdomain,
        allNodes=must(bool, "must be true, or be left out"),
        nodeSelector=field("nodeSelectorTerms", max_items(1)),
        devices=all_of(max_items(128), unique("name")),
    ),
    "ResourcePool": TypeRules(
        name=all_of(
            max_bytes(253), lambda name: [p for s in name.split("/") for p in dns_subdomain(s)]
        ),
        generation=not_negative,
        resourceSliceCount=positive,
    ),
    "Device": TypeRules(
        name=dns_label, attributes=each_key(_attribute_name), capacity=each_key(_attribute_name)
    ),
    "DeviceAttribute": TypeRules(
        exactly_one("int", "bool", "string", "version", "ints", "bools", "strings", "versions"),
        string=max_bytes(64),
        version=all_of(max_bytes(64), _semantic_version),
    ),
    "DeviceTaintRule": TypeRules(metadata=named()),
    "DeviceTaint": TypeRules(key=qualified_name, value=label_value),
    "DeviceCapacity": TypeRules(waives="value"),
}
