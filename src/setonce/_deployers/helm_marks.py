"""The labels and annotations that Helm uses to recognise its own objects and hooks."""

from setonce._apiserver.metadata import is_export, text_map
from setonce._deployers.base import annotation, listed
from setonce._fields.values import Object

HOOK = "helm.sh/hook"
DELETE_POLICY = "helm.sh/hook-delete-policy"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
MANAGED_BY = "app.kubernetes.io/managed-by"
UPGRADE_EVENTS = {"pre-upgrade", "post-upgrade"}
_INSTALL_EVENTS = {"pre-install", "post-install"}


def owner_of(obj: Object) -> tuple[str, str] | None:
    """Return the name and namespace of the release that may adopt the object."""
    owner = annotation(obj, RELEASE_NAME), annotation(obj, RELEASE_NAMESPACE)
    return owner if all(owner) and annotation(obj, MANAGED_BY, "labels") == "Helm" else None


def owned_by(obj: Object, release: str, namespace: str) -> Object:
    """Return the object with the ownership metadata that Helm adds to everything except hooks."""
    metadata = obj["metadata"]
    marks = {RELEASE_NAME: release, RELEASE_NAMESPACE: namespace}
    labels = text_map(metadata, "labels") | {MANAGED_BY: "Helm"}
    annotations = text_map(metadata, "annotations") | marks
    return obj | {"metadata": metadata | {"labels": labels, "annotations": annotations}}


def is_hook(obj: Object) -> bool:
    return bool(annotation(obj, HOOK))


def is_left_behind(hook: Object) -> bool:
    """Return whether this hook has certainly run, and stays in the cluster after a run."""
    if is_export(hook):
        return is_hook(hook)
    return bool(words(hook, HOOK) & _INSTALL_EVENTS) and _outlasts_a_run(hook)


def may_be_left_behind(hook: Object) -> bool:
    """Return whether this hook exists only if the release has been upgraded before."""
    return (
        bool(words(hook, HOOK) & UPGRADE_EVENTS)
        and _outlasts_a_run(hook)
        and not is_left_behind(hook)
    )


def is_cleared_first(hook: Object) -> bool:
    """Return whether Helm deletes any object with the hook's name before it runs the hook."""
    policies = words(hook, DELETE_POLICY) or {"before-hook-creation"}
    return "before-hook-creation" in policies and not is_never_deleted(hook)


def _outlasts_a_run(hook: Object) -> bool:
    return is_never_deleted(hook) or "hook-succeeded" not in words(hook, DELETE_POLICY)


def is_never_deleted(hook: Object) -> bool:
    return bool(hook["kind"] == "CustomResourceDefinition")


def words(obj: Object, key: str) -> set[str]:
    return {word.lower() for word in listed(obj, key)}
