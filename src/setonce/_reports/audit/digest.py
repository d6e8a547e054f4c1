"""Convert an audit report to the digest from which the CI formats are written."""

import msgspec

from setonce._auditing.results import AuditReport, Fault, Fix, OtherChange, Unchecked
from setonce._auditing.run import CHECKS, UPGRADE_CHECKS
from setonce._errors import InputError
from setonce._fields.paths import format_path
from setonce._findings import Finding
from setonce._reports.audit import wording
from setonce._reports.formats.digest import Advice, Digest, DigestItem

_UNCHECKED, _UNUSABLE = "not-checked", "unusable-input"
_MEANINGS = {name: check.MEANING for name, check in CHECKS.items()} | {
    **UPGRADE_CHECKS,
    _UNCHECKED: "The audit could not check this field.",
    _UNUSABLE: "An input could not be read, or is not a valid CRD.",
}


def digest_of(report: AuditReport) -> Digest:
    mentioned = {result.definition for result in report.faults}
    mentioned |= {result.definition for result in report.unchecked}
    subjects = [
        *map(_error, report.errors),
        *(_fault(fault, report.fails(fault)) for fault in report.faults),
        *(_unchecked(each, report.fails_unchecked(each)) for each in report.unchecked),
        *(_change(each, report.fails_change(each)) for each in report.changes if each.is_notable),
        *map(_fix, report.fixes),
        *(
            DigestItem(name=definition.name, headline="has no findings", state="passed")
            for definition in report.audited
            if definition not in mentioned
        ),
    ]
    return Digest(
        job="audit",
        summary=wording.summary(report),
        subjects=subjects,
        notes=report.notes,
        meanings=_MEANINGS,
    )


def _name(result: Fault | Unchecked) -> str:
    return f"{result.definition.name} {result.finding.code} {result.finding.field}".rstrip()


def _fault(fault: Fault, fails: bool) -> DigestItem:
    excuse = f" ({wording.excuse(fault)})" if fault.is_excused else ""
    steps = [Advice(step.text, "\n".join(step.commands)) for step in wording.advice(fault)]
    return DigestItem(
        name=_name(fault),
        headline=f"affects {', '.join(fault.versions)}{excuse}",
        state="failed" if fails else "passed",
        # The name and the message already include the field.
        findings=[msgspec.structs.replace(fault.shown, path=())],
        advice=[*map(Advice, wording.story(fault)), *steps],
    )


def _unchecked(unchecked: Unchecked, fails: bool) -> DigestItem:
    return DigestItem(
        name=_name(unchecked),
        headline="could not be checked",
        state="failed" if fails else "undecided",
        findings=[msgspec.structs.replace(unchecked.finding, code=_UNCHECKED)],
    )


def _change(other: OtherChange, fails: bool) -> DigestItem:
    return DigestItem(
        name=f"{other.definition.name} {format_path(other.change.field)}".rstrip(),
        headline=f"changes in {', '.join(other.versions)}, which harms no stored object",
        state="failed" if fails else "passed",
        advice=[Advice(other.change.text)],
    )


def _fix(fix: Fix) -> DigestItem:
    return DigestItem(
        name=f"{fix.definition.name} {format_path(fix.path)}",
        headline=f"has a new rule in {', '.join(fix.versions)}",
        state="passed",
        advice=[
            *map(Advice, wording.consequences(fix)),
            Advice(wording.marker_place(fix), wording.marker(fix)),
        ],
    )


def _error(error: InputError) -> DigestItem:
    finding = Finding(
        code=_UNUSABLE, severity="error", message=error.message, file=error.file, line=error.line
    )
    name = error.file or "the input"
    return DigestItem(name=name, headline="could not be used", state="failed", findings=[finding])
