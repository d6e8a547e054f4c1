"""The sources of storage that a pod's volumes and a PersistentVolume have in common."""

from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    between,
    each_key,
    exactly_one,
    field,
    flaw,
    has,
    max_bytes,
    missing,
    must,
    not_empty,
)
from setonce._apiserver.builtin.validation.texts import (
    absolute_path,
    dns_label,
    dns_subdomain,
    driver_name,
    matching,
    without_backsteps,
)
from setonce._fields.values import Object

SHARED_SOURCES = (
    *("csi", "hostPath", "nfs", "iscsi", "fc", "awsElasticBlockStore", "azureDisk", "azureFile"),
    *("cephfs", "cinder", "flexVolume", "flocker", "gcePersistentDisk", "glusterfs", "rbd"),
    *("photonPersistentDisk", "portworxVolume", "quobyte", "scaleIO", "storageos", "vsphereVolume"),
)

_byte = between(0, 255)
_iscsi_name = matching(
    r"(?=iqn).*iqn\.[0-9]{4}-[0-9]{2}\.[-.a-zA-Z0-9]+:[^,;*&$|\s]+"
    r"|eui.[a-zA-Z0-9]{16}|naa.[a-zA-Z0-9]{32}",
    "an iSCSI name, such as iqn.2001-04.com.example:storage, or start with eui or naa",
)
_HOST_AND_PORT = r"(\[[^][,]*]|[^][:,]*):[^][:,]*"
_secret = has("name")
_namespaced_secret = has("name", "namespace")
_csi_secret = all_of(
    _namespaced_secret, field("name", dns_subdomain), field("namespace", dns_label)
)
_unreserved = must(
    lambda key: not f".{key.partition('/')[0].lower()}".endswith((".kubernetes.io", ".k8s.io")),
    "cannot be in the domains kubernetes.io and k8s.io",
)


def _chap_has_a_secret(iscsi: Object) -> Iterator[Flaw]:
    if ("chapAuthDiscovery" in iscsi or "chapAuthSession" in iscsi) and "secretRef" not in iscsi:
        yield missing("secretRef", why="for CHAP authentication")


def initiator_fits(name: str, volume: Object) -> Iterator[Flaw]:
    iscsi = volume.get("iscsi", {})
    if "initiatorName" in iscsi and len(f"{name}:{iscsi.get('targetPortal', '')}") > 64:
        message = "and the volume's name can have only 63 characters together, given initiatorName"
        yield flaw(message, "iscsi", "targetPortal")


def _targets_have_a_lun(fc: Object) -> Iterable[str | Flaw]:
    return all_of(has("lun"), field("lun", _byte))(fc) if "targetWWNs" in fc else ()


def _azure_uri(disk: Object) -> Iterator[Flaw]:
    start = "/subscriptions/" if disk.get("kind") == "Managed" else "https://"
    if not disk.get("diskURI", start).startswith(start):
        yield flaw(f"must start with {start} when kind is {disk.get('kind')}", "diskURI")


_FLEX = TypeRules(options=each_key(_unreserved))
_SCALE_IO = TypeRules(needs="volumeName", waives="secretRef")

DISK_TYPES: TypeTables = {
    "AWSElasticBlockStoreVolumeSource": TypeRules(partition=_byte),
    "AzureDiskVolumeSource": TypeRules(_azure_uri),
    "AzureFilePersistentVolumeSource": TypeRules(secretNamespace=not_empty),
    "CinderVolumeSource": TypeRules(secretRef=_secret),
    "CinderPersistentVolumeSource": TypeRules(secretRef=_namespaced_secret),
    "CSIVolumeSource": TypeRules(
        driver=driver_name, nodePublishSecretRef=all_of(_secret, field("name", dns_subdomain))
    ),
    "CSIPersistentVolumeSource": TypeRules(
        driver=driver_name,
        controllerPublishSecretRef=_csi_secret,
        controllerExpandSecretRef=_csi_secret,
        nodePublishSecretRef=_csi_secret,
        nodeExpandSecretRef=_csi_secret,
    ),
    "FCVolumeSource": TypeRules(exactly_one("targetWWNs", "wwids"), _targets_have_a_lun),
    "FlexVolumeSource": _FLEX,
    "FlexPersistentVolumeSource": _FLEX,
    "FlockerVolumeSource": TypeRules(
        exactly_one("datasetName", "datasetUUID"),
        datasetName=matching("[^/]*", "a name without '/'"),
    ),
    "GCEPersistentDiskVolumeSource": TypeRules(partition=_byte),
    "GlusterfsPersistentVolumeSource": TypeRules(endpointsNamespace=dns_label),
    "HostPathVolumeSource": TypeRules(path=without_backsteps),
    "ISCSIVolumeSource": TypeRules(
        _chap_has_a_secret, iqn=_iscsi_name, initiatorName=_iscsi_name, lun=_byte
    ),
    "ISCSIPersistentVolumeSource": TypeRules(
        _chap_has_a_secret, iqn=_iscsi_name, initiatorName=_iscsi_name, lun=_byte, secretRef=_secret
    ),
    "LocalVolumeSource": TypeRules(path=without_backsteps),
    "NFSVolumeSource": TypeRules(path=absolute_path),
    "QuobyteVolumeSource": TypeRules(
        registry=matching(
            f"{_HOST_AND_PORT}(,{_HOST_AND_PORT})*", "HOST:PORT, or several with ','"
        ),
        tenant=max_bytes(64),
    ),
    "ScaleIOVolumeSource": _SCALE_IO,
    "ScaleIOPersistentVolumeSource": _SCALE_IO,
    "StorageOSVolumeSource": TypeRules(
        needs="volumeName", volumeName=dns_label, volumeNamespace=dns_label, secretRef=_secret
    ),
    "StorageOSPersistentVolumeSource": TypeRules(
        needs="volumeName",
        volumeName=dns_label,
        volumeNamespace=dns_label,
        secretRef=_namespaced_secret,
    ),
}
