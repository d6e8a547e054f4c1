"""Judge again the objects whose outcome depends on their unit, and place their findings."""

from collections.abc import Sequence

from msgspec.structs import replace

from setonce._checking.assess import Assessor
from setonce._checking.changes import ObjectChange
from setonce._checking.pair import Pairing
from setonce._checking.results import ObjectReport
from setonce._deployers.flux_release import HelmController
from setonce._deployers.helm_marks import is_hook
from setonce._deployers.terms import Override
from setonce._findings import Finding, as_warning
from setonce._kube.objects import Manifest


def with_unit_effects(
    pairings: Sequence[Pairing], results: Sequence[ObjectReport], assessor: Assessor
) -> list[ObjectReport]:
    judged = [
        (pairing, _by_either_method(pairing.change, result, assessor))
        for pairing, result in zip(pairings, results, strict=True)
    ]
    failed = {pairing.unit.key for pairing, result in judged if _is_refused(result)}
    found = []
    for pairing, result in judged:
        change, terms = pairing.change, pairing.change.deployer.terms
        if terms and terms.after_rejection and pairing.unit.key in failed:
            result = _after_uninstall(change, result, terms.after_rejection, assessor)
        if locate := pairing.unit.locate:
            located = (locate(finding, change.subject) for finding in result.findings)
            result = replace(result, findings=tuple(located))
        found.append(result)
    return found


def _is_refused(result: ObjectReport) -> bool:
    return (result.verdict, result.outcome) == ("rejected", "fails")


def _by_either_method(
    change: ObjectChange, result: ObjectReport, assessor: Assessor
) -> ObjectReport:
    """A failure is certain only if it does not depend on how the release was first installed."""
    deployer, terms = change.deployer, change.deployer.terms
    if not (isinstance(deployer, HelmController) and terms and terms.other_method):
        return result
    if result.outcome != "fails":
        return result
    if (
        assessor.assess(replace(change, deployer=deployer.applying_client_side())).outcome
        == "fails"
    ):
        return result
    message = (
        "This fails only if the release is applied server-side, and the files do not say whether "
        f"it is. To get a definite result, {terms.other_method}."
    )
    findings = [as_warning(f) if f.severity == "error" else f for f in result.findings]
    findings.append(Finding(code="live-state", severity="note", message=message))
    return replace(result, verdict="unknown", outcome="unknown", findings=tuple(findings))


def _after_uninstall(
    change: ObjectChange, result: ObjectReport, uninstall: Override, assessor: Assessor
) -> ObjectReport:
    """The release is deleted and installed again, whichever of its objects was rejected."""
    old, new = change.old, change.new
    if not (old and new) or is_hook(new.content) or not change.deployer.prunes(old.content):
        return result
    if new.kind == "CustomResourceDefinition" and not _is_templated(new):
        return result
    override = replace(uninstall, action="force") if _is_refused(result) else uninstall
    return assessor.assess(replace(change, override=override))


def _is_templated(manifest: Manifest) -> bool:
    """What comes from a crds folder carries no mark of the release, and is never uninstalled."""
    return "helm.toolkit.fluxcd.io/name" in (manifest.content["metadata"].get("labels") or ())
