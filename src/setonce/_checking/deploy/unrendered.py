"""Handle objects such as a HelmRelease when the manifests they deploy were not rendered."""

import msgspec

from setonce._apiserver.answers import unknown
from setonce._apiserver.metadata import is_export
from setonce._checking.changes import ObjectChange
from setonce._checking.deploy.decision import Decision
from setonce._fields.values import ABSENT
from setonce._findings import Finding
from setonce._kube.objects import Manifest

_GROUPS = {
    "HelmRelease": "helm.toolkit.fluxcd.io",
    "Kustomization": "kustomize.toolkit.fluxcd.io",
    "Application": "argoproj.io",
    "ApplicationSet": "argoproj.io",
}


def with_unrendered(decision: Decision, change: ObjectChange) -> Decision:
    """Make the verdict unknown if the change affects manifests that were not rendered."""
    old = change.old
    if old is None or _GROUPS.get(old.kind) != old.group or change.followed:
        return decision
    reason = None if decision.outcome == "skipped" else _reason(old, change.new)
    if reason is None:
        return decision
    if decision.outcome != "fails":
        outcome = "unknown" if decision.outcome == "applied" else decision.outcome
        decision = msgspec.structs.replace(decision, verdict="unknown", outcome=outcome)
    return decision.adding(reason)


def _reason(old: Manifest, new: Manifest | None) -> Finding | None:
    if new is None:
        message = (
            f"Deleting the {old.kind} may delete everything it deploys, which was not checked."
        )
        return unknown("not-rendered", message)
    from setonce._fields.comparison import differences

    edits = differences(old.content.get("spec"), new.content.get("spec"), path=("spec",))
    # An export also contains defaults, which the manifest does not have to repeat.
    edit = next((e for e in edits if e.new is not ABSENT or not is_export(old.content)), None)
    if edit is None:
        return None
    message = f"the {old.kind} changed, but the objects it deploys were not rendered or checked"
    note = new.locate(unknown("not-rendered", message, edit.path))
    return msgspec.structs.replace(note, excerpt=None)  # a chart's values may hold a password
