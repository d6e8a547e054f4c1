"""Find what delays the deletion of an object, so that a deployer cannot recreate it."""

from setonce._apiserver.metadata import is_export
from setonce._checking.judge.judgement import Judgement
from setonce._fields.paths import value_at
from setonce._kube.kinds import CRD_GROUP, CRD_KIND
from setonce._kube.objects import Manifest

_BUILT_IN = {
    ("", "PersistentVolumeClaim"): "kubernetes.io/pvc-protection",
    ("", "PersistentVolume"): "kubernetes.io/pv-protection",
    ("", "Namespace"): "kubernetes",
    (CRD_GROUP, CRD_KIND): "customresourcecleanup.apiextensions.k8s.io",
    ("networking.k8s.io", "ServiceCIDR"): "networking.k8s.io/service-cidr-finalizer",
    ("storage.k8s.io", "VolumeAttributesClass"): "kubernetes.io/vac-protection",
}


def why_not_created_again(judgement: Judgement, forced: bool) -> str | None:
    """Return a clause on why the deleted object still exists when it should be created, or None."""
    old, deployer = judgement.change.old, judgement.change.deployer
    assert old
    is_volume = (old.group, old.kind) == ("", "PersistentVolume")
    # If the volume's whole unit is deleted, its claim is deleted too.
    is_alone = forced and not judgement.change.override
    if is_volume and is_alone and judgement.model.storage.keeps_bound(old):
        return "it stays Terminating while a claim is bound to it, so it is not recreated"
    obstacle = _obstacle(old) if forced and not deployer.waits_for_finalizers else None
    return obstacle and (
        f"does not recreate it unless it is gone at once, because it waits for {obstacle} only "
        "with a timeout such as --timeout=30s"
    )


def unseen_finalizer(judgement: Judgement) -> str:
    """Return a caveat if the live object may have a finalizer or grace period not in the files."""
    old = judgement.change.old
    assert old
    if judgement.change.deployer.waits_for_finalizers or is_export(old.content):
        return ""
    is_balanced = value_at(old.content, ("spec", "type")) == "LoadBalancer"
    if judgement.model.is_built_in(old) and old.kind != "Pod" and not is_balanced:
        return ""
    return (
        "; without --timeout, it is not recreated if a finalizer or a grace period delays the "
        "deletion"
    )


def _obstacle(live: Manifest) -> str | None:
    first = value_at(live.content, ("metadata", "finalizers", 0), None)
    if finalizer := _BUILT_IN.get((live.group, live.kind), first):
        return f"the finalizer {finalizer}"
    return "the pod to stop" if (live.group, live.kind) == ("", "Pod") and _runs(live) else None


def _runs(pod: Manifest) -> bool:
    """Return whether the pod is on a node and unfinished. Only then does it get a grace period."""
    return (
        bool(value_at(pod.content, ("spec", "nodeName")))
        and value_at(pod.content, ("status", "phase")) not in ("Succeeded", "Failed")
        and value_at(pod.content, ("spec", "terminationGracePeriodSeconds")) != 0
    )
