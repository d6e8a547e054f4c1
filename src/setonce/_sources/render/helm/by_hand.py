"""Render the charts that the user gave as paths, each as an upgrade from its old revision."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest
from setonce._sources.files import CHART_FILE, Reader
from setonce._sources.render.helm.installs import ChartInstall, ChartOutput, KnownCluster
from setonce._sources.render.helm.release import render_template
from setonce._sources.render.helm.upgrade import Installed, Upgrader, given_as_objects, moved_crds
from setonce._sources.units import Revision, Unit
from setonce._yaml.documents import split_documents

ChartRenderer: TypeAlias = Callable[[Unit, ChartInstall], ChartOutput]

_REUSED = (
    "no values are given for the upgrade, so Helm reuses the old ones; "
    "add --reset-values if your upgrade has that flag"
)


def as_template(
    install: ChartInstall, cluster: KnownCluster, config: Config, reader: Reader
) -> ChartOutput:
    """Return the objects that a deployer other than Helm applies, including the crds folders."""
    # With no deployer given, or with kubectl or Flux, the chart may still be deployed by Helm.
    may_be_released = config.deployer != "argocd"
    output = render_template(install, cluster, config, reader, may_be_released=may_be_released)
    if output.error and not output.manifests:
        return ChartOutput(error=output.error)
    return ChartOutput([*output.crds, *output.manifests], error=output.error)


class ChartsByHand:
    """Remembers the old revision's releases, so that the new revision can upgrade them."""

    def __init__(self, config: Config, reader: Reader, crds: Sequence[Manifest]) -> None:
        """`crds` are the CRDs that the user gave separately from the two revisions."""
        self._config = config
        self._reader = reader
        self._crds = crds
        self._installed: dict[tuple[int, str], tuple[ChartInstall, Installed]] = {}

    def install(self, unit: Unit, old: ChartInstall) -> ChartOutput:
        if not self._config.is_for_helm:
            return as_template(old, self._cluster(unit), self._config, self._reader)
        installed = Upgrader(self._cluster(unit), self._config, self._reader).install(old)
        self._installed[unit.key] = old, installed
        return installed.output

    def upgrading(self, old: Revision, new: Revision, units: Sequence[Unit]) -> ChartRenderer:
        """Return a function that renders each chart as an upgrade.

        `units` are all the units of the new revision, including those that are not charts.
        """
        keys = {unit.key for unit in units}

        def upgrade(unit: Unit, install: ChartInstall) -> ChartOutput:
            config = self._config
            if not config.is_for_helm:
                return self.install(unit, install)
            key = self._old_self(unit, install, keys)
            if key is None:
                is_alone = len(units) == 1 and old.manifests and not old.has_charts
                before = given_as_objects(old.manifests, install) if is_alone else Installed()
            else:
                former, before = self._installed[key]
                if has_values(former) and not (has_values(install) or config.reset_values):
                    install = replace(install, values=former.values)
                    new.notes.append(_REUSED)
            others = (r for r in old.units if r.unit.key != key)
            crds = [m for r in others for m in (*r.install_only, *r.manifests) if is_crd(m)]
            upgrader = Upgrader(
                self._cluster(unit, crds), config, self._reader, config.take_ownership
            )
            after = upgrader.upgrade(before, install)
            for index, rendered in enumerate(old.units):
                if rendered.unit.key == key and (moved := moved_crds(before.output, after)):
                    old.units[index] = replace(rendered, manifests=[*rendered.manifests, *moved])
            return after

        return upgrade

    def _cluster(self, unit: Unit, more_crds: Sequence[Manifest] = ()) -> KnownCluster:
        return KnownCluster(
            version=self._config.version_of(unit.cluster),
            crds=[*more_crds, *self._crds],
            api_versions=[api for given in self._config.api_versions for api in given.split(",")],
        )

    def _old_self(
        self, unit: Unit, install: ChartInstall, keys: set[tuple[int, str]]
    ) -> tuple[int, str] | None:
        """Return the key of the same chart in the old revision. Match a moved chart by its name."""
        if unit.key in self._installed:
            return unit.key
        gone = [key for key in self._installed if key not in keys]
        if len(gone) != 1 or len(keys) != 1:
            gone = [key for key in gone if _name(self._installed[key][0]) == _name(install)]
        return gone[0] if len(gone) == 1 else None


def _name(install: ChartInstall) -> bytes | None:
    found = re.search(rb"(?m)^name:(.*)", install.chart.files.get(CHART_FILE, b""))
    return found[1].strip(b" \r\"'") if found else None


def has_values(install: ChartInstall) -> bool:
    """Tell whether any values are given. Helm treats an empty values file as no file."""
    try:
        documents = [
            d for name, text in install.values.items() for d in split_documents(text, name)
        ]
    except InputError:
        return True  # Helm says what is wrong with it.
    return bool(install.set_values or install.set_strings or any(d.value for d in documents))
