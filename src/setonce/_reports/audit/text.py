"""An audit, for the author of a CRD."""

from collections.abc import Iterator

import click

from setonce._auditing.results import AuditReport, Fault, Fix, Unchecked
from setonce._reports.audit import wording
from setonce._reports.terminal import COLOURS, excerpt_lines, inert

_SIGNS = {"error": "✗", "warning": "!", "note": "·"}


def render(report: AuditReport) -> str:
    blocks = [
        *map(_fix, report.fixes),
        *map(_fault, report.faults),
        *map(_unchecked, report.unchecked),
    ]
    closing = [*(f"note: {inert(note)}" for note in report.notes), wording.summary(report)]
    return "\n\n".join("\n".join(lines) for lines in (*blocks, closing)) + "\n"


def _fault(fault: Fault) -> Iterator[str]:
    finding = fault.finding
    heading = (
        f"{_SIGNS[finding.severity]} {finding.severity}[{finding.code}] {wording.title(fault)}"
    )
    yield click.style(inert(heading), fg=COLOURS[finding.severity], bold=True)
    yield f"  {inert(finding.message)}"
    yield from excerpt_lines(finding)
    yield from (f"  {inert(line)}" for line in wording.story(fault))


def _unchecked(unchecked: Unchecked) -> Iterator[str]:
    finding = unchecked.finding
    heading = f"? not checked[{finding.code}] {wording.title(unchecked)}"
    yield click.style(inert(heading), fg="cyan", bold=True)
    yield f"  {inert(finding.message)}"
    yield from excerpt_lines(finding)[:1]


def _fix(fix: Fix) -> Iterator[str]:
    yield click.style(inert(f"✓ fixed {wording.title(fix)}"), fg="green", bold=True)
    yield f"  {inert(fix.rule.get('message') or fix.rule['rule'])}"
    yield f"  {inert(wording.marker_place(fix))}"
    yield f"    {inert(wording.marker(fix))}"
