"""`kubectl apply` and `kubectl replace`. No label or annotation changes their plan."""

from setonce._apiserver.server import Applier
from setonce._deployers.base import Deployer, Plan, Settings
from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.objects import LAST_APPLIED


class Kubectl(Deployer):
    name = "kubectl"
    prunes_by_default = False
    keeping = "apply without --prune"
    restores_after_force = True
    waits_for_finalizers = False
    _marks = (LAST_APPLIED,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._plan = _plan(Applier(settings.method or "client"), settings.force)

    def plan(self, live: Object | None, new: Object) -> Plan:
        return self._plan


def _plan(applier: Applier, force: bool) -> Plan:
    if not force:
        return Plan(applier)
    if applier.method == "server":
        raise InputError("kubectl does not allow --force with server-side apply")
    if applier.method == "replace":
        return Plan(
            applier,
            "recreate",
            "a forced replace never updates in place",
            "Run it without --force.",
        )
    return Plan(applier, "force", "force is enabled")
