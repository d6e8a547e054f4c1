"""Job and CronJob."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_gates import POD_SPEC_GATES
from setonce._apiserver.builtin.groups.core.pod_spec import POD_SPEC_DEFAULTS, PodSpecAt
from setonce._apiserver.builtin.groups.core.templates import (
    TEMPLATE,
    TEMPLATE_LABELS,
    selects_its_pods,
    version_labels,
    with_template_labels,
)
from setonce._apiserver.builtin.rules import (
    Applied,
    Defaults,
    Frozen,
    Gate,
    Rules,
    Update,
    paths,
)
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import Object, without
from setonce._findings import Finding

_UID = "uid-of-the-job"
_UID_LABEL = "batch.kubernetes.io/controller-uid"
_SELECTED = ("spec", "selector", "matchLabels")
_SCHEDULING = paths(
    "spec.template.metadata.labels",
    "spec.template.metadata.annotations",
    "spec.template.spec.affinity.nodeAffinity",
    "spec.template.spec.nodeSelector",
    "spec.template.spec.schedulingGates",
    "spec.template.spec.tolerations",
)


def _job_spec(spec: Object) -> Object:
    return {
        **({} if "parallelism" in spec else {"parallelism": 1, "completions": 1}),
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "completionMode": "NonIndexed",
        "manualSelector": False,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
        "suspend": False,
        **spec,
    }


def _generated_labels(job: Object) -> Object:
    name, uid = job["metadata"].get("name", ""), job["metadata"].get("uid", _UID)
    return {
        "job-name": name,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": uid,
        _UID_LABEL: uid,
    }


def _prepare(update: Update) -> Object:
    job: Object = update.new
    if update.old:
        return job
    if update.minor < 32:
        # With JobManagedBy off, a create drops the field, but an update does not.
        job = job | {"spec": without(update.spec, "managedBy")}
    return job if update.spec["manualSelector"] else _with_generated_selector(job)


def _with_generated_selector(job: Object) -> Object:
    labels = _generated_labels(job) | value_at(job, TEMPLATE_LABELS, {})
    selected = {_UID_LABEL: _UID} | value_at(job, _SELECTED, {})
    generated: Object = with_value(with_value(job, _SELECTED, selected), TEMPLATE_LABELS, labels)
    return generated


def _scheduling_before_the_start(update: Update) -> list[FieldPath]:
    started = "startTime" in update.old.get("status", {})
    return _SCHEDULING if update.old_spec["suspend"] and not started else []


def _scales_in_step(update: Update) -> bool:
    spec = update.spec
    return bool(
        spec["completionMode"] == "Indexed" and spec.get("completions") == spec["parallelism"]
    )


def _keeps_generated_labels(update: Update) -> Iterator[Finding]:
    if not update.old or update.spec["manualSelector"]:
        return
    had, has = (value_at(job, TEMPLATE_LABELS, {}) for job in (update.old, update.new))
    for key, value in _generated_labels(update.new).items():
        # Jobs from before 1.27 have only the labels without a prefix.
        if has.get(key) != value and (key in had or "/" not in key):
            message = "must have its generated value unless manualSelector is true"
            yield violation("required", (*TEMPLATE_LABELS, key), message)


def _consistent(update: Update) -> Iterator[Finding]:
    spec = update.spec
    if "podFailurePolicy" in spec and spec["podReplacementPolicy"] != "Failed":
        message = "must be Failed when there is a podFailurePolicy"
        yield violation("invalid", ("spec", "podReplacementPolicy"), message)


def _frozen_versions(applied: Applied) -> Iterator[Finding]:
    return version_labels(applied, TEMPLATE_LABELS)


_SHARED_DEFAULTS: Defaults = {
    **POD_SPEC_DEFAULTS,
    "PodFailurePolicyOnPodConditionsPattern": {"status": "True"},
}
_SCHEDULED = PodSpecAt("spec", "jobTemplate", "spec", "template", "spec")

KINDS = {
    "Job": Rules(
        frozen=[
            Frozen("spec.selector"),
            Frozen(
                "spec.template",
                "except for labels, annotations, nodeSelector, nodeAffinity, tolerations and "
                "schedulingGates, while the Job is suspended and has never started",
                but=_scheduling_before_the_start,
            ),
            Frozen(
                "spec.completions",
                "unless the Job is Indexed and completions equals parallelism",
                unless=_scales_in_step,
            ),
            Frozen("spec.completionMode"),
            Frozen("spec.podFailurePolicy"),
            Frozen("spec.backoffLimitPerIndex"),
            Frozen("spec.successPolicy", since=31),
            Frozen("spec.managedBy"),
        ],
        defaults={**_SHARED_DEFAULTS, "Job": with_template_labels, "JobSpec": _job_spec},
        gates={
            **POD_SPEC_GATES,
            "JobSpec": {"successPolicy": Gate("JobSuccessPolicy", on_since=31)},
        },
        prepare=_prepare,
        checks=[TEMPLATE.faults, selects_its_pods, _keeps_generated_labels, _consistent],
        warnings=[_frozen_versions, TEMPLATE.kept_account],
    ),
    "CronJob": Rules(
        defaults={
            **_SHARED_DEFAULTS,
            "CronJobSpec": {
                "concurrencyPolicy": "Allow",
                "successfulJobsHistoryLimit": 3,
                "failedJobsHistoryLimit": 1,
            },
        },
        gates=POD_SPEC_GATES,
        checks=[_SCHEDULED.faults],
        warnings=[_SCHEDULED.kept_account],
    ),
}
