"""The verdict on one pair."""

import contextlib

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer, NoAnswerError
from setonce._apiserver.apply.last_applied import as_recorded
from setonce._apiserver.server import Applier, Server, Stored
from setonce._checking.blame import blame
from setonce._checking.pairing import Pair
from setonce._checking.results import ObjectReport, Outcome, Verdict
from setonce._checking.secrecy import Secrecy
from setonce._fields.schemas import Schema
from setonce._fields.values import Object, without
from setonce._findings import Finding
from setonce._manifests.objects import Manifest

_OUTCOMES: dict[Verdict, Outcome] = {
    "accepted": "applied",
    "created": "applied",
    "rejected": "fails",
    "removed": "skipped",
    "unknown": "unknown",
}


class Judge:
    """`before` is the server that took the old objects, and `after` the one that gets the new."""

    def __init__(self, before: Server, after: Server, applier: Applier) -> None:
        self._before = before
        self._after = after
        self._applier = applier

    def judge(self, pair: Pair) -> ObjectReport:
        old, new = pair
        if new is None:
            assert old is not None
            return _result(old, "removed", [])
        stored = None if old is None else self._before.existing(old.content, self._applier)
        answer = self._after.apply(stored, new.content, self._applier)
        if old is None and answer.verdict != "rejected":
            # Nothing is frozen yet, so a missing CRD is no reason for doubt.
            answer = Answer([f for f in answer.findings if f.severity != "note"], answer.object)
            return _result(new, "created", self._explain(answer, stored, old, new))
        return _result(new, answer.verdict, self._explain(answer, stored, old, new))

    def _explain(
        self, answer: Answer, stored: Stored | None, old: Manifest | None, new: Manifest
    ) -> list[Finding]:
        if not answer.findings:
            return []
        schema = self._schema_of(new)
        findings = answer.findings
        if old is not None:
            findings = blame(
                answer,
                _as_manifest(old.content, new.api_version),
                new.content,
                schema,
                lambda variant: self._after.apply(stored, variant, self._applier),
            )
        secrecy = Secrecy([side.content for side in (new, old) if side], schema)
        located = [secrecy.scrub(new.locate(finding)) for finding in findings]
        return sorted(located, key=lambda finding: finding.line or 0)

    def _schema_of(self, manifest: Manifest) -> Schema | None:
        with contextlib.suppress(NoAnswerError):
            return self._after.catalog.kind(manifest.api_version, manifest.kind).schema
        return None


def _as_manifest(old: Object, api_version: str) -> Object:
    """The old side as something to compare the new manifest with, and to try edits on."""
    if metadata.is_export(old):
        old = as_recorded(metadata.carry_over(without(old, "status"), None))
    return {**old, "apiVersion": api_version}


def _result(manifest: Manifest, verdict: Verdict, findings: list[Finding]) -> ObjectReport:
    return ObjectReport(
        api_version=manifest.api_version,
        kind=manifest.kind,
        namespace=manifest.namespace,
        name=manifest.name or manifest.content["metadata"]["generateName"],
        verdict=verdict,
        outcome=_OUTCOMES[verdict],
        findings=tuple(findings),
    )
