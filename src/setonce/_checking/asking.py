"""Put one object to the model, and trace what it says back to the manifest."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer
from setonce._apiserver.apply.last_applied import as_recorded
from setonce._apiserver.server import Applier, Stored
from setonce._checking.blame import blame
from setonce._checking.judge.model import ClusterModel
from setonce._deployers.base import Deployer
from setonce._fields.values import Object, without
from setonce._findings import Finding
from setonce._kube.objects import Manifest

if TYPE_CHECKING:
    pass


class Cluster(ClusterModel, frozen=True):
    deployer: Deployer

    def ask(self, old: Manifest | None, new: Manifest, applier: Applier) -> Answer:
        """The findings are at the edits to blame, but not yet fit to show."""
        stored = None if old is None else self.before.existing(old.content, applier)
        answer = self._send(stored, new.content, applier)
        if not answer.findings:
            return answer
        was = {} if old is None else _as_manifest(old.content, new.api_version)
        edited = new.content
        if any(finding.severity != "note" for finding in answer.findings):
            edited, answer = self._with_certain_findings(answer, stored, was, new, applier)
        if old is not None:
            ask = partial(self._send, stored, applier=applier)
            findings = blame(answer, was, edited, self.schema_of(new), ask)
            findings = [_with_old_version(finding, old) for finding in findings]
            answer = msgspec.structs.replace(answer, findings=findings)
        return self.policing.review(answer, new) if self.policing else answer

    def _send(self, stored: Stored | None, manifest: Object, applier: Applier) -> Answer:
        answer = self.after.apply(stored, manifest, applier)
        if self.policing is None or [f.code for f in answer.findings] != ["missing-crd"]:
            return answer
        said = self.policing.admit_without_schema(stored.obj if stored else None, manifest)
        return Answer([*said.findings, *answer.findings], answer.obj)

    def _with_certain_findings(
        self, answer: Answer, stored: Stored | None, was: Object, new: Manifest, applier: Applier
    ) -> tuple[Object, Answer]:
        from setonce._checking.placeholders import Placeholders

        variables = self.deployer.substitutes_variables(new.content)
        unstable = tuple(note for note in new.unknowns if note.path)
        placeholders = Placeholders(was, new.content, unstable, variables)
        if not placeholders:
            return new.content, answer
        ask, create = (partial(self._send, over, applier=applier) for over in (stored, None))
        findings = placeholders.sift(answer, ask, create, self.is_built_in(new))
        return placeholders.certain, Answer(findings, answer.obj)

    def objections_to_deleting(self, old: Manifest) -> list[Finding]:
        kind = self.kind_of(old) if self.guards else None
        if kind is None:
            return []
        stored = self.before.existing(old.content, Applier("server")).obj
        found = [
            finding for guard in self.guards for finding in guard.delete(kind, stored).findings
        ]
        return self.waive(found, old)

    def waive(self, findings: list[Finding], subject: Manifest) -> list[Finding]:
        return self.policing.waivers.waive(findings, subject) if self.policing else findings


def _with_old_version(finding: Finding, old: Manifest) -> Finding:
    """Edits are tried in the new version, so a change of version does not show among them."""
    is_about_it = finding.path == ("apiVersion",) and finding.old is not None
    return msgspec.structs.replace(finding, old=old.api_version) if is_about_it else finding


def _as_manifest(old: Object, api_version: str) -> Object:
    """The old side as something to compare the new manifest with, and to try edits on."""
    if metadata.is_export(old):
        old = as_recorded(metadata.carry_over(without(old, "status"), None))
    return {**old, "apiVersion": api_version}
