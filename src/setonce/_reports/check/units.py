"""Describe the units that fail, and those that were not checked."""

from collections.abc import Iterator

import click
from msgspec.structs import replace

from setonce._checking.results import Report
from setonce._findings import Finding
from setonce._reports.check.places import placed_units
from setonce._reports.formats import prose
from setonce._reports.formats.digest import Gap
from setonce._reports.terminal import inert

HEADLINES = {"failed": "will fail to deploy", "unknown": "was not fully checked"}
_REASONS_SHOWN = 10


def failed_units(report: Report) -> Iterator[str]:
    """Yield a paragraph for each unit that the deployer would fail on."""
    for placed in placed_units(report, "failed"):
        heading = inert(f"✗ {placed.report.id}{placed.suffix} {HEADLINES['failed']}")
        lines = [
            f"  {inert(line)}"
            for finding in placed.report.findings
            for line in _at(prose.place(finding), finding.message).splitlines()
        ]
        yield "\n".join([click.style(heading, fg="red", bold=True), *lines])


def gaps_in(report: Report) -> list[Gap]:
    """Return each reason for not checking once, with the units that it applies to."""
    names: dict[tuple[str, str], dict[str, None]] = {}
    for placed in placed_units(report, "unknown"):
        unit = placed.report
        for finding in map(on_one_line, unit.findings):
            is_elsewhere = finding.file not in (None, unit.file)
            reason = _at(prose.place(finding) * is_elsewhere, finding.message)
            names.setdefault((reason, placed.suffix), {})[unit.id] = None
    return [Gap(prose.some(list(ids)) + place, reason) for (reason, place), ids in names.items()]


def on_one_line(finding: Finding) -> Finding:
    """Put the message on one line. It may quote several lines of helm or kustomize output."""
    return replace(finding, message=" ".join(finding.message.split()))


def not_checked(report: Report) -> Iterator[str]:
    """Yield one paragraph that lists what was not checked, if there is anything."""
    lines = [inert(f"  {gap.subjects}: {gap.reason}") for gap in gaps_in(report)]
    if len(lines) > _REASONS_SHOWN:
        lines[_REASONS_SHOWN:] = [f"  and {len(lines) - _REASONS_SHOWN} more, which -o json lists"]
    if lines:
        yield "\n".join([click.style("? Not checked", fg="cyan", bold=True), *lines])


def _at(place: str, message: str) -> str:
    return f"{place}: {message}" if place else message
