"""Find each kind's tables. A table is imported when its kind is first needed."""

import importlib
from typing import NamedTuple

from setonce._apiserver.builtin.rules import Rules
from setonce._apiserver.builtin.validation.terms import TypeTables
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
    "storagemigration.k8s.io": "storagemigration",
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


# The module in `validation` and its tables, by group or, in the core group, by kind.
_TABLES = {
    "admissionregistration.k8s.io": "kinds.admission.ADMISSION_TYPES",
    "apiextensions.k8s.io": "kinds.definitions.DEFINITION_TYPES",
    "apiregistration.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "apps": "kinds.workloads.WORKLOAD_TYPES",
    "autoscaling": "kinds.scaling.AUTOSCALER_TYPES",
    "batch": "kinds.jobs.JOB_TYPES",
    "certificates.k8s.io": "kinds.records.CERTIFICATE_TYPES",
    "coordination.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "discovery.k8s.io": "kinds.services.SLICE_TYPES",
    "events.k8s.io": "kinds.records.EVENT_TYPES",
    "flowcontrol.apiserver.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "networking.k8s.io": "kinds.networking.NETWORKING_TYPES",
    "node.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "policy": "kinds.scaling.BUDGET_TYPES",
    "rbac.authorization.k8s.io": "kinds.rbac.RBAC_TYPES",
    "resource.k8s.io": "kinds.devices.DEVICE_TYPES",
    "scheduling.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "storage.k8s.io": "kinds.storage.STORAGE_TYPES",
    "storagemigration.k8s.io": "kinds.cluster.CLUSTER_TYPES",
    "ConfigMap": "kinds.configuration.CONFIGURATION_TYPES",
    "Endpoints": "kinds.services.SERVICE_TYPES",
    "Event": "kinds.records.CORE_EVENT_TYPES",
    "LimitRange": "kinds.namespaces.NAMESPACE_TYPES",
    "Namespace": "kinds.namespaces.NAMESPACE_TYPES",
    "Node": "kinds.cluster.CLUSTER_TYPES",
    "PersistentVolume": "kinds.storage.STORAGE_TYPES",
    "PersistentVolumeClaim": "kinds.storage.STORAGE_TYPES",
    "Pod": "pod.spec.POD_TYPES",
    "PodTemplate": "pod.spec.POD_TYPES",
    "ReplicationController": "kinds.workloads.WORKLOAD_TYPES",
    "ResourceQuota": "kinds.namespaces.NAMESPACE_TYPES",
    "Secret": "kinds.configuration.CONFIGURATION_TYPES",
    "Service": "kinds.services.SERVICE_TYPES",
    "ServiceAccount": "kinds.configuration.CONFIGURATION_TYPES",
}


class FrozenField(NamedTuple):
    path: FieldPath
    condition: str
    """The words that follow "cannot change". Empty if the field is always immutable."""


def rules_of(group: str, kind: str) -> Rules:
    module = _GROUPS.get(group) if group else _CORE_KINDS.get(kind)
    if module is None:
        return Rules()
    tables: dict[str, Rules] = importlib.import_module(f"{__package__}.groups.{module}").KINDS
    return tables.get(kind, Rules())


def validation_of(group: str, kind: str) -> TypeTables | None:
    """Return a kind's validation tables, or None if it has none."""
    module, _, name = _TABLES.get(group or kind, "").rpartition(".")
    if not module:
        return None
    tables: TypeTables = getattr(
        importlib.import_module(f"{__package__}.validation.{module}"), name
    )
    return tables


def frozen_fields(group: str, kind: str, minor: int) -> list[FrozenField]:
    rules = rules_of(group, kind).frozen
    return [FrozenField(rule.path, rule.condition) for rule in rules if rule.holds_in(minor)]
