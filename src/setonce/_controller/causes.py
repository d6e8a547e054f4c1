"""The possible causes of a difference, with the severity and explanation of each."""

from typing import Literal, TypeAlias

from setonce._findings import Severity

Cause: TypeAlias = Literal[
    "equivalent",
    "filled-in",
    "dropped",
    "rewritten",
    "unlocked",
    "spec-changed",
    "backend-changed",
    "conflict",
]

CAUSES: dict[Cause, tuple[Severity, str]] = {
    "equivalent": ("note", "These are two ways to write the same value."),
    "filled-in": ("note", "The backend filled in a value that the spec does not set."),
    "dropped": ("warning", "The backend does not support it, so it has no effect."),
    "rewritten": ("warning", "The backend rewrote the value that it was sent."),
    "unlocked": ("warning", "The change is unlocked."),
    "spec-changed": ("error", "The spec has changed since it was sent to the backend."),
    "backend-changed": ("error", "The spec is unchanged, but the backend's value has changed."),
    "conflict": ("error", ""),
}
"""An error is a conflict. A warning is tolerated, but is reported to the user."""
