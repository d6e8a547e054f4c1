"""Read the objects that are in a cluster now, as the old revision."""

from collections.abc import Mapping, Sequence

import msgspec

from setonce._apiserver.answers import unknown
from setonce._cluster.connection import Connection
from setonce._cluster.live import Found, LiveCluster, Wanted
from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._kube.versions import NEWEST_MINOR, kube_version
from setonce._sources.failures import Reading, settle_failures
from setonce._sources.given import RevisionReader, require_charts, require_objects
from setonce._sources.live.charts import LiveCharts
from setonce._sources.live.context import read_context
from setonce._sources.live.helm_objects import against_live, placed
from setonce._sources.live.pruning.left_over import Pruning
from setonce._sources.live.schemas import served_schemas
from setonce._sources.units import Rendered, Revision, Revisions

# A working API server answers much sooner. This limits the wait for one that is down.
_MOST_SECONDS_A_CALL = 15


class ClusterAccess:
    """A connection to a cluster that has reported its version."""

    def __init__(self, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        connection = Connection(min(timeout, _MOST_SECONDS_A_CALL), kubeconfig, context)
        self.cluster = LiveCluster(connection)
        self.version = kube_version(self.cluster.version(), oldest=0)
        self._namespace = connection.namespace

    def applied_to(self, config: Config, flags: Mapping[str, object]) -> Config:
        """Take the version and the namespace from the cluster, unless a flag gives them."""
        return msgspec.structs.replace(
            config,
            version=config.version if flags["kubernetes_version"] else self.version,
            namespace=config.namespace if flags["namespace"] else self._namespace,
        )


def read_against_cluster(cluster: LiveCluster, paths: Sequence[str], config: Config) -> Revisions:
    """Read both revisions for `setonce check --cluster PATH...`."""
    charts = LiveCharts(cluster, config)
    if charts.history and charts.history[-1].apply_method != "ssa" and not config.apply:
        # Helm 4 keeps using client-side apply for a release that Helm 3 installed.
        config = msgspec.structs.replace(config, apply="client")
    reading = RevisionReader(paths, config).read(paths, render_chart=charts.render)
    settle_failures(Reading(Revision()), reading, paths_given=True)
    new, namespace = reading.revision, config.namespace
    require_objects(new, paths)
    require_charts(config, new)
    _require_one_of_each(new, namespace)
    chart_keys = [
        key
        for key, given in reading.inputs.items()
        if given.buildable and given.buildable.tool == "helm"
    ]
    # If there are several charts, we cannot tell which one is the release.
    release_key = chart_keys[0] if len(chart_keys) == 1 and charts.history is not None else None
    staying = new.manifests
    released = charts.released if release_key else []
    found = cluster.read(_wanted(m, namespace) for m in (*staying, *released) if m.name)

    def live_objects(manifests: Sequence[Manifest]) -> list[Manifest]:
        wanted = dict.fromkeys(_wanted(manifest, namespace) for manifest in manifests)
        return [
            placed(obj, want.namespace) for want in wanted for obj in found.objects.get(want, [])
        ]

    coming = {
        defined_kind(m) for r in new.units for m in (*r.manifests, *r.install_only) if is_crd(m)
    }
    old, pruning = Revision(bases=new.bases), Pruning(cluster, paths, config)
    is_read_in_full = not any(rendered.failures for rendered in new.units)
    for index, rendered in enumerate(new.units):
        manifests = [_with_unknown(m, found, coming, namespace) for m in rendered.manifests]
        if rendered.unit.key == release_key:
            live, manifests = against_live(
                manifests, released, live_objects, config.release_name, config
            )
        else:
            live = live_objects(manifests)
            live += pruning.left_over(live, staying) if is_read_in_full else ()
        old.units.append(Rendered(rendered.unit, live))
        new.units[index] = msgspec.structs.replace(rendered, manifests=manifests)
    context, notes = read_context(cluster, staying, old.manifests, config)
    old.notes = [*notes, *(charts.notes if chart_keys else ()), *pruning.notes]
    schemas = served_schemas(cluster, staying) if config.version.asked > NEWEST_MINOR else None
    return Revisions(old, new, context, schemas=schemas)


def _wanted(manifest: Manifest, namespace: str) -> Wanted:
    return Wanted(
        manifest.api_version, manifest.kind, manifest.namespace or namespace, manifest.name
    )


def _with_unknown(
    manifest: Manifest, found: Found, coming: set[tuple[str, str]], namespace: str
) -> Manifest:
    """Add an unknown to a manifest if its live object is unreadable or its kind is not served.

    In those cases, not finding the object does not mean that it is new.
    """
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
    """Raise InputError if two units define the same object differently.

    They must be meant for different clusters, and `--cluster` checks only one.
    """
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
