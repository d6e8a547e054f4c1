"""The verdict and the outcome for one object."""

import msgspec

from setonce._checking.results import Outcome, Verdict
from setonce._deployers.remedy import Remedy, Step
from setonce._findings import Finding

DATA_LOSS = "data-loss"
POSSIBLE_LOSS = "possible-data-loss"


class Decision(msgspec.Struct, frozen=True):
    """The result. Only `verdict`, `outcome` and `data_loss` affect the exit status."""

    verdict: Verdict
    outcome: Outcome
    findings: list[Finding] = []
    """Findings to report in addition to those in the answer to the update."""
    remedy: Remedy | None = None
    """The remedy, if it does not depend on which edit caused the failure."""
    data_loss: bool = False

    def adding(self, *findings: Finding) -> "Decision":
        return msgspec.structs.replace(self, findings=[*self.findings, *findings])


def sign_off() -> Step:
    return Step("If the loss is intended, back up the data and add a waiver to the policy file.")
