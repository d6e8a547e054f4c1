"""Do dry runs of a chart's install and upgrade against our stub API server."""

from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from setonce._apiserver.builtin.served import is_built_in_group
from setonce._config.config import Config
from setonce._deployers.helm import Helm
from setonce._deployers.helm_marks import is_hook
from setonce._errors import InputError
from setonce._kube.objects import Caveat, Manifest, ObjectId, object_id
from setonce._sources.files import Reader
from setonce._sources.render.helm import refusals
from setonce._sources.render.helm.apis import Api, api_of, defined_by, served_by
from setonce._sources.render.helm.attempts import ClusterView
from setonce._sources.render.helm.doubts import Settled, uncertain
from setonce._sources.render.helm.installs import (
    ChartInstall,
    ChartOutput,
    KnownCluster,
)
from setonce._sources.render.helm.record import MAX_RECORD_BYTES, Release
from setonce._sources.render.helm.stored import Holdings, always_there
from setonce._sources.render.helm.workbench import Workbench, is_deliberate, workbench
from setonce._sources.units import RefusedError
from setonce._system.programs import CannotRunError


class Installed(msgspec.Struct, frozen=True, kw_only=True):
    """The release that an upgrade starts from."""

    output: ChartOutput = ChartOutput()
    certain: Sequence[Manifest] = ()
    """The output's objects, except those that need something in the cluster that the files lack."""
    history: Sequence[Release] = ()
    """The release's revisions. It is empty if there is no release."""
    is_rendered: bool = True
    """False if only its objects were given, so that its revision and crds folder are unknown."""
    apis: Collection[Api] = ()
    """The APIs that the cluster must serve, because the chart could not be installed otherwise."""
    lookups: Collection[ObjectId] = ()
    """The objects that the cluster must have, for the same reason."""
    size: int = 0


def given_as_objects(manifests: Sequence[Manifest], new: ChartInstall) -> Installed:
    """Return the release whose manifest the user gave, as `helm get manifest` prints it."""
    history = [Release(new.release, new.namespace, 1)]
    return Installed(
        output=ChartOutput(manifests), certain=manifests, history=history, is_rendered=False
    )


class Upgrader(msgspec.Struct, frozen=True):
    cluster: KnownCluster
    config: Config
    reader: Reader
    take_ownership: bool = False
    applies_crds: bool = False
    adopting: str = Helm.adopting

    def install(self, old: ChartInstall) -> Installed:
        try:
            with workbench(old, self.cluster.version, self.config, self.reader) as bench:
                served = served_by(self.cluster) | defined_by(bench.crds)
                held = Holdings(self.cluster, old, ChartOutput(crds=bench.crds), served)
                view = ClusterView(version=self.cluster.version, served=served, find=held.stored)
                settled = replace(bench.dry_run(view), is_past=True).settle()
        except CannotRunError:
            raise
        except InputError as error:
            return Installed(output=ChartOutput(error=error))
        if settled.attempt.error:
            return Installed(output=ChartOutput(crds=bench.crds, error=settled.attempt.error))
        manifests = refusals.without_repeats(settled.manifests, held.identify, lambda _: False)
        return Installed(
            output=ChartOutput([*manifests, *settled.possible], bench.crds),
            certain=manifests,
            history=[Release(old.release, old.namespace, 1)],
            apis=settled.guess.apis,
            lookups=settled.attempt.misses if settled.guess.text else (),
            size=settled.attempt.size,
        )

    def upgrade(self, before: Installed, new: ChartInstall) -> ChartOutput:
        try:
            with workbench(new, self.cluster.version, self.config, self.reader) as bench:
                return _Upgrade(self, before, bench).render()
        except CannotRunError:
            raise
        except InputError as error:
            return ChartOutput(error=error)


class _Upgrade:
    def __init__(self, upgrader: Upgrader, before: Installed, bench: Workbench) -> None:
        self._upgrader, self._before, self._bench = upgrader, before, bench
        self._new, cluster, certain = bench.install, upgrader.cluster, before.certain
        self._sends_crds = upgrader.applies_crds or not before.history
        # A cluster serves the kind of every object in it, unless Kubernetes has removed that kind.
        custom = [api_of(m) for m in certain if not is_built_in_group(m.group)]
        self._served = {
            **dict.fromkeys([*before.apis, *custom], True),
            **defined_by([*before.output.crds, *certain]),
            **served_by(cluster),
            **defined_by(bench.crds if self._sends_crds else ()),
        }
        installed = replace(before.output, manifests=certain)
        self._held = Holdings(cluster, self._new, installed, self._served)

    def render(self) -> ChartOutput:
        before, crds = self._before, self._bench.crds
        view = ClusterView(
            version=self._upgrader.cluster.version,
            served=self._served,
            find=self._held.stored,
            history=before.history,
        )
        prober = self._bench.dry_run(view, self._absent(crds))
        settled = replace(prober, doubts_revision=not before.is_rendered).settle()
        output = rendered_output(settled, self._bench, view)
        if settled.attempt.error and not output.manifests:
            return output
        had = {self._held.identify(m) for m in before.output.manifests}
        is_helm_3 = self._upgrader.config.deployer == "helm3"
        possible = [m for m in settled.possible if self._held.identify(m) in had]
        manifests = refusals.without_repeats(
            [*output.manifests, *possible],
            self._held.identify,
            lambda at: is_helm_3 and at not in had,
        )
        output = self._with_refusals(replace(output, manifests=manifests))
        if settled.unsupposed and self._supposes_more(settled):
            return replace(output, error=uncertain(settled.unsupposed))
        # If the old release is over the limit too, another storage driver must be in use.
        size = settled.attempt.size if before.size <= MAX_RECORD_BYTES else 0
        return refusals.with_size(output, size, self._new.chart.name)

    def _absent(self, defining: Sequence[Manifest]) -> set[Api]:
        """Return the APIs that are known not to be served: those that the new chart introduces."""
        is_known = self._before.history and self._before.is_rendered
        return defined_by(defining).keys() - self._served.keys() if is_known else set()

    def _supposes_more(self, settled: Settled) -> bool:
        guess = settled.guess
        found = settled.attempt.misses - guess.absent
        return bool(guess.apis or (guess.text and not (found and found <= {*self._before.lookups})))

    def _with_refusals(self, output: ChartOutput) -> ChartOutput:
        chart, minor = self._new.chart, self._upgrader.cluster.version.modelled
        absent = self._absent([*output.crds, *output.manifests])
        stale = refusals.StaleCrds(
            () if self._sends_crds else self._before.output.crds, output.crds, minor
        )
        manifests = [
            manifest
            if manifest.caveats
            else manifest.with_caveats(
                *refusals.unresolved(manifest, output, absent, chart),
                *self._not_adopted(manifest),
                *stale.explain(manifest, chart),
            )
            for manifest in output.manifests
        ]
        return replace(output, manifests=manifests)

    def _not_adopted(self, manifest: Manifest) -> list[Caveat]:
        at, new = self._held.identify(manifest), self._new
        is_checked = manifest.name and not is_hook(manifest.content)
        if self._upgrader.take_ownership or not is_checked or at in self._held.released:
            return []
        existing = [m.content for m in self._held.written(*at)]
        if self._before.history and at in always_there(new.namespace):
            existing.append({"metadata": {}})
        if not existing:
            return []
        return refusals.not_adopted(
            existing[0], new.release, new.namespace, self._upgrader.adopting
        )


def moved_crds(old: ChartOutput, new: ChartOutput) -> list[Manifest]:
    """Return the CRDs that move from the crds folder into the templates, and so already exist."""
    templated = {object_id(m, "") for m in new.manifests} - {
        object_id(m, "") for m in old.manifests
    }
    return [crd for crd in old.crds if object_id(crd, "") in templated]


def rendered_output(settled: Settled, bench: Workbench, view: ClusterView) -> ChartOutput:
    """Return the objects of a dry run. If it failed, return as many as we can get."""
    error = settled.attempt.error
    if error is None:
        return ChartOutput(settled.manifests, bench.crds)
    if not settled.attempt.has_rendered:
        is_refusal = view.history and (
            is_deliberate(error) or bench.fails_only_as_upgrade(error, view)
        )
        return ChartOutput((), bench.crds, RefusedError(error.message) if is_refusal else error)
    # Helm prints no objects if it cannot decode one of them, so get them from `helm template`.
    flags = ["--is-upgrade"] if view.history else []
    printed = replace(bench.template(view.served, *flags), doubts_lookups=True).settle().manifests
    manifests = [m.with_caveats(*refusals.unbuildable(m, error.message)) for m in printed]
    is_explained = any(caveat.effect == "fails" for m in manifests for caveat in m.caveats)
    return ChartOutput(manifests, bench.crds, None if is_explained else error)
