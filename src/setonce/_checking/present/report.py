"""Turn a decision into the report on one object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from setonce._checking.deploy.decision import Decision
from setonce._checking.judge.judgement import Judgement
from setonce._checking.present.cautions import cautions
from setonce._checking.results import ObjectReport
from setonce._checking.waived import WaivedJudgement
from setonce._findings import Finding, Violation, as_warning, plain

if TYPE_CHECKING:
    from setonce._kube.secrecy import Secrecy


def present(
    waived: WaivedJudgement, decision: Decision, remarks: Sequence[Finding]
) -> ObjectReport:
    """Return the object's report. `remarks` are extra warnings that do not affect the result."""
    judgement, remedy = waived.judgement, decision.remedy
    update, shown = judgement.update, judgement.change.subject
    findings: list[Finding] = []
    if waived.waived or (update and update.answer.findings):
        from setonce._checking.present.blame import blamed_findings

        findings = blamed_findings(waived)
    if decision.outcome == "skipped":
        findings = [as_warning(f) if isinstance(f, Violation) else f for f in findings]
    elif remedy is None and (first := update or judgement.create) and first.answer.violations:
        from setonce._checking.present.advice import advise

        remedy, findings = advise(judgement, findings, _secrecy(judgement))
    elif update and not update.answer.violations:
        findings += cautions(judgement, update)
    findings += [*decision.findings, *remarks]
    return ObjectReport(
        api_version=shown.api_version,
        kind=shown.kind,
        namespace=shown.namespace,
        name=shown.name or shown.content["metadata"]["generateName"],
        verdict=decision.verdict,
        outcome=decision.outcome,
        data_loss=decision.data_loss,
        findings=_fit_to_show(findings, judgement) if findings else (),
        remedy=remedy,
    )


def _fit_to_show(findings: list[Finding], judgement: Judgement) -> tuple[Finding, ...]:
    """Add file locations and hide secrets. Findings about the whole object come last."""
    shown, secrecy = judgement.change.subject, _secrecy(judgement)
    located = [secrecy.scrub(plain(f if f.file else shown.locate(f))) for f in findings]
    return tuple(sorted(located, key=lambda finding: (not finding.path, finding.line or 0)))


def _secrecy(judgement: Judgement) -> Secrecy:
    from setonce._kube.secrecy import Secrecy

    model, shown = judgement.model, judgement.change.subject
    versions = [side.content for side in (shown, judgement.change.old) if side]
    sensitive = model.policing.sensitive(shown) if model.policing else []
    return Secrecy(versions, model.schema_of(shown), sensitive)
