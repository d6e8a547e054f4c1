"""PersistentVolumeClaim. A plain manifest does not say whether the claim is bound, or to what."""

from collections.abc import Iterator
from fractions import Fraction

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.groups.core.pod_spec import VOLUME_DEFAULTS
from setonce._apiserver.builtin.rules import (
    Applied,
    Frozen,
    Gate,
    If,
    Rules,
    Update,
    paths,
    trap,
)
from setonce._apiserver.metadata import text_map
from setonce._fields.paths import value_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import ABSENT, Json, Object, without
from setonce._findings import Finding

_SIZE = ("spec", "resources", "requests", "storage")
_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_ORIGINAL_SOURCES = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
_RECOVERS_FROM_FAILED_GROWTH_SINCE = 32


def _size(claim: Object, path: tuple[str, ...] = _SIZE) -> int | Fraction:
    return parse_quantity(value_at(claim, path)) or 0


def _annotated_class(claim: Object) -> str | None:
    return text_map(claim["metadata"], "annotations").get(_CLASS_ANNOTATION)


def _class_name(claim: Object) -> str | None:
    annotated = _annotated_class(claim)
    return claim["spec"].get("storageClassName") if annotated is None else annotated


def _is_unbound(update: Update) -> bool:
    return update.knows_live_state and value_at(update.old, ("status", "phase")) != "Bound"


def _prepare(update: Update) -> Object:
    spec = _with_both_sources(update.spec, update.old_spec)
    if not update.old and _class_name(update.new) is None:
        defaults = [
            name
            for name, candidate in update.cluster("storage.k8s.io", "StorageClass").items()
            if "true" in map(text_map(candidate["metadata"], "annotations").get, _DEFAULT_MARKS)
        ]
        if len(defaults) == 1:
            spec = spec | {"storageClassName": defaults[0]}
    return update.new | {"spec": spec}


def _with_both_sources(spec: Object, old_spec: Object) -> Object:
    """Copy dataSource and dataSourceRef to each other. Alone, dataSource allows only two kinds."""
    if spec.get("dataSourceRef", {}).get("namespace") and "dataSourceRef" not in old_spec:
        spec = without(spec, "dataSourceRef")  # CrossNamespaceVolumeDataSource is off
    source, reference = spec.get("dataSource"), spec.get("dataSourceRef")
    if source is not None and reference is None:
        is_original = (source.get("apiGroup", ""), source.get("kind")) in _ORIGINAL_SOURCES
        if is_original or "dataSource" in old_spec or "dataSourceRef" in old_spec:
            return spec | {"dataSourceRef": source}
        return without(spec, "dataSource")
    if source is None and reference is not None and not reference.get("namespace"):
        return spec | {"dataSource": without(reference, "namespace")}
    return spec


def _volume_is_first_named(update: Update) -> bool | If:
    if "volumeName" in update.old_spec:
        return False
    return update.knows_live_state or If("the claim is not yet bound, or is bound to that volume")


def _class_is_first_named(update: Update) -> bool | If:
    if "storageClassName" in update.old_spec:
        return False
    if (annotated := _annotated_class(update.old)) is not None:
        return bool(annotated == update.spec["storageClassName"])
    return update.knows_live_state or If("the cluster has no default class, or it is that one")


def _class_moves_to_the_field(update: Update) -> bool:
    was, now = _annotated_class(update.old), _annotated_class(update.new)
    if (was or "") == (now or ""):
        return True
    is_first = "storageClassName" not in update.old_spec
    return is_first and now is None and was == update.spec.get("storageClassName")


def _grows(update: Update) -> bool:
    """Tell whether the claim grows. As on the server, admission checks that its class allows it."""
    return not _is_unbound(update) and _size(update.new) > _size(update.old)


def _stays_above_capacity(update: Update) -> bool:
    is_bound = update.knows_live_state and not _is_unbound(update)
    capacity = _size(update.old, ("status", "capacity", "storage"))
    return _grows(update) or (is_bound and _size(update.new) > capacity)


def _attributes_can_change(update: Update) -> bool | If:
    is_named = bool(update.spec.get("volumeAttributesClassName"))
    if not update.knows_live_state:
        # If a claim was created with a class, that class takes effect as soon as it is bound.
        had_one = bool(update.old_spec.get("volumeAttributesClassName"))
        return (is_named or not had_one) and If("the claim is bound")
    in_effect = "currentVolumeAttributesClassName" in update.old.get("status", {})
    return not _is_unbound(update) and (is_named or not in_effect)


def _class_allows_growth(update: Update) -> Iterator[Finding]:
    if not update.old or not update.changes(_SIZE) or not _grows(update):
        return
    name = _class_name(update.old)
    known = update.cluster("storage.k8s.io", "StorageClass").get(name or "")
    if known is not None:
        problem = None if known.get("allowVolumeExpansion") else f"StorageClass {name} does not"
    elif name == "" or (name is None and update.knows_live_state):
        problem = "the claim has none"
    else:
        bound = "" if update.knows_live_state else "the claim is bound and "
        yield If(f"{bound}its class {f'{name} ' if name else ''}allows expansion").finding(_SIZE)
        return
    if problem:
        message = f"can grow only if its class allows expansion, and {problem}"
        sizes = value_at(update.old, _SIZE), value_at(update.new, _SIZE)
        yield violation("forbidden", _SIZE, message, *sizes)


def _erases_the_binding(applied: Applied) -> Iterator[Finding]:
    if applied.update.knows_live_state:
        return
    blanks: dict[str, tuple[Json, ...]] = {
        "volumeName": (None, "", ABSENT) if applied.replacing else (None, ""),
        "storageClassName": (None,),
    }
    for name, values in blanks.items():
        if value_at(applied.manifest, ("spec", name)) in values:
            message = "is filled in by the cluster; this manifest would then erase it, and fail"
            yield trap(("spec", name), message)


KINDS = {
    "PersistentVolumeClaim": Rules(
        frozen=[
            Frozen(
                "spec",
                "except for the size, volumeName, storageClassName and volumeAttributesClassName",
                but=[
                    _SIZE,
                    *paths("spec.volumeName", "spec.storageClassName"),
                    *paths("spec.volumeAttributesClassName"),
                ],
            ),
            Frozen(
                "spec.resources.requests.storage",
                "except to grow, once the claim is bound and if its class allows expansion",
                unless=_grows,
                until=_RECOVERS_FROM_FAILED_GROWTH_SINCE - 1,
            ),
            Frozen(
                "spec.resources.requests.storage",
                "except to a size above status.capacity, once the claim is bound "
                "and if its class allows expansion",
                unless=_stays_above_capacity,
                since=_RECOVERS_FROM_FAILED_GROWTH_SINCE,
            ),
            Frozen("spec.volumeName", "once it is set", unless=_volume_is_first_named),
            Frozen("spec.storageClassName", "once it is set", unless=_class_is_first_named),
            Frozen(
                "spec.volumeAttributesClassName",
                "before the claim is bound, or be removed once it has taken effect",
                unless=_attributes_can_change,
                since=34,
            ),
            Frozen(
                f'metadata.annotations["{_CLASS_ANNOTATION}"]',
                "except to move to spec.storageClassName",
                unless=_class_moves_to_the_field,
            ),
        ],
        defaults=VOLUME_DEFAULTS,
        gates={
            "PersistentVolumeClaimSpec": {
                "volumeAttributesClassName": Gate("VolumeAttributesClass", on_since=34)
            }
        },
        prepare=_prepare,
        admission=_class_allows_growth,
        warnings=[_erases_the_binding],
    ),
}
