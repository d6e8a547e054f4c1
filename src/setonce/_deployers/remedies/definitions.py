"""Remedies for a CRD. Deleting a CRD also deletes all of its objects."""

from setonce._deployers.remedies.rejection import Rejection, saved
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import to_json
from setonce._kube.objects import Manifest

_RISK = "Deleting a CRD deletes all its objects, in every namespace."


def definition(rejection: Rejection) -> Remedy:
    if rejection.touches("spec", "conversion"):
        text = (
            "If something injects caBundle, remove it from the manifest. Otherwise, set it to a "
            "real certificate."
        )
        return Remedy((Step(text),), "Conversion fails for as long as the CRD has no caBundle.")
    name = rejection.new.name
    listing = rejection.kubectl_on("get", [name], "--all-namespaces", "-o", "yaml")
    backup = Step("Back up the objects first:", (saved(listing, name),))
    if not all(path[:2] == ("spec", "versions") for path in rejection.paths):
        text = "Undo the edit, or add a CRD under another name and move the objects to it."
        return Remedy((backup, Step(text)), _RISK)
    return Remedy((backup, *_migration(rejection, listing)), _RISK)


def _migration(rejection: Rejection, listing: str) -> list[Step]:
    """Return the steps that allow a version to be removed.

    No object may be stored in that version, and the CRD's status must no longer list it.
    """
    target, steps = _storage_version(rejection.new), []
    if _storage_version(rejection.old) != target:
        text = (
            f"First deploy the CRD with {target} as the storage version, and keep the old "
            "versions in it."
        )
        steps.append(Step(text))
    status = to_json({"status": {"storedVersions": [target]}})
    record = rejection.kubectl("patch", "--subresource=status", "--type=merge", "-p", status)
    text = f"Rewrite every object in {target}, update storedVersions, and then deploy:"
    return [*steps, Step(text, (f"{listing} | kubectl replace -f - && {record}",))]


def _storage_version(crd: Manifest) -> str:
    versions = values_at(crd.content, ("spec", "versions", EACH))
    return next((str(value_at(v, ("name",))) for _, v in versions if value_at(v, ("storage",))), "")
