"""Apply the `audit.waivers` of the policy file, so that the findings they cover pass."""

import datetime
from collections.abc import Collection, Sequence

import msgspec

from setonce._auditing.results import AuditReport, Fault, Unchecked
from setonce._fields.paths import starts_with
from setonce._policy.rules import AuditWaiver


def waive(report: AuditReport, waivers: Sequence[AuditWaiver], checks: Collection[str]) -> None:
    today = datetime.date.today()
    audited = {definition.name for definition in report.audited}
    for waiver in waivers:
        where = f"{waiver.origin.file}:{waiver.origin.line}: the waiver for {waiver.crd}"
        if waiver.expires and waiver.expires < today:
            report.notes.append(f"{where} expired on {waiver.expires}")
            continue
        is_used = any(_covers(waiver, each) for each in report.results)
        # A waiver may still be needed for a CRD or a check that this run skipped.
        if not is_used and waiver.crd in audited and waiver.check in (*checks, "any"):
            report.notes.append(f"{where} is unused")
        reason = waiver.reason + (f" (until {waiver.expires})" if waiver.expires else "")
        report.faults = [
            fault.excused(waiver=reason) if _covers(waiver, fault) else fault
            for fault in report.faults
        ]
        report.unchecked = [
            msgspec.structs.replace(each, excused=True) if _covers(waiver, each) else each
            for each in report.unchecked
        ]


def _covers(waiver: AuditWaiver, result: Fault | Unchecked) -> bool:
    """Return whether a waiver applies. A waiver of any upgrade check covers an unchecked change."""
    finding = result.finding
    return (
        waiver.crd == result.definition.name
        and (
            waiver.check == "any" or finding.code in (waiver.check, waiver.check.partition("-")[0])
        )
        and starts_with(finding.path, waiver.path)
    )
