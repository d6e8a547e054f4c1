"""Check files against the objects that a cluster holds now."""

from collections.abc import Sequence

import msgspec

from setonce._apiserver.answers import unknown
from setonce._checking.results import Report
from setonce._cluster.connection import Connection
from setonce._cluster.live import Found, LiveCluster, Wanted
from setonce._config.config import Options
from setonce._errors import InputError
from setonce._fields.paths import with_value
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    OLDEST_MINOR,
    kube_version,
)
from setonce._sources.given import Inquiry, Sources, require_objects
from setonce._sources.live.context import read_context
from setonce._sources.trees.disk import Identity, Part, Rendering, Side, identity

# A server that is there answers in far less; this bounds the wait for one that is not.
_MOST_SECONDS_A_CALL = 15


class ClusterAccess:
    """A cluster that has answered, and what it implies for options that were left out."""

    def __init__(self, kubeconfig: str | None, context: str | None, timeout: float) -> None:
        connection = Connection(min(timeout, _MOST_SECONDS_A_CALL), kubeconfig, context)
        self.cluster = LiveCluster(connection)
        version = self.cluster.version()
        self._notes = []
        if kube_version(version, oldest=0).asked < OLDEST_MINOR:
            self._notes = [f"the cluster runs {version}, older than any version that is modelled"]
            version = f"1.{OLDEST_MINOR}"
        self.defaults = {"kubernetes_version": version, "namespace": connection.namespace}

    def context_for(
        self, manifests: Sequence[Manifest], options: Options
    ) -> tuple[list[Manifest], list[str]]:
        context, notes = read_context(self.cluster, manifests, options)
        return context, [*self._notes, *notes]


def check_against_cluster(
    access: ClusterAccess,
    paths: Sequence[str],
    crds: Sources,
    options: Options,
    rendering: Rendering,
) -> Report:
    cluster, namespace = access.cluster, options.namespace
    served = (*rendering.api_versions, *cluster.api_versions)
    inquiry = Inquiry(paths, crds, options, msgspec.structs.replace(rendering, api_versions=served))
    new = inquiry.read(paths)
    require_objects(new, paths)
    _require_one_of_each(new, namespace)
    found = cluster.read(_wanted(m, namespace) for m in new.manifests if m.name)
    context, notes = access.context_for(new.manifests, options)
    coming = {defined_kind(m) for p in new.parts for m in (*p.manifests, *p.context) if is_crd(m)}
    old = Side(bases=new.bases, notes=notes)
    for part in new.parts:
        wanted = dict.fromkeys(_wanted(manifest, namespace) for manifest in part.manifests)
        live = [_placed(obj, want) for want in wanted for obj in found.objects.get(want, [])]
        old.parts.append(Part(place=part.place, source=part.source, manifests=live))
        part.manifests = [_doubted(m, found, coming, namespace) for m in part.manifests]
    return inquiry.judge(old, new, context)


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


def _require_one_of_each(side: Side, namespace: str) -> None:
    """Overlays that disagree about an object are for different clusters, and this is only one."""
    first: dict[Identity, tuple[Part, Manifest]] = {}
    for part in side.parts:
        for manifest in filter(lambda m: m.name, part.manifests):
            other, same = first.setdefault(identity(manifest, namespace), (part, manifest))
            if other is not part and same.content != manifest.content:
                places = " and ".join(_where(*both) for both in ((other, same), (part, manifest)))
                raise InputError(
                    f"{places} both define {manifest.kind} {manifest.name}; "
                    "give --cluster only what is deployed to this cluster"
                )


def _where(part: Part, manifest: Manifest) -> str:
    return part.source or (manifest.document.file if manifest.document else "")
