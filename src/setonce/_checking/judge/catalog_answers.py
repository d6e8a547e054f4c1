"""Downgrade the findings that rely on a catalog, whose schemas may differ from the cluster's."""

from collections.abc import Iterator

from setonce._apiserver.answers import Answer, unknown
from setonce._fields.schemas import Schema
from setonce._findings import Finding, Violation, as_warning, origin_of
from setonce._kube.objects import Manifest

_OF_THE_SCHEMA = ("invalid", "required", "duplicate", "unknown-field", "rule-failed", "rule-error")


def softened(answer: Answer, manifest: Manifest, schema: Schema | None) -> Answer:
    """Downgrade the schema's violations, except those of rules that read `oldSelf`."""
    return Answer(list(_softened(answer.findings, manifest, schema)), answer.obj)


def _softened(
    findings: list[Finding], manifest: Manifest, schema: Schema | None
) -> Iterator[Finding]:
    for finding in findings:
        if finding.code == "version-not-served":
            yield unknown("missing-crd", f"no CRD for {manifest.kind}.{manifest.group}")
        elif finding.code == "uncompilable-rule":
            node = schema and schema.at(finding.path)
            if node and any("oldSelf" in rule["rule"] for rule in node.rules):
                yield finding
        elif isinstance(finding, Violation) and _may_be_outdated(finding):
            message = (
                f"{finding.message} (according to the catalog's schema, which may differ from the "
                "cluster's)"
            )
            yield as_warning(finding, code="catalog-warning", message=message)
        else:
            yield finding


def _may_be_outdated(violation: Violation) -> bool:
    if violation.code not in _OF_THE_SCHEMA:
        return False
    if origin := origin_of(violation):
        return bool(origin.error) or "oldSelf" not in origin.expression
    return violation.path[:1] != ("metadata",)
