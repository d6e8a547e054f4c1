"""Read the objects that a cluster holds now, as the old revision."""

from collections.abc import Mapping, Sequence

import msgspec

from setonce._apiserver.answers import unknown
from setonce._cluster.connection import Connection
from setonce._cluster.live import Found, LiveCluster, Wanted
from setonce._config.config import Config
from setonce._errors import InputError
from setonce._fields.paths import with_value
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._kube.versions import kube_version
from setonce._sources.failures import Reading, settle_failures
from setonce._sources.given import RevisionReader, require_charts, require_objects
from setonce._sources.live.context import read_context
from setonce._sources.units import Rendered, Revision, Revisions

# A server that is there answers in far less; this bounds the wait for one that is not.
_MOST_SECONDS_A_CALL = 15


class ClusterAccess:
    """A cluster that has answered."""

    def __init__(self, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        connection = Connection(min(timeout, _MOST_SECONDS_A_CALL), kubeconfig, context)
        self.cluster = LiveCluster(connection)
        self._version = kube_version(self.cluster.version(), oldest=0)
        self._namespace = connection.namespace

    def applied_to(self, config: Config, flags: Mapping[str, object]) -> Config:
        """Take the version and the namespace from the cluster, unless a flag gives them."""
        return msgspec.structs.replace(
            config,
            version=config.version if flags["kubernetes_version"] else self._version,
            namespace=config.namespace if flags["namespace"] else self._namespace,
        )


def read_against_cluster(cluster: LiveCluster, paths: Sequence[str], config: Config) -> Revisions:
    """Read `setonce check --cluster PATH...`."""
    served = (*config.api_versions, *cluster.api_versions)
    reading = RevisionReader(paths, msgspec.structs.replace(config, api_versions=served)).read(
        paths
    )
    settle_failures(Reading(Revision()), reading, paths_given=True)
    new, namespace = reading.revision, config.namespace
    require_objects(new, paths)
    require_charts(config, new)
    _require_one_of_each(new, namespace)
    found = cluster.read(_wanted(m, namespace) for m in new.manifests if m.name)
    context, notes = read_context(cluster, new.manifests, config)
    coming = {
        defined_kind(m) for r in new.units for m in (*r.manifests, *r.install_only) if is_crd(m)
    }
    old = Revision(bases=new.bases, notes=notes)
    for index, rendered in enumerate(new.units):
        wanted = dict.fromkeys(_wanted(manifest, namespace) for manifest in rendered.manifests)
        live = [_placed(obj, want) for want in wanted for obj in found.objects.get(want, [])]
        old.units.append(Rendered(rendered.unit, live))
        doubted = [_doubted(m, found, coming, namespace) for m in rendered.manifests]
        new.units[index] = msgspec.structs.replace(rendered, manifests=doubted)
    return Revisions(old, new, context)


def _wanted(manifest: Manifest, namespace: str) -> Wanted:
    return Wanted(
        manifest.api_version, manifest.kind, manifest.namespace or namespace, manifest.name
    )


def _placed(live: Manifest, wanted: Wanted) -> Manifest:
    """Without its CRD, an object that has no namespace would not be paired with its manifest."""
    return Manifest(with_value(live.content, ("metadata", "namespace"), wanted.namespace))


def _doubted(
    manifest: Manifest, found: Found, coming: set[tuple[str, str]], namespace: str
) -> Manifest:
    """The manifest, with the reason if its not being found does not mean that it is new."""
    wanted = _wanted(manifest, namespace)
    if refusal := found.refusals.get(wanted):
        note = unknown("unreadable-object", f"cannot read the live object: {refusal}")
    elif (manifest.group, manifest.kind) in coming or wanted not in found.unserved:
        return manifest
    else:
        kind = ".".join(filter(None, [manifest.kind, manifest.group]))
        note = unknown("missing-crd", f"no CRD for {kind} in the cluster")
    return msgspec.structs.replace(manifest, unknowns=(*manifest.unknowns, note))


def _require_one_of_each(revision: Revision, namespace: str) -> None:
    """Overlays that disagree about an object are for different clusters, and this is only one."""
    first: dict[ObjectId, tuple[Rendered, Manifest]] = {}
    for rendered in revision.units:
        for manifest in filter(lambda m: m.name, rendered.manifests):
            other, same = first.setdefault(object_id(manifest, namespace), (rendered, manifest))
            if other is not rendered and same.content != manifest.content:
                places = " and ".join(
                    _where(*both) for both in ((other, same), (rendered, manifest))
                )
                raise InputError(
                    f"{places} both define {manifest.kind} {manifest.name}; "
                    "give --cluster only what is deployed to this cluster"
                )


def _where(rendered: Rendered, manifest: Manifest) -> str:
    return rendered.unit.source or (manifest.document.file if manifest.document else "")
