"""`helm upgrade` in Helm 4, which applies server-side unless the release is from Helm 3."""

from typing import ClassVar

import msgspec

from setonce._apiserver.metadata import is_export
from setonce._apiserver.server import Applier, Method
from setonce._deployers.base import Deployer, Plan, Settings, annotation, listed
from setonce._fields.values import Object

HOOK = "helm.sh/hook"
DELETE_POLICY = "helm.sh/hook-delete-policy"
_RELEASE = "meta.helm.sh/release-name"
_UPGRADE_EVENTS = {"pre-upgrade", "post-upgrade"}
_DEPLOY_EVENTS = {"pre-install", "post-install", *_UPGRADE_EVENTS}


class Helm(Deployer):
    name = "Helm"
    keeping = "first deploy it with the annotation helm.sh/resource-policy: keep"
    _marks = (_RELEASE,)
    _method: ClassVar[Method] = "server"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        method = settings.method or self._method
        self._for_hooks = Applier(
            method, records_last_applied=False, manager="helm", strict_fields=False
        )
        # Helm's force sends a PUT and never deletes.
        replacing = msgspec.structs.replace(self._for_hooks, method="replace")
        self._applier = replacing if settings.force else self._for_hooks

    def plan(self, live: Object | None, new: Object) -> Plan:
        if annotation(new, HOOK):
            return self._plan_hook(live, new)
        if live and _is_left_behind(live) and not annotation(live, _RELEASE):
            why = "it was left behind by a hook, and Helm does not adopt it into the release"
            way_out = "Give the object a new name, or upgrade once with --take-ownership."
            return Plan(self._applier, "refuse", why, way_out)
        if live and annotation(live, HOOK) and not _is_left_behind(live):
            return Plan(self._applier, "create")
        return Plan(self._applier)

    def _plan_hook(self, live: Object | None, new: Object) -> Plan:
        applier = self._for_hooks
        if live and self.prunes(live):
            return Plan(applier, "delete", "as a hook it is no longer part of the release")
        if not _words(new, HOOK) & _UPGRADE_EVENTS:
            return Plan(applier, "idle" if live else "apply")
        if live is None:
            return Plan(applier)
        if annotation(live, HOOK) and not _is_left_behind(live):
            return Plan(applier, "create")
        policies = _words(new, DELETE_POLICY) or {"before-hook-creation"}
        if "before-hook-creation" in policies and not _is_crd(new):
            return recreated_hook(applier)
        if applier.method == "server" and not self.settings.force:
            return Plan(applier)
        why = "a hook is only ever created, and the one from the last run still exists"
        way_out = f"Add before-hook-creation to {DELETE_POLICY}."
        return Plan(applier, "refuse", why, "Move it to crds/." if _is_crd(new) else way_out)

    def _keeps(self, live: Object) -> bool:
        return bool(annotation(live, HOOK)) or annotation(live, "helm.sh/resource-policy") == "keep"


def recreated_hook(applier: Applier) -> Plan:
    why = "it is a hook, which is made anew for each run"
    return Plan(applier, "recreate", why, "Make it an ordinary object rather than a hook.")


def _is_left_behind(hook: Object) -> bool:
    """Whether this is a hook that ran, and that a successful run leaves in the cluster."""
    if is_export(hook):
        return bool(annotation(hook, HOOK))
    if not _words(hook, HOOK) & _DEPLOY_EVENTS:
        return False
    return _is_crd(hook) or "hook-succeeded" not in _words(hook, DELETE_POLICY)


def _is_crd(hook: Object) -> bool:
    """Helm never deletes a hook of this kind."""
    return bool(hook["kind"] == "CustomResourceDefinition")


def _words(obj: Object, key: str) -> set[str]:
    return {word.lower() for word in listed(obj, key)}
