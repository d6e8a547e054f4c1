"""Objects that stand for other manifests, which a controller renders and we never see."""

import msgspec

from setonce._apiserver.metadata import is_export
from setonce._checking.results import Outcome
from setonce._checking.rulings import remark
from setonce._fields.comparison import differences
from setonce._fields.values import ABSENT
from setonce._findings import Finding
from setonce._kube.objects import Manifest

GROUPS = {
    "HelmRelease": "helm.toolkit.fluxcd.io",
    "Kustomization": "kustomize.toolkit.fluxcd.io",
    "Application": "argoproj.io",
    "ApplicationSet": "argoproj.io",
}


def unrendered(old: Manifest, new: Manifest | None, outcome: Outcome) -> list[Finding]:
    if GROUPS.get(old.kind) != old.group or outcome == "skipped":
        return []
    if new is None:
        message = f"deleting the {old.kind} may delete all that it deploys, which was not checked"
        return [remark("not-rendered", "warning", message)]
    edits = differences(old.content.get("spec"), new.content.get("spec"), path=("spec",))
    # An export also holds defaults, which no manifest has to repeat.
    edit = next((e for e in edits if e.new is not ABSENT or not is_export(old.content)), None)
    if edit is None:
        return []
    message = f"the {old.kind} changed, but what it deploys was not rendered, and so not checked"
    note = new.locate(
        Finding(code="not-rendered", severity="note", message=message, path=edit.path)
    )
    return [msgspec.structs.replace(note, excerpt=None)]  # a chart's values may hold a password
