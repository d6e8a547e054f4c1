"""Where each kind's table is. A table is imported when its kind is first met."""

import importlib
from typing import NamedTuple

from setonce._apiserver.builtin.rules import Rules
from setonce._fields.paths import FieldPath

_GROUPS = {
    "admissionregistration.k8s.io": "admissionregistration",
    "apiextensions.k8s.io": "apiextensions",
    "apiregistration.k8s.io": "apiregistration",
    "apps": "apps",
    "autoscaling": "autoscaling",
    "batch": "batch",
    "certificates.k8s.io": "certificates",
    "coordination.k8s.io": "coordination",
    "discovery.k8s.io": "discovery",
    "events.k8s.io": "events",
    "flowcontrol.apiserver.k8s.io": "flowcontrol",
    "networking.k8s.io": "networking",
    "node.k8s.io": "node",
    "rbac.authorization.k8s.io": "rbac",
    "resource.k8s.io": "resource",
    "scheduling.k8s.io": "scheduling",
    "storage.k8s.io": "storage",
}
_CORE_KINDS = {
    "ConfigMap": "core.configuration",
    "Endpoints": "core.services",
    "LimitRange": "core.namespaces",
    "Namespace": "core.namespaces",
    "Node": "core.nodes",
    "PersistentVolume": "core.volumes",
    "PersistentVolumeClaim": "core.claims",
    "Pod": "core.pods",
    "PodTemplate": "core.templates",
    "ReplicationController": "core.templates",
    "ResourceQuota": "core.namespaces",
    "Secret": "core.configuration",
    "Service": "core.services",
}


class FrozenField(NamedTuple):
    path: FieldPath
    condition: str
    """Words that follow "cannot change"; empty for always."""


def rules_of(group: str, kind: str) -> Rules:
    module = _GROUPS.get(group) if group else _CORE_KINDS.get(kind)
    if module is None:
        return Rules()
    tables: dict[str, Rules] = importlib.import_module(f"{__package__}.groups.{module}").KINDS
    return tables.get(kind, Rules())


def frozen_fields(group: str, kind: str, minor: int) -> list[FrozenField]:
    rules = rules_of(group, kind).frozen
    return [FrozenField(rule.path, rule.condition) for rule in rules if rule.holds_in(minor)]
