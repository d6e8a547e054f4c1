"""Samples of common built-in kinds, whose schemas do not say what makes an object valid."""

from setonce._fields.values import Object
from setonce._policy.rules import KindName

_LABELS = {"app": "example"}
_RESOURCES = {"limits": {"memory": "1Gi"}}
_POD = {"containers": [{"name": "main", "image": "example", "resources": _RESOURCES}]}
_WORKLOAD = {
    "selector": {"matchLabels": _LABELS},
    "template": {"metadata": {"labels": _LABELS}, "spec": _POD},
}
_JOB = {"template": {"spec": _POD | {"restartPolicy": "Never"}}}
_ACCESS = {"accessModes": ["ReadWriteOnce"]}
_SIZE = {"storage": "1Gi"}
_BACKEND = {"service": {"name": "example", "port": {"number": 80}}}
_CONTENTS: dict[tuple[str, str], Object] = {
    ("apps/v1", "DaemonSet"): {"spec": _WORKLOAD},
    ("apps/v1", "Deployment"): {"spec": _WORKLOAD},
    ("apps/v1", "ReplicaSet"): {"spec": _WORKLOAD},
    ("apps/v1", "StatefulSet"): {"spec": _WORKLOAD},
    ("batch/v1", "CronJob"): {"spec": {"schedule": "@daily", "jobTemplate": {"spec": _JOB}}},
    ("batch/v1", "Job"): {"spec": _JOB},
    ("networking.k8s.io/v1", "Ingress"): {"spec": {"defaultBackend": _BACKEND}},
    ("storage.k8s.io/v1", "StorageClass"): {"provisioner": "example.com/disks"},
    ("v1", "PersistentVolumeClaim"): {"spec": _ACCESS | {"resources": {"requests": _SIZE}}},
    ("v1", "Pod"): {"spec": _POD},
    ("v1", "Service"): {"spec": {"selector": _LABELS, "ports": [{"port": 80}]}},
}
_OBJECTS = [{"apiVersion": v, "kind": kind, **rest} for (v, kind), rest in _CONTENTS.items()]

STARTERS = {KindName.of(obj): obj for obj in _OBJECTS}
