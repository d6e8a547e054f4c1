"""The JSON report. Later releases may add fields, but never change or remove them."""

from setonce._checking.results import ObjectReport, Report, UnitReport
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._reports.json_text import json_text


def render(report: Report) -> str:
    document = {
        "version": 1,
        "objects": [_object(result) for result in report.objects],
        "units": [_unit(unit) for unit in report.units],
        "skipped_files": report.skipped_files,
        "notes": report.notes,
    }
    return json_text(document)


def _object(result: ObjectReport) -> Object:
    return {
        "apiVersion": result.api_version,
        "kind": result.kind,
        "namespace": result.namespace,
        "name": result.name,
        "verdict": result.verdict,
        "outcome": result.outcome,
        "data_loss": result.data_loss,
        "findings": [_finding(finding) for finding in result.findings],
        "remedy": result.remedy,
        "source": result.source,
        "cluster": result.cluster,
        "unit": result.unit,
        **({} if result.diff is None else {"diff": result.diff}),
    }


def _unit(unit: UnitReport) -> Object:
    fields = {name: getattr(unit, name) for name in ("id", "cluster", "state", "file", "line")}
    return fields | {"findings": [_finding(finding) for finding in unit.findings]}


def _finding(finding: Finding) -> Object:
    names = "code", "severity", "field", "path", "old", "new", "message", "file", "line"
    return {name: getattr(finding, name) for name in names}
