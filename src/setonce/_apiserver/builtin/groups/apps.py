"""Deployment, ReplicaSet, DaemonSet, StatefulSet and ControllerRevision."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_gates import POD_SPEC_GATES
from setonce._apiserver.builtin.groups.core.pod_spec import POD_SPEC_DEFAULTS
from setonce._apiserver.builtin.groups.core.templates import (
    TEMPLATE,
    version_labels,
)
from setonce._apiserver.builtin.rules import Applied, Frozen, Gate, Rules, Update, paths
from setonce._fields.values import Object
from setonce._findings import Finding

_ROLLING = "RollingUpdate"
_RETAIN = {"whenDeleted": "Retain", "whenScaled": "Retain"}
_FROZEN_LABELS = paths("spec.selector.matchLabels", "spec.volumeClaimTemplates[*].metadata.labels")


def _rolling(strategy: Object, **limits: int | str) -> Object:
    strategy = {"type": _ROLLING} | strategy
    if strategy["type"] != _ROLLING:
        return strategy
    return strategy | {"rollingUpdate": limits | strategy.get("rollingUpdate", {})}


def _stateful_strategy(strategy: Object) -> Object:
    if "type" in strategy and "rollingUpdate" not in strategy:
        return strategy
    return _rolling(strategy, partition=0)


def _claim_template(claim: Object) -> Object:
    return claim | {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}


def _rolls_only_if_rolling(update: Update) -> Iterator[Finding]:
    for name in "strategy", "updateStrategy":
        strategy = update.spec.get(name, {})
        if "rollingUpdate" in strategy and strategy["type"] != _ROLLING:
            message = f"must be absent when the type is {strategy['type']}"
            if strategy["rollingUpdate"] == update.old_spec.get(name, {}).get("rollingUpdate"):
                message += ", but the stored value survives this apply; patch it away first"
            yield violation("invalid", ("spec", name, "rollingUpdate"), message)


def _frozen_versions(applied: Applied) -> Iterator[Finding]:
    return version_labels(applied, *_FROZEN_LABELS)


_WARNINGS = [_frozen_versions, TEMPLATE.kept_account]

KINDS = {
    "Deployment": Rules(
        frozen=[Frozen("spec.selector")],
        defaults={
            **POD_SPEC_DEFAULTS,
            "DeploymentSpec": {
                "replicas": 1,
                "revisionHistoryLimit": 10,
                "progressDeadlineSeconds": 600,
            },
            "DeploymentStrategy": lambda s: _rolling(s, maxUnavailable="25%", maxSurge="25%"),
        },
        gates=POD_SPEC_GATES,
        checks=[_rolls_only_if_rolling],
        warnings=_WARNINGS,
    ),
    "ReplicaSet": Rules(
        frozen=[Frozen("spec.selector")],
        defaults={**POD_SPEC_DEFAULTS, "ReplicaSetSpec": {"replicas": 1}},
        gates=POD_SPEC_GATES,
        warnings=_WARNINGS,
    ),
    "DaemonSet": Rules(
        frozen=[Frozen("spec.selector")],
        defaults={
            **POD_SPEC_DEFAULTS,
            "DaemonSetSpec": {"revisionHistoryLimit": 10},
            "DaemonSetUpdateStrategy": lambda s: _rolling(s, maxUnavailable=1, maxSurge=0),
        },
        keeps_empty={"RollingUpdateDaemonSet": ["maxSurge"]},
        gates=POD_SPEC_GATES,
        warnings=_WARNINGS,
    ),
    "StatefulSet": Rules(
        frozen=[
            Frozen("spec.selector"),
            Frozen("spec.serviceName"),
            Frozen("spec.podManagementPolicy"),
            Frozen("spec.volumeClaimTemplates"),
            Frozen("spec.revisionHistoryLimit", until=32),
        ],
        defaults={
            **POD_SPEC_DEFAULTS,
            "StatefulSetSpec": {
                "replicas": 1,
                "revisionHistoryLimit": 10,
                "podManagementPolicy": "OrderedReady",
                "persistentVolumeClaimRetentionPolicy": _RETAIN,
            },
            "StatefulSetPersistentVolumeClaimRetentionPolicy": _RETAIN,
            "StatefulSetUpdateStrategy": _stateful_strategy,
            "PersistentVolumeClaim": _claim_template,
            "PersistentVolumeClaimStatus": {"phase": "Pending"},
        },
        gates={
            **POD_SPEC_GATES,
            "RollingUpdateStatefulSetStrategy": {
                "maxUnavailable": Gate("MaxUnavailableStatefulSet", on_since=37)
            },
        },
        checks=[_rolls_only_if_rolling],
        warnings=_WARNINGS,
    ),
    "ControllerRevision": Rules(frozen=[Frozen("data")]),
}
