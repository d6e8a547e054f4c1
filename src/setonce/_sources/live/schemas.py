"""Read the schemas of built-in kinds from a cluster whose release is newer than any we model."""

from collections.abc import Sequence

from setonce._apiserver.builtin import openapi
from setonce._apiserver.builtin.schemas import ReleaseSchemas, shipped
from setonce._apiserver.builtin.served import is_built_in_group
from setonce._cluster.live import LiveCluster
from setonce._kube.objects import Manifest
from setonce._kube.versions import NEWEST_MINOR


def served_schemas(cluster: LiveCluster, manifests: Sequence[Manifest]) -> ReleaseSchemas | None:
    """Return the cluster's schemas, or None if it lacks those of a served version that we need."""
    known = shipped(NEWEST_MINOR)
    resources, definitions = dict(known.resources), dict(known.definitions)
    wanted = {manifest.api_version for manifest in manifests if is_built_in_group(manifest.group)}
    for api_version in filter(wanted.__contains__, cluster.api_versions):
        discovery, schemas = cluster.description(api_version)
        if not (discovery and schemas):
            return None
        kinds = openapi.updatable_kinds(api_version, discovery, schemas)
        resources |= {(api_version, name.split()[1]): kind for name, kind in kinds.items()}
        used = openapi.used_definitions([kind.definition for kind in kinds.values()], schemas)
        definitions |= openapi.following(known.definitions, used)
    return ReleaseSchemas(resources, definitions)
