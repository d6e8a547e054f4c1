"""Find a stored status that blocks every update, and the smallest patch that repairs it."""

import itertools
from collections.abc import Hashable, Iterator

import msgspec

from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.server import Stored
from setonce._checking.judge.questions import cause
from setonce._checking.present.patches import LivePatch
from setonce._checking.present.rehearsal import Rehearsal
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object

_MAX_TRIALS = 300
_NEUTRAL: dict[str, list[Json]] = {"string": ["Unknown"], "integer": [0, 1], "array": [[]]}


class StatusRepair(msgspec.Struct, frozen=True):
    patch: LivePatch
    is_subresource: bool
    blamed: dict[Hashable, FieldPath]
    """For each violation that the patch removes, the status field that caused it."""


def status_repair(rehearsal: Rehearsal) -> StatusRepair | None:
    kind, stored = rehearsal.kind, rehearsal.stored
    if not isinstance(kind, CustomKind) or stored is None or "status" not in stored.obj:
        return None
    live, unedited = rehearsal.live, rehearsal.question.previous

    def blocking(obj: Object) -> set[Hashable]:
        """Return the violations of an update without edits, if this object is the stored one."""
        return set(map(cause, rehearsal.refusals(Stored(obj, stored.manifest), unedited)))

    left, without = blocking(live), blocking(with_value(live, ("status",), ABSENT))
    repaired, blamed = live, dict[Hashable, FieldPath]()
    if not (left - without) & set(map(cause, rehearsal.violations)):
        return None
    trials = itertools.islice(_trials(live["status"], kind.schema, ("status",)), _MAX_TRIALS)
    for path, value in [*trials, (("status",), ABSENT)]:
        candidate = with_value(repaired, path, value)
        if left - without and (after := blocking(candidate)) < left:
            blamed |= dict.fromkeys(left - after, path)
            repaired, left = candidate, after
    is_subresource = kind.version.has_status
    if not blamed or rehearsal.patched(repaired, "status" if is_subresource else "") is None:
        return None
    places = [*dict.fromkeys(blamed.values())]
    # If a field is removed entirely, the repairs inside it are not needed.
    places = [p for p in places if value_at(repaired, p[:-1]) is not ABSENT]
    return StatusRepair(LivePatch(live, repaired, places), is_subresource, blamed)


def _trials(value: Json, root: Schema, path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    """Yield changes to try on the status, starting with the innermost fields."""
    for key, part in value.items() if isinstance(value, dict) else ():
        yield from _trials(part, root, (*path, key))
    yield path, ABSENT
    schema = root.at(path) or UNTYPED
    choices = schema.raw.get("enum") or _NEUTRAL.get(schema.type or "", [])
    for choice in sorted(choices, key=lambda each: each not in (schema.default, "Unknown")):
        yield path, choice
