"""The interface that every deployer implements."""

import abc
from typing import ClassVar, Literal, TypeAlias

import msgspec

from setonce._apiserver.answers import INVALID, Answer
from setonce._apiserver.metadata import is_export
from setonce._apiserver.server import Applier, Method
from setonce._deployers.terms import UnitTerms
from setonce._fields.schemas import Schema
from setonce._fields.values import Object

Action: TypeAlias = Literal[
    "apply",  # update the object, or create it
    "force",  # the same, but delete it and create it if the update is rejected
    "skip",  # leave it alone, although the manifest may have changed
    "idle",  # a hook that this deploy does not run
    "recreate",  # delete it and create it, changed or not
    "create",  # a hook whose earlier run cleaned up after itself
    "delete",
    "refuse",  # fail before the API server has validated the manifest
]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings for a whole application. None means the deployer's default."""

    method: Method | None = None
    force: bool = False
    sync_options: tuple[str, ...] = ()
    prune: bool | None = None
    take_ownership: bool = False
    """Whether Helm adopts an object that lacks its ownership label and annotations."""
    force_conflicts: bool = False
    """Whether Helm overwrites a field that another field manager owns."""


class Plan(msgspec.Struct, frozen=True):
    """What a deployer intends to do with one object."""

    applier: Applier
    action: Action = "apply"
    why: str = ""
    """A clause that gives the reason for the action."""
    way_out: str = ""
    """For `recreate` and `refuse`: how to get the object updated in place instead."""


class Deployer(abc.ABC):
    """A tool that applies manifests. In its methods, `live` is the old manifest or an export."""

    name: str
    prunes_by_default: ClassVar[bool] = True
    pausing: str = ""
    """How to stop it from undoing a manual step. Empty if it would not undo one."""
    keeps_releases: ClassVar[bool] = False
    """Whether it stores what it applied and bases the next deploy on that, as Helm does."""
    refusal: str = ""
    """Why it cannot update any object with these settings. Empty if it can."""
    removal: str = "it is no longer in the manifests"
    """A clause that says why it deletes an object that was removed from the manifests."""
    keeping: str
    """How to keep an object that is removed from the manifests."""
    terms: UnitTerms | None = None
    """The unit's own settings, or None unless a Flux or Argo CD object declares the unit."""
    normalises: ClassVar[bool] = False
    """Whether it modifies a manifest before sending it."""
    restores_after_force: ClassVar[bool] = False
    """Whether it restores the old object if a forced create is rejected."""
    waits_for_finalizers: ClassVar[bool] = True
    """Whether force still recreates an object whose deletion a finalizer briefly delays."""
    _marks: ClassVar[tuple[str, ...]]
    """The labels or annotations that it adds to the objects it deploys."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.notes: list[str] = []

    @abc.abstractmethod
    def plan(self, live: Object | None, new: Object) -> Plan: ...

    def prunes(self, live: Object) -> bool:
        """Return whether it deletes an object that was removed from the manifests."""
        wanted = self.prunes_by_default if self.settings.prune is None else self.settings.prune
        return wanted and self._manages(live) and not self._keeps(live)

    def prune_condition(self, live: Object) -> str:
        """Return a clause with the further condition for pruning, if merging is not enough."""
        return self.terms.prune_condition if self.terms else ""

    def tracked_data(self, live: Object) -> str:
        """Return a clause on any data that it prunes after this object is deleted."""
        return ""

    def as_sent(self, obj: Object, schema: Schema | None) -> Object:
        """Return the manifest as it is sent. `schema` is None unless the kind is built in."""
        return obj

    def _manages(self, live: Object) -> bool:
        """Return whether it deployed the object.

        An export may include objects that others created, such as a StatefulSet's claims.
        """
        if not is_export(live):
            return True
        return any(annotation(live, key) or annotation(live, key, "labels") for key in self._marks)

    def _keeps(self, live: Object) -> bool:
        return False

    def prunes_dependents(self) -> bool:
        return True

    def triggers_force(self, refusal: Answer) -> bool:
        """Return whether this rejection makes it delete the object when force is enabled."""
        return refusal.status == INVALID

    def substitutes_variables(self, obj: Object) -> bool:
        """Return whether `${NAME}` in this object is a variable that is substituted later."""
        return False


def annotation(obj: Object | None, key: str, among: str = "annotations") -> str:
    entries = obj["metadata"].get(among) if obj else None
    value = entries.get(key) if isinstance(entries, dict) else None
    return value if isinstance(value, str) else ""


def listed(obj: Object | None, key: str) -> list[str]:
    """Return the items of an annotation that is a comma-separated list."""
    text = annotation(obj, key)
    return [item.strip() for item in text.split(",") if item.strip()] if text else []
