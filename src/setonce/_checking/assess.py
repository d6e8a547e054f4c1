"""Run stages 6 to 9 for one object."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from setonce._checking.changes import ObjectChange
from setonce._checking.deploy.outcomes import deploy
from setonce._checking.judge.judgement import judge
from setonce._checking.judge.model import ClusterModel
from setonce._checking.present.report import present
from setonce._checking.results import ObjectReport
from setonce._checking.waive import waive
from setonce._fields.values import without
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
        old, new = _without_sops(change.old), _without_sops(change.new)
        waived = waive(judge(self._cluster, msgspec.structs.replace(change, old=old, new=new)))
        remarks = self._freezes.remarks(old, new) if self._freezes else []
        decision = deploy(waived)
        if self._upgrades:
            decision = self._upgrades.added_to(decision, waived.judgement)
        return present(waived, decision, remarks)


def _without_sops(manifest: Manifest | None) -> Manifest | None:
    """Decryption takes SOPS's own block out of the object."""
    if manifest is None or not isinstance(manifest.content.get("sops"), dict):
        return manifest
    return msgspec.structs.replace(manifest, content=without(manifest.content, "sops"))
