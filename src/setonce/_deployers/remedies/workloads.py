"""Remedies for workloads. Deleting one with --cascade=orphan keeps its pods running."""

from setonce._apiserver.metadata import text_map
from setonce._deployers.argocd_marks import INSTANCE_LABEL
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step


def pod_owner(rejection: Rejection) -> Remedy:
    """Return the remedy for a DaemonSet or a ReplicaSet, which owns its pods directly."""
    text = f"To keep the pods running, delete only the {rejection.new.kind}, then deploy:"
    steps = (*orphan(rejection, text), *relabel(rejection))
    return Remedy(
        steps,
        "Pods that the new selector does not match keep running without an owner, next to the "
        "new pods.",
    )


def deployment(rejection: Rejection) -> Remedy:
    steps = orphan(rejection, "To keep the pods running, delete only the Deployment, then deploy:")
    missing, old_labels = _missing_labels(rejection), _pod_labels(rejection)
    if not missing and not rejection.becomes("spec", "selector", "matchExpressions"):
        return Remedy(
            steps, "Low. The new Deployment adopts the old ReplicaSet and rolls out as usual."
        )
    risk = (
        "If the new selector does not match the old pods, they keep running without an owner "
        "until you delete them."
    )
    if not (missing and old_labels):
        return Remedy(steps, risk)
    selector = _selector(old_labels)
    if missing.keys().isdisjoint(old_labels):
        # The new ReplicaSet may have all the old labels too, and must not be deleted.
        selector += "".join(f",{key}!={value}" for key, value in missing.items())
    removal = rejection.kubectl_on("delete", ["replicaset"], "-l", selector)
    last = Step("Once the new pods are ready, delete the old ReplicaSet:", (removal,))
    risk = (
        "Old and new pods run side by side until then. Check that the labels match no other "
        "ReplicaSet."
    )
    return Remedy((*steps, last), risk)


def orphan(rejection: Rejection, text: str) -> tuple[Step, ...]:
    steps = rejection.by_hand(Step(text, (rejection.kubectl("delete", "--cascade=orphan"),)))
    if rejection.deployer.name != "Argo CD" or INSTANCE_LABEL not in _pod_labels(rejection):
        return steps
    unpruned = (
        "Sync without pruning the first time. If Argo CD tracks resources by the label "
        f"{INSTANCE_LABEL}, it treats the orphaned objects, including the claims, as its own and "
        "prunes them."
    )
    return (*steps, Step(unpruned))


def relabel(rejection: Rejection) -> list[Step]:
    if not rejection.touches("spec", "selector"):
        return []
    missing, old_labels = _missing_labels(rejection), _pod_labels(rejection)
    if rejection.becomes("spec", "selector", "matchExpressions") or not old_labels:
        return [Step("Before the deploy, label the pods so that the new selector matches them.")]
    if not missing:
        return []
    operands = ["pods", *(f"{key}={value}" for key, value in missing.items())]
    command = rejection.kubectl_on("label", operands, "-l", _selector(old_labels), "--overwrite")
    return [Step("Before the deploy, relabel the pods so that they are adopted:", (command,))]


def _pod_labels(rejection: Rejection) -> dict[str, str]:
    return text_map(rejection.was("spec", "template", "metadata"), "labels")


def _missing_labels(rejection: Rejection) -> dict[str, str]:
    """Return the labels that the new selector requires and the running pods lack."""
    wanted = text_map(rejection.becomes("spec", "selector"), "matchLabels")
    present = _pod_labels(rejection)
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def _selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
