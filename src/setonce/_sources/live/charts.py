"""Render a chart for a live cluster. Helm talks to our stub API server, which forwards lookups."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from setonce._cluster.connection import ClusterError
from setonce._cluster.live import LiveCluster, Wanted
from setonce._config.config import Config
from setonce._kube.objects import Manifest, object_id
from setonce._sources.files import Reader
from setonce._sources.live.helm_history import read_history
from setonce._sources.render.by_hand import DEFAULT_RELEASE
from setonce._sources.render.helm import refusals
from setonce._sources.render.helm.apis import Api, defined_by, parse_api
from setonce._sources.render.helm.attempts import ClusterView
from setonce._sources.render.helm.by_hand import as_template, has_values
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.installs import ChartInstall, ChartOutput, KnownCluster
from setonce._sources.render.helm.record import Release, objects_of
from setonce._sources.render.helm.upgrade import rendered_output
from setonce._sources.render.helm.workbench import workbench
from setonce._sources.units import RefusedError, Unit


class LiveCharts:
    def __init__(self, cluster: LiveCluster, config: Config) -> None:
        self._cluster = cluster
        self._config = config
        self._reader = Reader()
        self.name = config.release_name or DEFAULT_RELEASE
        self.notes: list[str] = []
        self.history: list[Release] | None = None
        """The release's revisions, or None if Helm is not the deployer or they may not be read."""
        if config.is_for_helm:
            try:
                self.history = read_history(cluster, self.name, config.namespace)
            except ClusterError as error:
                error.unless_forbidden()
                self.notes.append(
                    f"cannot read the release {self.name} from the cluster ({error.reason}), so "
                    "the chart was rendered as an install, and pruning and ownership were not "
                    "checked"
                )

    @cached_property
    def released(self) -> list[Manifest]:
        """The objects in the stored manifest of the revision that the upgrade starts from."""
        if not self.history:
            return []
        start, name = replace(self.history[0], hooks=[]), f"<release {self.name}>"
        return [m for _, m in objects_of(start, Chart.named(name), self._reader)]

    def render(self, _unit: Unit, install: ChartInstall) -> ChartOutput:
        config = self._config
        if not config.is_for_helm:
            apis = list(map(str, self._served))
            known = KnownCluster(version=config.version, api_versions=apis, is_complete=True)
            return as_template(install, known, config, self._reader)
        history = self.history or []
        if history and history[-1].info.status.startswith("pending"):
            why = f"another operation is in progress: the release is {history[-1].info.status}"
            return ChartOutput(
                error=RefusedError(f"Helm cannot upgrade {self.name}, because {why}")
            )
        if config.reset_values or has_values(install):
            history = [replace(release, config=None) for release in history]
        with workbench(install, config.version, config, self._reader) as bench:
            served = self._served | ({} if history else defined_by(bench.crds))
            view = ClusterView(
                version=config.version,
                served=served,
                find=self._find,
                history=[replace(release, hooks=[]) for release in history],
                is_complete=True,
            )
            # Without --release-name, the release may exist even though it was not found.
            is_unread = self.history is None or not (history or config.release_name)
            prober = replace(bench.dry_run(view), doubts_revision=is_unread)
            settled = replace(prober, trusts_chance=not is_unread).settle()
            output = rendered_output(settled, bench, view)
        output = self._with_refusals(output, install.chart, served)
        return refusals.with_size(output, settled.attempt.size, install.chart.name)

    def _with_refusals(
        self, output: ChartOutput, chart: Chart, served: dict[Api, bool]
    ) -> ChartOutput:
        namespace = self._config.namespace
        had = {object_id(manifest, namespace) for manifest in self.released}
        manifests = refusals.without_repeats(
            output.manifests,
            lambda manifest: object_id(manifest, namespace),
            lambda at: self._config.deployer == "helm3" and bool(self.history) and at not in had,
        )
        absent = defined_by([*output.crds, *output.manifests]).keys() - served.keys()
        wanted = (Wanted(crd.api_version, crd.kind, name=crd.name) for crd in output.crds)
        live_crds = self._cluster.read(wanted).manifests
        stale = refusals.StaleCrds(live_crds, output.crds, self._config.version.modelled)
        checked = [
            m.with_caveats(*refusals.unresolved(m, output, absent, chart), *stale.explain(m, chart))
            for m in manifests
        ]
        return replace(output, manifests=checked if self.history else manifests)

    @cached_property
    def _served(self) -> dict[Api, bool]:
        given = (api for text in self._config.api_versions for api in text.split(","))
        return {
            **dict.fromkeys([*map(parse_api, given), *map(Api, self._cluster.api_versions)], True),
            **{Api(r.api_version, r.kind): r.namespaced for r in self._cluster.resources()},
        }

    def _find(self, group: str, kind: str, namespace: str, name: str) -> Sequence[Manifest]:
        wanted = Wanted(f"{group}/", kind, namespace, name or None)
        found = self._cluster.read([wanted])
        if found.refusals:
            raise PermissionError(found.refusals[wanted])
        return found.manifests
