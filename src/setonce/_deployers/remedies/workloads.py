"""Remedies for the controllers of pods. Deleting with --cascade=orphan keeps the pods running."""

from setonce._apiserver.metadata import text_map
from setonce._deployers.data.held import deletes_its_claims
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.values import to_json

_ORPHAN = "--cascade=orphan"
_CLAIM_TEMPLATES = ("spec", "volumeClaimTemplates")


def stateful_set(rejection: Rejection) -> Remedy:
    labelled = any(p[:2] == _CLAIM_TEMPLATES and "labels" in p for p in rejection.paths)
    text = "Keep version labels out of claim templates. " if labelled else ""
    text += "To keep pods and volumes, delete only the StatefulSet, then deploy:"
    steps = [*rejection.by_hand(text, rejection.kubectl("delete", _ORPHAN)), *_relabel(rejection)]
    risks = []
    if rejection.touches(*_CLAIM_TEMPLATES):
        grows = any("storage" in path for path in rejection.paths)
        risks.append(f"Existing claims stay as they are{'; grow each by hand' if grows else ''}.")
    if rejection.touches("spec", "serviceName"):
        restart = rejection.kubectl("rollout restart")
        steps.append(Step("After the deploy, restart the pods:", (restart,)))
        risks.append("Until they restart, the pods keep the old subdomain.")
    if deletes_its_claims(rejection.old):
        risks.append("Any other way of deleting it destroys the claims.")
    return Remedy(
        tuple(steps), " ".join(risks) or "Until the deploy, nothing replaces a pod that dies."
    )


def pod_owner(rejection: Rejection) -> Remedy:
    """A DaemonSet or a ReplicaSet, which owns its pods directly."""
    text = f"To keep the pods running, delete only the {rejection.new.kind}, then deploy:"
    steps = (*rejection.by_hand(text, rejection.kubectl("delete", _ORPHAN)), *_relabel(rejection))
    return Remedy(steps, "Pods that the new selector misses run on unowned, beside the new ones.")


def deployment(rejection: Rejection) -> Remedy:
    text = "To keep the pods running, delete only the Deployment, then deploy:"
    steps = rejection.by_hand(text, rejection.kubectl("delete", _ORPHAN))
    missing, old_labels = _missing_labels(rejection), _pod_labels(rejection)
    if not missing and not rejection.becomes("spec", "selector", "matchExpressions"):
        return Remedy(steps, "Slight: the old ReplicaSet is adopted, and rolls as usual.")
    risk = "Unless the new selector matches them, the old pods run on unowned until deleted."
    if not (missing and old_labels):
        return Remedy(steps, risk)
    selector = _selector(old_labels)
    if missing.keys().isdisjoint(old_labels):
        # The new ReplicaSet may carry all the old labels too, and must be spared.
        selector += "".join(f",{key}!={value}" for key, value in missing.items())
    removal = rejection.kubectl_on("delete", ["replicaset"], "-l", selector)
    last = Step("Once the new pods are ready, delete the old ReplicaSet:", (removal,))
    risk = "Old and new pods run side by side until then. Check that the labels match no other."
    return Remedy((*steps, last), risk)


def strategy_switch(rejection: Rejection) -> Remedy | None:
    """A defaulted rollingUpdate has no owner, so no server-side apply can remove it."""
    field = "strategy" if rejection.new.kind == "Deployment" else "updateStrategy"
    kind = rejection.becomes("spec", field, "type")
    only_that = all(path[:2] == ("spec", field) for path in rejection.paths)
    if rejection.new.group != "apps" or not only_that or kind not in ("Recreate", "OnDelete"):
        return None
    patch = to_json({"spec": {field: {"type": kind, "rollingUpdate": None}}})
    text = "Switch the strategy by hand, which drops the defaulted rollingUpdate, then deploy:"
    steps = rejection.by_hand(text, rejection.kubectl("patch", "--type=merge", "-p", patch))
    return Remedy(steps, f"No pod restarts for this, but the next rollout follows {kind}.")


def _relabel(rejection: Rejection) -> list[Step]:
    if not rejection.touches("spec", "selector"):
        return []
    missing, old_labels = _missing_labels(rejection), _pod_labels(rejection)
    if rejection.becomes("spec", "selector", "matchExpressions") or not old_labels:
        return [Step("Before the deploy, label the pods so that the new selector matches them.")]
    if not missing:
        return []
    operands = ["pods", *(f"{key}={value}" for key, value in missing.items())]
    command = rejection.kubectl_on("label", operands, "-l", _selector(old_labels), "--overwrite")
    return [Step("Before the deploy, relabel the pods, or they are not adopted:", (command,))]


def _pod_labels(rejection: Rejection) -> dict[str, str]:
    return text_map(rejection.was("spec", "template", "metadata"), "labels")


def _missing_labels(rejection: Rejection) -> dict[str, str]:
    """What the new selector asks for and the running pods lack."""
    wanted = text_map(rejection.becomes("spec", "selector"), "matchLabels")
    present = _pod_labels(rejection)
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def _selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
