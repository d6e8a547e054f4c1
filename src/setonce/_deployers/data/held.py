"""Describe the data that an object holds, and find its claim templates."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import Json, Object
from setonce._kube.objects import Manifest

SIZE = ("resources", "requests", "storage")
RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")


class HeldData(msgspec.Struct, frozen=True):
    """What happens to an object's data when the object is deleted."""

    fate: str
    """A clause that describes it, for use in a message."""
    state: Literal["lost", "doubtful", "retained"] = "lost"


def deletes_its_claims(stateful_set: Manifest) -> bool:
    when_deleted = value_at(stateful_set.content, (*RETENTION, "whenDeleted"))
    templates = value_at(stateful_set.content, ("spec", "volumeClaimTemplates"))
    return when_deleted == "Delete" and bool(templates)


def ordinals(stateful_set: Object) -> range | None:
    """Return the ordinals of the pods, or None if they depend on a placeholder."""
    start = value_at(stateful_set, ("spec", "ordinals", "start"), None) or 0
    replicas = value_at(stateful_set, ("spec", "replicas"), None)
    count = 1 if replicas is None else replicas
    is_known = all(isinstance(number, int) and 0 <= number < 2**31 for number in (start, count))
    return range(start, start + count) if is_known else None


def claim_templates(obj: Object) -> Iterator[tuple[FieldPath, Object]]:
    """Yield the path and spec of each claim template, wherever it is in the object's spec."""
    for path, node in maps_in(obj.get("spec"), ("spec",)):
        # An ephemeral volume lasts only as long as its pod.
        if value_at(node, SIZE) and "ephemeral" not in path:
            yield path, node


def maps_in(value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, (dict, list)):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from maps_in(part, (*path, step))
