"""The text report, for a terminal or a CI log."""

from collections import Counter

from setonce._checking.results import ABOUT_A_WHOLE_KIND, Report
from setonce._reports.terminal import inert

_REASONS_SHOWN = 5
_STATES_SHOWN = ("failed", "unknown")
_USUAL_OUTCOMES = {
    "accepted": "applied",
    "created": "applied",
    "rejected": "fails",
    "removed": "skipped",
    "unknown": "unknown",
}
_OUTCOME_WORDS = {
    "fails": "failed by the deployer",
    "recreated": "recreated",
    "skipped": "skipped",
    "deleted": "deleted",
    "unknown": "possibly deleted",
}


def render(report: Report) -> str:
    parts = []
    shows_units = any(unit.state in _STATES_SHOWN for unit in report.units)
    if shows_units or any(result.findings or result.diff for result in report.objects):
        from setonce._reports.check.details import paragraphs

        parts = paragraphs(report)
    closing = [f"note: {inert(note)}" for note in report.notes]
    if codes := _codes(report):
        closing.append(f"Run `setonce explain CODE` to learn more: {', '.join(codes)}")
    closing.append(inert(summary(report)))  # Scripts look for it on the last line.
    return "\n\n".join([*parts, "\n".join(closing)]) + "\n"


def _codes(report: Report) -> list[str]:
    """List the codes of the findings that the text shows, since it shows only their messages."""
    found = {finding.code for result in report.objects for finding in result.findings}
    units = (unit for unit in report.units if unit.state in _STATES_SHOWN)
    return sorted(found | {finding.code for unit in units for finding in unit.findings})


def summary(report: Report) -> str:
    counts = Counter[str](result.verdict for result in report.objects)
    verdicts = "rejected", "accepted", "created", "removed", "unknown"
    text = ", ".join(f"{counts[verdict]} {verdict}" for verdict in verdicts if counts[verdict])
    reasons = sorted(
        {f.message for o in report.objects for f in o.findings if f.code in ABOUT_A_WHOLE_KIND}
    )
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"{len(reasons) - _REASONS_SHOWN} more"]
    if reasons:
        text += f" ({'; '.join(reasons)})"
    if outcomes := _outcomes(report):
        text += f"; {outcomes}"
    text = "; ".join(filter(None, [text, *_unit_counts(report)])) or "no deployed object changes"
    concerned = {o.cluster for o in report.objects}
    concerned |= {unit.cluster for unit in report.units if unit.state != "unchanged"}
    if len(concerned := concerned - {None}) > 1:
        text += f"; counted over {len(concerned)} clusters"
    if skipped := len(report.skipped_files):
        files = (
            "1 file that is not a manifest"
            if skipped == 1
            else f"{skipped} files that are not manifests"
        )
        text += f"; skipped {files}"
    return text


def _outcomes(report: Report) -> str:
    """Summarise data loss, and the outcomes that differ from the usual one for their verdict."""
    counts = Counter[str]()
    for result in report.objects:
        if result.outcome != _USUAL_OUTCOMES[result.verdict]:
            counts[_OUTCOME_WORDS[result.outcome]] += 1
    if losses := sum(result.data_loss for result in report.objects):
        counts["with DATA LOSS"] = losses
    return ", ".join(f"{count} {words}" for words, count in counts.items())


def _unit_counts(report: Report) -> list[str]:
    """Return the clauses that the summary adds for units."""
    failed = sum(unit.state == "failed" for unit in report.units)
    unknown = sum(unit.state == "unknown" for unit in report.units)
    broken = sum(unit.state == "unchanged" and bool(unit.findings) for unit in report.units)
    counts = {"failed": failed, "not checked": unknown, "unchanged and not rendered": broken}
    return [f"{n} unit{'s' * (n > 1)} {words}" for words, n in counts.items() if n]
