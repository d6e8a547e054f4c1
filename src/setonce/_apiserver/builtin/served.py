"""Say which built-in kinds a release serves, and why it does not serve the others."""

import functools

import msgspec

from setonce._apiserver.answers import unknown, violation
from setonce._apiserver.builtin.schemas import resources
from setonce._fields.spelling import did_you_mean
from setonce._findings import Finding
from setonce._kube.objects import group_of
from setonce._kube.versions import NEWEST_MINOR

# The release that removed each kind, or the last kind of each API version.
_REMOVED_IN = {
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration": 22,
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": 22,
    "apiextensions.k8s.io/v1beta1": 22,
    "apiregistration.k8s.io/v1beta1": 22,
    "apps/v1beta1": 16,
    "apps/v1beta2": 16,
    "autoscaling/v2beta1": 25,
    "autoscaling/v2beta2": 26,
    "batch/v1beta1": 25,
    "batch/v2alpha1": 21,
    "certificates.k8s.io/v1alpha1": 37,
    "certificates.k8s.io/v1beta1 CertificateSigningRequest": 22,
    "coordination.k8s.io/v1beta1 Lease": 22,
    "discovery.k8s.io/v1beta1": 25,
    "events.k8s.io/v1beta1": 25,
    "extensions/v1beta1": 22,
    "flowcontrol.apiserver.k8s.io/v1beta1": 26,
    "flowcontrol.apiserver.k8s.io/v1beta2": 29,
    "flowcontrol.apiserver.k8s.io/v1beta3": 32,
    "networking.k8s.io/v1beta1": 37,
    "networking.k8s.io/v1beta1 Ingress": 22,
    "networking.k8s.io/v1beta1 IngressClass": 22,
    "node.k8s.io/v1beta1": 25,
    "policy/v1beta1": 25,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "scheduling.k8s.io/v1alpha2": 37,
    "scheduling.k8s.io/v1beta1 PriorityClass": 22,
    "storage.k8s.io/v1beta1": 37,
    "storage.k8s.io/v1beta1 CSIDriver": 22,
    "storage.k8s.io/v1beta1 CSINode": 22,
    "storage.k8s.io/v1beta1 CSIStorageCapacity": 27,
    "storage.k8s.io/v1beta1 StorageClass": 22,
    "storage.k8s.io/v1beta1 VolumeAttachment": 22,
}
_NEARLY_THE_SAME = 0.9


class ServedKind(msgspec.Struct, frozen=True):
    group: str
    kind: str
    versions: tuple[str, ...]
    """The preferred one first."""
    plural: str
    namespaced: bool
    short_names: tuple[str, ...]


@functools.cache
def _by_name(minor: int) -> dict[tuple[str, str], ServedKind]:
    found: dict[tuple[str, str], ServedKind] = {}
    for (api_version, kind), resource in resources(minor).items():
        group, _, version = api_version.rpartition("/")
        versions = (*(found[group, kind].versions if (group, kind) in found else ()), version)
        found[group, kind] = ServedKind(
            group, kind, versions, resource.plural, resource.namespaced, resource.short_names
        )
    return found


def served_kinds(minor: int) -> list[ServedKind]:
    """List the kinds that can be updated on a server with default settings."""
    return list(_by_name(minor).values())


def served_kind(group: str, kind: str, minor: int) -> ServedKind | None:
    return _by_name(minor).get((group, kind))


def is_built_in_group(group: str) -> bool:
    """Tell whether a group is built in. A group without a dot is, since a CRD's must have one."""
    return "." not in group or any(group == known for known, _ in _by_name(NEWEST_MINOR))


def is_removed(api_version: str, kind: str, minor: int) -> bool:
    return 0 < _removed_in(api_version, kind) <= minor


def _removed_in(api_version: str, kind: str) -> int:
    return _REMOVED_IN.get(f"{api_version} {kind}") or _REMOVED_IN.get(api_version, 0)


def why_not_served(api_version: str, kind: str, minor: int) -> Finding:
    """Return a violation if no cluster of this release serves the kind, or else an unknown."""
    homes = [version for version, known in resources(minor) if known == kind]
    advice = f"; use {homes[0]}" if homes else ""
    if is_removed(api_version, kind, minor):
        removed = _removed_in(api_version, kind)
        return _not_served(f"{api_version} is not served from Kubernetes 1.{removed} on{advice}")
    if "alpha" in api_version or "beta" in api_version:
        message = f"{api_version} {kind} is served only where the cluster turns it on{advice}"
        return unknown("unmodelled-kind", message, ("apiVersion",))
    for later in range(minor + 1, NEWEST_MINOR + 1):
        if (api_version, kind) in resources(later):
            return _not_served(f"{api_version} has no {kind} before Kubernetes 1.{later}")
    if homes and (served_kind(group_of(api_version), kind, minor) or "." not in api_version):
        return _not_served(f"{api_version} has no {kind}{advice}")
    siblings = [known for version, known in resources(minor) if version == api_version]
    if hint := did_you_mean(kind, siblings, _NEARLY_THE_SAME):
        return no_such_kind(api_version, kind, hint)
    return unknown("unmodelled-kind", f"{api_version} {kind} is not a kind that setonce knows")


def no_such_kind(api_version: str, kind: str, hint: str) -> Finding:
    return violation("version-not-served", ("kind",), f"{api_version} has no {kind}{hint}")


def _not_served(message: str) -> Finding:
    return violation("version-not-served", ("apiVersion",), message)
