"""Search a compiled policy for faults, using the model of the API server as `audit` does."""

from collections.abc import Iterator

from setonce._analysis.guards import Guard
from setonce._apiserver.admission.policies import admission_policies
from setonce._apiserver.server import Server
from setonce._enforcement.plan import EnforcementPlan
from setonce._fields.paths import format_path
from setonce._findings import Finding, origin_of
from setonce._kube.kinds import defined_kind
from setonce._kube.objects import Manifest
from setonce._policy.binding import schema_at
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._search.builder import Builder
from setonce._search.bypasses import find_bypass
from setonce._search.wedges import wedges_near


def weaknesses(policy: PolicyRules, plan: EnforcementPlan, minor: int) -> Iterator[Finding]:
    """Warn about each field whose rule can be bypassed, or can block every update of an object."""
    manifests = [Manifest(obj) for obj in (*plan.crds, *plan.admission)]
    server = Server(manifests, minor, admission_policies(manifests, minor, complete=True))
    unguarded = Server([Manifest(crd) for crd in plan.crds], minor)
    custom = {KindName(*defined_kind(revision.source)) for revision in plan.revisions}
    for choice in plan.choices:
        rule = choice.rule
        if choice.engine == "webhook" or rule.action == "warn" or rule.kind not in custom:
            continue
        served = policy.served[rule.kind].items()
        version = next(name for name, kind in served if schema_at(kind.schema, rule.path))
        builder = Builder(server, version, rule.kind.kind, minor=minor)
        yield from _bypasses(rule, builder)
        # The search adds a label, and a policy on all labels is meant to reject that.
        if all(other.path != ("metadata", "labels") for other in policy.kinds[rule.kind]):
            yield from _wedges(
                rule, Builder(unguarded, version, rule.kind.kind, minor=minor), builder
            )


def _bypasses(rule: FieldRule, builder: Builder) -> Iterator[Finding]:
    # The other modes allow some changes, which the search would mistake for a bypass.
    freezes = rule.mode in ("immutable", "set-once") and not rule.unsupported
    if freezes and (bypass := find_bypass(builder, Guard(rule.path)).bypass):
        message = (
            f"{rule.field} can still be changed in two updates "
            f"({bypass.via} at {format_path(bypass.at) or 'the root'})"
        )
        yield rule.origin.finding("bypass", "warning", message, rule.path)


def _wedges(rule: FieldRule, before: Builder, after: Builder) -> Iterator[Finding]:
    """Report the objects that reject every update.

    That is a warning if the CRD's own rule causes it, and an error if the generated admission
    policy does.
    """
    wedges = list(wedges_near(before, after, rule.path))
    for wedge in wedges:
        if (origin := origin_of(wedge.error)) and origin.policy:
            problem = (
                "its admission policy would reject every update of some stored objects: "
                f"{wedge.error.message}"
            )
            raise rule.origin.error(f"{rule.field} cannot be enforced, since {problem}")
    for wedge in wedges[:1]:
        message = (
            f"some objects will reject every update, even a label change: {wedge.error.message}"
        )
        yield rule.origin.finding("wedge", "warning", message, rule.path)
