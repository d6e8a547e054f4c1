"""PodTemplate, ReplicationController, and what all kinds with a pod template share."""

import re
from collections.abc import Iterator

from setonce._apiserver.builtin.groups.core.pod_gates import POD_SPEC_GATES
from setonce._apiserver.builtin.groups.core.pod_spec import POD_SPEC_DEFAULTS, PodSpecAt
from setonce._apiserver.builtin.rules import Applied, Rules, trap
from setonce._fields.paths import FieldPath, value_at, values_at
from setonce._fields.values import Object
from setonce._findings import Finding

TEMPLATE = PodSpecAt("spec", "template", "spec")
TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")
_VERSION_LABELS = ("app.kubernetes.io/version", "helm.sh/chart", "chart")


def version_labels(applied: Applied, *places: FieldPath) -> Iterator[Finding]:
    """Warn about version labels in immutable fields.

    Only a new object gets the warning, because removing the label later is also rejected.
    """
    for place in () if applied.update.old else places:
        for path, labels in values_at(applied.update.new, place):
            for key, value in labels.items():
                # A plain `version: v1` identifies one of several workloads that run side by side.
                if key in _VERSION_LABELS or (key == "version" and re.search(r"\d\.\d", value)):
                    message = (
                        "cannot change later, so the next version will be rejected; leave it out"
                    )
                    yield trap((*path, key), message)


def with_template_labels(obj: Object) -> Object:
    """Give an object that has no labels the labels of its pod template."""
    labels = value_at(obj, TEMPLATE_LABELS)
    return obj | {"metadata": {"labels": labels} | obj.get("metadata", {})} if labels else obj


def _controller_spec(spec: Object) -> Object:
    labels = value_at(spec, TEMPLATE_LABELS[1:])
    return {"replicas": 1} | ({"selector": labels} if labels else {}) | spec


_BARE_TEMPLATE = PodSpecAt("template", "spec")

KINDS = {
    "PodTemplate": Rules(
        defaults=POD_SPEC_DEFAULTS,
        gates=POD_SPEC_GATES,
        warnings=[_BARE_TEMPLATE.kept_account],
    ),
    "ReplicationController": Rules(
        defaults={
            **POD_SPEC_DEFAULTS,
            "ReplicationController": with_template_labels,
            "ReplicationControllerSpec": _controller_spec,
        },
        gates=POD_SPEC_GATES,
        warnings=[TEMPLATE.kept_account],
    ),
}
