"""Run stages 4 to 9 on the revisions that stages 1 to 3 have read."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

import msgspec

from setonce._apiserver.server import Server
from setonce._checking.assemble import ClusterChange, assemble
from setonce._checking.assess import Assessor
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel, admission_steps
from setonce._checking.pair import pair
from setonce._checking.results import ObjectReport, Report, UnitReport, blocks, unit_blocks
from setonce._checking.unit_states import unit_reports
from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.kinds import ADMISSION_KINDS, BINDING_KIND, CRD_KIND, POLICY_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._kube.shared_secrets import SharedSecrets
from setonce._sources.crds import read_crds_for, rival_crds
from setonce._sources.files import Sources, as_list
from setonce._sources.units import Revisions
from setonce._system.log import log
from setonce._system.workers import spread

if TYPE_CHECKING:
    from setonce._checking.crd_upgrades import CrdUpgrades
    from setonce._checking.freezing import Freezes
    from setonce._checking.policy_file import PolicyInUse
    from setonce._deployers.data.storage import Storage

_Report = TypeVar("_Report", ObjectReport, UnitReport)
_RULE_HOLDERS = (CRD_KIND, POLICY_KIND, BINDING_KIND)


def bad_input(revisions: Revisions) -> list[InputError]:
    """Return the errors in paths that the user passed. The other inputs can still be checked."""
    errors = [f.error for unit in revisions.new.units for f in unit.failures if f.is_bad_input]
    if errors and (shared := _secrets_in(revisions)):
        return [InputError(shared.struck_out(e.message), e.file, e.line) for e in errors]
    return errors


def _secrets_in(revisions: Revisions) -> SharedSecrets:
    return SharedSecrets([*revisions.old.manifests, *revisions.new.manifests, *revisions.context])


def _without_secrets(reports: list[_Report], shared: SharedSecrets) -> list[_Report]:
    if not shared:
        return reports
    from setonce._checking.present.hiding import hide_shared

    return [hide_shared(report, shared) for report in reports]


def run_check(revisions: Revisions, config: Config, more_crds: Sources = ()) -> Report:
    old, new = revisions.old, revisions.new
    manifests = [*old.manifests, *new.manifests]
    crds = revisions.crds
    if crds is None:
        sources = [*config.crds, *as_list(more_crds)]
        crds = read_crds_for([*manifests, *revisions.context], sources, config)
    revisions = msgspec.structs.replace(revisions, context=[*revisions.context, *crds])
    policy = _policy_in_use(config, revisions.old_policy)
    clusters, notes = assemble(revisions, config)
    if config.catalogs:
        clusters = _with_catalogs(clusters, config, notes)
    log(f"assemble: {len(clusters)} clusters or separate deployments")
    objects: list[ObjectReport] = []
    units: list[UnitReport] = []
    shared = _secrets_in(revisions)
    for cluster in clusters:
        results = _check_cluster(cluster, config, policy, new.has_charts, shared)
        objects += results
        units += _without_secrets(list(unit_reports(cluster, results)), shared)
    ok = config.warn_only or not (
        any(blocks(result, config.strict) for result in objects)
        or any(unit_blocks(unit, config.strict) for unit in units)
    )
    notes = [*config.notes, *old.notes, *new.notes, *notes, *rival_crds(crds, manifests)]
    notes += _chart_notes(revisions, config, objects, ok)
    notes += [note for cluster in clusters for note in cluster.version.notes]
    notes += [note for rendered in new.units for note in rendered.unit.deployer.notes]
    notes += policy.notes(objects) if policy else ()
    return Report(
        ok=ok,
        objects=tuple(objects),
        units=tuple(units),
        skipped_files=tuple(dict.fromkeys([*old.skipped_files, *new.skipped_files])),
        notes=tuple(dict.fromkeys(notes)),
    )


def _with_catalogs(
    clusters: list[ClusterChange], config: Config, notes: list[str]
) -> list[ClusterChange]:
    from setonce._sources.catalogs import Catalogs
    from setonce._sources.fetch.fetcher import Fetcher

    with Fetcher(config) as fetcher:
        catalogs = Catalogs(config, fetcher)
        clusters = [c.with_catalog(catalogs.crds_for(c.judged, c.held_after)) for c in clusters]
    notes += catalogs.notes
    return clusters


def _policy_in_use(config: Config, old_text: str | None) -> PolicyInUse | None:
    if config.policy is None:
        return None
    from setonce._checking.policy_file import PolicyInUse

    return PolicyInUse(config.policy, old_text)


def _check_cluster(
    cluster: ClusterChange,
    config: Config,
    policy: PolicyInUse | None,
    has_charts: bool,
    shared: SharedSecrets,
) -> list[ObjectReport]:
    model = _model_of(cluster, config, policy)
    pairings = pair(cluster, model.after.catalog, config.namespace)
    if any(rendered.unit.deployer.keeps_releases for rendered in cluster.old):
        from setonce._checking.helm_caveats import with_helm_caveats

        pairings = with_helm_caveats(pairings, cluster, model, config.namespace)
    changes = [pairing.change for pairing in pairings]
    if cluster.name is None and not config.namespace_given:
        changes = _with_assumed_namespaces(changes, cluster, has_charts)
    log(f"pair: {cluster.name or [*cluster.new, *cluster.old][0].unit.id}: {len(changes)} objects")
    if any(change.subject.kind == "Service" for change in changes):
        from setonce._checking.allocations import with_allocations

        model = with_allocations(model, cluster, pairings, config.namespace)
    upgrades = _crd_upgrades(cluster, changes, model)
    assessor = Assessor(model, _freezes(cluster, changes, model, policy), upgrades)
    results = spread(assessor.assess, changes, "checking", _code_needed_for)
    if any(change.followed for change in changes):
        from setonce._checking.unit_effects import with_unit_effects

        results = with_unit_effects(pairings, results, assessor)
    log(f"judge, waive, deploy and present: {sum(bool(r.findings) for r in results)} with findings")
    results = _without_secrets(results, shared)
    if config.diff:
        from setonce._checking.present.diff import diff_of

        diffs = spread(lambda change: diff_of(change, model, shared), changes, "comparing")
        results = [msgspec.structs.replace(r, diff=d) for r, d in zip(results, diffs, strict=True)]
    return [
        msgspec.structs.replace(result, source=p.unit.source, unit=p.unit.id, cluster=cluster.name)
        for result, p in zip(results, pairings, strict=True)
    ]


def _code_needed_for(change: ObjectChange) -> str:
    content = change.subject.content
    return f"{content['apiVersion']} {content['kind']}"


def _with_assumed_namespaces(
    changes: list[ObjectChange], cluster: ClusterChange, has_charts: bool
) -> list[ObjectChange]:
    """Mark the objects that are in `default` only because no file or flag set a namespace."""
    written = {
        (manifest.kind, manifest.name)
        for rendered in cluster.new
        if not (has_charts and rendered.unit.source)
        for manifest in rendered.manifests
        if manifest.namespace == "default"
    }
    return [
        msgspec.structs.replace(change, namespace_assumed=True)
        if (m := change.subject).namespace == "default" and (m.kind, m.name) not in written
        else change
        for change in changes
    ]


def _model_of(cluster: ClusterChange, config: Config, policy: PolicyInUse | None) -> ClusterModel:
    """Build the models of the API server before and after the change.

    Each revision uses its own CRDs first, then those passed separately, then the other revision's.
    """
    minor, held, namespace = cluster.version.modelled, cluster.held_after, config.namespace
    new_crds = [m for rendered in cluster.new for m in rendered.manifests if is_crd(m)]
    stored_by = config.stored_by.modelled if config.stored_by else minor
    had, schemas = [*new_crds, *filter(_can_be_stored, cluster.held_before)], cluster.schemas
    guards, old_mutation, mutation = [], None, None
    if not {m.content["kind"] for m in (*had, *held)}.isdisjoint(ADMISSION_KINDS):
        from setonce._apiserver.admission.policies import admission_policies, mutating_policies

        old_mutation = mutating_policies(had, stored_by, namespace)
        guards = admission_policies(held, minor, namespace=namespace)
        mutation = mutating_policies(held, minor, namespace)
    old_schemas = None if config.stored_by else schemas
    before = Server(had, stored_by, (), new_crds, old_mutation, old_schemas)
    policing = policy.policing(held, minor, namespace) if policy else None
    after = Server(held, minor, admission_steps(guards, policing), new_crds, mutation, schemas)

    @functools.cache
    def storage() -> Storage:
        from setonce._deployers.data.storage import Storage

        return Storage(cluster.held_before, held, config.holds_data, namespace)

    return ClusterModel(
        before,
        after,
        guards,
        policing,
        storage,
        held,
        cluster.catalog_kinds,
        cluster.version,
        schemas is not None,
        config.stored_by is not None,
    )


def _can_be_stored(manifest: Manifest) -> bool:
    return not (is_crd(manifest) and manifest.api_version.endswith("/v1beta1"))


def _freezes(
    cluster: ClusterChange,
    changes: list[ObjectChange],
    model: ClusterModel,
    policy: PolicyInUse | None,
) -> Freezes | None:
    changed = [(change.old, change.new) for change in changes if _changes_rules(change)]
    policies = policy.versions if policy else None
    if not changed and not policies:
        return None
    from setonce._checking.freezing import Freezes

    return Freezes(changed, cluster.held_before, cluster.held_after, model, policies)


def _crd_upgrades(
    cluster: ClusterChange, changes: list[ObjectChange], model: ClusterModel
) -> CrdUpgrades | None:
    changed = [c for c in changes if c.subject.kind == CRD_KIND and _changes_rules(c)]
    if not changed:
        return None
    # This import loads the search for sample objects, which no other part of a check needs.
    from setonce._checking.crd_upgrades import CrdUpgrades

    return CrdUpgrades(changed, model, cluster.version.modelled)


def _changes_rules(change: ObjectChange) -> bool:
    """Return whether the change alters the rules for other objects.

    Adding or removing a CRD does not, because none of its objects exist in both revisions.
    """
    old, new = change.old, change.new
    if old and new:
        return new.kind in _RULE_HOLDERS and old.content.get("spec") != new.content.get("spec")
    return change.subject.kind in (POLICY_KIND, BINDING_KIND)


def _chart_notes(
    revisions: Revisions, config: Config, objects: list[ObjectReport], ok: bool
) -> Iterator[str]:
    old, new = revisions.old, revisions.new
    if new.has_charts and not ok and any(r.unit.deployer.name == "kubectl" for r in new.units):
        yield "the chart was checked as if kubectl applied it; if Helm does, add --deployer helm"
    unnamed = new.has_charts != old.has_charts and not config.release_name
    if unnamed and any("release-name" in result.name for result in objects):
        yield "the chart was rendered with the default name release-name; set --release-name"
