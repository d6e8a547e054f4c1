"""Run stages 6 to 9 for one object."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from setonce._checking import unrendered
from setonce._checking.asking import Cluster
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel
from setonce._checking.outcomes import DATA_LOSS, Deploy
from setonce._checking.results import ObjectReport
from setonce._fields.values import without
from setonce._findings import Finding, plain
from setonce._kube.objects import Manifest
from setonce._kube.secrecy import Secrecy

if TYPE_CHECKING:
    from setonce._checking.freezing import Freezes


class Assessor:
    def __init__(self, cluster: ClusterModel, freezes: Freezes | None) -> None:
        self._cluster = cluster
        self._freezes = freezes

    def assess(self, change: ObjectChange) -> ObjectReport:
        old, new = _without_sops(change.old), _without_sops(change.new)
        deploy = Deploy(Cluster(**msgspec.structs.asdict(self._cluster), deployer=change.deployer))
        shown = new or old
        assert shown is not None
        ruling = deploy.remove(shown) if new is None else deploy.send(old, new)
        findings = ruling.findings
        if old and old.kind in unrendered.GROUPS and not change.followed:
            findings = findings + unrendered.unrendered(old, new, ruling.outcome)
        if self._freezes:
            findings = findings + self._freezes.remarks(old, new)
        return ObjectReport(
            api_version=shown.api_version,
            kind=shown.kind,
            namespace=shown.namespace,
            name=shown.name or shown.content["metadata"]["generateName"],
            verdict=ruling.verdict,
            outcome=ruling.outcome,
            data_loss=any(f.code == DATA_LOSS and f.severity == "error" for f in findings),
            findings=self._fit_to_show(findings, shown, old) if findings else (),
            remedy=ruling.remedy,
        )

    def _fit_to_show(
        self, findings: list[Finding], shown: Manifest, old: Manifest | None
    ) -> tuple[Finding, ...]:
        """With their places, and without secrets. What is said of the whole object comes last."""
        versions = [side.content for side in (shown, old) if side]
        sensitive = self._cluster.policing.sensitive(shown) if self._cluster.policing else []
        secrecy = Secrecy(versions, self._cluster.schema_of(shown), sensitive)
        located = [secrecy.scrub(plain(f if f.file else shown.locate(f))) for f in findings]
        return tuple(sorted(located, key=lambda finding: (not finding.path, finding.line or 0)))


def _without_sops(manifest: Manifest | None) -> Manifest | None:
    """Decryption takes SOPS's own block out of the object."""
    if manifest is None or not isinstance(manifest.content.get("sops"), dict):
        return manifest
    return msgspec.structs.replace(manifest, content=without(manifest.content, "sops"))
