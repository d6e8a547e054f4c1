"""Present the objects in the files as the API server would store them, for `lookup` to find."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from setonce._apiserver.metadata import is_export
from setonce._apiserver.server import Applier, Server
from setonce._deployers.helm_marks import is_hook, is_left_behind, owned_by
from setonce._kube.kinds import CRD_KIND, is_crd
from setonce._kube.objects import Manifest, ObjectId
from setonce._sources.render.helm.apis import Api
from setonce._sources.render.helm.installs import ChartInstall, ChartOutput, KnownCluster

_SERVER_SET = {
    "uid": "00000000-0000-4000-8000-000000000000",
    "resourceVersion": "1",
    "creationTimestamp": "2020-01-01T00:00:00Z",
}


def always_there(namespace: str) -> set[ObjectId]:
    """Return the objects that Kubernetes always has once a release is in this namespace."""
    namespaces = namespace, "default", "kube-system", "kube-public", "kube-node-lease"
    return {
        ObjectId("", "ServiceAccount", namespace, "default"),
        *(ObjectId("", "Namespace", "", name) for name in namespaces),
    }


class Holdings:
    """The objects in a cluster after `installed` has been deployed as the release of `install`."""

    def __init__(
        self,
        cluster: KnownCluster,
        install: ChartInstall,
        installed: ChartOutput,
        served: Mapping[Api, bool],
    ) -> None:
        self._cluster = cluster
        self._install = install
        self._cluster_wide = {(api.group, api.kind) for api in served if not served[api]}
        self._crds = [*installed.crds, *cluster.crds, *installed.manifests]
        hooks = [m for m in installed.manifests if is_hook(m.content)]
        self.released = {self.identify(m): m for m in installed.manifests if not is_hook(m.content)}
        """The objects in the release's manifest."""
        others = [*installed.crds, *(m for m in hooks if is_left_behind(m.content))]
        self._own = {self.identify(m): m for m in others} | self.released

    def identify(self, manifest: Manifest) -> ObjectId:
        group, kind = manifest.group, manifest.kind
        namespace = manifest.namespace or self._install.namespace
        is_cluster_wide = (group, kind) in self._cluster_wide
        return ObjectId(group, kind, "" if is_cluster_wide else namespace, manifest.name)

    def written(self, group: str, kind: str, namespace: str, name: str) -> list[Manifest]:
        """Find objects as they were written. An empty namespace or name means any."""
        own = [
            manifest
            for at, manifest in self._own.items()
            if at[:2] == (group, kind) and namespace in ("", at.namespace) and name in ("", at.name)
        ]
        return own if own and name else [*own, *self._cluster.find(group, kind, namespace, name)]

    def stored(self, group: str, kind: str, namespace: str, name: str) -> Sequence[Manifest]:
        """Find objects with the defaults and the Helm metadata that they have in the cluster."""
        written = self.written(group, kind, namespace, name)
        if kind == CRD_KIND:
            written += [crd for crd in self._cluster.crds if is_crd(crd) and name in ("", crd.name)]
        found = {self.identify(manifest): manifest for manifest in reversed(written)}
        return [self._as_stored(at, manifest) for at, manifest in sorted(found.items())]

    @cached_property
    def _server(self) -> Server:
        return Server(self._crds, self._cluster.version.modelled, tolerated=self._crds)

    def _as_stored(self, at: ObjectId, manifest: Manifest) -> Manifest:
        obj = manifest.content
        if is_export(obj):
            return manifest
        if at in self.released:
            obj = owned_by(obj, self._install.release, self._install.namespace)
        obj = self._server.existing(obj, Applier("server")).obj
        place = {"namespace": at.namespace} if at.namespace else {}
        return Manifest({"status": {}} | obj | {"metadata": obj["metadata"] | place | _SERVER_SET})
