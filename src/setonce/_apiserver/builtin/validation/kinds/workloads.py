"""The kinds that keep pods running: Deployment, StatefulSet, DaemonSet and their relatives."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.meta import named, unmet_keys
from setonce._apiserver.builtin.validation.pod.spec import POD_TYPES
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    Proviso,
    TypeRules,
    TypeTables,
    all_of,
    field,
    flaw,
    forbidden,
    has,
    must,
    not_negative,
    on_create,
    one_of,
    since,
    under,
)
from setonce._apiserver.builtin.validation.texts import (
    count_or_percentage,
    count_or_share,
    dns_label,
    is_zero,
)
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Object, without

_POD_SPEC = ("template", "spec")
# From this release on, the server validates a StatefulSet's templates and its serviceName.
_STATEFUL_SINCE = 34


def selects_its_pods(spec: Object, selector: Object | None = None) -> Iterator[Flaw]:
    path = ("template", "metadata", "labels")
    for key in unmet_keys(selector or spec.get("selector", {}), value_at(spec, path, {})):
        yield flaw("must match spec.selector", *path, key)


def _runs_for_good(spec: Object) -> Iterator[Flaw]:
    pod = value_at(spec, _POD_SPEC, {})
    if pod.get("restartPolicy", "Always") != "Always":
        yield flaw("must be Always; only a Job's pods can finish", *_POD_SPEC, "restartPolicy")
    yield from forbidden(pod, "activeDeadlineSeconds", "on pods that keep running", *_POD_SPEC)


def _deadline_follows_readiness(spec: Object) -> Iterator[Flaw]:
    ready = spec.get("minReadySeconds", 0)
    if spec["progressDeadlineSeconds"] <= max(ready, 0):
        yield flaw(f"must be above minReadySeconds, which is {ready}", "progressDeadlineSeconds")


def _can_roll(rolling: Object) -> Iterator[Flaw]:
    if is_zero(rolling.get("maxSurge")) and is_zero(rolling.get("maxUnavailable")):
        yield flaw("must be above zero when maxSurge is zero", "maxUnavailable")


def _surges_or_drains(rolling: Object) -> Iterator[str]:
    if is_zero(rolling.get("maxSurge")) == is_zero(rolling.get("maxUnavailable")):
        yield "must have exactly one of maxSurge and maxUnavailable above zero"


def _if_rolling(strategy: Object) -> Object:
    return (
        strategy if strategy.get("type") == "RollingUpdate" else without(strategy, "rollingUpdate")
    )


def _with_claims_as_volumes(spec: Object) -> Object:
    """Return the pod spec with a volume for each claim, and without hostname and subdomain.

    The controller sets all of these in each pod.
    """
    pod = without(value_at(spec, _POD_SPEC), "hostname", "subdomain")
    names = [
        value_at(claim, ("metadata", "name"), "") for claim in spec.get("volumeClaimTemplates", ())
    ]
    claimed = {
        name: {"name": name, "persistentVolumeClaim": {"claimName": name}}
        for name in names
        if not dns_label(name)
    }
    # A volume with a claim's name is not validated, but the later ones must keep their places.
    volumes = [
        volume if volume.get("name") not in claimed else {"name": f"replaced-{i}", "emptyDir": {}}
        for i, volume in enumerate(pod.get("volumes", ()))
    ]
    seen: Object = with_value(spec, _POD_SPEC, pod | {"volumes": [*volumes, *claimed.values()]})
    return seen


def _stateful_template(_: Object) -> Proviso:
    return Proviso(since=_STATEFUL_SINCE, grace="a StatefulSet's template")


def _claim_names(spec: Object) -> Iterator[Flaw]:
    for index, claim in enumerate(spec.get("volumeClaimTemplates", ())):
        found = all_of(has("name"), field("name", dns_label))(claim.get("metadata", {}))
        for each_flaw in under(found, "volumeClaimTemplates", index, "metadata"):
            yield each_flaw.provided(_stateful_template(spec))


_selector = must(bool, "needs matchLabels or matchExpressions")
_kept_or_deleted = one_of("Retain", "Delete")

WORKLOAD_TYPES: TypeTables = {
    **POD_TYPES,
    "Deployment": TypeRules(metadata=named()),
    "DeploymentSpec": TypeRules(
        selects_its_pods,
        _runs_for_good,
        _deadline_follows_readiness,
        selector=_selector,
        replicas=not_negative,
        minReadySeconds=not_negative,
        revisionHistoryLimit=not_negative,
    ),
    "DeploymentStrategy": TypeRules(seen_as=_if_rolling),
    "RollingUpdateDeployment": TypeRules(
        _can_roll, maxUnavailable=count_or_share, maxSurge=count_or_percentage
    ),
    "ReplicaSet": TypeRules(metadata=named()),
    "ReplicaSetSpec": TypeRules(
        selects_its_pods,
        _runs_for_good,
        selector=_selector,
        replicas=not_negative,
        minReadySeconds=not_negative,
    ),
    "ReplicationController": TypeRules(metadata=named()),
    "ReplicationControllerSpec": TypeRules(
        lambda spec: selects_its_pods(spec, {"matchLabels": spec.get("selector", {})}),
        _runs_for_good,
        needs="selector template",
        replicas=not_negative,
        minReadySeconds=not_negative,
    ),
    "DaemonSet": TypeRules(metadata=named()),
    "DaemonSetSpec": TypeRules(
        selects_its_pods,
        _runs_for_good,
        selector=_selector,
        minReadySeconds=not_negative,
        revisionHistoryLimit=not_negative,
    ),
    "DaemonSetUpdateStrategy": TypeRules(seen_as=_if_rolling),
    "RollingUpdateDaemonSet": TypeRules(
        _surges_or_drains, maxUnavailable=count_or_share, maxSurge=count_or_share
    ),
    "StatefulSet": TypeRules(metadata=named(on_create(dns_label))),
    "StatefulSetSpec": TypeRules(
        selects_its_pods,
        _runs_for_good,
        _claim_names,
        waives="serviceName",
        seen_as=_with_claims_as_volumes,
        inside={
            "template.spec": _stateful_template,
            "volumeClaimTemplates": lambda _: Proviso(since=_STATEFUL_SINCE, on_create=True),
        },
        selector=_selector,
        serviceName=since(33, on_create(dns_label)),
        replicas=not_negative,
        minReadySeconds=not_negative,
    ),
    "StatefulSetUpdateStrategy": TypeRules(
        seen_as=_if_rolling, type=one_of("RollingUpdate", "OnDelete")
    ),
    "RollingUpdateStatefulSetStrategy": TypeRules(
        partition=not_negative,
        maxUnavailable=all_of(count_or_share, must(lambda v: not is_zero(v), "cannot be zero")),
    ),
    "StatefulSetOrdinals": TypeRules(start=not_negative),
    "StatefulSetPersistentVolumeClaimRetentionPolicy": TypeRules(
        whenDeleted=_kept_or_deleted, whenScaled=_kept_or_deleted
    ),
    "ControllerRevision": TypeRules(
        needs="data",
        metadata=named(),
        revision=not_negative,
        data=since(34, on_create(must(lambda data: isinstance(data, dict), "must be an object"))),
    ),
}
