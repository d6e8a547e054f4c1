"""How a difference came about, and what to tell the user of it."""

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
    "equivalent": ("note", "These are two spellings of one value."),
    "filled-in": ("note", "The backend filled in what the spec leaves open."),
    "dropped": ("warning", "The backend does not support it, so it has no effect."),
    "rewritten": ("warning", "The backend rewrote what it was sent."),
    "unlocked": ("warning", "The change is unlocked."),
    "spec-changed": ("error", "The spec has changed since it was sent to the backend."),
    "backend-changed": ("error", "The spec is as it was sent, but the backend has changed since."),
    "conflict": ("error", ""),
}
"""An error is a conflict. A warning is tolerated, but the user should know."""
