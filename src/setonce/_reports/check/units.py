"""The words for units that fail, and for what was not checked."""

from collections.abc import Iterator

import click

from setonce._checking.results import Report, UnitReport
from setonce._reports.formats import prose
from setonce._reports.terminal import inert

HEADLINES = {"failed": "will fail to deploy", "unknown": "was not checked in full"}
_REASONS_SHOWN = 10
_UNITS_NAMED = 3


def failed_units(report: Report) -> Iterator[str]:
    """Yield a paragraph for each unit that the deployer would fail on."""
    for unit in report.units:
        if unit.state == "failed":
            heading = inert(f"✗ {_name(unit)} {HEADLINES['failed']}")
            lines = [f"  {_placed(prose.place(f), inert(f.message))}" for f in unit.findings]
            yield "\n".join([click.style(heading, fg="red", bold=True), *lines])


def not_checked(report: Report) -> Iterator[str]:
    """Yield one paragraph that gives each reason once, with the units that it holds for."""
    names_by_reason: dict[str, dict[str, None]] = {}
    for unit in report.units:
        for finding in unit.findings if unit.state == "unknown" else ():
            is_elsewhere = finding.file not in (None, unit.file)
            reason = _placed(prose.place(finding) * is_elsewhere, inert(finding.message))
            names_by_reason.setdefault(reason, {})[_name(unit)] = None
    lines = [
        f"  {inert(_some(list(names)))}: {reason}" for reason, names in names_by_reason.items()
    ]
    if len(lines) > _REASONS_SHOWN:
        lines[_REASONS_SHOWN:] = [f"  and {len(lines) - _REASONS_SHOWN} more, which -o json lists"]
    if lines:
        yield "\n".join([click.style("? Not checked", fg="cyan", bold=True), *lines])


def unit_counts(report: Report) -> list[str]:
    """Return the clauses that the summary adds for units."""
    failed = sum(unit.state == "failed" for unit in report.units)
    unknown = sum(unit.state == "unknown" for unit in report.units)
    broken = sum(unit.state == "unchanged" and bool(unit.findings) for unit in report.units)
    counts = {"failed": failed, "not checked": unknown, "unchanged and not rendered": broken}
    return [f"{n} unit{'s' * (n > 1)} {words}" for words, n in counts.items() if n]


def _name(unit: UnitReport) -> str:
    return f"{unit.id} in {unit.cluster}" if unit.cluster else unit.id


def _placed(place: str, message: str) -> str:
    return f"{place}: {message}" if place else message


def _some(names: list[str]) -> str:
    more = len(names) - _UNITS_NAMED
    return ", ".join(names[:_UNITS_NAMED]) + (f" and {more} more" if more > 0 else "")
