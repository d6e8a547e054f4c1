"""An Argo CD sync, modelled on the source of Argo CD 3.5 and its gitops-engine."""

from collections.abc import Collection

from setonce._apiserver.metadata import is_export
from setonce._apiserver.server import Applier, Method
from setonce._deployers import helm, helm_marks
from setonce._deployers.argocd_marks import MARKS
from setonce._deployers.base import Deployer, Plan, Settings, annotation, listed
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Object, identical
from setonce._kube.kinds import CRD_KIND

_OPTIONS = "argocd.argoproj.io/sync-options"
_HOOK = "argocd.argoproj.io/hook"
_PHASES = {"PreSync", "Sync", "PostSync"}
_HOOK_TYPES = {*_PHASES, "SyncFail", "Skip"}
_HELM_HOOKS = {"pre-install", "pre-upgrade", "post-install", "post-upgrade"}
_DELETE_POLICIES = {
    "before-hook-creation": "BeforeHookCreation",
    "hook-succeeded": "HookSucceeded",
    "hook-failed": "HookFailed",
}
# Deleting these would delete everything in them, so Replace=true updates them in place.
_NEVER_REPLACED = ("CustomResourceDefinition", "Namespace")


class ArgoCD(Deployer):
    name = "Argo CD"
    pausing = (
        "Turn automated sync off until the change is merged, or Argo CD may undo the next step."
    )
    keeping = f"first deploy it with the annotation {_OPTIONS}: Prune=false"
    restores_after_force = True
    tracking: tuple[str, str] | None = None
    """The key and value of its tracking label, or None if it tracks objects by annotation."""
    _deleting = "Prune"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._options = [o.strip() for given in settings.sync_options for o in given.split(",")]
        for option in self._options:
            if "=" not in option:
                raise InputError(f"a sync option is written like Replace=true, not {option!r}")
        if "Force=true" in self._options:
            self.notes.append(
                "Argo CD ignores Force=true in an Application's sync options and reads it only "
                "on an object; to check a forced sync, pass --force"
            )

    def plan(self, live: Object | None, new: Object) -> Plan:
        applier = Applier(self._method(live, new), manager="argocd-controller", strict_fields=False)
        if _hook_types(new) == {"Skip"} and annotation(new, _HOOK):
            return Plan(applier, "skip", f"it has {_HOOK}: Skip")
        if _is_hook(new) and not _runs_in_a_sync(new):
            return Plan(applier, "idle" if live else "apply")
        if live and _cleaned_up(live):
            return Plan(applier, "create")
        if live and _is_hook(new) and "BeforeHookCreation" in _delete_policies(new):
            return helm.recreated_hook(applier)
        if self.settings.force:
            return self._plan_forced(applier, live, new, "the sync is forced")
        if asks_for_force(new) or asks_for_force(live):
            holder = "it" if asks_for_force(new) else "the live object"
            return self._plan_forced(applier, live, new, f"{holder} has the sync option Force=true")
        if applier.method == "client" and live and _changes_role(live, new):
            return Plan(applier, "force", "the binding's roleRef changed")
        return Plan(applier)

    def _method(self, live: Object | None, new: Object) -> Method:
        if self.settings.method:
            return self.settings.method
        options = [*self._options, *listed(new, _OPTIONS)]
        if "Replace=true" in options or "Replace=true" in listed(live, _OPTIONS):
            return "replace"
        opted_out = "ServerSideApply=false" in listed(new, _OPTIONS)
        return "server" if "ServerSideApply=true" in options and not opted_out else "client"

    def _plan_forced(self, applier: Applier, live: Object | None, new: Object, why: str) -> Plan:
        if applier.method == "client":
            return Plan(applier, "force", why)
        if "ApplyOutOfSyncOnly=true" in self._options and identical(live, new):
            return Plan(applier, "idle")
        if applier.method == "server":
            why += ", which cannot be combined with server-side apply"
            return Plan(applier, "refuse", why, "Turn force off, or add ServerSideApply=false.")
        if new["kind"] in _NEVER_REPLACED:
            return Plan(applier)
        why += ", which together with Replace=true recreates it on every sync"
        return Plan(applier, "recreate", why, "Turn force off, including on the live object.")

    def _manages(self, live: Object) -> bool:
        return not is_export(live) or any(mark(live) for mark in MARKS)

    def _keeps(self, live: Object) -> bool:
        return _is_hook(live) or _is_never_tracked(live) or self._choice(live, "Prune") == "false"

    def _choice(self, live: Object, option: str) -> str:
        """Return a sync option's value. The object's own option overrides the Application's."""
        given = (each.partition("=") for each in (*listed(live, _OPTIONS), *self._options))
        return next((value for key, _, value in given if key == option), "")

    def prune_condition(self, live: Object) -> str:
        """Return a clause with the further condition for pruning, if there is one.

        For paths that the user passes, `confirm` counts as pruned eventually, like a manual sync.
        """
        asks = self.terms is not None and self._choice(live, self._deleting) == "confirm"
        return super().prune_condition(live) or "once someone confirms it" * asks

    def tracked_data(self, live: Object) -> str:
        """Return a clause on a StatefulSet's claims, if they are tracked and so pruned too.

        A StatefulSet copies the labels of its selector to its claims.
        """
        if self.tracking is None or live["kind"] != "StatefulSet":
            return ""
        key, application = self.tracking
        is_tracked = value_at(live, ("spec", "selector", "matchLabels", key)) == application
        if is_tracked and value_at(live, ("spec", "volumeClaimTemplates"), None):
            return f"then deletes its claims too, because they have the tracking label {key}"
        return ""

    def prunes_dependents(self) -> bool:
        return "PrunePropagationPolicy=orphan" not in self._options


class ArgoFinalizer(ArgoCD):
    """The deletion of an Application. It keeps different objects than a sync does."""

    _deleting = "Delete"

    def _keeps(self, live: Object) -> bool:
        is_kept = annotation(live, "helm.sh/resource-policy") == "keep"
        return is_kept or _is_never_tracked(live) or self._choice(live, "Delete") == "false"


class SetController(ArgoCD):
    """An ApplicationSet, which creates, updates and deletes its Applications itself."""

    updates = True
    forgotten_servers: Collection[str] = ()
    """The clusters whose Secrets are removed, so that Argo CD can no longer delete anything there.
    """

    def plan(self, live: Object | None, new: Object) -> Plan:
        applier = Applier("replace", strict_fields=False)
        is_left = live is not None and not self.updates
        return (
            Plan(applier, "skip", "the ApplicationSet does not update existing Applications")
            if is_left
            else Plan(applier)
        )

    def _keeps(self, live: Object) -> bool:
        return False

    def prune_condition(self, live: Object) -> str:
        is_forgotten = value_at(live, ("spec", "destination", "server")) in [
            *self.forgotten_servers
        ]
        return super().prune_condition(live) or "if it can still reach that cluster" * is_forgotten


def _is_never_tracked(obj: Object) -> bool:
    return bool(obj["kind"] == CRD_KIND)


def asks_for_force(obj: Object | None) -> bool:
    return "Force=true" in listed(obj, _OPTIONS)


def _is_hook(obj: Object) -> bool:
    if annotation(obj, _HOOK):
        return _hook_types(obj) != {"Skip"}
    return annotation(obj, helm_marks.HOOK) not in ("", "crd-install")


def _cleaned_up(live: Object) -> bool:
    return _is_hook(live) and "HookSucceeded" in _delete_policies(live) and not is_export(live)


def _hook_types(obj: Object) -> set[str]:
    return _HOOK_TYPES.intersection(listed(obj, _HOOK))


def _runs_in_a_sync(hook: Object) -> bool:
    """Return whether a sync runs the hook. Helm's hooks count only if Argo CD's own are not set."""
    own = _hook_types(hook)
    return bool(own & _PHASES if own else _HELM_HOOKS.intersection(listed(hook, helm_marks.HOOK)))


def _delete_policies(hook: Object) -> set[str]:
    own = set(_DELETE_POLICIES.values()).intersection(listed(hook, f"{_HOOK}-delete-policy"))
    helms = {
        _DELETE_POLICIES[p] for p in listed(hook, helm_marks.DELETE_POLICY) if p in _DELETE_POLICIES
    }
    return own | helms or {"BeforeHookCreation"}


def _changes_role(live: Object, new: Object) -> bool:
    return new["apiVersion"] == "rbac.authorization.k8s.io/v1" and any(
        value_at(live, ("roleRef", key)) != value_at(new, ("roleRef", key))
        for key in ("kind", "name")
    )
