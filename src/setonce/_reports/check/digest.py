"""A check's report as a digest."""

from collections.abc import Iterator

from setonce._checking.results import ObjectReport, Report, UnitReport, blocks, unit_blocks
from setonce._reports.check.text import ABOUT_A_WHOLE_KIND, headline, summary, title, whereabouts
from setonce._reports.check.units import HEADLINES
from setonce._reports.formats.digest import Advice, Digest, DigestItem, State


def digest_of(report: Report, strict: bool) -> Digest:
    subjects = [_subject(result, _state(result, report, strict)) for result in report.objects]
    subjects += [_unit(unit, report, strict) for unit in report.units if unit.state in HEADLINES]
    return Digest(job="check", summary=summary(report), subjects=subjects, notes=report.notes)


def _unit(unit: UnitReport, report: Report, strict: bool) -> DigestItem:
    return DigestItem(
        name=unit.id,
        headline=HEADLINES[unit.state],
        state="failed" if not report.ok and unit_blocks(unit, strict) else "undecided",
        findings=unit.findings,
        group=unit.cluster,
    )


def _state(result: ObjectReport, report: Report, strict: bool) -> State:
    if not report.ok and blocks(result, strict):
        return "failed"
    # Under --warn-only, what would have blocked is not shown as passed either.
    return "undecided" if blocks(result, strict=True) else "passed"


def _subject(result: ObjectReport, state: State) -> DigestItem:
    return DigestItem(
        name=title(result),
        headline=headline(result),
        state=state,
        # The summary names a missing CRD once; annotations on all its objects would bury the rest.
        findings=[
            f for f in result.findings if state == "failed" or f.code not in ABOUT_A_WHOLE_KIND
        ],
        advice=list(_advice(result)),
        group=whereabouts(result),
    )


def _advice(result: ObjectReport) -> Iterator[Advice]:
    if result.remedy:
        yield from (Advice(step.text, "\n".join(step.commands)) for step in result.remedy.steps)
        if result.remedy.risk:
            yield Advice(f"Risk: {result.remedy.risk}")
