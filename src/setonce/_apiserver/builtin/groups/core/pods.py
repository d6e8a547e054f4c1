"""Pod."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core import pod_creation
from setonce._apiserver.builtin.groups.core.pod_gates import POD_SPEC_GATES
from setonce._apiserver.builtin.groups.core.pod_spec import POD_SPEC_DEFAULTS, PodSpecAt
from setonce._apiserver.builtin.pod_parts import APP_ARMOR, MIRROR
from setonce._apiserver.builtin.rules import Applied, Frozen, If, Rules, Update, paths, trap
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import Object, without
from setonce._findings import Finding

_FREE = paths(
    "spec.containers[*].image",
    "spec.initContainers[*].image",
    "spec.activeDeadlineSeconds",
    "spec.priority",
    "spec.preemptionPolicy",
    "spec.tolerations",
    "spec.schedulingGates",
)
_FREE_WHILE_GATED = paths("spec.nodeSelector", "spec.affinity.nodeAffinity")
_REQUIRED_NODES = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
_TERMS = paths(f"{_REQUIRED_NODES}.nodeSelectorTerms")[0]


def _free_fields(update: Update) -> list[FieldPath]:
    if "schedulingGates" not in update.old_spec:
        return _FREE
    # An otherwise empty affinity can be added or removed only together with nodeAffinity.
    return _FREE + [path for path in _FREE_WHILE_GATED if update.changes(path)]


def _deadline_is_set_or_lowered(update: Update) -> bool:
    was, now = (spec.get("activeDeadlineSeconds") for spec in (update.old_spec, update.spec))
    return was is None or (now is not None and now < was)


def _taken_from_its_class(name: str) -> Frozen:
    return Frozen(
        f"spec.{name}",
        "from what the Pod's PriorityClass gave it",
        unless=lambda u: name not in u.old_spec and If("the Pod's PriorityClass has that value"),
    )


def _tolerations_are_kept(update: Update) -> bool:
    was, now = (
        [without(toleration, "tolerationSeconds") for toleration in spec.get("tolerations", ())]
        for spec in (update.old_spec, update.spec)
    )
    return all(toleration in now for toleration in was)


def _no_gate_is_added(update: Update) -> bool:
    was = update.old_spec.get("schedulingGates", ())
    return all(gate in was for gate in update.spec.get("schedulingGates", ()))


def _selector_narrows(update: Update) -> bool:
    was, now = (spec.get("nodeSelector", {}) for spec in (update.old_spec, update.spec))
    return all(now.get(key, "") == value for key, value in was.items())


def _terms_narrow(update: Update) -> bool:
    was, now = value_at(update.old, _TERMS, []), value_at(update.new, _TERMS, [])
    return not was or (len(was) == len(now) and all(map(_term_narrows, was, now)))


def _term_narrows(was: Object, now: Object) -> bool:
    # An empty term matches no node, so any requirement would widen it.
    return all(now.get(name, [])[: len(was[name])] == was[name] for name in was) if was else not now


def _special_annotations(update: Update) -> Iterator[Finding]:
    was, now = (pod["metadata"].get("annotations", {}) for pod in (update.old, update.new))
    for key in now | was:
        special = key.startswith(APP_ARMOR) or key == MIRROR
        if special and was.get(key) != now.get(key):
            path = ("metadata", "annotations", key)
            yield violation("immutable", path, "cannot change", was.get(key), now.get(key))


def _overhead_comes_from_a_class(update: Update) -> Iterator[Finding]:
    if not update.old and "overhead" in update.spec and "runtimeClassName" not in update.spec:
        yield violation(
            "forbidden", ("spec", "overhead"), "can be set only with a runtimeClassName"
        )


def _erases_the_node(applied: Applied) -> Iterator[Finding]:
    if (
        applied.replacing
        and not applied.update.knows_live_state
        and "nodeName" not in applied.update.spec
    ):
        message = "is filled in by the scheduler; replacing the Pod would then erase it, and fail"
        yield trap(("spec", "nodeName"), message)


_SPEC = PodSpecAt("spec")

KINDS = {
    "Pod": Rules(
        frozen=[
            Frozen(
                "spec",
                "except for images, activeDeadlineSeconds, tolerations and schedulingGates, and "
                "for nodeSelector and nodeAffinity while the Pod has scheduling gates",
                but=_free_fields,
            ),
            Frozen(
                "spec.activeDeadlineSeconds",
                "except to be set or lowered",
                unless=_deadline_is_set_or_lowered,
            ),
            _taken_from_its_class("priority"),
            _taken_from_its_class("preemptionPolicy"),
            Frozen(
                "spec.tolerations",
                "except to add one or to change its tolerationSeconds",
                unless=_tolerations_are_kept,
            ),
            Frozen("spec.schedulingGates", "except to remove one", unless=_no_gate_is_added),
            Frozen(
                "spec.nodeSelector",
                "except to add a label while the Pod has scheduling gates",
                unless=_selector_narrows,
            ),
            Frozen(
                _REQUIRED_NODES,
                "except to be set or to append requirements while the Pod has scheduling gates",
                unless=_terms_narrow,
            ),
            Frozen(
                "metadata.annotations",
                "in its AppArmor and mirror Pod annotations",
                by=_special_annotations,
            ),
        ],
        defaults={**POD_SPEC_DEFAULTS, "Pod": pod_creation.with_defaults},
        prepare=pod_creation.admitted,
        gates=POD_SPEC_GATES,
        admission=_overhead_comes_from_a_class,
        warnings=[_SPEC.kept_account, _erases_the_node],
    ),
}
