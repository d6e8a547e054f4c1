"""Find conflicts between Helm's server-side apply and other field managers.

Helm does not force conflicts by default.
"""

from collections.abc import Iterable, Iterator

import msgspec

from setonce._apiserver.apply.server_side import is_granular
from setonce._fields.paths import FieldPath, format_path, overlaps, value_at
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._kube.objects import Caveat, Manifest

_REPLICAS = ("spec", "replicas")
_WAY_OUT = "Leave the field out of the chart, or upgrade with --force-conflicts to overwrite it."
_SCALED_WAY_OUT = (
    "Leave replicas out of the chart, or upgrade with --force-conflicts, which resets the count "
    "until the autoscaler acts again."
)


def live_conflicts(live: Object, new: Manifest, schema: Schema | None) -> Iterator[Caveat]:
    """Yield each field of a live object that another manager owns, and that `new` would change."""
    entries = live["metadata"].get("managedFields")
    for entry in entries if isinstance(entries, list) and schema else ():
        manager, subresource = value_at(entry, ("manager",)), value_at(entry, ("subresource",), "")
        # Programs that embed Helm, such as helm-controller, use their own manager names.
        if not isinstance(manager, str) or "helm" in manager or subresource == "status":
            continue
        # Another API version may name its fields differently.
        if entry.get("apiVersion", new.api_version) != new.api_version:
            continue
        by = f"{manager} (through {subresource})" if subresource else manager
        for path in _changed(entry.get("fieldsV1"), live, new.content, schema or UNTYPED, ()):
            is_certain = not any(overlaps(path, unknown.path) for unknown in new.unknowns)
            why = f"there is a conflict with {by}, which has set {format_path(path)}"
            yield Caveat("fails" if is_certain else "may-fail", why, _WAY_OUT, path=path)


def _changed(
    fields: Json, live: Json, new: Json, schema: Schema, path: FieldPath
) -> Iterator[FieldPath]:
    if live is ABSENT or new is ABSENT or new is None or path == ("status",):
        return
    if not is_granular(live, schema):
        if not identical(live, new):
            yield path
    elif isinstance(fields, dict) and isinstance(live, dict) and isinstance(new, dict):
        for key in (key for key in new if f"f:{key}" in fields):
            child, was = schema.child(key) or UNTYPED, live.get(key, ABSENT)
            yield from _changed(fields[f"f:{key}"], was, new[key], child, (*path, key))
    elif isinstance(fields, dict) and isinstance(live, list) and isinstance(new, list):
        owned = {schema.item_key(_key(step)): fields[step] for step in fields if step[:2] == "k:"}
        present = {schema.item_key(item): item for item in live}
        for index, item in enumerate(new):
            if (at := schema.item_key(item)) in owned and at in present:
                items = schema.items or UNTYPED
                yield from _changed(owned[at], present[at], item, items, (*path, index))


def _key(step: str) -> Json:
    try:
        return msgspec.json.decode(step[2:])
    except (msgspec.MsgspecError, RecursionError):
        return None


class Autoscalers:
    """Finds conflicts with autoscalers, which own a workload's replicas after scaling it."""

    def __init__(self, held: Iterable[Manifest], namespace: str) -> None:
        self._by_target = {
            (
                manifest.namespace or namespace,
                str(target.get("kind")),
                str(target.get("name")),
            ): manifest
            for manifest in held
            if manifest.kind == "HorizontalPodAutoscaler"
            and isinstance(target := value_at(manifest.content, ("spec", "scaleTargetRef")), dict)
        }

    def conflicts(self, old: Manifest, new: Manifest) -> Iterator[Caveat]:
        autoscaler = self._by_target.get((old.namespace or "", old.kind, old.name))
        if autoscaler is None:
            return
        least = value_at(autoscaler.content, ("spec", "minReplicas"), None) or 1
        most = value_at(autoscaler.content, ("spec", "maxReplicas"))
        was, now = value_at(old.content, _REPLICAS, None), value_at(new.content, _REPLICAS)
        was = 1 if was is None else was
        # An autoscaler does not scale a workload that has zero replicas.
        if any(type(number) is not int for number in (least, most, was, now)) or was == 0:
            return
        has_scaled, may_agree = not least <= was <= most, least <= now <= most
        if least == most and (may_agree or not has_scaled):
            return
        doubts = (unknown.path for side in (old, new, autoscaler) for unknown in side.unknowns)
        is_settled = not autoscaler.unknowns and not any(overlaps(_REPLICAS, p) for p in doubts)
        name = f"the HorizontalPodAutoscaler {autoscaler.name}"
        if has_scaled and not may_agree and is_settled:
            why = (
                f"there is a conflict with {name}, which keeps replicas between {least} and {most}"
            )
            yield Caveat("fails", why, _SCALED_WAY_OUT, path=_REPLICAS)
        else:
            why = f"there is a conflict if {name} has scaled it to a count other than {now}"
            yield Caveat("may-fail", why, _SCALED_WAY_OUT, path=_REPLICAS)
