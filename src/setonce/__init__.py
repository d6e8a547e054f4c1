"""Immutable fields in Kubernetes. Only `__version__` and the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from setonce._checking.api import check
    from setonce._checking.results import ObjectReport, Report, UnitReport
    from setonce._controller.drift import Drift, FieldDrift
    from setonce._controller.policy import Policy
    from setonce._deployers.remedy import Remedy, Step
    from setonce._errors import InputError
    from setonce._findings import Finding

    __version__: str

__all__ = [
    "Drift",
    "FieldDrift",
    "Finding",
    "InputError",
    "ObjectReport",
    "Policy",
    "Remedy",
    "Report",
    "Step",
    "UnitReport",
    "check",
]

# These are imported on first use, so that each command loads only what it needs.
_HOMES = {
    "Drift": "_controller.drift",
    "FieldDrift": "_controller.drift",
    "Finding": "_findings",
    "InputError": "_errors",
    "ObjectReport": "_checking.results",
    "Policy": "_controller.policy",
    "Remedy": "_deployers.remedy",
    "Report": "_checking.results",
    "Step": "_deployers.remedy",
    "UnitReport": "_checking.results",
    "check": "_checking.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
