"""Report a `Drift` from a kopf handler, as a status condition and an event."""

from collections.abc import Mapping
from typing import Any

from setonce._controller.drift import Drift, find_condition, stamped

try:
    import kopf
except ModuleNotFoundError as error:
    raise ImportError(
        "setonce.kopf needs the kopf extra: run pip install '.[kopf]' in a clone of setonce"
    ) from error

__all__ = ["report", "set_condition"]


def report(drift: Drift, *, body: kopf.Body, patch: kopf.Patch) -> None:
    """Set the ImmutableFieldsInSync condition, and post a Warning event if its message is new.

    A conflict raises kopf.PermanentError, so the handler does not run again until the object
    changes.
    """
    condition = drift.condition()
    before = find_condition(_conditions(body, patch), condition["type"]) or {}
    set_condition(condition, body=body, patch=patch)
    matters = any(each.severity != "note" for each in drift.conflicts + drift.tolerated)
    if matters and before.get("message") != condition["message"]:
        reason = f"ImmutableField{condition['reason']}"
        kopf.warn(body, reason=reason, message=condition["message"])
    if drift.conflicts:
        raise kopf.PermanentError(condition["message"])


def set_condition(condition: Mapping[str, Any], *, body: kopf.Body, patch: kopf.Patch) -> None:
    """Set one condition and keep the others, which a merge patch of the list would drop.

    observedGeneration and lastTransitionTime are filled in.
    """
    conditions = _conditions(body, patch)
    before = find_condition(conditions, condition["type"])
    after = stamped(dict(condition), body.metadata.get("generation"), before)
    changed = [after if each is before else each for each in conditions]
    if after != before:
        patch.status["conditions"] = changed if before else [*conditions, after]


def _conditions(body: kopf.Body, patch: kopf.Patch) -> list[dict[str, Any]]:
    return list(patch.status.get("conditions") or body.status.get("conditions") or [])
