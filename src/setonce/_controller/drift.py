"""The result of comparing the policy's fields in a spec with those in a backend."""

import time
from typing import Any

import msgspec

from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object
from setonce._findings import Finding

CONDITION_TYPE = "ImmutableFieldsInSync"
_LONGEST_MESSAGE = 32_768  # of a metav1.Condition, in bytes


class FieldDrift(Finding, frozen=True, kw_only=True):
    """One difference. `code` gives its cause, and `message` says what to do."""

    unlock: str | None = None
    """The name of the open unlock that allows this change. The controller may now apply it."""

    @property
    def desired(self) -> Any:
        """The value in the spec, or None if it is absent or sensitive."""
        return self.new

    @property
    def observed(self) -> Any:
        """The value in the backend, or None if it is absent or sensitive."""
        return self.old


class Drift(msgspec.Struct, frozen=True, kw_only=True):
    conflicts: list[FieldDrift]
    tolerated: list[FieldDrift]
    generation: int | None = None
    previous_condition: dict[str, Any] | None = None
    """The condition that the status of the desired object already had."""

    @property
    def unlocked(self) -> list[FieldDrift]:
        """The tolerated changes that an unlock allows, which the controller may now migrate."""
        return [each for each in self.tolerated if each.unlock]

    def condition(self) -> dict[str, Any]:
        """Return a metav1.Condition. Its lastTransitionTime changes only when its status does."""
        reason = "Conflict" if self.conflicts else "Tolerated" if self.tolerated else "InSync"
        message = " ".join(each.message for each in self.conflicts or self.tolerated)
        condition = {
            "type": CONDITION_TYPE,
            "status": "False" if self.conflicts else "True",
            "reason": reason,
            "message": message.encode()[:_LONGEST_MESSAGE].decode(errors="ignore")
            or "The backend matches the spec in every immutable field.",
        }
        return stamped(condition, self.generation, self.previous_condition)


def stamped(condition: Object, generation: int | None, previous: Object | None) -> Object:
    """Return the condition with observedGeneration and lastTransitionTime filled in."""
    stays = previous is not None and previous.get("status") == condition["status"]
    since = value_at(previous, ("lastTransitionTime",)) if stays else None
    stamps: Object = {} if generation is None else {"observedGeneration": generation}
    stamps["lastTransitionTime"] = since or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return condition | stamps


def find_condition(conditions: Json, condition_type: str) -> Object | None:
    listed = conditions if isinstance(conditions, list) else []
    return next((each for each in listed if value_at(each, ("type",)) == condition_type), None)
