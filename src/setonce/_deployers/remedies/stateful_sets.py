"""The remedy for a StatefulSet. Its pods and claims survive a delete with --cascade=orphan."""

from collections.abc import Iterator

from setonce._deployers.data.held import RETENTION, SIZE, deletes_its_claims, ordinals
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedies.workloads import orphan, relabel
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import Json, to_json
from setonce._kube.objects import Manifest

_CLAIM_TEMPLATES = ("spec", "volumeClaimTemplates")
_MAX_NAMED_PODS = 20


def stateful_set(rejection: Rejection) -> Remedy:
    was, now = _templates(rejection.old), _templates(rejection.new)
    gone, added = [name for name in was if name not in now], [n for n in now if n not in was]
    steps = []
    if gone and added:
        text = (
            f"Keep the name {', '.join(gone)}. Renaming a claim template creates new, empty "
            "claims, so follow the next steps only if the name must change."
        )
        steps.append(Step(text))
    elif any(path[:2] == _CLAIM_TEMPLATES and "labels" in path for path in rejection.paths):
        steps.append(Step("Keep version labels out of claim templates, or this will happen again."))
    kept = "the old claims" if gone else "the pods and volumes"
    steps += orphan(rejection, f"To keep {kept}, delete only the StatefulSet, then deploy:")
    steps += relabel(rejection)
    steps += _grow_claims(rejection, was, now)
    steps += _replace_pods(rejection, lack_a_claim=bool(added))
    if gone and added:
        steps.append(
            Step("Copy the data from each old claim to the new claim with the same ordinal.")
        )
    risks = " ".join(_risks(rejection, gone))
    return Remedy(tuple(steps), risks or "Until you deploy, a pod that dies is not replaced.")


def _grow_claims(rejection: Rejection, was: dict[str, Json], now: dict[str, Json]) -> list[Step]:
    commands, pods = [], _pod_names(rejection)
    for name in [name for name in now if name in was]:
        before, after = (value_at(side[name], ("spec", *SIZE), None) for side in (was, now))
        if pods and 0 < (parse_quantity(before) or 0) < (parse_quantity(after) or 0):
            patch = to_json({"spec": {"resources": {"requests": {"storage": after}}}})
            operands = ["persistentvolumeclaim", *(f"{name}-{pod}" for pod in pods)]
            commands.append(rejection.kubectl_on("patch", operands, "-p", patch))
    text = "Expand each existing claim. Its StorageClass must have allowVolumeExpansion:"
    return [Step(text, tuple(commands))] if commands else []


def _replace_pods(rejection: Rejection, lack_a_claim: bool) -> list[Step]:
    """Return the step that replaces the pods, if they need it.

    The controller gets stuck on a new claim: it tries to add it to a running pod, which is
    rejected.
    """
    if not lack_a_claim and not rejection.touches("spec", "serviceName"):
        return []
    if not lack_a_claim and rejection.becomes("spec", "updateStrategy", "type") != "OnDelete":
        return [
            Step("After the deploy, restart the pods:", (rejection.kubectl("rollout restart"),))
        ]
    deletions = (rejection.kubectl_on("delete", ["pod", pod]) for pod in _pod_names(rejection))
    text = "After the deploy, delete each pod by hand, since the controller does not replace them:"
    return [Step(text, tuple(deletions))]


def _risks(rejection: Rejection, gone: list[str]) -> Iterator[str]:
    if gone:
        yield f"Once the pods are replaced, nothing mounts the data in {', '.join(gone)}."
    elif rejection.touches(*_CLAIM_TEMPLATES):
        yield "The deploy does not change existing claims."
    if rejection.touches("spec", "serviceName"):
        yield "Until they restart, the pods keep the old subdomain."
    was, now = ordinals(rejection.old.content), ordinals(rejection.new.content)
    shrinks = was and now is not None and (was[0] not in now or was[-1] not in now)
    if shrinks and rejection.becomes(*RETENTION, "whenScaled") == "Delete":
        yield "The pods that the deploy removes lose their claims, because of whenScaled: Delete."
    if deletes_its_claims(rejection.old):
        yield "Deleting the StatefulSet without --cascade=orphan destroys the claims."


def _templates(manifest: Manifest) -> dict[str, Json]:
    templates = values_at(manifest.content, (*_CLAIM_TEMPLATES, EACH))
    return {str(value_at(each, ("metadata", "name"), "")): each for _, each in templates}


def _pod_names(rejection: Rejection) -> list[str]:
    """Return the names of the remaining pods, last first, as the controller would replace them."""
    was, now = ordinals(rejection.old.content), ordinals(rejection.new.content)
    if not was or not now or len(was) > _MAX_NAMED_PODS:
        return []
    return [f"{rejection.new.name}-{number}" for number in reversed(was) if number in now]
