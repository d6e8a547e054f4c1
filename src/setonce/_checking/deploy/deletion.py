"""Work out what happens when a deployer deletes an object, to prune it or to recreate it."""

from msgspec.structs import replace

from setonce._apiserver.answers import rejects
from setonce._checking.deploy.decision import DATA_LOSS, POSSIBLE_LOSS, Decision
from setonce._checking.waived import WaivedJudgement
from setonce._checking.waivers import waived_warning
from setonce._deployers.data.held import HeldData
from setonce._findings import Finding, remark


class Deletion:
    """The deletion of one object. `why` is a clause that gives the deployer's reason."""

    def __init__(self, waived: WaivedJudgement, why: str, *, with_dependents: bool = True) -> None:
        judgement = waived.judgement
        old = judgement.change.old
        assert old
        self._admission, self._waived = judgement.delete, waived
        self._data = judgement.model.data_in(old, with_dependents=with_dependents)
        tracked = judgement.change.deployer.tracked_data(old.content)
        if tracked and judgement.change.new is None:
            self._data = HeldData(tracked)
        self.clause = f"{why}, so {judgement.change.deployer.name} deletes the {old.kind}"

    def decide(self) -> Decision:
        """Return the decision on the deletion alone. Its outcome is `deleted` or `fails`."""
        if rejects(self._admission):
            return Decision("removed", "fails", self._admission)
        decision = Decision("removed", "deleted", self._admission)
        return (
            with_loss(decision, self._waived, self.clause, self._data) if self._data else decision
        )

    def possible_loss(self, condition: str) -> list[Finding]:
        """Return a warning about the data that would be lost if the deletion happens."""
        if self._data is None or self._data.state == "retained":
            return []
        message = f"{self.clause} {condition}, and {self._data.fate}"
        return [remark(POSSIBLE_LOSS, "warning", message)]


def with_loss(decision: Decision, waived: WaivedJudgement, cause: str, data: HeldData) -> Decision:
    """Add a finding on what happens to the data. Only a certain, unwaived loss fails the check."""
    message = f"{cause}, and {data.fate}"
    if data.state != "lost":
        code = "volume-retained" if data.state == "retained" else POSSIBLE_LOSS
        return decision.adding(remark(code, "warning", message))
    loss = remark(DATA_LOSS, "error", message)
    if waived.whole:
        return decision.adding(waived_warning(loss, waived.whole))
    return replace(decision, data_loss=True).adding(loss)
