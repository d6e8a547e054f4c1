"""Find the subresources through which a field can be changed."""

from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.kinds import Kind
from setonce._fields.paths import FieldPath, parse_path
from setonce._policy.rules import KindName

_SCALABLE = {"Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "ReplicationController"}
# Like status, these subresources take the whole object, and they may change its spec or metadata.
_WRITING = {
    "Pod": ["ephemeralcontainers", "resize"],
    "Namespace": ["finalize"],
    "CertificateSigningRequest.certificates.k8s.io": ["approval"],
}


def replicas_path(name: KindName, kind: Kind) -> FieldPath | None:
    """Return the field that a write to /scale changes, if the kind has that subresource."""
    if isinstance(kind, CustomKind):
        scale = kind.version.scale
        return parse_path(scale.spec_replicas_path) if scale else None
    return ("spec", "replicas") if str(name) in _SCALABLE else None


def subresources_writing(paths: list[FieldPath], name: KindName, kind: Kind) -> list[str]:
    """Return the subresources that take the whole object and could change one of the paths."""
    sections = {path[0] for path in paths if path}
    if isinstance(kind, CustomKind):
        return ["status"] if kind.version.has_status and "status" in sections else []
    # The /status of a built-in kind can also change labels and annotations.
    status = ["status"] if sections & {"status", "metadata"} else []
    return status + _WRITING.get(str(name), [])
