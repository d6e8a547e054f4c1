"""Report the claims that a StatefulSet deletes when an accepted update removes pods."""

from msgspec.structs import replace

from setonce._checking.deploy.decision import Decision, sign_off
from setonce._checking.deploy.deletion import with_loss
from setonce._checking.waived import WaivedJudgement
from setonce._deployers.data.held import RETENTION, HeldData, ordinals
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import value_at


def with_scaling(decision: Decision, waived: WaivedJudgement) -> Decision:
    """Add the loss of claims that `whenScaled: Delete` causes to the decision on a StatefulSet.

    Losing every claim counts as data loss. Losing some is only a warning, because that is how a
    database is scaled down.
    """
    old, update = waived.judgement.change.old, waived.judgement.update
    assert old
    assert update
    # The controller uses the policy that is applied together with the new replica count.
    result = update.answer.obj
    if value_at(result, (*RETENTION, "whenScaled")) != "Delete":
        return decision
    was, now = ordinals(old.content), ordinals(result)
    if not was or now is None or not value_at(result, ("spec", "volumeClaimTemplates")):
        return decision
    kept = len(range(max(was.start, now.start), min(was.stop, now.stop)))
    data = waived.judgement.model.storage.in_claims_of(
        old, "their claims are deleted too because of whenScaled: Delete"
    )
    if kept == len(was) or waived.judgement.model.storage.exempts(old):
        return decision
    if kept or decision.verdict != "accepted":
        data = HeldData(data.fate, "doubtful")
    pods = f"{len(was) - kept} of its {len(was)} pods" if kept else "all of its pods"
    decision = with_loss(decision, waived, f"the update removes {pods}", data)
    if not decision.data_loss:
        return decision
    keep = Step(
        "To keep the claims, set persistentVolumeClaimRetentionPolicy.whenScaled to Retain."
    )
    return replace(decision, remedy=Remedy((keep, sign_off())))
