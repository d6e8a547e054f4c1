"""Read the files that `enforce` is given, and compile them into a plan."""

import contextlib
import os
from collections.abc import Iterable

import msgspec

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.custom.definitions import Definition
from setonce._enforcement import compiler
from setonce._enforcement.plan import EnforcementPlan, RevisedCrd
from setonce._enforcement.proofs import weaknesses
from setonce._enforcement.round_trips import round_trips_refused
from setonce._errors import InputError
from setonce._fields.paths import with_value
from setonce._fields.values import identical, without
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    OLDEST_ENFORCEABLE_MINOR,
    kube_version,
)
from setonce._policy.binding import bind
from setonce._policy.file_name import CONFIG_FILE
from setonce._policy.loading import load_policy, parse_policy
from setonce._policy.marks import has_marks
from setonce._policy.rules import PolicyRules
from setonce._sources.crds import read_crds
from setonce._sources.gotypes.policy_markers import with_marked_fields
from setonce._sources.gotypes.project import NEEDS_EXTRA, GoSources

_VERSIONS = ("spec", "versions")


def plan_files(
    policy_file: str,
    crd_paths: Iterable[str],
    version: str,
    editable: bool = False,
    sources: GoSources | None = None,
) -> tuple[PolicyRules, EnforcementPlan]:
    release, sources = kube_version(version, OLDEST_ENFORCEABLE_MINOR), sources or GoSources()
    unbound, crds = policy_and_crds(policy_file, crd_paths, sources, editable)
    catalog = Catalog(release.modelled, crds)
    policy = bind(unbound, catalog)
    plan = compiler.compile_policy(policy, catalog, release.known, sources)
    more = [*round_trips_refused(policy, sources), *weaknesses(policy, plan, release.modelled)]
    return policy, msgspec.structs.replace(
        plan,
        revisions=[*plan.revisions, *_other_revisions(crds, plan)],
        warnings=[*plan.warnings, *more],
    )


def policy_and_crds(
    policy_file: str, crd_paths: Iterable[str], sources: GoSources, editable: bool = False
) -> tuple[PolicyRules, list[Manifest]]:
    """Read the CRDs, and the policy from both its file and the Go markers.

    If there are markers, the default policy file does not have to exist.
    """
    is_missing = policy_file == CONFIG_FILE and not os.path.lexists(policy_file)
    written = parse_policy("version: 1") if is_missing else load_policy(policy_file)
    crds = list(filter(is_crd, read_crds(crd_paths, editable=editable)))
    definitions = []
    for crd in {crd.name: crd for crd in crds}.values():
        # A CRD that cannot be read is an error only if the policy names its kind.
        with contextlib.suppress(InputError):
            definitions.append(Definition(crd).read_in_full())
    policy = with_marked_fields(written, definitions, sources)
    for name in (name for name, has_markers in sources.unread.items() if has_markers):
        # Otherwise its markers would be missed, and the rules generated from them removed.
        raise InputError(f"{name} has setonce markers, but {NEEDS_EXTRA}")
    had_markers = any(sources.kinds_of(d) and has_marks(d.manifest.content) for d in definitions)
    if is_missing and not policy.rules and not had_markers:
        return load_policy(policy_file), crds
    return policy, crds


def _other_revisions(crds: list[Manifest], plan: EnforcementPlan) -> Iterable[RevisedCrd]:
    """Revise any other copies of the policy's CRDs, and the CRDs that it no longer names."""
    planned = {defined_kind(revision.source): revision for revision in plan.revisions}
    for crd in crds:
        revision = planned.get(defined_kind(crd))
        if revision is None:
            if has_marks(crd.content):
                yield compiler.revise(Definition(crd))
        elif crd is not revision.source:
            versions = revision.content["spec"]["versions"]
            # A copy from an overlay or a chart may add labels and the conversion webhook.
            specs = [without(each.content["spec"], "conversion") for each in (crd, revision.source)]
            if not identical(*specs):
                other = revision.source.document.file if revision.source.document else "elsewhere"
                raise crd.error(f"CRD {crd.name} differs from its copy in {other}; pass only one")
            yield RevisedCrd(crd, with_value(crd.content, _VERSIONS, versions))
