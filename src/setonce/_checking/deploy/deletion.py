"""What happens when a deployer deletes an object, to prune it or to create it again."""

from setonce._apiserver.answers import rejects
from setonce._checking.deploy.decision import DATA_LOSS, Decision
from setonce._checking.waive import WaivedJudgement
from setonce._checking.waivers import waived_warning
from setonce._deployers.data import HeldData, data_held
from setonce._findings import Finding, remark


class Deletion:
    """`why` is a clause that gives the deployer's reason."""

    def __init__(self, waived: WaivedJudgement, why: str, *, with_dependents: bool = True) -> None:
        judgement = waived.judgement
        old, policy = judgement.change.old, judgement.model.policing
        assert old
        self._admission, self._waiver = judgement.delete, waived.whole
        self._data: HeldData | None = data_held(old, with_dependents=with_dependents) or (
            policy.data_in(old) if policy else None
        )
        self.clause = f"{why}, so {judgement.change.deployer.name} deletes the {old.kind}"

    def decide(self) -> Decision:
        """Return the decision on the deletion alone, whose outcome is `deleted` or `fails`."""
        if rejects(self._admission):
            return Decision("removed", "fails", self._admission)
        if self._data is None:
            return Decision("removed", "deleted", self._admission)
        loss = remark(DATA_LOSS, "error", f"{self.clause}, and {self._data.fate}")
        findings = [*self._admission, waived_warning(loss, self._waiver) if self._waiver else loss]
        return Decision("removed", "deleted", findings, data_loss=self._waiver is None)

    def possible_loss(self, condition: str) -> list[Finding]:
        """Return a warning for the data that is lost if the deletion does take place."""
        if self._data is None:
            return []
        message = f"{self.clause} {condition}, and {self._data.fate}"
        return [remark("possible-data-loss", "warning", message)]
