"""Write an audit report as JSON. Fields may be added, but are never removed or changed."""

from collections.abc import Sequence

from setonce._auditing.results import AuditReport, Fault, Fix, OtherChange, Unchecked, UpgradeProof
from setonce._fields.paths import format_path
from setonce._fields.values import Object
from setonce._reports.audit.wording import marker
from setonce._reports.json_text import json_text


def render(report: AuditReport) -> str:
    document = {
        "version": 1,
        "findings": [_fault(fault) for fault in report.faults],
        "unchecked": [_result(unchecked) for unchecked in report.unchecked],
        "changes": [_change(change) for change in report.changes],
        "fixes": [_fix(fix) for fix in report.fixes],
        "errors": [{"message": e.message, "file": e.file, "line": e.line} for e in report.errors],
        "notes": report.notes,
        "crds": [definition.name for definition in report.audited],
    }
    return json_text(document)


def _identity(result: Fault | Unchecked | Fix | OtherChange) -> Object:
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
        # Consumers replay `steps` with plain PUT requests, which cannot write a status.
        steps["status_steps" if proof.writes_status else "steps"] = proof.steps
    optional: Object = {"via": fault.via, "promise": fault.promise, "verified": fault.replayed}
    optional |= {"known": fault.known or None, "waived": fault.waiver or None}
    optional |= {"source": fault.source and {"file": fault.source.file, "line": fault.source.line}}
    optional |= _upgrade(fault.upgrade) if fault.upgrade else {}
    return _result(fault) | {k: v for k, v in optional.items() if v is not None} | steps


def _upgrade(proof: UpgradeProof) -> Object:
    harm = proof.harm
    return {
        "change": harm and harm.change and harm.change.text,
        "also": _also(harm.also) if harm and harm.also else None,
        "witness": harm and harm.witness,
        "status_update": proof.status_update or None,
        "wedged_on": [f"1.{minor}" for minor in proof.wedged_on] or None,
        "patch": proof.patch and {"body": proof.patch.body, "subresource": proof.patch.subresource},
        "objects": proof.objects,
        "advice": [{"text": step.text, "commands": step.commands} for step in proof.advice],
    }


def _also(lesser: Sequence[tuple[str, str]]) -> list[Object]:
    return [{"check": f"upgrade-{effect}", "change": text} for effect, text in lesser]


def _change(other: OtherChange) -> Object:
    change = other.change
    told = {"kind": change.kind, "field": format_path(change.field), "message": change.text}
    return _identity(other) | told


def _fix(fix: Fix) -> Object:
    places = {"field": format_path(fix.path), "rule_at": format_path(fix.place)}
    return (
        _identity(fix)
        | places
        | {"rule": fix.rule, "marker": marker(fix)}
        | {
            "also_forbids": fix.also_forbids,
            "leaves_open": fix.leaves_open,
            "go_files": fix.go_files,
        }
    )
