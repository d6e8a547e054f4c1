"""The spec of a PersistentVolumeClaim, which pods and StatefulSets also contain."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.amounts import positive_amount
from setonce._apiserver.builtin.validation.meta import SELECTOR_TYPES
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    flaw,
    if_set,
    missing,
    must,
    since,
    under,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import dns_label, dns_subdomain
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without

access_modes = must(
    lambda modes: "ReadWriteOncePod" not in modes or len(set(modes)) == 1,
    "cannot have ReadWriteOncePod along with another mode",
)


def _requests_storage(resources: Object) -> Iterator[Flaw]:
    size = value_at(resources, ("requests", "storage"), None)
    found = [missing()] if size is None else positive_amount(size)
    yield from under(found, "requests", "storage")


def _core_source_is_a_claim(source: Object) -> Iterator[Flaw]:
    if not source.get("apiGroup") and source.get("kind") not in (None, "PersistentVolumeClaim"):
        yield flaw("must be PersistentVolumeClaim unless apiGroup is set", "kind")


def _sources_agree(spec: Object) -> Iterator[Flaw]:
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    if source is None or reference is None:
        return
    if reference.get("namespace"):
        yield flaw("cannot be set when dataSourceRef has a namespace", "dataSource")
    elif source != without(reference, "namespace"):
        yield flaw("must be the same as dataSourceRef", "dataSource")


_source_group = if_set(unless_stored_fails(dns_subdomain))

CLAIM_TYPES: TypeTables = {
    **SELECTOR_TYPES,
    "PersistentVolumeClaimSpec": TypeRules(
        _sources_agree,
        needs="accessModes",
        accessModes=access_modes,
        storageClassName=if_set(dns_subdomain),
        volumeAttributesClassName=since(34, if_set(dns_subdomain)),
    ),
    "VolumeResourceRequirements": TypeRules(_requests_storage),
    "TypedLocalObjectReference": TypeRules(_core_source_is_a_claim, apiGroup=_source_group),
    "TypedObjectReference": TypeRules(
        _core_source_is_a_claim, apiGroup=_source_group, namespace=if_set(dns_label)
    ),
}
