"""Render both revisions of a HelmRelease, with its values, post-renderers and CRD policy."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from setonce._deployers.flux_release import HelmController
from setonce._deployers.helm_marks import is_hook
from setonce._errors import InputError
from setonce._fields.comparison import differences
from setonce._fields.values import Object, to_json
from setonce._findings import Unknown
from setonce._kube.kinds import CRD_KIND
from setonce._kube.objects import Manifest, object_id
from setonce._sources.discovery.declared import ObjectName, SiteView, UnitOutput
from setonce._sources.discovery.fields import is_on, map_at, maps_at, merged, text_at
from setonce._sources.discovery.flux.chart_source import PreparedChart
from setonce._sources.discovery.flux.controllers import controller
from setonce._sources.discovery.flux.data import CIPHERTEXT
from setonce._sources.discovery.flux.metadata import with_metadata
from setonce._sources.discovery.flux.post_render import post_rendered
from setonce._sources.discovery.flux.values import ReleaseValues, undoing_overridable
from setonce._sources.discovery.scanning import RELEASE_GROUP
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.release import (
    ChartInstall,
    ChartOutput,
    KnownCluster,
    render_upgrade,
)
from setonce._sources.units import UnavailableError
from setonce._system.programs import CannotRunError
from setonce._yaml.writing import to_yaml

_RENDERS_HOOKS_FROM = (1, 6)
_MAY_BE_OVERRIDDEN = Unknown(
    code="substituted-value",
    message="the result depends on a value that valuesFrom may set, from a Secret or ConfigMap "
    "that is encrypted or not in these files",
)


class ReleaseRevision(msgspec.Struct, frozen=True):
    """One revision of a HelmRelease, ready for helm."""

    name: ObjectName
    spec: Object
    release: str
    namespace: str
    chart: PreparedChart
    copy: Chart
    values: ReleaseValues

    def install(self, overrides: Object = {}) -> ChartInstall:  # noqa: B006 - never changed
        given = self.values.with_required(self.chart.files, self.chart.defaults)
        steps = (map_at(self.spec, step) for step in ("install", "upgrade"))
        return ChartInstall(
            chart=self.copy,
            release=self.release,
            namespace=self.namespace,
            values={f"the values of {self.name}": to_yaml(merged(given, overrides))},
            skip_schema_validation=any(is_on(step, "disableSchemaValidation") for step in steps),
        )

    @property
    def has_unknown_values(self) -> bool:
        text = to_json(self.values.known)
        return bool(self.values.missing) or "${" in text or CIPHERTEXT in text


def upgrade(
    old: ReleaseRevision | None,
    new: ReleaseRevision | None,
    old_site: SiteView,
    new_site: SiteView,
    is_update: bool = False,
) -> tuple[UnitOutput, UnitOutput]:
    """Render the old and the new revision. Without `is_update`, the new one is a first install."""
    tools, step = new_site.tools, "upgrade" if is_update else "install"
    policy = _crd_policy(new.spec, step) if new else "Skip"
    cluster = KnownCluster(
        version=tools.config.version_of(new_site.name),
        crds=[*old_site.all_known(CRD_KIND), *new_site.all_known(CRD_KIND)],
        api_versions=sorted({*old_site.served(), *new_site.served()}),
        find=old_site.find_all,
    )

    def render(was: ChartInstall | None, now: ChartInstall | None) -> Sequence[ChartOutput]:
        adopts = not (new and is_on(new.spec, step, "disableTakeOwnership"))
        # If a release skips its chart's CRDs, assume that they are applied in some other way.
        return render_upgrade(
            was,
            now,
            cluster,
            tools.config,
            tools.reader,
            take_ownership=adopts,
            applies_crds=True,
            adopting=HelmController.adopting,
        )

    installed, wanted = (side.install() if side else None for side in (old, new))
    if is_update:
        before, after = render(installed, wanted)
    else:
        before, after = render(installed, None)[0], render(None, wanted)[1]
    was, now = _finished(old, before, old_site, step), _finished(new, after, new_site, step)
    if old and new and not (was.error or now.error):
        sides = (merged(side.chart.defaults, side.values.known) for side in (old, new))
        if undone := undoing_overridable(next(sides), next(sides), old.values, new.values):
            other = render(installed if is_update else None, new.install(undone))[1]
            was, now = _with_unknowns(was, now, _finished(new, other, new_site, step))
    return _with_crds(was, now, policy)


def _finished(
    revision: ReleaseRevision | None, output: ChartOutput, site: SiteView, step: str
) -> UnitOutput:
    if revision is None:
        return UnitOutput()
    spec, error = revision.spec, output.error
    if error and revision.has_unknown_values and not isinstance(error, UnavailableError):
        said = f"with only the values that are in the files, {error.message}"
        error = UnavailableError(said, error.file, error.line)
    hooks = (
        [] if _renders_hooks(spec, site) else [m for m in output.manifests if is_hook(m.content)]
    )
    manifests = [manifest for manifest in output.manifests if manifest not in hooks]
    try:
        for renderer in maps_at(spec, "postRenderers") if manifests else ():
            manifests = post_rendered(manifests, renderer, site.tools)
    except CannotRunError:
        raise
    except InputError as failure:
        return UnitOutput(error=error or failure)
    common = map_at(spec, "commonMetadata")
    manifests = [with_metadata(m, common, RELEASE_GROUP, revision.name) for m in manifests] + hooks
    if is_on(spec, step, "disableHooks"):
        manifests = [manifest for manifest in manifests if not is_hook(manifest.content)]
    return UnitOutput(manifests, output.crds, error)


def _renders_hooks(spec: Object, site: SiteView) -> bool:
    running = controller(site, "helm-controller")
    is_recent = running.version is None or running.version >= _RENDERS_HOOKS_FROM
    by_default = is_recent and not running.has_gate("UseHelm3Defaults", False)
    strategy = text_at(spec, "postRenderStrategy")
    return strategy != "nohooks" if strategy else by_default


def _with_unknowns(
    was: UnitOutput, now: UnitOutput, other: UnitOutput
) -> tuple[UnitOutput, UnitOutput]:
    """Mark as unknown whatever differs in `other`, which is another possible new revision."""
    if other.error:
        return was, now
    twins = {object_id(manifest, ""): manifest for manifest in other.manifests}
    only_there = twins.keys() - {object_id(manifest, "") for manifest in now.manifests}

    def unknowns_in(manifest: Manifest) -> Iterator[Unknown]:
        twin = twins.get(object_id(manifest, ""))
        for edit in differences(manifest.content, twin.content) if twin else ():
            if all(known.path != edit.old_path for known in manifest.unknowns):
                yield replace(_MAY_BE_OVERRIDDEN, path=edit.old_path)

    kept = [
        replace(m, unknowns=(*m.unknowns, _MAY_BE_OVERRIDDEN))
        if object_id(m, "") in only_there
        else m
        for m in was.manifests
    ]
    marked = [replace(m, unknowns=(*m.unknowns, *unknowns_in(m))) for m in now.manifests]
    return replace(was, manifests=kept), replace(now, manifests=marked)


def _crd_policy(spec: Object, step: str) -> str:
    return text_at(spec, step, "crds") or ("Skip" if is_on(spec, step, "skipCRDs") else "Create")


def _with_crds(was: UnitOutput, now: UnitOutput, policy: str) -> tuple[UnitOutput, UnitOutput]:
    """Work out which CRDs from the crds folders are in the cluster afterwards. None is deleted."""
    old, new = ({crd.name: crd for crd in side.crds} for side in (was, now))
    both = [name for name in new if name in old]
    if policy == "CreateReplace":
        return (
            replace(was, manifests=[*was.manifests, *(old[name] for name in both)]),
            replace(now, manifests=[*now.manifests, *(new[name] for name in both)]),
        )
    changed = {
        name for name in both if old[name].content.get("spec") != new[name].content.get("spec")
    }
    if policy == "Skip" or not changed:
        return was, replace(now, crds=[*(new | old).values()])
    # Helm may or may not update an existing CRD under Create, so neither version is certain.
    note = (
        "a chart changes a CRD in its crds folder, which Flux may or may not apply, so that CRD "
        "is not used; set spec.upgrade.crds on the HelmRelease to CreateReplace or Skip"
    )
    settled = [crd for name, crd in (old | new).items() if name not in changed]
    return replace(was, crds=settled), replace(now, crds=settled, notes=[note])
