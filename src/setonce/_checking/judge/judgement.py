"""Get the model's answer to each request that the deployer may send for one object."""

import msgspec

from setonce._apiserver.answers import Answer
from setonce._apiserver.server import Applier
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel
from setonce._checking.judge.questions import Question, cause, causes
from setonce._checking.judge.releases import qualified_by_release
from setonce._deployers.base import Deployer, Plan
from setonce._fields.paths import value_at, with_value
from setonce._findings import Finding, Unknown
from setonce._kube.objects import Manifest

# A new object counts as created if its kind cannot be checked at all. With one of these codes it
# was checked in part, and stays unknown.
_UNKNOWN_ON_CREATE = (
    "uncompilable-rule",
    "admission-unknown",
    "policy-unknown",
    "allocation-order",
)
_IDENTITY = (("metadata", "name"), ("metadata", "namespace"))


class Reply(msgspec.Struct, frozen=True):
    """An answer that has only certain violations, and a question that reproduces them."""

    question: Question
    answer: Answer


class Judgement(msgspec.Struct, frozen=True):
    """The answers for one object. A request that the deployer would never send is None."""

    model: ClusterModel
    change: ObjectChange
    plan: Plan | None = None
    """The deployer's plan, or None if the object was removed from the manifests."""
    update: Reply | None = None
    create: Reply | None = None
    delete: list[Finding] = []
    """The findings of admission policies on deleting the old object."""


def judge(model: ClusterModel, change: ObjectChange) -> Judgement:
    old, new, deployer = change.old, change.new, change.deployer
    if new is None:
        return Judgement(model, change, delete=_ask_to_delete(model, change.subject))
    plan = deployer.plan(old.content if old else None, new.content)
    if change.override:
        plan = Plan(plan.applier, *msgspec.structs.astuple(change.override))
    update = create = None
    if old and plan.action in ("apply", "force", "skip", "refuse"):
        update = ask(Question(model, old, new, plan.applier), deployer)
    rejected = update is not None and update.answer.verdict == "rejected"
    if rejected or old is None or plan.action in ("create", "recreate"):
        create = ask(Question(model, None, new, plan.applier), deployer)
    deletes = plan.action in ("delete", "recreate") or (rejected and plan.action == "force")
    delete = _ask_to_delete(model, old) if old and deletes else []
    return Judgement(model, change, plan, update, create, delete)


def ask(question: Question, deployer: Deployer) -> Reply:
    reply = _certain_reply(question, deployer)
    return Reply(reply.question, qualified_by_release(reply.question, reply.answer))


def _certain_reply(question: Question, deployer: Deployer) -> Reply:
    answer = question.send()
    if not answer.findings:
        return Reply(question, answer)
    findings = _without_echoes(question, answer)
    if question.old is None:
        findings = [f for f in findings if _counts_on_create(f)]
    if not all(isinstance(finding, Unknown) for finding in findings):
        from setonce._checking.judge.certainty import certain_findings

        variables = deployer.substitutes_variables(question.new.content)
        question, findings = certain_findings(question, findings, variables)
    if question.old is None and any(not reason.path for reason in question.new.unknowns):
        # The unknown finding on the whole object already covers its name.
        findings = [f for f in findings if not (isinstance(f, Unknown) and f.path in _IDENTITY)]
    return Reply(question, Answer(findings, answer.obj))


def _counts_on_create(finding: Finding) -> bool:
    return not isinstance(finding, Unknown) or finding.code in _UNKNOWN_ON_CREATE


def _without_echoes(question: Question, answer: Answer) -> list[Finding]:
    """Drop the findings of generated rules that repeat a finding of the policy file.

    A finding is a repeat if it disappears when the fields that the policy file reports are
    restored.
    """
    policy, findings = question.model.policing, answer.findings
    if policy is None:
        return findings
    for severity in {f.severity for f in findings if policy.is_generated(f)}:
        restored, previous = question.new.content, question.previous
        for path in (f.path for f in findings if policy.is_own(f) and f.severity == severity):
            whole = path[: next((i for i, s in enumerate(path) if isinstance(s, int)), None)]
            restored = with_value(restored, whole, value_at(previous, whole))
        left = causes(question.varied(new=restored).send())
        findings = [
            f
            for f in findings
            if f.severity != severity or not policy.is_generated(f) or cause(f) in left
        ]
    return findings


def _ask_to_delete(model: ClusterModel, old: Manifest) -> list[Finding]:
    kind = model.kind_of(old) if model.guards else None
    if kind is None:
        return []
    stored = model.before.existing(old.content, Applier("server")).obj
    return [finding for guard in model.guards for finding in guard.delete(kind, stored).findings]
