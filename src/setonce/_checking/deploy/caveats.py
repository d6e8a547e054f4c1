"""Adjust a decision for known deploy problems that the API server's answer does not show."""

from msgspec.structs import replace

from setonce._apiserver.answers import unknown
from setonce._checking.deploy.decision import Decision
from setonce._checking.deploy.deletion import Deletion
from setonce._checking.waived import WaivedJudgement
from setonce._deployers.remedy import Remedy, Step
from setonce._findings import Finding, remark
from setonce._kube.objects import Caveat

_REFUSES = "deployer-refuses"


def with_caveats(decision: Decision, waived: WaivedJudgement) -> Decision:
    change = waived.judgement.change
    old, new = change.old, change.new
    for caveat in dict.fromkeys((old.caveats if old else ()) + (new.caveats if new else ())):
        said = f"{change.deployer.name} {caveat.effect.replace('-', ' ')}"
        if caveat.effect == "fails":
            decision = _refused(
                decision, caveat, _remark(_REFUSES, f"{said}: {caveat.why}", caveat)
            )
        elif caveat.effect == "may-fail" and decision.outcome != "fails":
            warning = remark("deployer-may-refuse", "warning", f"{said}: {caveat.why}")
            message = f"{warning.message} {caveat.way_out}".strip()
            decision = decision.adding(replace(warning, message=message, path=caveat.path))
        elif caveat.effect == "explains" and decision.outcome == "fails":
            decision = replace(decision, remedy=_remedy(caveat))
        elif caveat.effect == "may-be-absent":
            decision = _if_absent(decision, waived, caveat)
    return decision


def _refused(decision: Decision, caveat: Caveat, refusal: Finding) -> Decision:
    """Make the outcome a failure, because the deployer does not send the object.

    Data loss that would follow once that is fixed still counts.
    """
    findings = [finding for finding in decision.findings if finding.code != _REFUSES]
    # If the API server would reject the object too, keep the remedy for that rejection.
    is_only_obstacle = decision.verdict != "rejected" or bool(caveat.commands)
    remedy = _remedy(caveat) if is_only_obstacle else decision.remedy
    return replace(decision, outcome="fails", findings=[*findings, refusal], remedy=remedy)


def _if_absent(decision: Decision, waived: WaivedJudgement, caveat: Caveat) -> Decision:
    """Make the decision unknown if the object may be missing from a revision.

    It is pruned only if the old revision has it and the new one does not.
    """
    old, new = waived.judgement.change.old, waived.judgement.change.new
    is_alike = old and new and caveat in old.caveats and caveat in new.caveats
    if old is None or is_alike or (new and caveat not in new.caveats):
        return decision
    deployer = waived.judgement.change.deployer
    if not deployer.prunes(old.content) or (new and decision.outcome == "fails"):
        return decision
    deletion = Deletion(waived, "it may no longer be in the manifests")
    findings = [unknown("unstable-object", caveat.why), *deletion.possible_loss("in that case")]
    return Decision("unknown", "unknown", findings)


def _remark(code: str, clauses: str, caveat: Caveat) -> Finding:
    return replace(remark(code, "error", clauses), path=caveat.path)


def _remedy(caveat: Caveat) -> Remedy:
    return Remedy((Step(caveat.way_out, caveat.commands),))
