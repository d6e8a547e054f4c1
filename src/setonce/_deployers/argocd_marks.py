"""The marks by which Argo CD tracks a live object. Each names an Application, or nothing."""

from collections.abc import Callable
from functools import partial

from setonce._deployers.base import annotation
from setonce._fields.values import Object
from setonce._kube.objects import LAST_APPLIED, group_of

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "app.kubernetes.io/instance"


def _by_annotation(obj: Object) -> str:
    """The mark counts only on the object that it names, since controllers copy annotations."""
    application, _, rest = annotation(obj, TRACKING_ID).partition(":")
    kind, _, place = rest.partition(":")
    is_own = kind == f"{group_of(obj['apiVersion'])}/{obj['kind']}"
    return application if is_own and place.partition("/")[2] == obj["metadata"]["name"] else ""


def _by_label(key: str, obj: Object) -> str:
    """Controllers copy labels too, as onto claims, so the object must have been applied."""
    managers = (entry.get("manager") for entry in obj["metadata"].get("managedFields") or ())
    was_sent = annotation(obj, LAST_APPLIED) or "argocd-controller" in managers
    return annotation(obj, key, "labels") if was_sent else ""


MARKS: list[Callable[[Object], str]] = [
    _by_annotation,
    *(partial(_by_label, key) for key in ("argocd.argoproj.io/instance", INSTANCE_LABEL)),
]
