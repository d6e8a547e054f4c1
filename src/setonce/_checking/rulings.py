"""What becomes of one object, before its findings are given their places."""

import msgspec

from setonce._checking.results import Outcome, Verdict
from setonce._deployers.remedy import Remedy
from setonce._findings import Finding, Severity, Violation, as_warning


class Ruling(msgspec.Struct, frozen=True):
    verdict: Verdict
    outcome: Outcome
    findings: list[Finding] = []
    remedy: Remedy | None = None


def remark(code: str, severity: Severity, clauses: str) -> Finding:
    """A finding about the whole object. With no field before it, it is a sentence by itself."""
    kind = Violation if severity == "error" else Finding
    return kind(code=code, severity=severity, message=f"{clauses[0].upper()}{clauses[1:]}.")


def softened(finding: Finding) -> Finding:
    """An error that stops nothing is only a warning."""
    is_error = finding.severity == "error"
    return as_warning(finding) if is_error else finding
