"""A Flux Kustomization, modelled on the source of kustomize-controller 1.9 and fluxcd/pkg/ssa."""

import re

from setonce._apiserver.answers import FORBIDDEN, INVALID, Answer
from setonce._apiserver.metadata import is_export
from setonce._apiserver.server import Applier
from setonce._deployers.base import Deployer, Plan, Settings, annotation
from setonce._deployers.flux_normalisation import normalised
from setonce._fields.schemas import Schema
from setonce._fields.values import Object

_PREFIX = "kustomize.toolkit.fluxcd.io/"
_PLACES = ("annotations", "labels")
_EXCLUSIONS = (("reconcile", "disabled"), ("ssa", "Ignore"))
_DENIALS = (FORBIDDEN, 413)
_WORDS_OF_IMMUTABILITY = r"is\simmutable|immutable\sfield"


class Flux(Deployer):
    name = "Flux"
    pausing = (
        "Suspend the Kustomization until the change is merged, or Flux will undo the next step."
    )
    keeping = f"first deploy it with the annotation {_PREFIX}prune: disabled"
    normalises = True
    why_forced = "the Kustomization has force enabled"
    has_variables = True
    """False once every variable has been substituted."""
    _marks = (f"{_PREFIX}name",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._applier = Applier(settings.method or "server", manager="kustomize-controller")

    def plan(self, live: Object | None, new: Object) -> Plan:
        for key, value in _EXCLUSIONS:
            if _says(new, key, value) or _says(live, key, value):
                return Plan(self._applier, "skip", f"it has {_PREFIX}{key}: {value}")
        if live is not None and _says(new, "ssa", "IfNotPresent"):
            return Plan(self._applier, "skip", f"it has {_PREFIX}ssa: IfNotPresent")
        if self.settings.force:
            return Plan(self._applier, "force", self.why_forced)
        if asks_for_force(new) or asks_for_force(live):
            holder = "it" if asks_for_force(new) else "the live object"
            return Plan(self._applier, "force", f"{holder} has {_PREFIX}force: enabled")
        return Plan(self._applier)

    def _keeps(self, live: Object) -> bool:
        return any(_says(live, *entry) for entry in (*_EXCLUSIONS, ("prune", "disabled")))

    def triggers_force(self, refusal: Answer) -> bool:
        if refusal.status not in _DENIALS:
            return refusal.status == INVALID
        # Admission stops at the first denial, so Flux sees only that message.
        return reads_as_immutable(refusal.violations[0].message)

    def substitutes_variables(self, obj: Object) -> bool:
        return self.has_variables and substitutes_in(obj)

    def as_sent(self, obj: Object, schema: Schema | None) -> Object:
        return obj if is_export(obj) else normalised(obj, schema)


def substitutes_in(obj: Object) -> bool:
    # Unlike Flux's other annotation values, this one is case-sensitive.
    return all(annotation(obj, f"{_PREFIX}substitute", at) != "disabled" for at in _PLACES)


def asks_for_force(obj: Object | None) -> bool:
    return _says(obj, "force", "enabled")


def reads_as_immutable(message: str) -> bool:
    """Return whether this message triggers Flux's force, whatever the HTTP status."""
    return re.search(_WORDS_OF_IMMUTABILITY, message, re.ASCII) is not None


def _says(obj: Object | None, key: str, value: str) -> bool:
    key, value = _PREFIX + key, value.lower()
    return annotation(obj, key).lower() == value or annotation(obj, key, "labels").lower() == value
