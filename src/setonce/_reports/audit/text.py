"""Write an audit report as text, for the author of a CRD."""

from collections.abc import Iterator

import click

from setonce._auditing.results import AuditReport, Fault, Fix, Unchecked
from setonce._fields.paths import format_path
from setonce._fields.values import to_json
from setonce._reports.audit import wording
from setonce._reports.terminal import COLOURS, excerpt_lines, inert

_SIGNS = {"error": "✗", "warning": "!", "note": "·"}


def render(report: AuditReport) -> str:
    blocks = [
        *map(_fix, report.fixes),
        *_faults([fault for fault in report.faults if not _is_brief(fault)]),
        *map(_unchecked, report.unchecked),
        *_changes(report),
        *filter(None, [[_excused(fault) for fault in report.faults if _is_brief(fault)]]),
    ]
    closing = [*(f"note: {inert(note)}" for note in report.notes), wording.summary(report)]
    return "\n\n".join("\n".join(lines) for lines in (*blocks, closing)) + "\n"


def _faults(faults: list[Fault]) -> Iterator[Iterator[str]]:
    """Group the findings that have the same cause, at the position of the first one."""
    groups: dict[object, list[Fault]] = {}
    for number, fault in enumerate(faults):
        cause = fault.inside or (fault.via == "remove-spec")
        key = (fault.definition, cause) if cause and not fault.disagreement else number
        groups.setdefault(key, []).append(fault)
    for group in groups.values():
        yield (
            _fault(group[0])
            if len(group) == 1
            else _inside(group)
            if group[0].inside
            else _without_spec(group)
        )


def _heading(fault: Fault, label: str) -> str:
    severity = fault.finding.severity
    heading = f"{_SIGNS[severity]} {severity}[{label}] {wording.title(fault)}"
    return click.style(inert(heading), fg=COLOURS[severity], bold=True)


def _without_spec(group: list[Fault]) -> Iterator[str]:
    yield _heading(group[0], "bypass")
    yield f"  spec is optional, so {len(group)} fields can be changed by removing all of it first:"
    yield f"  {inert(', '.join(fault.finding.field for fault in group))}"


def _inside(group: list[Fault]) -> Iterator[str]:
    first, field = group[0], format_path(group[0].inside)
    yield _heading(first, ", ".join(dict.fromkeys(fault.finding.code for fault in group)))
    yield (
        f"  {len(group)} findings are inside {inert(field)}, whose type comes from another project:"
    )
    yield from excerpt_lines(first.source) if first.source else ()
    for finding in (fault.finding for fault in group):
        yield f"  {_SIGNS[finding.severity]} {inert(finding.message)}"
    waiver = {"crd": first.definition.name, "check": "any", "field": field, "reason": "..."}
    yield "  If that field is meant to be editable, add this to audit.waivers to waive them all:"
    yield f"    - {inert(to_json(waiver))}"


def _fault(fault: Fault) -> Iterator[str]:
    finding = fault.shown
    yield _heading(fault, finding.code)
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
        heading = (
            f"· {title}: changes that are safe for stored objects, but that clients may notice"
        )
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
    yield from (f"  {inert(line)}" for line in wording.consequences(fix))
    yield f"  {inert(wording.marker_place(fix))}"
    yield f"    {inert(wording.marker(fix))}"
