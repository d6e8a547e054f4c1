"""The defaults and warnings for a pod spec, in a Pod or in a template."""

import re
from collections.abc import Callable, Collection, Iterator

from setonce._apiserver.builtin.pod_parts import CONTAINER_LISTS
from setonce._apiserver.builtin.rules import Applied, Defaults, ignored
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without
from setonce._findings import Finding

_IMAGE_PART = "[a-z0-9]++(?>(?:[._]|__|-++)[a-z0-9]++)*+"
_IMAGE_NAME = (
    r"(?![0-9a-f]{64}$)(?=.{,255}(:latest)?$)(([-.A-Za-z0-9]++|\[[:0-9A-Fa-f]++])(:[0-9]++)?/)?"
    f"{_IMAGE_PART}(?>/{_IMAGE_PART})*+(:latest)?"
)
_FILE_MODE = {"defaultMode": 0o644}
_ISCSI = {"iscsiInterface": "default"}
_RBD = {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}
_SCALE_IO = {"storageMode": "ThinProvisioned", "fsType": "xfs"}


def _pod_spec(spec: Object) -> Object:
    defaults: Object = {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    }
    account = spec.get("serviceAccountName") or spec.get("serviceAccount")
    aliases = {"serviceAccountName": account, "serviceAccount": account} if account else {}
    return defaults | _without_gated_volumes(spec) | aliases


def _without_gated_volumes(spec: Object) -> Object:
    """Drop each image volume that the ImageVolume feature gate has emptied, and its mounts."""
    images = {volume.get("name") for volume in spec.get("volumes", ()) if volume.get("image") == {}}
    if not images:
        return spec
    spec = each_container(spec, lambda container: _without_named(container, "volumeMounts", images))
    return _without_named(spec, "volumes", images)


def _without_named(owner: Object, field: str, names: Collection[str]) -> Object:
    kept = [item for item in owner.get(field, ()) if item.get("name") not in names]
    return owner | {field: kept} if kept else without(owner, field)


def each_container(spec: Object, change: Callable[[Object], Object]) -> Object:
    return spec | {name: list(map(change, spec[name])) for name in CONTAINER_LISTS if name in spec}


def _pull_policy(image: str) -> str:
    """Return the default pull policy. An invalid image reference does not imply `latest`."""
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    is_latest = tag == "latest" or not (tag or digest)
    return "Always" if is_latest and re.fullmatch(_IMAGE_NAME, name) else "IfNotPresent"


def _container(container: Object) -> Object:
    if "stopSignal" in container.get("lifecycle", ()):
        hooks = without(container["lifecycle"], "stopSignal")
        container = container | {"lifecycle": hooks} if hooks else without(container, "lifecycle")
    return {
        "imagePullPolicy": _pull_policy(container.get("image", "")),
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        **container,
    }


VOLUME_DEFAULTS: Defaults = {
    "AzureDiskVolumeSource": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "kind": "Shared",
        "readOnly": False,
    },
    "HostPathVolumeSource": {"type": ""},
    "ISCSIPersistentVolumeSource": _ISCSI,
    "ISCSIVolumeSource": _ISCSI,
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "RBDPersistentVolumeSource": _RBD,
    "RBDVolumeSource": _RBD,
    "ScaleIOPersistentVolumeSource": _SCALE_IO,
    "ScaleIOVolumeSource": _SCALE_IO,
}
POD_SPEC_DEFAULTS: Defaults = {
    **VOLUME_DEFAULTS,
    "PodSpec": _pod_spec,
    "Container": _container,
    "EphemeralContainer": _container,
    "ContainerPort": {"protocol": "TCP"},
    "Probe": {
        "timeoutSeconds": 1,
        "periodSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    },
    "HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "FileKeySelector": {"optional": False},
    "ImageVolumeSource": lambda v: {"pullPolicy": _pull_policy(v.get("reference", ""))} | v,
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "Volume": lambda volume: volume if volume.keys() - {"name"} else volume | {"emptyDir": {}},
    "ConfigMapVolumeSource": _FILE_MODE,
    "DownwardAPIVolumeSource": _FILE_MODE,
    "ProjectedVolumeSource": _FILE_MODE,
    "SecretVolumeSource": _FILE_MODE,
    "ServiceAccountTokenProjection": {"expirationSeconds": 3600},
}


class PodSpecAt:
    """The warnings about the pod spec at one path."""

    def __init__(self, *path: str) -> None:
        self._path = path

    def kept_account(self, applied: Applied) -> Iterator[Finding]:
        path = (*self._path, "serviceAccountName")
        if not value_at(applied.previous, path) or value_at(applied.manifest, path):
            return
        account = value_at(applied.update.new, path)
        if account and not value_at(applied.manifest, (*self._path, "serviceAccount")):
            message = (
                "stays as it was, because the server restores it from its copy in serviceAccount; "
                "set it to default instead"
            )
            yield ignored(path, message)
