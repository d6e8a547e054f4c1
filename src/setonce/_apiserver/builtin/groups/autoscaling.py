"""HorizontalPodAutoscaler. It has no immutable fields."""

from setonce._apiserver.builtin.rules import Gate, Rules
from setonce._fields.values import Object

_CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}
_DOUBLE_OR_DROP = {"type": "Percent", "value": 100, "periodSeconds": 15}
_SCALING: Object = {
    "scaleUp": {
        "stabilizationWindowSeconds": 0,
        "selectPolicy": "Max",
        "policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}, _DOUBLE_OR_DROP],
    },
    "scaleDown": {"selectPolicy": "Max", "policies": [_DOUBLE_OR_DROP]},
}


def _autoscaler(autoscaler: Object) -> Object:
    metrics: Object = {"metrics": [{"type": "Resource", "resource": _CPU}]}
    if autoscaler.get("apiVersion") == "autoscaling/v1":
        metrics = {"targetCPUUtilizationPercentage": 80}
    return autoscaler | {"spec": {"minReplicas": 1, **metrics, **autoscaler.get("spec", {})}}


def _behavior(behavior: Object) -> Object:
    return {name: rules | behavior.get(name, {}) for name, rules in _SCALING.items()}


KINDS = {
    "HorizontalPodAutoscaler": Rules(
        defaults={
            "HorizontalPodAutoscaler": _autoscaler,
            "HorizontalPodAutoscalerBehavior": _behavior,
        },
        keeps_empty={"HPAScalingRules": ["policies"]},
        gates={"HPAScalingRules": {"tolerance": Gate("HPAConfigurableTolerance", on_since=35)}},
    ),
}
