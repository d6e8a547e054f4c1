"""Hide a Secret's values in the reports on other objects, which may quote them."""

from typing import TypeVar

from msgspec.structs import replace

from setonce._checking.results import ObjectReport, UnitReport
from setonce._findings import Finding
from setonce._kube.shared_secrets import SharedSecrets

_Report = TypeVar("_Report", ObjectReport, UnitReport)


def hide_shared(report: _Report, shared: SharedSecrets) -> _Report:
    if not report.findings:
        return report
    report = replace(report, findings=tuple(_scrubbed(f, shared) for f in report.findings))
    if isinstance(report, ObjectReport) and (remedy := report.remedy):
        strike = shared.struck_out
        steps = tuple(
            replace(step, text=strike(step.text), commands=tuple(map(strike, step.commands)))
            for step in remedy.steps
        )
        return replace(report, remedy=replace(remedy, steps=steps, risk=strike(remedy.risk)))
    return report


def _scrubbed(finding: Finding, shared: SharedSecrets) -> Finding:
    finding = replace(finding, message=shared.struck_out(finding.message))
    values = [finding.old, finding.new]
    if shared.hidden_in(values) != values:
        return replace(finding, old=None, new=None, excerpt=None)
    if finding.excerpt and shared.struck_out(finding.excerpt.text) != finding.excerpt.text:
        return replace(finding, excerpt=None)
    return finding
