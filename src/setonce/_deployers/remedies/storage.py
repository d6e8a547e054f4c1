"""Remedies for what holds data, where deleting the object is never the first answer."""

import shlex

from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import to_json

_SIZE = ("spec", "resources", "requests", "storage")
_RETAIN = to_json({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})


def claim(rejection: Rejection) -> Remedy:
    lookup = rejection.kubectl("get", "-o", "jsonpath={.spec.volumeName}")
    retain = f'kubectl patch persistentvolume "$({lookup})" -p {shlex.quote(_RETAIN)}'
    way = "Undo the edit"
    was, now = (parse_quantity(side(*_SIZE)) for side in (rejection.was, rejection.becomes))
    if was and now and now > was and set(rejection.paths) == {_SIZE}:
        way = "Set allowVolumeExpansion: true on the StorageClass if its driver can expand"
    steps = (
        Step(f"{way}, or add a claim under a new name and copy the data to it."),
        Step("Before the old claim is deleted, make its volume outlive it:", (retain,)),
    )
    risk = (
        "Deleting a claim destroys its volume unless that is retained. "
        "To bind a retained volume again, clear its spec.claimRef.uid."
    )
    return Remedy(steps, risk)


def volume(rejection: Rejection) -> Remedy:
    text = "Undo the edit, or add a volume under a new name. Before the old one goes, retain it:"
    step = Step(text, (rejection.kubectl("patch", "-p", _RETAIN),))
    return Remedy((step,), "Its claim must be made anew too, and the pods that use it stopped.")


def definition(rejection: Rejection) -> Remedy:
    name = rejection.new.name
    listing = rejection.kubectl_on("get", [name], "--all-namespaces", "-o", "yaml")
    backup = f"{listing} > {shlex.quote(name.replace('/', '_') + '.backup.yaml')}"
    if rejection.touches("spec", "versions") or rejection.touches("status"):
        then = (
            "Keep the old version, with served: false if need be, until every object is rewritten "
            "in the new one and it is taken out of status.storedVersions."
        )
    else:
        then = "Undo the edit, or add a CRD under another name and move the objects to it."
    steps = Step("Back up the objects first:", (backup,)), Step(then)
    return Remedy(steps, "Deleting a CRD deletes all its objects, in every namespace.")
