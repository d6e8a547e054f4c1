"""An audit, for programs. Fields are only ever added."""

from setonce._auditing.results import AuditReport, Fault, Fix, Unchecked
from setonce._fields.paths import format_path
from setonce._fields.values import Object
from setonce._reports.audit.wording import marker
from setonce._reports.json_text import json_text


def render(report: AuditReport) -> str:
    document = {
        "version": 1,
        "findings": [_fault(fault) for fault in report.faults],
        "unchecked": [_result(unchecked) for unchecked in report.unchecked],
        "fixes": [_fix(fix) for fix in report.fixes],
        "errors": [{"message": e.message, "file": e.file, "line": e.line} for e in report.errors],
        "notes": report.notes,
        "crds": [definition.name for definition in report.audited],
    }
    return json_text(document)


def _identity(result: Fault | Unchecked | Fix) -> Object:
    versions = result.versions
    return {"crd": result.definition.name, "crd_version": versions[0], "crd_versions": versions}


def _result(result: Fault | Unchecked) -> Object:
    finding = result.finding
    where = {name: getattr(finding, name) for name in ("field", "message", "file", "line")}
    return {"check": finding.code, "severity": finding.severity} | _identity(result) | where


def _fault(fault: Fault) -> Object:
    proof = fault.proof
    steps: Object = {"steps": []}
    if proof:
        # `steps` promises that plain PUTs replay it, and those cannot write a status.
        steps["status_steps" if proof.writes_status else "steps"] = proof.steps
    optional = {"via": fault.via, "promise": fault.promise, "verified": fault.replayed}
    return _result(fault) | {k: v for k, v in optional.items() if v is not None} | steps


def _fix(fix: Fix) -> Object:
    places = {"field": format_path(fix.path), "rule_at": format_path(fix.place)}
    return _identity(fix) | places | {"rule": fix.rule, "marker": marker(fix)}
