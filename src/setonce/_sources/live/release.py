"""Read an installed release as the old revision, and a dry run of its upgrade as the new."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._deployers.helm_marks import is_hook
from setonce._kube.objects import Manifest, object_id
from setonce._sources.files import Reader
from setonce._sources.live.helm_objects import against_live
from setonce._sources.live.users_helm import UsersHelm, chart_among
from setonce._sources.render.helm import refusals
from setonce._sources.render.helm.installs import ChartOutput
from setonce._sources.render.helm.record import Release, objects_of
from setonce._sources.render.helm.workbench import is_deliberate
from setonce._sources.units import RefusedError, Rendered, RenderFailure, Revision, Revisions, Unit
from setonce._system.programs import ProgramError

if TYPE_CHECKING:
    from setonce._cluster.live import LiveCluster

_NOT_ADOPTED = "cannot be imported into the current release"
_REFUSALS = re.compile(
    f"{_NOT_ADOPTED}|no matches for kind|current release manifest|has no deployed releases"
    r"|another operation \(|resource name may not be empty|cannot both be set"
)


def read_upgrade(
    helm: UsersHelm, arguments: Sequence[str], config: Config, cluster: LiveCluster | None
) -> tuple[Revisions, Config]:
    """Read both revisions of an upgrade. `arguments` are those of `helm upgrade`.

    If `cluster` is given, also read its CRDs and admission policies.
    """
    try:
        upgrade, size = _dry_run(helm, arguments)
    except ProgramError as error:
        if not (is_deliberate(error) or _REFUSALS.search(error.message)):
            raise
        unit = Unit(id="Helm release", key=(0, "."), deployer=config.deployer_by_hand())
        failure = RenderFailure(RefusedError(error.message), "failed")
        return Revisions(Revision(), Revision([Rendered(unit, failures=[failure])])), config
    config = _as_helm_would(config, upgrade, arguments)
    name = f"Helm release {upgrade.namespace}/{upgrade.name}"
    unit = Unit(id=name, key=(0, "."), deployer=config.deployer_by_hand())
    chart, reader, notes = chart_among(arguments, upgrade), Reader(), list[str]()

    def objects(release: Release | None) -> list[Manifest]:
        return [manifest for _, manifest in objects_of(release, chart, reader)] if release else []

    sent = objects(helm.installed(upgrade))
    had = {object_id(manifest, config.namespace) for manifest in sent}
    coming = refusals.without_repeats(
        objects(replace(upgrade, hooks=[]) if _is_on("no-hooks", arguments) else upgrade),
        lambda manifest: object_id(manifest, config.namespace),
        lambda at: config.deployer == "helm3" and at not in had,
    )
    released = [manifest for manifest in sent if not is_hook(manifest.content)]
    try:
        sent, coming = against_live(
            coming, released, lambda wanted: helm.live(wanted, upgrade), upgrade.name, config
        )
    except ProgramError as error:
        notes.append(
            f"the stored manifest is used in place of the live objects, because {error.message}"
        )
    output = refusals.with_size(ChartOutput(coming), size, chart.name)
    failures = [RenderFailure(output.error, "failed")] if output.error else []
    old = Revision([Rendered(unit, sent)])
    new = Revision([Rendered(unit, output.manifests, failures=failures)], notes=notes)
    if cluster is None:
        return Revisions(old, new), config
    from setonce._sources.live.context import read_context

    context, more_notes = read_context(cluster, new.manifests, old.manifests, config)
    new.notes += more_notes
    return Revisions(old, new, context), config


def _dry_run(helm: UsersHelm, arguments: Sequence[str]) -> tuple[Release, int]:
    try:
        return helm.upgraded(arguments)
    except ProgramError as error:
        if _NOT_ADOPTED not in error.message:
            raise
        # Helm names only the first such object. Retry, to report each and check the others too.
        try:
            return helm.upgraded([*arguments, "--take-ownership"])
        except ProgramError:
            raise error from None


def _as_helm_would(config: Config, upgrade: Release, arguments: Sequence[str]) -> Config:
    return replace(
        config,
        deployer="helm" if upgrade.apply_method else "helm3",
        # Helm 4 keeps using client-side apply for a release that Helm 3 installed.
        apply="client" if upgrade.apply_method == "csa" else None,
        force=_is_on("force", arguments) or _is_on("force-replace", arguments),
        take_ownership=_is_on("take-ownership", arguments),
        force_conflicts=_is_on("force-conflicts", arguments),
        namespace=upgrade.namespace,
    )


def _is_on(flag: str, arguments: Sequence[str]) -> bool:
    given = [a.partition("=") for a in arguments if a.partition("=")[0] == f"--{flag}"]
    return bool(given) and (not given[-1][1] or given[-1][2].lower() in ("1", "t", "true"))
