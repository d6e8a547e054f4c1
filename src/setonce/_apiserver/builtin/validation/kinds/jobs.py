"""Job and CronJob."""

import re
from collections.abc import Iterable, Iterator

from setonce._apiserver.builtin.pod_parts import containers
from setonce._apiserver.builtin.validation.kinds.schedules import schedule, time_zone
from setonce._apiserver.builtin.validation.kinds.workloads import selects_its_pods
from setonce._apiserver.builtin.validation.meta import generated_name, named
from setonce._apiserver.builtin.validation.pod.spec import POD_TYPES
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    all_of,
    at_least_one,
    at_most,
    between,
    exactly_one,
    field,
    flaw,
    forbidden,
    has,
    max_bytes,
    max_items,
    missing,
    not_negative,
    on_create,
    one_of,
    under,
    unless_stored_has,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_label,
    domain_prefixed_path,
    qualified_name,
)
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import Object

_RESTART_POLICY = ("template", "spec", "restartPolicy")
_MOST_INDEXES = 100_000
_MOST_WITH_MANY_COMPLETIONS = 10_000


def _finishes(spec: Object) -> Iterator[Flaw]:
    policy = value_at(spec, _RESTART_POLICY)
    if policy not in ("Never", "OnFailure"):
        yield flaw("must be set to Never or OnFailure", *_RESTART_POLICY)
    elif "podFailurePolicy" in spec and policy != "Never":
        yield flaw("must be Never when there is a podFailurePolicy", *_RESTART_POLICY)
    if "podFailurePolicy" in spec and spec.get("podReplacementPolicy", "Failed") != "Failed":
        yield flaw("must be Failed when there is a podFailurePolicy", "podReplacementPolicy")


def _indexes(spec: Object) -> Iterator[Flaw]:
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield missing("backoffLimitPerIndex", why="with maxFailedIndexes")
    if spec.get("completionMode") != "Indexed":
        names = "backoffLimitPerIndex maxFailedIndexes successPolicy"
        yield from forbidden(spec, names, "unless completionMode is Indexed")
        return
    if "completions" not in spec:
        yield missing("completions", why="when completionMode is Indexed")
        return
    has_many = spec["completions"] > _MOST_INDEXES and "backoffLimitPerIndex" in spec
    most = _MOST_WITH_MANY_COMPLETIONS if has_many else _MOST_INDEXES
    if has_many and "maxFailedIndexes" not in spec:
        yield missing("maxFailedIndexes", why=f"with over {_MOST_INDEXES} completions")
    yield from under(field("parallelism", at_most(most))(spec))
    yield from under(field("maxFailedIndexes", at_most(min(most, spec["completions"])))(spec))
    for path, rule in values_at(spec, ("successPolicy", "rules", EACH)):
        yield from under(_success_rule(rule, spec["completions"]), *path)


def _success_rule(rule: Object, completions: int) -> Iterable[str | Flaw]:
    count = completions
    if "succeededIndexes" in rule:
        count = _count_of_indexes(rule["succeededIndexes"], completions)
    if count < 0 <= completions:
        message = f"must be rising indexes or ranges below {completions}, such as 0,2-4"
        return [flaw(message, "succeededIndexes")]
    return field("succeededCount", between(0, count))(rule)


def _count_of_indexes(text: str, completions: int) -> int:
    """Count the indexes in a list such as `1,3-5`. Return -1 if the list is not valid."""
    count, previous = 0, -1
    for part in text.split(",") if text else ():
        if not re.fullmatch(r"\+?[0-9]{1,18}(-\+?[0-9]{1,18})?", part):
            return -1
        ends = [int(end) for end in part.split("-")]
        if not previous < ends[0] <= ends[-1] < completions or ends[1:] == ends[:1]:
            return -1
        count, previous = count + ends[-1] - ends[0] + 1, ends[-1]
    return count


def _failure_rules_fit(spec: Object) -> Iterator[Flaw]:
    for path, rule in values_at(spec, ("podFailurePolicy", "rules", EACH)):
        if rule.get("action") == "FailIndex" and "backoffLimitPerIndex" not in spec:
            yield flaw("can be FailIndex only along with backoffLimitPerIndex", *path, "action")
        names = [c["name"] for _, c in containers(spec["template"]["spec"]) if "name" in c]
        named_one = field("onExitCodes", field("containerName", one_of(*names)))
        yield from under(named_one(rule) if names else (), *path)


def _exit_codes(requirement: Object) -> Iterator[Flaw]:
    codes = requirement.get("values", [])
    if codes != sorted(set(codes)):
        yield flaw("must be in rising order, with no code twice", "values")
    if requirement.get("operator") == "In" and 0 in codes:
        yield flaw("cannot be 0 when operator is In", "values", codes.index(0))


def _name_fits_the_pods(job: Object) -> Iterator[Flaw]:
    spec, name = job["spec"], generated_name(job["metadata"])
    if not spec["manualSelector"] and len(name) > 63:
        yield flaw("must be at most 63 characters, since it becomes a label", "metadata", "name")
    if spec["completionMode"] == "Indexed" and spec.get("completions", 0) > 0:
        for problem in dns_label(f"{name}-{spec['completions'] - 1}"):
            message = f"becomes a hostname with the last index, and so {problem}"
            yield flaw(message, "metadata", "name")


def _selector_is_generated(spec: Object) -> Iterator[Flaw]:
    yield from forbidden(spec, "selector", "in a CronJob, whose Jobs each get their own")
    if spec.get("manualSelector"):
        yield flaw("cannot be true in a CronJob", "manualSelector")


JOB_TYPES: TypeTables = {
    **POD_TYPES,
    "Job": TypeRules(
        _name_fits_the_pods,
        metadata=named(),
        spec=all_of(selects_its_pods, lambda s: has("selector")(s) if s["manualSelector"] else ()),
    ),
    "JobSpec": TypeRules(
        _finishes,
        _indexes,
        _failure_rules_fit,
        parallelism=not_negative,
        completions=not_negative,
        activeDeadlineSeconds=not_negative,
        backoffLimit=not_negative,
        backoffLimitPerIndex=not_negative,
        maxFailedIndexes=not_negative,
        ttlSecondsAfterFinished=not_negative,
        managedBy=all_of(domain_prefixed_path, max_bytes(63)),
    ),
    "PodFailurePolicy": TypeRules(waives="rules", rules=max_items(20)),
    "PodFailurePolicyRule": TypeRules(
        exactly_one("onExitCodes", "onPodConditions"), onPodConditions=max_items(20)
    ),
    "PodFailurePolicyOnExitCodesRequirement": TypeRules(_exit_codes, values=max_items(255)),
    "PodFailurePolicyOnPodConditionsPattern": TypeRules(
        type=qualified_name, status=one_of("True", "False", "Unknown")
    ),
    "SuccessPolicy": TypeRules(rules=max_items(20)),
    "SuccessPolicyRule": TypeRules(
        at_least_one("succeededIndexes", "succeededCount"), succeededIndexes=max_bytes(64 * 1024)
    ),
    "CronJob": TypeRules(metadata=all_of(named(), on_create(field("name", max_bytes(52))))),
    "CronJobSpec": TypeRules(
        schedule,
        timeZone=unless_stored_has(time_zone),
        startingDeadlineSeconds=not_negative,
        successfulJobsHistoryLimit=not_negative,
        failedJobsHistoryLimit=not_negative,
    ),
    "JobTemplateSpec": TypeRules(spec=_selector_is_generated),
}
