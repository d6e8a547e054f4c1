"""Check a Helm upgrade against the installed release."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._checking.results import Report
from setonce._config.config import Options
from setonce._sources.given import Inquiry, Sources
from setonce._sources.live.users_helm import Release, UsersHelm, chart_among, objects_of
from setonce._sources.trees.disk import Part, Rendering, Side

if TYPE_CHECKING:
    from setonce._sources.live.cluster import ClusterAccess

_FORCING = {f"{flag}{on}" for flag in ("--force", "--force-replace") for on in ("", "=true")}


def check_upgrade(
    helm: UsersHelm,
    arguments: Sequence[str],
    crds: Sources,
    options: Options,
    access: ClusterAccess | None,
) -> Report:
    """`arguments` are those of `helm upgrade`. With `access`, the cluster's own rules count."""
    upgrade = helm.upgraded(arguments)
    options = msgspec.structs.replace(
        options,
        # Helm 4 goes on upgrading a release of Helm 3 as Helm 3 did.
        deployer="helm" if upgrade.apply_method == "ssa" else "helm3",
        force=not _FORCING.isdisjoint(arguments),
        namespace=upgrade.namespace,
    )
    inquiry = Inquiry([], crds, options, Rendering())
    chart = chart_among(arguments, upgrade)

    def side(release: Release | None) -> Side:
        objects = objects_of(release, chart, inquiry.reader) if release else []
        return Side([Part(place=(0, "."), manifests=objects)])

    old, new = side(helm.installed(upgrade)), side(upgrade)
    context, new.notes = access.context_for(new.manifests, options) if access else ([], [])
    return inquiry.judge(old, new, context)
