"""`helm upgrade` in Helm 4, which applies server-side unless Helm 3 installed the release."""

from typing import ClassVar

import msgspec

from setonce._apiserver.server import Applier, Method
from setonce._deployers.base import Deployer, Plan, Settings, annotation
from setonce._deployers.helm_marks import (
    DELETE_POLICY,
    HOOK,
    RELEASE_NAME,
    UPGRADE_EVENTS,
    is_cleared_first,
    is_hook,
    is_left_behind,
    is_never_deleted,
    may_be_left_behind,
    owner_of,
    words,
)
from setonce._fields.values import Object

CLEAR_IT_FIRST = f"Add before-hook-creation to {DELETE_POLICY}."
_NAME_IT = "Give it a name in place of generateName."


class Helm(Deployer):
    name = "Helm"
    keeping = "first deploy it with the annotation helm.sh/resource-policy: keep"
    adopting = "with --take-ownership"
    """How to make an upgrade adopt objects that exist already."""
    keeps_releases = True
    _marks = (RELEASE_NAME,)
    _method: ClassVar[Method] = "server"
    _generates_names: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        method = settings.method or self._method
        self._for_hooks = Applier(
            method, records_last_applied=False, manager="helm", strict_fields=False
        )
        self.is_server_side = method == "server"
        self.stops_at_conflicts = self.is_server_side and not settings.force_conflicts
        self._applier = self._for_hooks
        if settings.force and not self.is_server_side:
            # Helm's force sends a PUT and never deletes.
            self._applier = msgspec.structs.replace(self._for_hooks, method="replace")
        elif settings.force:
            self.refusal = (
                "Helm cannot use server-side apply and force replace together; leave out "
                "--force-replace, or add --server-side=false (for setonce, --apply client)"
            )

    @property
    def rename_or_adopt(self) -> str:
        return f"Give the object a new name, or upgrade once {self.adopting}."

    def plan(self, live: Object | None, new: Object) -> Plan:
        if is_hook(new):
            return self._plan_hook(live, new)
        if not new["metadata"].get("name") and (self.is_server_side or not self._generates_names):
            return Plan(self._applier, "refuse", "its resource name may not be empty", _NAME_IT)
        if live and is_left_behind(live) and not (self.settings.take_ownership or owner_of(live)):
            why = "a hook left it in the cluster, and Helm does not adopt it into the release"
            return Plan(self._applier, "refuse", why, self.rename_or_adopt)
        if live and is_hook(live) and not is_left_behind(live):
            return Plan(self._applier, "create")
        return Plan(self._applier)

    def _plan_hook(self, live: Object | None, new: Object) -> Plan:
        applier, events = self._for_hooks, words(new, HOOK)
        is_cleared = is_cleared_first(new)
        # The object leaves the release only after the pre-upgrade hooks have run.
        is_in_the_way = "pre-upgrade" in events and not (is_cleared or self.is_server_side)
        if live and self.prunes(live) and not is_in_the_way:
            return Plan(
                applier, "delete", "it has become a hook and is no longer part of the release"
            )
        if not events & UPGRADE_EVENTS:
            return Plan(applier, "idle" if live else "apply")
        if live is None:
            return Plan(applier)
        if is_cleared and (not is_hook(live) or is_left_behind(live) or may_be_left_behind(live)):
            return recreated_hook(applier, "" if self.settings.take_ownership else self.adopting)
        if is_hook(live) and not is_left_behind(live):
            return Plan(applier, "create")
        if self.is_server_side:
            return Plan(applier)
        why = "it creates hooks but never updates them, and an object with this name still exists"
        way_out = CLEAR_IT_FIRST
        if is_never_deleted(new):
            way_out = "Move it to crds/."
        elif not is_hook(live):
            way_out = "Give the hook a different name."
        return Plan(applier, "refuse", why, way_out)

    def _keeps(self, live: Object) -> bool:
        return is_hook(live) or annotation(live, "helm.sh/resource-policy") == "keep"


def recreated_hook(applier: Applier, adopting: str = "") -> Plan:
    why = "it is a hook, which is recreated for each run"
    then = adopting and f", and upgrade once {adopting}"
    return Plan(applier, "recreate", why, f"Make it an ordinary object rather than a hook{then}.")
