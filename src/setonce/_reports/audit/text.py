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
        *(_fault(fault) for fault in report.faults if not _is_brief(fault)),
        *map(_unchecked, report.unchecked),
        *_changes(report),
        *filter(None, [[_excused(fault) for fault in report.faults if _is_brief(fault)]]),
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
    for step in wording.advice(fault):
        yield f"  {inert(step.text)}"
        yield from (f"    {inert(command)}" for command in step.commands)


def _is_brief(fault: Fault) -> bool:
    return fault.is_excused and not fault.disagreement


def _excused(fault: Fault) -> str:
    what = f"{fault.finding.code} {fault.definition.name} {fault.finding.field}".rstrip()
    return click.style(inert(f"· {what} ({wording.excuse(fault)})"), dim=True)


def _changes(report: AuditReport) -> Iterator[list[str]]:
    notable: dict[str, list[str]] = {}
    for each in (each for each in report.changes if each.is_notable):
        notable.setdefault(wording.title(each), []).append(f"  {inert(each.change.text)}")
    for title, lines in notable.items():
        heading = f"· {title}: changes that harm no stored object, but that a client may notice"
        yield [click.style(inert(heading), fg="cyan", bold=True), *lines]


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
