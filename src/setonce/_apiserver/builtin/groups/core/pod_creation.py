"""Add what the API server adds to a Pod, but not to a template. Later updates must keep it."""

from setonce._apiserver.builtin.groups.core.pod_spec import (
    each_container,
)
from setonce._apiserver.builtin.pod_parts import APP_ARMOR, containers, peak
from setonce._apiserver.builtin.rules import Update, paths
from setonce._fields.paths import value_at, values_at, with_value
from setonce._fields.values import Object

_PROFILE = ("securityContext", "appArmorProfile")
_PROFILE_TYPES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
_TOLERATED_FOR_A_WHILE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_AFFINITY_TERMS = [
    path
    for name in ("podAffinity", "podAntiAffinity")
    for path in paths(
        f"affinity.{name}.requiredDuringSchedulingIgnoredDuringExecution[*]",
        f"affinity.{name}.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm",
    )
]
_SPREAD_TERMS = paths("topologySpreadConstraints[*]")


def with_defaults(pod: Object) -> Object:
    spec = each_container({"enableServiceLinks": True} | pod["spec"], _requesting_its_limits)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec |= {"terminationGracePeriodSeconds": 1}
    if spec.get("hostNetwork"):
        spec = each_container(spec, _with_host_ports)
    if "limits" in spec.get("resources", {}):
        shared = {"requests": _summed_requests(spec) | spec["resources"].get("requests", {})}
        spec = _requesting_its_limits(spec | {"resources": spec["resources"] | shared})
    return pod | {"spec": spec}


def _requesting_its_limits(owner: Object) -> Object:
    resources = owner.get("resources", {})
    if "limits" not in resources:
        return owner
    requests = resources["limits"] | resources.get("requests", {})
    return owner | {"resources": resources | {"requests": requests}}


def _summed_requests(spec: Object) -> Object:
    return {
        name: f"{most}m" for name in ("cpu", "memory") if (most := peak(spec, "requests", name))
    }


def _with_host_ports(container: Object) -> Object:
    ports = [
        {"hostPort": port.get("containerPort", 0)} | port for port in container.get("ports", ())
    ]
    return container | {"ports": ports} if ports else container


def admitted(update: Update) -> Object:
    """Return the Pod after the default admission plugins, except ServiceAccount, have run."""
    spec = _with_default_tolerations(update.spec)
    if update.old:
        kept = {k: v for k, v in update.old_spec.items() if k in ("priority", "preemptionPolicy")}
        if update.minor >= 37 and "resources" in update.old_spec:
            kept["resources"] = update.old_spec["resources"]
        return update.new | {"spec": kept | spec}
    if "priorityClassName" not in spec:
        spec = {"priority": 0, "preemptionPolicy": "PreemptLowerPriority"} | spec
    metadata = update.new["metadata"]
    spec = each_container(spec, lambda c: _with_profile(c, spec, metadata.get("annotations", {})))
    for terms in _AFFINITY_TERMS + (_SPREAD_TERMS if update.minor >= 34 else []):
        for path, term in values_at(spec, terms):
            spec = with_value(spec, path, _selecting_own_labels(term, metadata.get("labels", {})))
    if update.minor < 34 and (copied := _profile_annotations(spec)):
        metadata = metadata | {"annotations": copied | metadata.get("annotations", {})}
    return update.new | {"metadata": metadata, "spec": spec}


def _with_default_tolerations(spec: Object) -> Object:
    given = spec.get("tolerations", [])
    covered = {t.get("key") for t in given if t.get("effect", "NoExecute") == "NoExecute"}
    added = [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _TOLERATED_FOR_A_WHILE
        if not covered & {key, None}
    ]
    return spec | {"tolerations": given + added}


def _with_profile(container: Object, spec: Object, annotations: Object) -> Object:
    """Copy an AppArmor annotation into the field that replaced it."""
    text = annotations.get(APP_ARMOR + container.get("name", ""), "")
    if text.startswith("localhost/"):
        profile = {"type": "Localhost", "localhostProfile": text.removeprefix("localhost/")}
    else:
        profile = {"type": _PROFILE_TYPES[text]} if text in _PROFILE_TYPES else {}
    if not profile or value_at(container, _PROFILE) or value_at(spec, _PROFILE) == profile:
        return container
    changed: Object = with_value(container, _PROFILE, profile)
    return changed


def _profile_annotations(spec: Object) -> Object:
    """Copy AppArmor fields back to annotations, as servers before 1.34 do for older kubelets."""
    texts = {kind: text for text, kind in _PROFILE_TYPES.items()}
    return {
        APP_ARMOR + container.get("name", ""): texts.get(profile.get("type"))
        or f"localhost/{profile.get('localhostProfile')}"
        for _, container in containers(spec)
        if (profile := value_at(container, _PROFILE) or value_at(spec, _PROFILE))
    }


def _selecting_own_labels(term: Object, labels: Object) -> Object:
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in term.get(name, ())
        if key in labels
    ]
    if not added or "labelSelector" not in term:
        return term
    path = ("labelSelector", "matchExpressions")
    changed: Object = with_value(term, path, value_at(term, path, []) + added)
    return changed
