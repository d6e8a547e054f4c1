"""Remedies for claims and volumes. None of them deletes anything."""

import shlex

from setonce._apiserver.answers import FORBIDDEN
from setonce._apiserver.metadata import is_export
from setonce._deployers.data.held import SIZE
from setonce._deployers.data.storage import is_retained
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import to_json
from setonce._kube.objects import Manifest

_RETAIN = to_json({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})


def claim(rejection: Rejection) -> Remedy:
    was, now = (parse_quantity(side("spec", *SIZE)) for side in (rejection.was, rejection.becomes))
    other_way = (
        "add a claim under a new name and copy the data to it. Keep the old claim in the "
        "manifests until the data has been copied."
    )
    if was and now and now > was and rejection.status == FORBIDDEN:
        way = "Set allowVolumeExpansion: true on the StorageClass if its driver supports it"
        first = Step(f"{way}, or {other_way}")
    else:
        first = Step(f"Undo the edit, or {other_way}")
    risk = (
        "Deleting a claim destroys its volume, unless the volume's reclaim policy is Retain. To "
        "bind a retained volume again, clear its spec.claimRef.uid."
    )
    return Remedy((first, *_retain_for_claim(rejection)), risk)


def volume(rejection: Rejection) -> Remedy:
    first = Step(
        "Undo the edit, or add a volume and a claim under new names and move the pods to them."
    )
    risk = (
        "A volume cannot be deleted while its claim exists, and a claim cannot be deleted while "
        "a pod uses it."
    )
    return Remedy((first, *_retain_in_manifest(rejection.old)), risk)


def _retain_for_claim(rejection: Rejection) -> tuple[Step, ...]:
    known = rejection.storage.volume_of(rejection.old)
    if known and (is_retained(known) or not is_export(known.content)):
        return _retain_in_manifest(known)
    lookup = rejection.kubectl("get", "-o", "jsonpath={.spec.volumeName}")
    retain = f'kubectl patch persistentvolume "$({lookup})" -p {shlex.quote(_RETAIN)}'
    return (
        Step(
            "Before you delete the old claim, set its volume's reclaim policy to Retain:", (retain,)
        ),
    )


def _retain_in_manifest(live: Manifest) -> tuple[Step, ...]:
    """Return a step that sets Retain in the manifest. The next deploy would undo a patch."""
    text = (
        "Before you delete anything, set persistentVolumeReclaimPolicy: Retain in the manifest "
        f"of the volume {live.name}, and deploy that change on its own."
    )
    return () if is_retained(live) else (Step(text),)
