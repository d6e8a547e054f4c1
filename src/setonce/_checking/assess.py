"""Run stages 6 to 9 for one object."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from setonce._apiserver.answers import Answer
from setonce._checking.changes import ObjectChange
from setonce._checking.deploy.outcomes import deploy
from setonce._checking.judge.judgement import Judgement, Reply, judge
from setonce._checking.judge.model import ClusterModel
from setonce._checking.present.report import present
from setonce._checking.results import ObjectReport
from setonce._checking.waived import WaivedJudgement
from setonce._deployers.base import Deployer
from setonce._fields.values import without
from setonce._kube.kinds import needs_no_crd
from setonce._kube.objects import Manifest

if TYPE_CHECKING:
    from setonce._checking.crd_upgrades import CrdUpgrades
    from setonce._checking.freezing import Freezes


class Assessor:
    def __init__(
        self, cluster: ClusterModel, freezes: Freezes | None, upgrades: CrdUpgrades | None
    ) -> None:
        self._cluster = cluster
        self._freezes = freezes
        self._upgrades = upgrades

    def assess(self, change: ObjectChange) -> ObjectReport:
        old = change.old and self._as_sent(change.old, change.deployer)
        new = change.new and self._as_sent(change.new, change.deployer)
        judgement = judge(self._cluster, replace(change, old=old, new=new))
        waived = _waived(_excusing_missing_crd(judgement) if change.followed else judgement)
        remarks = self._freezes.remarks(old, new) if self._freezes else []
        decision = deploy(waived)
        if self._upgrades:
            decision = self._upgrades.added_to(decision, waived.judgement)
        return present(waived, decision, remarks)

    def _as_sent(self, manifest: Manifest, deployer: Deployer) -> Manifest:
        content, model = manifest.content, self._cluster
        # Decryption removes the `sops` block from the object.
        if isinstance(content.get("sops"), dict):
            content = without(content, "sops")
        if deployer.normalises:
            schema = model.schema_of(manifest) if model.is_built_in(manifest) else None
            content = deployer.as_sent(content, schema)
        return manifest if content is manifest.content else replace(manifest, content=content)


def _waived(judgement: Judgement) -> WaivedJudgement:
    if judgement.model.policing is None:
        return WaivedJudgement(judgement)
    from setonce._checking.waive import waive

    return waive(judgement)


def _excusing_missing_crd(judgement: Judgement) -> Judgement:
    """Drop `missing-crd` if the object is unchanged, or its kind belongs to the deployer.

    The cluster has already accepted an unchanged object.
    """
    old, new, update = judgement.change.old, judgement.change.new, judgement.update
    if not (old and new and update and (needs_no_crd(new) or old.content == new.content)):
        return judgement
    findings = [finding for finding in update.answer.findings if finding.code != "missing-crd"]
    return replace(judgement, update=Reply(update.question, Answer(findings, update.answer.obj)))
