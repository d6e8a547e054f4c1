"""Read an installed release as the old revision, and a dry run of its upgrade as the new."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._config.config import Config
from setonce._sources.files import Reader
from setonce._sources.live.users_helm import UsersHelm, chart_among
from setonce._sources.render.helm.record import Release, objects_of
from setonce._sources.units import Rendered, Revision, Revisions, Unit

if TYPE_CHECKING:
    from setonce._cluster.live import LiveCluster

_FORCING = {f"{flag}{on}" for flag in ("--force", "--force-replace") for on in ("", "=true")}


def read_upgrade(
    helm: UsersHelm, arguments: Sequence[str], config: Config, cluster: LiveCluster | None
) -> tuple[Revisions, Config]:
    """`arguments` are those of `helm upgrade`. With `cluster`, the cluster's own rules count."""
    upgrade = helm.upgraded(arguments)
    config = msgspec.structs.replace(
        config,
        # Helm 4 goes on upgrading a release of Helm 3 as Helm 3 did.
        deployer="helm" if upgrade.apply_method == "ssa" else "helm3",
        force=not _FORCING.isdisjoint(arguments),
        namespace=upgrade.namespace,
    )
    chart, reader = chart_among(arguments, upgrade), Reader()
    name = f"Helm release {upgrade.namespace}/{upgrade.name}"
    unit = Unit(id=name, key=(0, "."), deployer=config.deployer_by_hand())

    def revision(release: Release | None) -> Revision:
        objects = objects_of(release, chart, reader) if release else []
        return Revision([Rendered(unit, [manifest for _, manifest in objects])])

    old, new = revision(helm.installed(upgrade)), revision(upgrade)
    if cluster is None:
        return Revisions(old, new), config
    from setonce._sources.live.context import read_context

    context, new.notes = read_context(cluster, new.manifests, config)
    return Revisions(old, new, context), config
