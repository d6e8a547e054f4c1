"""Work out which APIs a cluster serves. A chart sees them as `.Capabilities.APIVersions`."""

from collections.abc import Iterable
from typing import NamedTuple

from setonce._apiserver.builtin.schemas import resources
from setonce._fields.paths import value_at
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest, group_of
from setonce._sources.render.helm.installs import KnownCluster

# Every cluster serves these too. The model leaves them out because they cannot be updated.
_NEVER_UPDATED = (
    "v1/Binding",
    "v1/ComponentStatus",
    "v1/Eviction",
    "apps/v1/Scale",
    "authentication.k8s.io/v1/SelfSubjectReview",
    "authentication.k8s.io/v1/TokenReview",
    "authorization.k8s.io/v1/LocalSubjectAccessReview",
    "authorization.k8s.io/v1/SelfSubjectAccessReview",
    "authorization.k8s.io/v1/SelfSubjectRulesReview",
    "authorization.k8s.io/v1/SubjectAccessReview",
)


class Api(NamedTuple):
    """One version of one kind or, if the kind is empty, only the API version."""

    version: str
    kind: str = ""

    @property
    def group(self) -> str:
        return group_of(self.version)

    def __str__(self) -> str:
        return "/".join(filter(None, self))


def parse_api(text: str) -> Api:
    version, _, kind = text.rpartition("/")
    return Api(version, kind) if version and kind[:1].isupper() else Api(text)


def api_of(manifest: Manifest) -> Api:
    return Api(manifest.api_version, manifest.kind)


def served_by(cluster: KnownCluster) -> dict[Api, bool]:
    """Map each API that the cluster is known to serve to whether its kind is namespaced."""
    built_in = resources(cluster.version.modelled)
    return {
        **dict.fromkeys(map(parse_api, (*_NEVER_UPDATED, *cluster.api_versions)), True),
        **{Api(*key): resource.namespaced for key, resource in built_in.items()},
        **defined_by(cluster.crds),
    }


def defined_by(manifests: Iterable[Manifest]) -> dict[Api, bool]:
    """Map each API that the CRDs among these manifests serve to whether it is namespaced."""
    found = {}
    for crd in filter(is_crd, manifests):
        (group, kind), spec = defined_kind(crd), crd.content.get("spec")
        versions = value_at(spec, ("versions",), None)
        for version in versions if isinstance(versions, list) else ():
            if value_at(version, ("served",)) is True:
                api = Api(f"{group}/{version.get('name')}", kind)
                found[api] = value_at(spec, ("scope",)) != "Cluster"
    return found
