"""Immutable fields in Kubernetes. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from setonce._checking.api import check
    from setonce._checking.results import ObjectReport, Report
    from setonce._errors import InputError
    from setonce._findings import Finding

__all__ = ["Finding", "InputError", "ObjectReport", "Report", "check"]

# Imported on first use, so that each command pays only for what it needs.
_HOMES = {
    "Finding": "_findings",
    "InputError": "_errors",
    "ObjectReport": "_checking.results",
    "Report": "_checking.results",
    "check": "_checking.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
