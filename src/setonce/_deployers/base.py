"""What the check needs to know of a deployer."""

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
    "refuse",  # fail before the server has judged the manifest
]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What holds for a whole application. None leaves the choice to the deployer."""

    method: Method | None = None
    force: bool = False
    sync_options: tuple[str, ...] = ()
    prune: bool | None = None
    take_ownership: bool = False
    """Whether Helm adopts an object that lacks its marks of ownership."""
    force_conflicts: bool = False
    """Whether Helm takes a field that another manager owns."""


class Plan(msgspec.Struct, frozen=True):
    """What a deployer sets out to do with one object."""

    applier: Applier
    action: Action = "apply"
    why: str = ""
    """A clause that gives the reason for the action."""
    way_out: str = ""
    """With `recreate` and `refuse`: what would let the object be updated in place."""


class Deployer(abc.ABC):
    """Objects are passed as they were read: `live` is the old manifest, or an export."""

    name: str
    prunes_by_default: ClassVar[bool] = True
    pausing: str = ""
    """How to stop it from undoing a step that is taken by hand, if it would."""
    keeps_releases: ClassVar[bool] = False
    """Whether it stores what it has sent, and starts the next deploy from that, as Helm does."""
    refusal: str = ""
    """Why it updates nothing under these settings, whatever the objects are."""
    removal: str = "it is no longer in the manifests"
    """A clause that says why an object which has left the manifests is deleted."""
    keeping: str
    """How to keep an object that leaves the manifests."""
    terms: UnitTerms | None = None
    """None unless a Flux or Argo CD object declares its unit."""
    normalises: ClassVar[bool] = False
    """Whether it sends anything other than the manifest as it is written."""
    restores_after_force: ClassVar[bool] = False
    """Whether the old object is put back when a forced create is refused."""
    waits_for_finalizers: ClassVar[bool] = True
    """Whether force comes back to create an object that a finalizer held for a moment."""
    _marks: ClassVar[tuple[str, ...]]
    """The labels or annotations that it leaves on what it deploys."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.notes: list[str] = []

    @abc.abstractmethod
    def plan(self, live: Object | None, new: Object) -> Plan: ...

    def prunes(self, live: Object) -> bool:
        """Whether an object that left the manifests is deleted."""
        wanted = self.prunes_by_default if self.settings.prune is None else self.settings.prune
        return wanted and self._manages(live) and not self._keeps(live)

    def prune_condition(self, live: Object) -> str:
        """Return a clause on what else it takes, if merging the change does not prune it."""
        return self.terms.prune_condition if self.terms else ""

    def tracked_data(self, live: Object) -> str:
        """Return a clause on the data that it goes on to prune once this object is gone, if any."""
        return ""

    def as_sent(self, obj: Object, schema: Schema | None) -> Object:
        """Return what it sends for a manifest. `schema` is None unless the kind is built in."""
        return obj

    def _manages(self, live: Object) -> bool:
        """An export may hold what others made, such as the claims of a StatefulSet."""
        if not is_export(live):
            return True
        return any(annotation(live, key) or annotation(live, key, "labels") for key in self._marks)

    def _keeps(self, live: Object) -> bool:
        return False

    def prunes_dependents(self) -> bool:
        return True

    def triggers_force(self, refusal: Answer) -> bool:
        """Whether, with force on, this refusal makes it delete the object."""
        return refusal.status == INVALID

    def substitutes_variables(self, obj: Object) -> bool:
        """Whether `${NAME}` in this object stands for a value that is filled in later."""
        return False


def annotation(obj: Object | None, key: str, among: str = "annotations") -> str:
    entries = obj["metadata"].get(among) if obj else None
    value = entries.get(key) if isinstance(entries, dict) else None
    return value if isinstance(value, str) else ""


def listed(obj: Object | None, key: str) -> list[str]:
    """The items of an annotation that holds a comma-separated list."""
    text = annotation(obj, key)
    return [item.strip() for item in text.split(",") if item.strip()] if text else []
