"""The report for programs. Fields are only ever added."""

from setonce._checking.results import ObjectReport, Report
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._reports.json_text import json_text


def render(report: Report) -> str:
    document = {
        "version": 1,
        "objects": [_object(result) for result in report.objects],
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
    }


def _finding(finding: Finding) -> Object:
    names = "code", "severity", "field", "path", "old", "new", "message", "file", "line"
    return {name: getattr(finding, name) for name in names}
