"""PersistentVolume, PersistentVolumeClaim, their classes, and the CSI kinds."""

import posixpath
from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.validation.amounts import no_negative_amount, positive_amount
from setonce._apiserver.builtin.validation.claims import CLAIM_TYPES, access_modes
from setonce._apiserver.builtin.validation.disks import DISK_TYPES, SHARED_SOURCES, initiator_fits
from setonce._apiserver.builtin.validation.meta import generated_name, named
from setonce._apiserver.builtin.validation.pod.placement import NODE_SELECTOR_TYPES
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    at_least,
    at_least_one,
    at_most_one,
    between,
    each,
    each_key,
    exactly_one,
    field,
    flaw,
    forbidden,
    has,
    if_set,
    max_bytes,
    max_items,
    missing,
    must,
    not_empty,
    not_negative,
    on_create,
    one_of,
    repeats,
    since,
    under,
    unique,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_subdomain,
    driver_name,
    in_any_case,
    qualified_name,
)
from setonce._fields.paths import value_at
from setonce._fields.values import Object, canonical

_SOURCES = (*SHARED_SOURCES, "local")
# The server counts a flexVolume without looking at the sources that it has met before it.
_AFTER_FLEX = (
    *("flexVolume", "azureFile", "vsphereVolume", "photonPersistentDisk", "portworxVolume"),
    *("azureDisk", "scaleIO", "local", "storageos", "csi"),
)
_MAX_PARAMETER_BYTES = 256 * 1024


def _source_fits(spec: Object) -> Iterator[Flaw]:
    if "local" in spec and "nodeAffinity" not in spec:
        yield missing("nodeAffinity", why="for a local volume")
    is_root = posixpath.normpath(f"{value_at(spec, ('hostPath', 'path'), '.')}") in ("/", "//")
    if is_root and spec.get("persistentVolumeReclaimPolicy") == "Recycle":
        yield flaw("cannot be Recycle for the hostPath /", "persistentVolumeReclaimPolicy")


def _attributes_class(spec: Object) -> Iterator[Flaw]:
    if "volumeAttributesClassName" in spec:
        yield from under(
            dns_subdomain(spec["volumeAttributesClassName"]), "volumeAttributesClassName"
        )
        if "csi" not in spec:
            yield flaw("can be set only for a csi volume", "volumeAttributesClassName")


def _inline_volume(spec: Object) -> Iterator[Flaw]:
    names = "claimRef capacity nodeAffinity storageClassName"
    yield from forbidden(spec, names, "for an inline volume")
    yield from under(has("csi")(spec))
    yield from under(field("persistentVolumeReclaimPolicy", one_of("Retain"))(spec))
    yield from under(field("volumeMode", one_of("Filesystem"))(spec))


def _distinct_topologies(terms: list[Object]) -> Iterator[Flaw]:
    def key(term: Object) -> bytes:
        entries = term.get("matchLabelExpressions", ())
        return canonical({e.get("key", ""): sorted(set(e.get("values", ()))) for e in entries})

    return repeats((((index,), key(term)) for index, term in enumerate(terms)), "labels")


def _tokens_for_secrets(spec: Object) -> Iterable[Flaw]:
    if "tokenRequests" in spec:
        return ()
    return forbidden(spec, "serviceAccountTokenInSecrets", "without tokenRequests")


_capacity = all_of(has("storage"), each_key(one_of("storage")), each(positive_amount))
_parameters = all_of(
    max_items(512),
    each_key(not_empty),
    must(
        lambda entries: (
            len("".join([*entries, *entries.values()]).encode()) <= _MAX_PARAMETER_BYTES
        ),
        f"can have at most {_MAX_PARAMETER_BYTES} bytes in all",
    ),
)

STORAGE_TYPES: TypeTables = {
    **DISK_TYPES,
    **CLAIM_TYPES,
    **NODE_SELECTOR_TYPES,
    "PersistentVolumeClaim": TypeRules(metadata=named()),
    "PersistentVolume": TypeRules(
        lambda pv: under(initiator_fits(generated_name(pv["metadata"]), pv["spec"]), "spec"),
        metadata=named(),
        spec=all_of(has("capacity"), since(34, _attributes_class)),
    ),
    "PersistentVolumeSpec": TypeRules(
        at_least_one(*_SOURCES),
        at_most_one(*(name for name in _SOURCES if name != "flexVolume")),
        at_most_one(*_AFTER_FLEX),
        _source_fits,
        needs="accessModes",
        accessModes=access_modes,
        capacity=_capacity,
        storageClassName=dns_subdomain,
    ),
    "VolumeNodeAffinity": TypeRules(needs="required"),
    "StorageClass": TypeRules(
        skips="reclaimPolicy",
        metadata=named(),
        provisioner=in_any_case(qualified_name),
        parameters=_parameters,
        reclaimPolicy=if_set(one_of("Delete", "Retain")),
        allowedTopologies=_distinct_topologies,
    ),
    "TopologySelectorTerm": TypeRules(
        needs="matchLabelExpressions", matchLabelExpressions=unique("key")
    ),
    "TopologySelectorLabelRequirement": TypeRules(key=qualified_name, values=unique()),
    "VolumeAttributesClass": TypeRules(
        needs="parameters",
        metadata=named(),
        driverName=in_any_case(qualified_name),
        parameters=_parameters,
    ),
    "VolumeAttachment": TypeRules(metadata=named()),
    "VolumeAttachmentSpec": TypeRules(attacher=on_create(driver_name), nodeName=dns_subdomain),
    "VolumeAttachmentSource": TypeRules(
        exactly_one("persistentVolumeName", "inlineVolumeSpec"),
        persistentVolumeName=dns_subdomain,
        inlineVolumeSpec=_inline_volume,
    ),
    "CSIDriver": TypeRules(metadata=named()),
    "CSIDriverSpec": TypeRules(
        _tokens_for_secrets,
        fsGroupPolicy=one_of("ReadWriteOnceWithFSType", "File", "None"),
        volumeLifecycleModes=each(one_of("Persistent", "Ephemeral")),
        tokenRequests=lambda requests: repeats(
            (((i, "audience"), r.get("audience")) for i, r in enumerate(requests)), "audience"
        ),
        nodeAllocatableUpdatePeriodSeconds=at_least(10),
    ),
    "TokenRequest": TypeRules(waives="audience", expirationSeconds=between(600, 2**32)),
    "CSINode": TypeRules(metadata=named()),
    "CSINodeSpec": TypeRules(waives="drivers", drivers=unique("name")),
    "CSINodeDriver": TypeRules(
        name=driver_name,
        nodeID=max_bytes(256),
        topologyKeys=all_of(unique(), each(qualified_name)),
    ),
    "VolumeNodeResources": TypeRules(count=not_negative),
    "CSIStorageCapacity": TypeRules(
        metadata=named(), storageClassName=dns_subdomain, capacity=no_negative_amount
    ),
}
