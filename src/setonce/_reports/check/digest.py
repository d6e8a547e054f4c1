"""Convert a check's report to a digest, from which the CI formats are written."""

from collections.abc import Iterator

from setonce._checking.results import ObjectReport, Report, UnitReport, blocks, unit_blocks
from setonce._reports.check.details import headline, particular_findings
from setonce._reports.check.places import Placed, placed_objects, placed_units, title
from setonce._reports.check.text import summary
from setonce._reports.check.units import HEADLINES, gaps_in, on_one_line
from setonce._reports.formats.digest import Advice, Digest, DigestItem, State


def digest_of(report: Report, strict: bool) -> Digest:
    subjects = [_subject(p, _state(p.report, report, strict)) for p in placed_objects(report)]
    subjects += [_unit(p, report, strict) for s in HEADLINES for p in placed_units(report, s)]
    return Digest(
        job="check",
        summary=summary(report),
        subjects=subjects,
        notes=report.notes,
        gaps=gaps_in(report),
    )


def _unit(placed: Placed[UnitReport], report: Report, strict: bool) -> DigestItem:
    unit = placed.report
    return DigestItem(
        name=unit.id,
        headline=HEADLINES[unit.state],
        state="failed" if not report.ok and unit_blocks(unit, strict) else "undecided",
        findings=list(map(on_one_line, unit.findings)),
        clusters=placed.clusters,
        is_gap=unit.state == "unknown",
    )


def _state(result: ObjectReport, report: Report, strict: bool) -> State:
    if not report.ok and blocks(result, strict):
        return "failed"
    # Under --warn-only, an object that would have failed is not shown as passed either.
    return "undecided" if blocks(result, strict=True) else "passed"


def _subject(placed: Placed[ObjectReport], state: State) -> DigestItem:
    result = placed.report
    return DigestItem(
        name=title(result),
        headline=headline(result),
        state=state,
        findings=list(result.findings) if state == "failed" else particular_findings(placed),
        advice=list(_advice(result)),
        group=placed.group,
        clusters=placed.clusters,
        diff=result.diff or "",
    )


def _advice(result: ObjectReport) -> Iterator[Advice]:
    if result.remedy:
        yield from (Advice(step.text, "\n".join(step.commands)) for step in result.remedy.steps)
        if result.remedy.risk:
            yield Advice(f"Risk: {result.remedy.risk}")
