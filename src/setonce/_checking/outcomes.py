"""Follow a deployer's plan for one object through the server's answers, to its outcome."""

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer, rejects, unknown
from setonce._checking.asking import Cluster
from setonce._checking.results import Outcome, Verdict
from setonce._checking.rulings import Ruling, remark, softened
from setonce._deployers.base import Plan
from setonce._deployers.data import data_held
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import value_at
from setonce._findings import Finding
from setonce._kube.objects import Manifest

DATA_LOSS = "data-loss"
_TTL = ("spec", "ttlSecondsAfterFinished")
# Doubts about a rule that is at hand and judges creates too.
_DOUBTS_ON_CREATE = ("uncompilable-rule", "admission-unknown", "policy-unknown")
_CORRECT_IT = Remedy((Step("Correct the manifest: even an empty cluster would refuse it."),))
_WAIVE_IT = Step("If the loss is meant, back the data up and add a waiver to the policy file.")


class Deploy:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._deployer = cluster.deployer

    def remove(self, old: Manifest) -> Ruling:
        if not self._deployer.prunes(old.content):
            return Ruling("removed", "skipped")
        if doubts := _doubts_on_the_whole(old):
            loss = self._possible_loss(old, "no manifest spells its name", "if none has it")
            return Ruling("unknown", "unknown", [*doubts, *loss])
        return self._delete("removed", old, "it is no longer among the manifests")

    def send(self, old: Manifest | None, new: Manifest) -> Ruling:
        plan = self._deployer.plan(old.content if old else None, new.content)
        usual: Verdict = "accepted" if old else "created"
        if plan.action == "refuse":
            return self._refuse(old, new, plan)
        if plan.action == "idle":
            return Ruling(usual, "skipped")
        if plan.action == "skip":
            return self._skip(old, new, plan)
        if old is None:
            return self._create(new, plan)
        if plan.action == "apply":
            return self._update(old, new, plan)
        if plan.action == "delete":
            return self._delete(usual, old, plan.why)
        return self._start_afresh(old, new, plan)

    def _ask_to_create(self, new: Manifest, plan: Plan) -> list[Finding]:
        """Nothing is frozen yet, so a missing CRD is no reason for doubt."""
        answer = self._cluster.ask(None, new, plan.applier)
        return [f for f in answer.findings if f.severity != "note" or f.code in _DOUBTS_ON_CREATE]

    def _create(self, new: Manifest, plan: Plan) -> Ruling:
        findings = self._ask_to_create(new, plan)
        if rejects(findings):
            return Ruling("rejected", "fails", findings, _CORRECT_IT)
        findings += _doubts_on_the_whole(new)
        if _leaves_doubt(findings):
            return Ruling("unknown", "unknown", findings)
        return Ruling("created", "applied", findings)

    def _refuse(self, old: Manifest | None, new: Manifest, plan: Plan) -> Ruling:
        sent = self._update(old, new, plan) if old else self._create(new, plan)
        message = f"{self._deployer.name} fails: {plan.why}"
        findings = [*sent.findings, remark("deployer-refuses", "error", message)]
        return Ruling(sent.verdict, "fails", findings, Remedy((Step(plan.way_out),)))

    def _skip(self, old: Manifest | None, new: Manifest, plan: Plan) -> Ruling:
        if old is None:
            return Ruling("created", "skipped")
        answer = self._cluster.ask(old, new, plan.applier)
        findings = list(map(softened, answer.findings))
        if answer.verdict == "rejected":
            message = f"{plan.why}, so {self._deployer.name} leaves it as it is"
            findings.append(remark("skipped", "warning", message))
        return Ruling(answer.verdict, "skipped", findings)

    def _update(self, old: Manifest, new: Manifest, plan: Plan) -> Ruling:
        answer = self._cluster.ask(old, new, plan.applier)
        verdict = answer.verdict
        if verdict == "accepted":
            return Ruling(verdict, "applied", answer.findings)
        if verdict == "rejected":
            return self._after_rejection(old, new, plan, answer)
        findings = answer.findings
        if plan.forces and old.content != new.content:
            findings = [*findings, *self._possible_loss(old, plan.why, "if this is rejected")]
        return Ruling(verdict, "unknown", findings)

    def _after_rejection(self, old: Manifest, new: Manifest, plan: Plan, answer: Answer) -> Ruling:
        from setonce._checking.advice import advise

        on_create = self._ask_to_create(new, plan)
        findings = [*answer.findings, *_only_on_create(on_create, answer.findings)]
        creatable = not rejects(on_create)
        remedy = advise(self._cluster, old, new, plan, answer) if creatable else _CORRECT_IT
        if plan.forces and self._deployer.takes_as_cue(answer):
            outcome, more = self._recreate(old, plan, creatable)
            if outcome == "recreated" and not any(f.code == DATA_LOSS for f in more):
                message = f"{self._deletes(old, plan.why)} and creates it anew"
                more.append(remark("recreated", "warning", message))
            return Ruling("rejected", outcome, [*findings, *more], remedy)
        if creatable and _may_have_expired(old):
            message = "a finished Job is deleted after this time; if it is gone, it is created anew"
            findings = [*findings, unknown("job-ttl", message, _TTL)]
            return Ruling("rejected", "unknown", findings, remedy)
        if plan.forces:
            message = f"{plan.why}, but {self._deployer.name} does not delete over this refusal"
            findings = [*findings, remark("force-not-triggered", "warning", message)]
        return Ruling("rejected", "fails", findings, remedy)

    def _start_afresh(self, old: Manifest, new: Manifest, plan: Plan) -> Ruling:
        """No update is ever sent, so the verdict is the one on the create."""
        findings = [f for f in self._ask_to_create(new, plan) if f.code != "upgrade-trap"]
        creatable = not rejects(findings)
        outcome: Outcome = "recreated" if creatable else "fails"
        if plan.action == "recreate":
            outcome, more = self._recreate(old, plan, creatable)
            findings += more
        if not creatable:
            return Ruling("rejected", outcome, findings, _CORRECT_IT)
        remedy = Remedy((Step(plan.way_out), _WAIVE_IT)) if rejects(findings) else None
        verdict: Verdict = "unknown" if _leaves_doubt(findings) else "accepted"
        return Ruling(verdict, outcome, findings, remedy)

    def _recreate(
        self, old: Manifest, plan: Plan, creatable: bool
    ) -> tuple[Outcome, list[Finding]]:
        objections = self._cluster.objections_to_deleting(old)
        if rejects(objections):
            return "fails", objections
        findings = [*objections, *self._loss(old, plan.why, self._data_in(old))]
        if creatable:
            return "recreated", findings
        restores = plan.forces and self._deployer.restores_after_force
        then = "puts the old one back" if restores else "leaves it deleted"
        message = f"{self._deletes(old, plan.why)}, is refused the new one too, and {then}"
        return "fails", [*findings, remark("recreate-fails", "error", message)]

    def _delete(self, verdict: Verdict, old: Manifest, why: str) -> Ruling:
        objections = self._cluster.objections_to_deleting(old)
        keep = Step(f"To keep it, put it back among the manifests, or {self._deployer.keeping}.")
        if rejects(objections):
            return Ruling(verdict, "fails", objections, Remedy((keep,)))
        lost = self._data_in(old, self._deployer.prunes_dependents())
        findings = [*objections, *self._loss(old, why, lost)]
        remedy = Remedy((keep, _WAIVE_IT)) if rejects(findings) else None
        return Ruling(verdict, "deleted", findings, remedy)

    def _loss(self, old: Manifest, why: str, lost: str) -> list[Finding]:
        if not lost:
            return []
        findings = [remark(DATA_LOSS, "error", f"{self._deletes(old, why)}, and {lost}")]
        return self._cluster.waive(findings, old)

    def _possible_loss(self, old: Manifest, why: str, condition: str) -> list[Finding]:
        lost = self._data_in(old)
        message = f"{self._deletes(old, why)} {condition}, and {lost}"
        return [remark("possible-data-loss", "warning", message)] if lost else []

    def _data_in(self, old: Manifest, with_dependents: bool = True) -> str:
        held = data_held(old, with_dependents=with_dependents)
        policing = self._cluster.policing
        return held or (policing.data_in(old) if policing else "")

    def _deletes(self, old: Manifest, why: str) -> str:
        return f"{why}, so {self._deployer.name} deletes the {old.kind}"


def _doubts_on_the_whole(manifest: Manifest) -> list[Finding]:
    return [note for note in manifest.unknowns if not note.path]


def _leaves_doubt(findings: list[Finding]) -> bool:
    return any(finding.severity == "note" for finding in findings)


def _only_on_create(on_create: list[Finding], on_update: list[Finding]) -> list[Finding]:
    """Why recreating is no way out, where the refusal of the update does not say so."""
    said = {finding.code for finding in on_update if finding.severity == "error"}
    return [
        msgspec.structs.replace(softened(f), message=f"{f.message} (if it is created anew)")
        for f in on_create
        if f.severity == "error" and f.code not in said
    ]


def _may_have_expired(old: Manifest) -> bool:
    """An export shows that the Job is still there, and a suspended one never finishes."""
    return (
        (old.group, old.kind) == ("batch", "Job")
        and value_at(old.content, _TTL, None) is not None
        and value_at(old.content, ("spec", "suspend")) is not True
        and not metadata.is_export(old.content)
    )
