"""Recheck the objects whose outcome depends on their unit, and locate their findings."""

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
from setonce._kube.kinds import ADMISSION_KINDS, CRD_KIND
from setonce._kube.objects import Manifest


def with_unit_effects(
    pairings: Sequence[Pairing], results: Sequence[ObjectReport], assessor: Assessor
) -> list[ObjectReport]:
    judged = [
        (pairing, _by_either_method(pairing.change, result, assessor))
        for pairing, result in zip(pairings, results, strict=True)
    ]
    failed = {pairing.unit.key for pairing, result in judged if _is_refused(result)}
    has_new_rules = {it.unit.key for it in pairings if _edits_a_crd_or_policy(it.change)}
    found = []
    for pairing, result in judged:
        change, terms = pairing.change, pairing.change.deployer.terms
        if terms and terms.after_rejection and pairing.unit.key in failed:
            result = _after_uninstall(change, result, terms.after_rejection, assessor)
        if result.findings and (locate := pairing.unit.locate):
            same = _is_unchanged(change) and pairing.unit.key not in has_new_rules
            located = (locate(finding, change.subject, same) for finding in result.findings)
            result = replace(result, findings=tuple(located))
        found.append(result)
    return found


def _is_unchanged(change: ObjectChange) -> bool:
    return bool(change.old and change.new and change.old.content == change.new.content)


def _edits_a_crd_or_policy(change: ObjectChange) -> bool:
    return change.subject.kind in (CRD_KIND, *ADMISSION_KINDS) and not _is_unchanged(change)


def _is_refused(result: ObjectReport) -> bool:
    return (result.verdict, result.outcome) == ("rejected", "fails")


def _by_either_method(
    change: ObjectChange, result: ObjectReport, assessor: Assessor
) -> ObjectReport:
    """Make a failure unknown if it happens only when the release is applied server-side.

    The apply method can depend on how the release was first installed, which the files do not say.
    """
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
    """Recheck an object of a release that is uninstalled and reinstalled after any rejection."""
    old, new = change.old, change.new
    if not (old and new) or is_hook(new.content) or not change.deployer.prunes(old.content):
        return result
    if new.kind == "CustomResourceDefinition" and not _is_templated(new):
        return result
    override = replace(uninstall, action="force") if _is_refused(result) else uninstall
    return assessor.assess(replace(change, override=override))


def _is_templated(manifest: Manifest) -> bool:
    """Return whether the object comes from the chart's templates.

    An object from the crds folder has no release label, and is never uninstalled.
    """
    return "helm.toolkit.fluxcd.io/name" in (manifest.content["metadata"].get("labels") or ())
