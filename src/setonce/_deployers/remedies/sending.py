"""Remedies for a valid manifest that fails because of the apply method or the stored object."""

from setonce._deployers.base import Deployer
from setonce._deployers.remedies.rejection import Rejection, saved
from setonce._deployers.remedy import Remedy, Step
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.values import Json, to_json

_SERVER_SIDE = {
    "kubectl": "Deploy it with kubectl apply --server-side",
    "Argo CD": "Give it the sync option ServerSideApply=true",
    "Helm": "Upgrade with --server-side=true, which needs Helm 4",
    "helm-controller": "Set spec.upgrade.serverSideApply: enabled in the HelmRelease",
}
_REPLACING = {
    "Argo CD": "Give it the sync option Replace=true for one sync",
    "Helm": "Upgrade once with --force, or in Helm 4 with --force-replace --server-side=false",
    "helm-controller": "Upgrade once with spec.upgrade.force and serverSideApply: disabled",
}
_NOT_REPLACING = {
    "kubectl": "Use a client-side kubectl apply instead of a replace",
    "Argo CD": "Remove the sync option Replace=true, including from the live object",
    "Helm": "Upgrade without force, because force replaces every object",
    "helm-controller": "Turn spec.upgrade.force off, because it replaces every object",
}


def correct_it() -> Remedy:
    return Remedy((Step("Correct the manifest. Even an empty cluster would reject it."),))


def send_server_side(deployer: Deployer) -> Remedy:
    way = _SERVER_SIDE.get(deployer.name, "Apply it server-side")
    way += ", and without force" if deployer.settings.force else ""
    step = Step(f"{way}. The manifest needs no change.")
    return Remedy(
        (step,), "Keep using server-side apply. A client-side apply would be rejected again."
    )


def stop_replacing(deployer: Deployer) -> Remedy:
    way = _NOT_REPLACING.get(deployer.name, "Apply it instead of replacing it")
    step = Step(f"{way}. An apply keeps the fields that the API server has added to the object.")
    return Remedy((step,), "Keep using apply. A replace would be rejected again.")


def replace_once(deployer: Deployer) -> Remedy:
    way = _REPLACING.get(deployer.name, "Send its manifest once with kubectl replace")
    step = Step(f"{way}. That clears the fields left over from the old object.")
    return Remedy((step,), "A replace also removes any fields that others have set on the object.")


def remove_item(path: FieldPath, then: Remedy | None) -> Remedy:
    step = Step(
        f"Remove {format_path(path)} from the manifest, or fill it in. While it is there, every "
        "client-side apply fails."
    )
    return Remedy((step, *then.steps), then.risk) if then else Remedy((step,))


def patch_leftover(rejection: Rejection, patch: Json, places: list[FieldPath]) -> Remedy:
    fields = ", ".join(map(format_path, places))
    text = (
        f"The deploy cannot clear the stored value of {fields}. Patch the live object once, then "
        "deploy:"
    )
    risk = "The patch takes effect immediately and overwrites what others have set in these fields."
    if rejection.new.group == "apps" and any(p[:2] == ("spec", "template") for p in places):
        risk += " It starts a rollout."
    if rejection.stops_at_conflicts:
        risk += " A later deploy that changes the patched fields needs --force-conflicts."
    return Remedy(rejection.by_hand(Step(text, (_patch(rejection, patch),))), risk)


def repair_status(rejection: Rejection, patch: Json, *, is_subresource: bool) -> Remedy:
    backup = saved(rejection.kubectl("get", "-o", "yaml"), rejection.new.name)
    repair = _patch(rejection, patch, *(["--subresource=status"] if is_subresource else []))
    text = (
        "The stored status causes the rejection, so editing the manifest does not help. Have the "
        "controller write a valid status, or back up the object and patch its status. Then "
        "deploy:"
    )
    risk = "The controller reads the patched status and may write the rejected value again."
    return Remedy((Step(text, (backup, repair)),), risk)


def _patch(rejection: Rejection, patch: Json, *flags: str) -> str:
    style = "json" if isinstance(patch, list) else "merge"
    return rejection.kubectl("patch", *flags, f"--type={style}", "-p", to_json(patch))
