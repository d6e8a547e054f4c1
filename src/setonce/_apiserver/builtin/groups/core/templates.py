"""PodTemplate, ReplicationController, and what all kinds with a pod template share."""

import re
from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_gates import POD_SPEC_GATES
from setonce._apiserver.builtin.groups.core.pod_spec import POD_SPEC_DEFAULTS, PodSpecAt
from setonce._apiserver.builtin.rules import Applied, Rules, Update, trap
from setonce._fields.paths import FieldPath, value_at, values_at
from setonce._fields.values import Object
from setonce._findings import Finding

TEMPLATE = PodSpecAt("spec", "template", "spec")
TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")
_VERSION_LABELS = ("app.kubernetes.io/version", "helm.sh/chart", "chart")


def unmatched_labels(selector: Object, update: Update) -> Iterator[Finding]:
    labels = value_at(update.new, TEMPLATE_LABELS, {})
    wrong = [k for k, value in selector.get("matchLabels", {}).items() if labels.get(k) != value]
    for index, expression in enumerate(selector.get("matchExpressions", ())):
        if expression.get("operator") not in ("In", "NotIn", "Exists", "DoesNotExist"):
            path = ("spec", "selector", "matchExpressions", index, "operator")
            yield violation("invalid", path, "must be In, NotIn, Exists or DoesNotExist")
        elif _fails(expression, labels):
            wrong.append(expression.get("key", ""))
    for key in wrong:
        yield violation("invalid", (*TEMPLATE_LABELS, key), "must match spec.selector")


def _fails(expression: Object, labels: Object) -> bool:
    key, operator = expression.get("key", ""), expression.get("operator", "")
    if operator in ("In", "NotIn"):
        return (labels.get(key) in expression.get("values", ())) != bool(operator == "In")
    return (key in labels) != bool(operator == "Exists")


def selects_its_pods(update: Update) -> Iterator[Finding]:
    return unmatched_labels(update.spec.get("selector", {}), update)


def version_labels(applied: Applied, *places: FieldPath) -> Iterator[Finding]:
    """Only for a new object: once it exists, taking the label out is refused too."""
    for place in () if applied.update.old else places:
        for path, labels in values_at(applied.update.new, place):
            for key, value in labels.items():
                # A bare `version: v1` names one of several workloads that run side by side.
                if key in _VERSION_LABELS or (key == "version" and re.search(r"\d\.\d", value)):
                    message = (
                        "cannot change later, so the next version will be refused; leave it out"
                    )
                    yield trap((*path, key), message)


def with_template_labels(obj: Object) -> Object:
    """An object without labels takes those of its pods."""
    labels = value_at(obj, TEMPLATE_LABELS)
    return obj | {"metadata": {"labels": labels} | obj.get("metadata", {})} if labels else obj


def _controller_spec(spec: Object) -> Object:
    labels = value_at(spec, TEMPLATE_LABELS[1:])
    return {"replicas": 1} | ({"selector": labels} if labels else {}) | spec


def _controller_selects_its_pods(update: Update) -> Iterator[Finding]:
    return unmatched_labels({"matchLabels": update.spec.get("selector", {})}, update)


_BARE_TEMPLATE = PodSpecAt("template", "spec")

KINDS = {
    "PodTemplate": Rules(
        defaults=POD_SPEC_DEFAULTS,
        gates=POD_SPEC_GATES,
        checks=[_BARE_TEMPLATE.faults],
        warnings=[_BARE_TEMPLATE.kept_account],
    ),
    "ReplicationController": Rules(
        defaults={
            **POD_SPEC_DEFAULTS,
            "ReplicationController": with_template_labels,
            "ReplicationControllerSpec": _controller_spec,
        },
        gates=POD_SPEC_GATES,
        checks=[TEMPLATE.faults, _controller_selects_its_pods],
        warnings=[TEMPLATE.kept_account],
    ),
}
