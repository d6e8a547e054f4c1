"""What becomes of one object."""

import msgspec

from setonce._checking.results import Outcome, Verdict
from setonce._deployers.remedy import Remedy
from setonce._findings import Finding

DATA_LOSS = "data-loss"


class Decision(msgspec.Struct, frozen=True):
    """The exit status follows from `verdict`, `outcome` and `data_loss` alone."""

    verdict: Verdict
    outcome: Outcome
    findings: list[Finding] = []
    """What is to be said, apart from the answer to the update."""
    remedy: Remedy | None = None
    """The way out, where it does not depend on which edit is to blame."""
    data_loss: bool = False

    def adding(self, *findings: Finding) -> "Decision":
        return msgspec.structs.replace(self, findings=[*self.findings, *findings])
