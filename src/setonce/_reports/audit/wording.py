"""The wording that all formats of an audit report share, as plain and unescaped text."""

from collections import Counter
from collections.abc import Sequence

from setonce._auditing.results import SEVERITIES, AuditReport, Fault, Fix, OtherChange, Unchecked
from setonce._deployers.remedy import Step
from setonce._fields.paths import format_path
from setonce._sources.gotypes.markers import needed_version, validation_marker

_NAMES_SHOWN = 20


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def title(result: Fault | Unchecked | Fix | OtherChange) -> str:
    return f"{result.definition.name} {', '.join(result.versions)}"


def story(fault: Fault) -> list[str]:
    proof, told = fault.proof, fault.proof or fault.upgrade
    lines = [f"{number}. {step}" for number, step in enumerate(told.story if told else (), 1)]
    if fault.upgrade and fault.upgrade.objects is not None:
        lines.append(_stored(fault.upgrade.objects))
    if proof and proof.writes_status:
        lines.append("In each step, also send the status to the /status subresource.")
    if fault.promise:
        lines.insert(0, f"The description says: {fault.promise}")
    if fault.hint:
        lines.append(fault.hint)
    if fault.disagreement:
        lines.append(f"The real API server did not confirm this: {fault.disagreement}")
    return lines


def _stored(names: list[str]) -> str:
    if not names:
        return "No object in the cluster is affected now."
    more = f" and {len(names) - _NAMES_SHOWN} more, which -o json lists" * (
        len(names) > _NAMES_SHOWN
    )
    return f"Affected in the cluster: {', '.join(names[:_NAMES_SHOWN])}{more}"


def advice(fault: Fault) -> Sequence[Step]:
    return fault.upgrade.advice if fault.upgrade else ()


def excuse(fault: Fault) -> str:
    return f"waived: {fault.waiver}" if fault.waiver else "the old CRD had it too"


def marker(fix: Fix) -> str:
    """Return the kubebuilder marker that generates the same rule."""
    return validation_marker(fix.rule)


def marker_place(fix: Fix) -> str:
    owner = f"the type of {format_path(fix.place)}" if fix.place else f"type {fix.definition.kind}"
    if fix.go_files:
        return f"This marker is now on {owner}, in {', '.join(fix.go_files)}:"
    needed = needed_version(fix.rule)
    since = f" (it needs controller-gen v{'.'.join(map(str, needed))})" if needed else ""
    return f"If the CRD is generated, put this marker on {owner}{since}:"


def consequences(fix: Fix) -> list[str]:
    forbidden = (
        f"The new rule also forbids {'; '.join(fix.also_forbids)}." if fix.also_forbids else ""
    )
    return list(filter(None, [forbidden, fix.leaves_open]))


def summary(report: AuditReport) -> str:
    counts = Counter(fault.finding.severity for fault in report.faults if not fault.is_excused)
    found = ", ".join(counted(counts[each], each) for each in SEVERITIES if counts[each])
    parts = [f"{found or 'no findings'} in {counted(len(report.audited), 'CRD')}"]
    if known := sum(fault.known and not fault.waiver for fault in report.faults):
        parts.append(f"{known} that the old CRDs had too")
    if waived := sum(bool(fault.waiver) for fault in report.faults):
        parts.append(f"{waived} waived")
    if report.changes:
        parts.append(counted(len(report.changes), "harmless change"))
    if report.unchecked:
        parts.append(f"{len(report.unchecked)} not checked")
    if report.fixes:
        parts.append(f"{counted(len(report.fixes), 'rule')} added")
    if replayed := [fault.replayed for fault in report.faults if fault.replayed is not None]:
        parts.append(f"{sum(replayed)} of {len(replayed)} confirmed by a real server")
    if report.errors:
        parts.append(f"{counted(len(report.errors), 'input')} could not be used")
    return "; ".join(parts)
