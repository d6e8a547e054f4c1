"""Read the Application's name from the annotation or label that Argo CD tracks an object by.

Each function returns an empty string if the object is not tracked that way.
"""

from collections.abc import Callable
from functools import partial

from setonce._deployers.base import annotation
from setonce._fields.values import Object
from setonce._kube.objects import LAST_APPLIED, group_of

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "app.kubernetes.io/instance"


def _by_annotation(obj: Object) -> str:
    """Read the annotation only if it names this object, because controllers copy annotations."""
    application, _, rest = annotation(obj, TRACKING_ID).partition(":")
    kind, _, place = rest.partition(":")
    is_own = kind == f"{group_of(obj['apiVersion'])}/{obj['kind']}"
    return application if is_own and place.partition("/")[2] == obj["metadata"]["name"] else ""


def _by_label(key: str, obj: Object) -> str:
    """Read the label only if the object was applied.

    Controllers copy labels too, for example onto claims.
    """
    managers = (entry.get("manager") for entry in obj["metadata"].get("managedFields") or ())
    was_sent = annotation(obj, LAST_APPLIED) or "argocd-controller" in managers
    return annotation(obj, key, "labels") if was_sent else ""


MARKS: list[Callable[[Object], str]] = [
    _by_annotation,
    *(partial(_by_label, key) for key in ("argocd.argoproj.io/instance", INSTANCE_LABEL)),
]
