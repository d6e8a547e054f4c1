"""Describe each object and unit about which there is something to say."""

from collections.abc import Iterator

import click

from setonce._checking.deploy.decision import DATA_LOSS
from setonce._checking.results import (
    ABOUT_A_WHOLE_KIND,
    OLD_REVISION_UNREAD,
    ObjectReport,
    Report,
    blocks,
)
from setonce._deployers.remedy import Remedy
from setonce._findings import Finding
from setonce._reports.check.places import Placed, placed_objects, title
from setonce._reports.check.units import failed_units, not_checked
from setonce._reports.formats.prose import code_lines
from setonce._reports.terminal import brief, excerpt_lines, inert

_DIFF_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_AFTER_A_REJECTION = {
    "recreated": "will be rejected, then recreated",
    "skipped": "would be rejected, but is skipped",
    "unknown": "will be rejected if it still exists",
}


def paragraphs(report: Report) -> list[str]:
    objects = placed_objects(report)
    parts = ["\n".join(_diff(placed)) for placed in objects if placed.report.diff]
    # Data loss comes last, because the end of a terminal or CI log is what the reader sees first.
    objects = sorted((p for p in objects if p.report.findings), key=lambda p: p.report.data_loss)
    parts += ["\n".join(lines) for placed in objects if (lines := list(_object(placed)))]
    return [*parts, *failed_units(report), *not_checked(report)]


def headline(result: ObjectReport) -> str:
    """Return the phrase that follows the object's title, such as `will be rejected`."""
    rejected = result.verdict == "rejected"
    errors = {finding.code for finding in result.findings if finding.severity == "error"}
    if "upgrade-prunes" in errors and "data-loss" not in errors:
        return "will lose fields under its new CRD: DATA LOSS"
    if "upgrade-wedge" in errors and not rejected:
        return "will be stuck under its new CRD"
    if result.data_loss:
        fate = result.outcome if result.outcome in ("recreated", "applied") else "deleted"
        return f"will be {'rejected and ' if rejected else ''}{fate}: DATA LOSS"
    if rejected:
        return _AFTER_A_REJECTION.get(result.outcome, "will be rejected")
    if result.verdict == "unknown":
        return "cannot be checked from these files"
    if result.outcome == "fails":
        return "will fail the deploy"
    if result.verdict == "removed" and result.outcome in ("unknown", "skipped"):
        return "may be deleted" if result.outcome == "unknown" else "is not deleted yet"
    return f"will be {result.verdict if result.outcome == 'applied' else result.outcome}"


def _diff(placed: Placed[ObjectReport]) -> Iterator[str]:
    yield click.style(inert(f"~ {title(placed.report)}{placed.suffix}"), bold=True)
    for line in code_lines(placed.report.diff or ""):
        yield f"  {click.style(line, fg=_DIFF_COLOURS.get(line[:1]))}"


def particular_findings(placed: Placed[ObjectReport]) -> list[Finding]:
    """Leave out what a report says once for a whole kind or unit, which would bury the rest."""
    findings = [f for f in placed.report.findings if f.code not in ABOUT_A_WHOLE_KIND]
    is_only_unread = [finding.message for finding in findings] == [OLD_REVISION_UNREAD.message]
    return [] if is_only_unread and placed.is_in_a_gap else findings


def _object(placed: Placed[ObjectReport]) -> Iterator[str]:
    result = placed.report
    findings = particular_findings(placed)
    if not findings:
        return
    yield _heading(result, placed.suffix)
    for position, finding in enumerate(findings):
        # The policy file's messages are full sentences that already name their field.
        labelled = finding.path and not finding.code.startswith("policy-")
        field = f"{click.style(inert(finding.field), bold=True)}: " if labelled else ""
        message = inert(finding.message)
        is_loss = result.data_loss and finding.code == DATA_LOSS
        yield f"  {field}{click.style(message, fg='red', bold=True) if is_loss else message}"
        if finding.path or position == 0:
            yield from excerpt_lines(finding, _change(finding))
    if result.remedy:
        yield from _remedy(result.remedy)


def _heading(result: ObjectReport, place: str) -> str:
    mark, colour = "!", "yellow"
    if blocks(result, strict=False):
        mark, colour = "✗", "red"
    elif "unknown" in (result.verdict, result.outcome):
        mark, colour = "?", "cyan"
    text = inert(f"{mark} {title(result)}{place} {headline(result)}")
    return click.style(text, fg=colour, bold=True, reverse=result.data_loss or None)


def _remedy(remedy: Remedy) -> Iterator[str]:
    for step in remedy.steps:
        yield f"  {inert(step.text)}"
        yield from (f"    {click.style(inert(command), fg='green')}" for command in step.commands)
    if remedy.risk:
        yield f"  Risk: {inert(remedy.risk)}"


def _change(finding: Finding) -> str:
    if finding.old is None:
        return ""
    if finding.new is None:
        return f"removed, was {brief(finding.old)}"
    if finding.old == finding.new:
        return "unchanged"
    now = f", now {brief(finding.new)}" if finding.excerpt is None else ""
    return f"was {brief(finding.old)}{now}"
