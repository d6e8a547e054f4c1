"""Run each check twice: without the policy, to find a request that tests it, and then with it.

Any difference between the two responses is caused by the policy.
"""

import itertools
import re

import msgspec

from setonce._analysis.round_trips import Rewrite
from setonce._apiserver.answers import INVALID
from setonce._cluster.throwaway.client import Response
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, Absent, Object, identical
from setonce._findings import Finding
from setonce._kube.secrecy import Secrecy
from setonce._policy import wording
from setonce._policy.meaning import Breach, Context, breaches
from setonce._policy.modes import pairs, permits
from setonce._policy.rules import KindName
from setonce._verification.bench import Bench, StagingError
from setonce._verification.results import CHANGE, UNLOCKED_CHANGE, Result, TrialResult
from setonce._verification.specimens import Specimens
from setonce._verification.trials import Claim, Trial

_TRIALS = 16
_SPARE_TRIALS = 3
_LONGEST_MESSAGE = 300
_NO_EFFECT = "the request does not change the stored value of the field"


class Rehearsed(msgspec.Struct, frozen=True):
    """A request that the server accepts without the policy, and the rules that it violates."""

    label: str
    trial: Trial
    breaches: list[Breach]
    rewrite: Rewrite | None = None


class Prover:
    def __init__(self, of: Specimens, bench: Bench, has_webhook: bool) -> None:
        self.has_webhook = has_webhook
        self._of = of
        self._rule = of.rule
        self._bench = bench

    def refusal_of(self, obj: Object) -> str:
        """Return the server's reason for rejecting an object, or "" if it accepts the object."""
        trial = Trial(obj, obj, "create")
        return self._said(trial, self._run(trial)[1])

    def rehearse(self, check: Claim) -> Rehearsed | Result | None:
        """Find a request for a check, before the policy is installed.

        Return a Result if the check is already decided, and None if it does not apply.
        """
        if check.rewrite:
            # If the kind's own rules reject the round trip, `audit` reports that.
            passing = (trial for trial in check.trials if self._passes(trial))
            return next((Rehearsed(check.label, t, [], check.rewrite) for t in passing), None)
        shared: list[Rehearsed] = []
        ends: list[Result] = []
        for trial in itertools.islice(check.trials, _TRIALS):
            found = self._rehearse(check, trial)
            if isinstance(found, Result):
                ends += [found] * bool(check.lacking or found.detail != _NO_EFFECT)
                continue
            if all(breach.rule is self._rule for breach in found.breaches):
                return found
            # Another rule also rejects this request, which could hide a fault in this rule.
            shared.append(found)
            if len(shared) == _SPARE_TRIALS:
                break
        decided = [end for end in ends if end.outcome != "untried"]
        if not (shared or ends):
            return Result(check.label, "untried", detail=check.lacking) if check.lacking else None
        return shared[0] if shared else (decided or ends)[0]

    def _rehearse(self, check: Claim, trial: Trial) -> Rehearsed | Result:
        try:
            old, answer = self._run(trial)
        except StagingError as error:
            return self._untried(check.label, trial, error.response)
        if not answer.ok:
            return self._refused_anyway(check, trial, old, answer)
        new = self._stored_after(trial, old, answer)
        found = self._breaches(trial, old, new)
        if shortfall := self._shortfall(check, old, new, found):
            return Result(check.label, "untried", detail=shortfall)
        return Rehearsed(check.label, trial, found)

    def _run(self, trial: Trial) -> tuple[Object | None, Response]:
        return self._bench.run(trial, self._of.replicas or ())

    def _stored_after(self, trial: Trial, old: Object | None, answer: Response) -> Object:
        if old and trial.route in ("scale", "delete"):
            path = self._of.replicas if trial.route == "scale" else None
            edited: Object = with_value(old, path, value_at(trial.goal, path)) if path else old
            return edited
        return {**answer.body, "apiVersion": trial.goal["apiVersion"]}

    def _breaches(self, trial: Trial, old: Object | None, new: Object) -> list[Breach]:
        def related(kind: KindName, name: str, _namespace: str) -> Object | Absent:
            named = {(KindName.of(obj), obj["metadata"]["name"]): obj for obj in trial.related}
            return self._bench.stored(named[kind, name]) if (kind, name) in named else ABSENT

        context = Context(related=related, has_verb=lambda _: trial.has_verb is not False)
        found = breaches(self._of.builders.policy, old, new, context)
        in_force = [each for each in found if self.has_webhook or each.rule.engine != "webhook"]
        return [each for each in in_force if not each.unlocked]

    def _shortfall(
        self, check: Claim, old: Object | None, new: Object, found: list[Breach]
    ) -> str | None:
        """Return the reason, if any, why a request does not test what the check is for."""
        rule = self._rule
        own = [breach for breach in found if breach.rule is rule]
        places = list(pairs(old, new, self._of.builder.kind.schema, rule.path, rule.equivalence))
        if check.needs != "nothing" and all(identical(at.old, at.new) for at in places):
            return _NO_EFFECT
        if check.needs == "breach" and not own:
            return "found no such request that violates the policy"
        against_mode = rule.mode and not all(
            permits(rule.mode, p, rule.equivalence) for p in places
        )
        if check.needs == "exception" and not against_mode:
            return "found no such request that violates the mode"
        if own and check.needs in ("exception", "nothing"):
            return "found no such request that the policy allows"
        refusing = [breach for breach in found if breach.refuses]
        if refusing and not own:
            return f"the policy for {refusing[0].rule.field} rejects it"
        return None

    def _refused_anyway(
        self, check: Claim, trial: Trial, old: Object | None, answer: Response
    ) -> Result:
        """Judge a request that is rejected even without the policy.

        It counts only if the edit itself is rejected, and not the old or the new object.
        """
        untried = self._untried(check.label, trial, answer)
        unlocked = check.label == UNLOCKED_CHANGE
        if old is None or (check.needs in ("exception", "nothing") and not unlocked):
            return untried
        own = [b for b in self._breaches(trial, trial.start, trial.goal) if b.rule is self._rule]
        ends = [trial.start] if check.needs == "detour" else [trial.start, trial.goal]
        if (check.needs == "breach" and not own) or not all(self._is_valid(trial, o) for o in ends):
            return untried
        said = self._said(trial, answer)
        recreates = check.label == CHANGE and answer.status == INVALID
        if unlocked or (recreates and self._rule.recreate == "never"):
            promise = "the unlock has no effect" if unlocked else "recreate: never has no effect"
            detail = f"{promise}, because the kind's own rule rejects the change first: {said}"
            return Result(check.label, "failed", answer.status, detail)
        return Result(check.label, "closed", answer.status, said)

    def _is_valid(self, trial: Trial, obj: Object) -> bool:
        """Tell whether the object can be stored, and sent back unchanged by the trial's route."""
        return self._passes(msgspec.structs.replace(trial, start=obj, goal=obj))

    def _passes(self, trial: Trial) -> bool:
        try:
            return self._run(trial)[1].ok
        except StagingError:
            return False

    def prove(self, rehearsed: Rehearsed) -> Result:
        label, trial = rehearsed.label, rehearsed.trial
        try:
            answer = self._run(trial)[1]
        except StagingError as error:
            return self._restaging_failed(rehearsed, error.response)
        if rehearsed.rewrite and not answer.ok:
            detail = f"rejected with {answer.status}; {rehearsed.rewrite.way_out}"
            outcome: TrialResult = "failed" if rehearsed.rewrite.is_certain else "doubted"
            return Result(label, outcome, answer.status, detail)
        refusing = [breach for breach in rehearsed.breaches if breach.refuses]
        if refusing:
            fault = _fault_in_refusal(refusing, answer)
        else:
            fault = _fault_in_acceptance(rehearsed.breaches, answer)
        if fault:
            detail = ": ".join(filter(None, [fault, self._said(trial, answer)]))
            return Result(label, "failed", answer.status, detail)
        if refusing:
            return Result(label, "refused", answer.status, self._said(trial, answer))
        warned = any(breach.rule is self._rule for breach in rehearsed.breaches)
        return Result(label, "warned" if warned else "accepted", answer.status)

    def _restaging_failed(self, rehearsed: Rehearsed, answer: Response) -> Result:
        """Report an object that could not be created again under the policy.

        A kind that allows only one name cannot keep all its test objects from before the policy.
        """
        detail = (
            "cannot create the test object while the policy is installed: "
            f"{self._said(rehearsed.trial, answer)}"
        )
        return Result(rehearsed.label, "untried", answer.status, detail)

    def _untried(self, label: str, trial: Trial, answer: Response) -> Result:
        detail = f"even without the policy, the server says: {self._said(trial, answer)}"
        return Result(label, "untried", answer.status, detail)

    def _said(self, trial: Trial, answer: Response) -> str:
        """Return the server's message without any secrets that it quotes from a sample."""
        policy = self._of.builders.policy
        if answer.message and any(rule.sensitive for rule in policy.kinds[self._rule.kind]):
            return f"status {answer.status} (message hidden, as it may hold a secret)"
        secrecy = Secrecy([trial.start, trial.goal], self._of.builder.kind.schema)
        said = secrecy.scrub(Finding(code="", severity="note", message=answer.message)).message
        # Test objects have generated names, which mean nothing to the reader.
        said = re.sub(r'^\S+ "[^"]*" is (?:invalid|forbidden): ', "", said)
        return said if len(said) <= _LONGEST_MESSAGE else f"{said[: _LONGEST_MESSAGE - 1]}…"


def _fault_in_refusal(expected: list[Breach], answer: Response) -> str | None:
    if answer.ok:
        return "the server accepted it"
    statuses = sorted({breach.status for breach in expected})
    if answer.status not in statuses:
        return f"rejected with {answer.status}, not {statuses[0]}"
    if "resulted in error" in answer.message or "evaluating rule" in answer.message:
        return "rejected only because an expression fails with an error"
    if not any(breach.rule.field in answer.message for breach in expected):
        return "the error message does not name the field"
    if answer.status != INVALID and re.search(wording.DELETION_CUE, answer.message):
        return "the error message contains words that make Flux delete the object"
    return None


def _fault_in_acceptance(expected: list[Breach], answer: Response) -> str | None:
    if not answer.ok:
        return f"rejected with {answer.status}"
    by_webhook = any(breach.rule.engine == "webhook" for breach in expected)
    ours = [warning for warning in answer.warnings if by_webhook or "AdmissionPolicy" in warning]
    warnings = [re.sub(r"\\(.)", r"\1", warning) for warning in ours]
    if any(all(breach.rule.field not in warning for warning in warnings) for breach in expected):
        return "accepted without a warning"
    return "accepted, but with a warning" if warnings and not expected else None
