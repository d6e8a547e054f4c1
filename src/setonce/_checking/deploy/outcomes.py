"""Combine a deployer's plan for one object with the API server's answers to get the outcome."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer, unknown
from setonce._checking.deploy.decision import Decision, sign_off
from setonce._checking.deploy.unrendered import with_unrendered
from setonce._checking.results import Verdict
from setonce._checking.waived import WaivedJudgement
from setonce._deployers.base import Plan
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import value_at
from setonce._findings import Finding, as_warning, remark
from setonce._kube.objects import Manifest

if TYPE_CHECKING:
    from setonce._checking.deploy.deletion import Deletion

_TTL = ("spec", "ttlSecondsAfterFinished")


def deploy(waived: WaivedJudgement) -> Decision:
    plan, change, run = waived.judgement.plan, waived.judgement.change, _Deploy(waived)
    decision = run.send(plan) if plan else run.remove()
    if (change.old and change.old.caveats) or (change.new and change.new.caveats):
        from setonce._checking.deploy.caveats import with_caveats

        decision = with_caveats(decision, waived)
    return with_unrendered(decision, change)


class _Deploy:
    def __init__(self, waived: WaivedJudgement) -> None:
        self._waived = waived
        self._judgement = waived.judgement
        self._change = waived.judgement.change
        self._deployer = self._change.deployer

    @property
    def _created(self) -> Answer:
        assert self._judgement.create
        return self._judgement.create.answer

    def _deletion(self, why: str, *, with_dependents: bool = True) -> Deletion:
        from setonce._checking.deploy.deletion import Deletion

        return Deletion(self._waived, why, with_dependents=with_dependents)

    def _with_scaling(self, old: Manifest, decision: Decision) -> Decision:
        if old.kind != "StatefulSet" or old.group != "apps":
            return decision
        from setonce._checking.deploy.scaling import with_scaling

        return with_scaling(decision, self._waived)

    def remove(self) -> Decision:
        old = self._change.subject
        if not self._deployer.prunes(old.content):
            return Decision("removed", "skipped")
        if condition := self._change.prune_condition:
            loss = self._deletion(self._deployer.removal).possible_loss(condition)
            is_unknown = loss and self._change.is_prune_unknown
            return Decision("removed", "unknown" if is_unknown else "skipped", loss)
        if unknowns := _unknowns_on_the_whole(old):
            deletion = self._deletion("its name is not written out in any manifest")
            return Decision(
                "unknown",
                "unknown",
                unknowns + deletion.possible_loss("if no manifest resolves to that name"),
            )
        return self._delete("removed", self._deployer.removal)

    def send(self, plan: Plan) -> Decision:
        old, update = self._change.old, self._judgement.update
        if plan.action == "idle" or (plan.action == "skip" and old is None):
            return Decision("accepted" if old else "created", "skipped")
        if old is None:
            sent = self._create()
        elif plan.action == "delete":
            return self._delete("accepted", plan.why)
        elif update is None:
            return self._create_again(plan)
        elif plan.action == "skip":
            return self._skip(plan, update.answer)
        else:
            sent = self._update(old, plan, update.answer)
        if plan.action != "refuse":
            return sent
        refusal = remark("deployer-refuses", "error", f"{self._deployer.name} fails: {plan.why}")
        return replace(sent, outcome="fails", remedy=Remedy((Step(plan.way_out),))).adding(refusal)

    def _create(self) -> Decision:
        answer = self._created
        if answer.violations:
            return Decision("rejected", "fails", answer.findings)
        unknowns = _unknowns_on_the_whole(self._change.subject)
        if answer.unknowns or unknowns:
            return Decision("unknown", "unknown", answer.findings + unknowns)
        return Decision("created", "applied", answer.findings)

    def _skip(self, plan: Plan, answer: Answer) -> Decision:
        if answer.verdict != "rejected":
            return Decision(answer.verdict, "skipped")
        message = f"{plan.why}, so {self._deployer.name} leaves the object unchanged"
        return Decision("rejected", "skipped", [remark("skipped", "warning", message)])

    def _update(self, old: Manifest, plan: Plan, answer: Answer) -> Decision:
        if answer.verdict == "accepted":
            return self._with_scaling(old, Decision("accepted", "applied"))
        if answer.verdict == "rejected":
            decision = self._after_rejection(old, plan, answer)
            if not self._created.violations:
                return decision
            findings = _only_on_create(self._created, answer) + decision.findings
            return replace(decision, findings=findings)
        decision = self._with_scaling(old, Decision("unknown", "unknown"))
        if plan.action == "force" and old.content != self._change.subject.content:
            loss = self._deletion(plan.why).possible_loss("if the update is rejected")
            return decision.adding(*loss)
        return decision

    def _after_rejection(self, old: Manifest, plan: Plan, answer: Answer) -> Decision:
        if plan.action == "force" and (
            self._change.override or self._deployer.triggers_force(answer)
        ):
            return self._recreate("rejected", plan)
        if not self._created.violations and _may_have_expired(old):
            message = (
                "a finished Job is deleted after this time; if it is already gone, the deploy "
                "creates it again"
            )
            return Decision("rejected", "unknown", [unknown("job-ttl", message, _TTL)])
        if plan.action == "force":
            message = (
                f"{plan.why}, but this kind of rejection does not make {self._deployer.name} "
                "recreate the object"
            )
            return Decision(
                "rejected", "fails", [remark("force-not-triggered", "warning", message)]
            )
        return Decision("rejected", "fails")

    def _create_again(self, plan: Plan) -> Decision:
        """Decide on an object that is never updated. The verdict is the one on creating it."""
        answer = self._created
        decision = Decision(answer.verdict, "fails" if answer.violations else "recreated")
        if plan.action == "recreate":
            decision = self._recreate(answer.verdict, plan)
        blocks = decision.outcome == "fails" or decision.data_loss
        way_out = Remedy((Step(plan.way_out), sign_off())) if blocks else None
        findings = [f for f in answer.findings if f.code != "upgrade-trap"] + decision.findings
        remedy = None if answer.violations else way_out
        return replace(decision, findings=findings, remedy=remedy)

    def _recreate(self, verdict: Verdict, plan: Plan) -> Decision:
        from setonce._checking.deploy.finalizers import unseen_finalizer, why_not_created_again

        deletion, forced = self._deletion(plan.why), plan.action == "force"
        deleted = replace(deletion.decide(), verdict=verdict)
        if deleted.outcome == "fails":
            return deleted
        if stuck := why_not_created_again(self._judgement, forced):
            failure = remark("recreate-fails", "error", f"{deletion.clause}, but {stuck}")
            return replace(deleted, outcome="fails").adding(failure)
        if self._created.violations:
            restores = forced and self._deployer.restores_after_force
            then = "restores the old one" if restores else "leaves the old one deleted"
            message = (
                f"{deletion.clause}. The new object is rejected too, so {self._deployer.name} "
                f"{then}"
            )
            return replace(deleted, outcome="fails").adding(
                remark("recreate-fails", "error", message)
            )
        recreated = replace(deleted, outcome="recreated")
        if not forced or deleted.data_loss:
            return recreated
        message = f"{deletion.clause} and creates it again{unseen_finalizer(self._judgement)}"
        return recreated.adding(remark("recreated", "warning", message))

    def _delete(self, verdict: Verdict, why: str) -> Decision:
        dependents = self._deployer.prunes_dependents()
        decision = self._deletion(why, with_dependents=dependents).decide()
        keep = Step(f"To keep it, undo the change, or {self._deployer.keeping}.")
        remedy = Remedy((keep,)) if decision.outcome == "fails" else None
        remedy = Remedy((keep, sign_off())) if decision.data_loss else remedy
        return replace(decision, verdict=verdict, remedy=remedy)


def _unknowns_on_the_whole(manifest: Manifest) -> list[Finding]:
    return [reason for reason in manifest.unknowns if not reason.path]


def _only_on_create(create: Answer, update: Answer) -> list[Finding]:
    """Return warnings on why recreating would fail, unless the update's rejection says the same."""
    said = {violation.code for violation in update.violations}
    return [
        as_warning(v, message=f"{v.message} (so deleting and recreating it would also fail)")
        for v in create.violations
        if v.code not in said
    ]


def _may_have_expired(old: Manifest) -> bool:
    """Return whether the object is a Job that its TTL may have deleted.

    An export proves that the Job still exists, and a suspended Job never finishes.
    """
    return (
        (old.group, old.kind) == ("batch", "Job")
        and value_at(old.content, _TTL, None) is not None
        and value_at(old.content, ("spec", "suspend")) is not True
        and not metadata.is_export(old.content)
    )
