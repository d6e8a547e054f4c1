"""Render a chart as Helm upgrades it, or as `helm template` prints it."""

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._deployers.data.storage import Storage
from setonce._deployers.helm import Helm
from setonce._errors import InputError
from setonce._sources.files import Reader
from setonce._sources.render.helm.apis import defined_by, served_by
from setonce._sources.render.helm.doubts import uncertain
from setonce._sources.render.helm.installs import ChartInstall, ChartOutput, KnownCluster
from setonce._sources.render.helm.upgrade import Installed, Upgrader, moved_crds
from setonce._sources.render.helm.workbench import workbench
from setonce._system.programs import CannotRunError

__all__ = ["ChartInstall", "ChartOutput", "KnownCluster", "render_template", "render_upgrade"]


def render_upgrade(
    old: ChartInstall | None,
    new: ChartInstall | None,
    cluster: KnownCluster,
    config: Config,
    reader: Reader,
    *,
    take_ownership: bool = False,
    applies_crds: bool = False,
    adopting: str = Helm.adopting,
) -> tuple[ChartOutput, ChartOutput]:
    """Return the old revision as it was installed, and the new one as an upgrade of it.

    The new one is rendered as an install if there is no old one, if the old one failed, or if it is
    a different release. With `applies_crds`, the new crds folders are applied before the upgrade,
    as Flux can do.
    """
    upgrader = Upgrader(cluster, config, reader, take_ownership, applies_crds, adopting)
    before = upgrader.install(old) if old else Installed()
    if new is None:
        return before.output, ChartOutput()
    is_same = old and (old.release, old.namespace) == (new.release, new.namespace)
    after = upgrader.upgrade(before if is_same else Installed(), new)
    moved = moved_crds(before.output, after) if is_same else []
    return replace(before.output, manifests=[*before.output.manifests, *moved]), after


def render_template(
    install: ChartInstall,
    cluster: KnownCluster,
    config: Config,
    reader: Reader,
    *,
    may_be_released: bool = False,
) -> ChartOutput:
    """Render as Argo CD does: as an install, with the cluster's API versions and no `lookup`.

    With `may_be_released`, anything that would differ if Helm deployed the chart is unknown.
    """
    try:
        with workbench(install, cluster.version, config, reader) as bench:
            prober = bench.template(served_by(cluster) | defined_by(bench.crds))
            settled = replace(
                prober,
                guesses_apis=not cluster.is_complete,
                doubts_revision=may_be_released,
                doubts_lookups=may_be_released,
            ).settle()
    except CannotRunError:
        raise
    except InputError as error:
        return ChartOutput(error=error)
    failure = settled.attempt.error or (settled.unsupposed and uncertain(settled.unsupposed))
    # If these were left out, they would be reported as certainly deleted.
    holding_data = filter(Storage(declared=config.holds_data).data_in, settled.possible)
    return ChartOutput([*settled.manifests, *holding_data], bench.crds, failure)
