"""What a verification comes to. All text is plain and unescaped."""

from typing import Literal, TypeAlias

import msgspec

from setonce._policy.rules import FieldRule

CHANGE = "change"
"""The check without which the others say little."""
UNLOCKED_CHANGE = "change with the unlock"

TrialResult: TypeAlias = Literal[
    "refused", "warned", "accepted", "closed", "untried", "doubted", "failed"
]
"""`closed`: the server refuses it even without the policy. `doubted`: the policy refuses a round
trip that the kind's Go types, which are not at hand, may or may not make."""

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
    """What the server said of anything that it would not install."""

    def passes(self, strict: bool) -> bool:
        """A field left to the webhook may be impossible to try, which only `strict` minds."""
        enough = ("proved",) if strict else ("proved", "incomplete")
        judged = [
            f for f in self.fields if strict or (f.engine, f.state) != ("webhook", "unproved")
        ]
        return not self.refusals and all(field.state in enough for field in judged)
