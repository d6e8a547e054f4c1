"""A pod's volumes."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.amounts import no_negative_amount
from setonce._apiserver.builtin.validation.claims import CLAIM_TYPES
from setonce._apiserver.builtin.validation.disks import DISK_TYPES, SHARED_SOURCES, initiator_fits
from setonce._apiserver.builtin.validation.meta import bare_metadata, generated_name
from setonce._apiserver.builtin.validation.pod.environment import pod_field
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    at_least_one,
    at_most_one,
    between,
    exactly_one,
    flaw,
    has,
    must,
    not_empty,
    one_of,
    repeats,
    since,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    domain_prefixed_path,
    relative_path,
)
from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import Object

_SOURCES = (
    *("emptyDir", "configMap", "secret", "persistentVolumeClaim", "projected", "downwardAPI"),
    *("ephemeral", "image", "gitRepo", *SHARED_SOURCES),
)
_PROJECTED = ("secret", "configMap", "downwardAPI", "clusterTrustBundle", "podCertificate")
_CERTIFICATE_PATHS = ("credentialBundlePath", "keyPath", "certificateChainPath")

_mode = must(
    lambda mode: 0 <= mode <= 0o777, "must be from 0 to 0777, which is 511; octal needs its 0"
)
_file_path = all_of(relative_path, must(lambda path: path[:2] != "..", "cannot start with '..'"))


def _projected_paths(sources: list[Object]) -> Iterator[Flaw]:
    """Reject repeated paths in a projected volume. The server does not count a token's path."""
    patterns: list[FieldPath] = [
        (EACH, EACH, "items", EACH, "path"),
        (EACH, "clusterTrustBundle", "path"),
        *((EACH, "podCertificate", name) for name in _CERTIFICATE_PATHS),
    ]
    return repeats((found for pattern in patterns for found in values_at(sources, pattern)), "path")


def claims_of_ephemeral_volumes(pod: Object) -> Iterator[Flaw]:
    """Check the claims of ephemeral volumes, which are named after the Pod and the volume."""
    volumes, name = pod["spec"].get("volumes", ()), generated_name(pod["metadata"])
    made = [f"{name}-{volume.get('name')}" for volume in volumes if "ephemeral" in volume]
    for index, volume in enumerate(volumes):
        if "ephemeral" in volume and len(f"{name}-{volume.get('name')}") > 253:
            message = "and the Pod's name can have only 252 characters together"
            yield flaw(message, "spec", "volumes", index, "name")
        if value_at(volume, ("persistentVolumeClaim", "claimName")) in made:
            path = ("spec", "volumes", index, "persistentVolumeClaim", "claimName")
            yield flaw("cannot be the claim of one of the Pod's ephemeral volumes", *path)


VOLUME_TYPES: TypeTables = {
    **DISK_TYPES,
    **CLAIM_TYPES,
    "Volume": TypeRules(
        exactly_one(*_SOURCES), lambda v: initiator_fits(v.get("name", ""), v), name=dns_label
    ),
    "EmptyDirVolumeSource": TypeRules(sizeLimit=no_negative_amount),
    "GitRepoVolumeSource": TypeRules(directory=relative_path),
    "ImageVolumeSource": TypeRules(since(37, unless_stored_fails(has("reference")))),
    "SecretVolumeSource": TypeRules(needs="secretName", defaultMode=_mode),
    "ConfigMapVolumeSource": TypeRules(needs="name", defaultMode=_mode),
    "KeyToPath": TypeRules(path=_file_path, mode=_mode),
    "DownwardAPIVolumeSource": TypeRules(defaultMode=_mode),
    "DownwardAPIVolumeFile": TypeRules(
        exactly_one("fieldRef", "resourceFieldRef"),
        path=_file_path,
        mode=_mode,
        fieldRef=pod_field("metadata.labels", "metadata.annotations"),
        resourceFieldRef=has("containerName"),
    ),
    "ProjectedVolumeSource": TypeRules(defaultMode=_mode, sources=_projected_paths),
    "VolumeProjection": TypeRules(at_most_one(*_PROJECTED, "serviceAccountToken")),
    "SecretProjection": TypeRules(needs="name"),
    "ConfigMapProjection": TypeRules(needs="name"),
    "ServiceAccountTokenProjection": TypeRules(
        expirationSeconds=between(600, 2**32), path=unless_stored_fails(_file_path)
    ),
    "ClusterTrustBundleProjection": TypeRules(
        exactly_one("name", "signerName"),
        at_most_one("name", "labelSelector"),
        name=not_empty,
        signerName=domain_prefixed_path,
        path=_file_path,
    ),
    "PodCertificateProjection": TypeRules(
        at_least_one(*_CERTIFICATE_PATHS),
        signerName=domain_prefixed_path,
        keyType=one_of("RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519"),
        maxExpirationSeconds=between(3600, 91 * 24 * 3600),
        credentialBundlePath=_file_path,
        keyPath=_file_path,
        certificateChainPath=_file_path,
    ),
    "EphemeralVolumeSource": TypeRules(needs="volumeClaimTemplate"),
    "PersistentVolumeClaimTemplate": TypeRules(metadata=bare_metadata),
}
