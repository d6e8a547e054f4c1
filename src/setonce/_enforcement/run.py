"""From the paths that `enforce` is given to its plan."""

from collections.abc import Iterable

import msgspec

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.installable import require_valid, rule_warnings
from setonce._enforcement import compiler
from setonce._enforcement.plan import EnforcementPlan, RevisedCrd
from setonce._enforcement.proofs import weaknesses
from setonce._fields.values import identical
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    OLDEST_ENFORCEABLE_MINOR,
    kube_version,
)
from setonce._policy.binding import bind
from setonce._policy.loading import load_policy
from setonce._policy.marks import has_marks
from setonce._policy.rules import PolicyRules
from setonce._sources.crds import read_crds


def plan_files(
    policy_file: str, crd_paths: Iterable[str], version: str, editable: bool = False
) -> tuple[PolicyRules, EnforcementPlan]:
    release = kube_version(version, OLDEST_ENFORCEABLE_MINOR)
    unbound = load_policy(policy_file)
    crds = list(filter(is_crd, read_crds(crd_paths, editable=editable)))
    catalog = Catalog(release.modelled, crds)
    policy = bind(unbound, catalog)
    definitions = [catalog.definition(kind.group, kind.kind) for kind in policy.kinds]
    sound = [require_valid(definition) for definition in definitions if definition]
    plan = compiler.compile_policy(policy, catalog, release.known)
    return policy, msgspec.structs.replace(
        plan,
        revisions=[*plan.revisions, *_other_revisions(crds, plan)],
        warnings=[
            *plan.warnings,
            *weaknesses(policy, plan, release.modelled),
            *(w for d in sound for w in rule_warnings(d, release.known)),
        ],
    )


def _other_revisions(crds: list[Manifest], plan: EnforcementPlan) -> Iterable[RevisedCrd]:
    """Further copies of the policy's CRDs, and CRDs that it has dropped."""
    planned = {defined_kind(revision.source): revision for revision in plan.revisions}
    for crd in crds:
        revision = planned.get(defined_kind(crd))
        if revision is None:
            if has_marks(crd.content):
                yield compiler.revise(Definition(crd))
        elif crd is not revision.source:
            if not identical(crd.content, revision.source.content):
                other = revision.source.document.file if revision.source.document else "elsewhere"
                raise crd.error(f"CRD {crd.name} is also in {other}, and differs; pass only one")
            yield RevisedCrd(crd, revision.content)
