"""Choose the safe way through a rejected update of a manifest that is valid in itself."""

import msgspec

from setonce._apiserver.answers import INVALID
from setonce._apiserver.server import Method
from setonce._checking.judge.judgement import Judgement, Reply, ask
from setonce._checking.judge.questions import Question
from setonce._checking.waive import waive
from setonce._deployers.remedies.by_kind import frozen_field_remedy
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedies.workloads import strategy_switch
from setonce._deployers.remedy import Remedy, Step
from setonce._findings import Violation

_OTHER_WAYS: dict[Method, Remedy] = {
    "client": Remedy(
        (Step("Send this one with a client-side kubectl apply, which the server accepts."),),
        "The same way of sending may be refused again at the next deploy.",
    ),
    "replace": Remedy(
        (Step("Send this one with kubectl replace, which clears what the old object left over."),),
        "A replace also drops whatever others have set on the object.",
    ),
}
_UNLOCK_IT = Remedy(
    (Step("Undo the edit, or unlock the field as the message says, in the same change."),),
    "Unlocking only permits the change: whatever depends on the old value must be migrated.",
)
_RESPECT_THE_POLICY = Remedy(
    (Step("Undo the edit, or take it up with whoever keeps the policy."),),
    "Deleting the object would get round the policy, and lose what the policy protects.",
)


def advise(judgement: Judgement, update: Reply, errors: list[Violation]) -> Remedy:
    """`errors` are the update's violations, at the edits that caused them."""
    model, plan, answer = judgement.model, judgement.plan, update.answer
    old, new, deployer = judgement.change.old, judgement.change.subject, judgement.change.deployer
    assert old
    assert plan
    paths = [error.path for error in errors]
    forced = plan.action == "force" and deployer.triggers_force(answer)
    rejection = Rejection(old, new, paths, deployer, model.is_built_in(new), forced)
    if remedy := strategy_switch(rejection):
        return remedy
    # A frozen field that another way of sending would leave as it is has not been changed by it.
    if plan.applier.method == "replace" or all(error.code != "immutable" for error in errors):
        for method, remedy in _OTHER_WAYS.items():
            other = msgspec.structs.replace(plan.applier, method=method)
            sent = ask(Question(model, old, new, other), deployer)
            left = waive(msgspec.structs.replace(judgement, update=sent)).judgement.update
            if left and left.answer.verdict == "accepted":
                return remedy
    policing = model.policing
    rules = policing.rules_behind(errors, new) if policing else []
    by_policy_alone = all(error.code.startswith(("admission-", "policy-")) for error in errors)
    if by_policy_alone and rules and all(rule.unlock for rule in rules):
        return _UNLOCK_IT
    if (policing and policing.data_in(old)) or (by_policy_alone and answer.status != INVALID):
        return _RESPECT_THE_POLICY
    return frozen_field_remedy(rejection)
