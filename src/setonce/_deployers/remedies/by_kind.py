"""Choose the remedy for a changed immutable field, according to the object's kind."""

from collections.abc import Callable

from setonce._deployers.remedies import definitions, stateful_sets, volumes, workloads
from setonce._deployers.remedies.rejection import Rejection
from setonce._deployers.remedy import Remedy, Step

_RBAC, _STORAGE = "rbac.authorization.k8s.io", "storage.k8s.io"
_OWN_REMEDIES: dict[tuple[str, str], Callable[[Rejection], Remedy]] = {
    ("apps", "StatefulSet"): stateful_sets.stateful_set,
    ("apps", "Deployment"): workloads.deployment,
    ("apps", "DaemonSet"): workloads.pod_owner,
    ("apps", "ReplicaSet"): workloads.pod_owner,
    ("", "PersistentVolumeClaim"): volumes.claim,
    ("", "PersistentVolume"): volumes.volume,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): definitions.definition,
}
_MOUNTED = (
    "Running pods keep the old content until they restart. New pods wait until the object is "
    "recreated."
)
_UNBOUND = "Its subjects lose the role until the binding is recreated."
_RISKS_OF_RECREATING = {
    ("batch", "Job"): "The Job runs again, and deleting it stops any pod that is still running.",
    ("", "Pod"): "The pod stops and loses the data in its emptyDir and ephemeral volumes.",
    ("", "Service"): "Traffic stops briefly, and the cluster IP and any load balancer change.",
    ("", "Secret"): _MOUNTED,
    ("", "ConfigMap"): _MOUNTED,
    ("", "Node"): "The node's pods are deleted, and its kubelet must register again.",
    (_RBAC, "RoleBinding"): _UNBOUND,
    (_RBAC, "ClusterRoleBinding"): _UNBOUND,
    (_STORAGE, "StorageClass"): (
        "Existing volumes keep the old settings. New claims wait until the class is recreated."
    ),
    ("scheduling.k8s.io", "PriorityClass"): (
        "Running pods keep the old priority. New pods wait until the class is recreated."
    ),
}
_BUILT_IN_RISK = "Anything that depends on the object has to run without it until it is recreated."
_CUSTOM_RISK = (
    "Deleting the object deletes any claims it owns, and its controller may destroy the "
    "resources it manages, including their data."
)


def frozen_field_remedy(rejection: Rejection) -> Remedy:
    key = rejection.new.group, rejection.new.kind
    kind = key[1]
    if key in _OWN_REMEDIES:
        return _OWN_REMEDIES[key](rejection)
    if rejection.data:
        text = (
            f"Undo the edit, or add a second {kind} under a new name and move the data to it. "
            "Keep the old one in the manifests until the data has been moved."
        )
        return Remedy((Step(text),), f"If the {kind} is deleted, {rejection.data.fate}.")
    risk = _RISKS_OF_RECREATING.get(key, _BUILT_IN_RISK if rejection.is_built_in else _CUSTOM_RISK)
    if rejection.forced:
        text = f"If you do not want it recreated, undo the edit or give the {kind} a new name."
        return Remedy((Step(text),), risk)
    text = f"Undo the edit, give the {kind} a new name, or delete it and then deploy:"
    return Remedy(rejection.by_hand(Step(text, (rejection.kubectl("delete"),))), risk)
