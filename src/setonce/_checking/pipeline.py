"""Check sets of objects against their old selves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver.admission.policies import admission_policies
from setonce._apiserver.server import Server
from setonce._checking.assess import Assessor
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel, admission_steps
from setonce._checking.pair import Pair, pair_up
from setonce._checking.results import ObjectReport, Report, blocks
from setonce._config.config import Options
from setonce._deployers.base import Deployer, Settings
from setonce._deployers.choice import choose
from setonce._kube.kinds import BINDING_KIND, CRD_KIND, POLICY_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    kube_version,
)
from setonce._sources.units import Change
from setonce._system.workers import spread

if TYPE_CHECKING:
    from setonce._checking.freezing import Freezes
    from setonce._checking.policy_file import PolicyInUse

_RULE_HOLDERS = (CRD_KIND, POLICY_KIND, BINDING_KIND)


def run_check(
    changes: Sequence[Change], options: Options, previous_policy: str | None = None
) -> Report:
    """`previous_policy` is the text of the policy file on the old side, where that is known."""
    version = kube_version(options.kubernetes_version)
    minor, notes = version.modelled, version.notes
    settings = Settings(
        method=options.apply,
        force=options.force,
        sync_options=options.sync_options,
        prune=options.prune,
    )
    deployer = choose(options.deployer, settings)
    policy_file = None if options.policy is None else _read_policy(options.policy, previous_policy)
    objects: list[ObjectReport] = []
    for change in changes:
        judge, pairs = _prepare(change, deployer, policy_file, minor, options.namespace)
        results = spread(judge.assess, [ObjectChange(*p, deployer) for p in pairs], "checking")
        objects += [msgspec.structs.replace(r, source=change.source) for r in results]
    return Report(
        ok=options.warn_only or not any(blocks(result, options.strict) for result in objects),
        objects=tuple(objects),
        notes=(*notes, *deployer.notes, *(policy_file.notes(objects) if policy_file else ())),
    )


def _read_policy(path: str, previous: str | None) -> PolicyInUse:
    from setonce._checking.policy_file import PolicyInUse

    return PolicyInUse(path, previous)


def _prepare(
    change: Change, deployer: Deployer, policy_file: PolicyInUse | None, minor: int, namespace: str
) -> tuple[Assessor, list[Pair]]:
    # Each side's own CRDs come first for it, then those given apart, then the other side's.
    old = [m for m in change.old if not (is_crd(m) and m.api_version.endswith("/v1beta1"))]
    crds = list(filter(is_crd, (*change.old, *change.new)))
    before = Server([*filter(is_crd, change.new), *change.context, *old], minor, tolerated=crds)
    held = _in_force(change, deployer)
    guards = admission_policies(held, minor, namespace=namespace)
    policing = policy_file.policing(held, minor, namespace) if policy_file else None
    after = Server(held, minor, admission_steps(guards, policing), tolerated=crds)
    cluster = ClusterModel(before, after, guards, policing)
    pairs = list(pair_up(change.old, change.new, after.catalog, namespace))
    freezes = _freezes(change, pairs, held, cluster, policy_file)
    return Assessor(cluster, freezes), pairs


def _in_force(change: Change, deployer: Deployer) -> list[Manifest]:
    """All that the cluster will hold, but for the admission policies that this deploy prunes."""
    kept = [
        manifest
        for manifest in change.old
        if manifest.kind not in (POLICY_KIND, BINDING_KIND) or not deployer.prunes(manifest.content)
    ]
    return [*kept, *change.context, *change.new]


def _freezes(
    change: Change,
    pairs: list[Pair],
    held: list[Manifest],
    cluster: ClusterModel,
    policy_file: PolicyInUse | None,
) -> Freezes | None:
    changed = list(filter(_changes_rules, pairs))
    policies = policy_file.versions if policy_file else None
    if not changed and not policies:
        return None
    from setonce._checking.freezing import Freezes

    return Freezes(changed, [*change.context, *change.old], held, cluster, policies)


def _changes_rules(pair: Pair) -> bool:
    """A CRD that is new or gone has no objects for which anything would change."""
    old, new = pair
    if old and new:
        return new.kind in _RULE_HOLDERS and old.content.get("spec") != new.content.get("spec")
    return any(side and side.kind in (POLICY_KIND, BINDING_KIND) for side in pair)
