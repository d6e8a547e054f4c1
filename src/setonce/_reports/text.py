"""The report for someone whose deploy is about to break."""

from collections import Counter
from collections.abc import Iterator

import click

from setonce._checking.results import ObjectReport, Report
from setonce._findings import Finding
from setonce._reports.terminal import brief, excerpt_lines, inert

# Said once in the summary rather than for each object.
_ABOUT_A_WHOLE_KIND = ("missing-crd", "unmodelled-kind")
_REASONS_SHOWN = 5


def render(report: Report) -> str:
    blocks = ["\n".join(lines) for result in report.objects if (lines := list(_object(result)))]
    closing = [*(f"note: {inert(note)}" for note in report.notes), _summary(report)]
    return "\n\n".join([*blocks, "\n".join(closing)]) + "\n"


def _object(result: ObjectReport) -> Iterator[str]:
    findings = [finding for finding in result.findings if finding.code not in _ABOUT_A_WHOLE_KIND]
    if not findings:
        return
    name = inert(f"{result.kind} {'/'.join(filter(None, [result.namespace, result.name]))}")
    if result.verdict == "rejected":
        yield click.style(f"✗ {name} will be rejected", fg="red", bold=True)
    elif result.verdict == "unknown":
        yield click.style(f"? {name} cannot be judged from these files", fg="cyan", bold=True)
    else:
        yield click.style(f"! {name} will be {result.verdict}", fg="yellow", bold=True)
    for finding in findings:
        field = f"{click.style(inert(finding.field), bold=True)}: " if finding.path else ""
        yield f"  {field}{inert(finding.message)}"
        yield from excerpt_lines(finding, _change(finding))


def _change(finding: Finding) -> str:
    if finding.old is None:
        return ""
    if finding.new is None:
        return f"removed, was {brief(finding.old)}"
    if finding.old == finding.new:
        return "unchanged"
    now = f", now {brief(finding.new)}" if finding.excerpt is None else ""
    return f"was {brief(finding.old)}{now}"


def _summary(report: Report) -> str:
    counts = Counter[str](result.verdict for result in report.objects)
    verdicts = "rejected", "accepted", "created", "removed", "unknown"
    summary = ", ".join(f"{counts[verdict]} {verdict}" for verdict in verdicts if counts[verdict])
    reasons = sorted(
        {f.message for o in report.objects for f in o.findings if f.code in _ABOUT_A_WHOLE_KIND}
    )
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"{len(reasons) - _REASONS_SHOWN} more"]
    if reasons:
        summary += f" ({inert('; '.join(reasons))})"
    if skipped := len(report.skipped_files):
        files = (
            "1 file that is not a manifest"
            if skipped == 1
            else f"{skipped} files that are not manifests"
        )
        summary += f"; skipped {files}"
    return summary
