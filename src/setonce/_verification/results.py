"""The results of a verification. All text in them is plain and unescaped."""

from typing import Literal, TypeAlias

import msgspec

from setonce._policy.rules import FieldRule

CHANGE = "change"
"""The label of the main check. The other checks prove little without it."""
UNLOCKED_CHANGE = "change with the unlock"

TrialResult: TypeAlias = Literal[
    "refused", "warned", "accepted", "closed", "untried", "doubted", "failed"
]
"""`closed` means that the server rejects the request even without the policy. `doubted` means that
the policy rejects a round trip that a Go client may make, and the Go types are not available to
settle it.
"""

ProofState: TypeAlias = Literal["proved", "incomplete", "unproved", "failed"]


class Result(msgspec.Struct, frozen=True):
    check: str
    outcome: TrialResult
    status: int | None = None
    detail: str = ""


class FieldReport(msgspec.Struct, frozen=True):
    rule: FieldRule
    engine: str
    results: tuple[Result, ...]

    @property
    def state(self) -> ProofState:
        outcomes = {result.outcome for result in self.results}
        if "failed" in outcomes:
            return "failed"
        unchanged = any(r.check == CHANGE and r.outcome == "untried" for r in self.results)
        if outcomes.isdisjoint(("refused", "warned")) and (unchanged or "closed" not in outcomes):
            return "unproved"
        return "incomplete" if outcomes & {"untried", "doubted"} else "proved"


class Verification(msgspec.Struct, frozen=True):
    server_version: str
    fields: tuple[FieldReport, ...]
    refusals: tuple[str, ...] = ()
    """The server's message for each object that it would not install."""

    def passes(self, strict: bool) -> bool:
        """Tell whether the run passes. An unproved webhook field fails it only with `strict`."""
        enough = ("proved",) if strict else ("proved", "incomplete")
        judged = [
            f for f in self.fields if strict or (f.engine, f.state) != ("webhook", "unproved")
        ]
        return not self.refusals and all(field.state in enough for field in judged)
