"""The results of an audit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import msgspec

from setonce._apiserver.custom.definitions import Definition
from setonce._deployers.remedy import Step
from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object
from setonce._findings import Finding, Severity
from setonce._kube.objects import Manifest

if TYPE_CHECKING:
    from setonce._analysis.crd_changes import CrdChange
    from setonce._analysis.rules import PlacedRule
    from setonce._search.upgrades.freeing import Patch
    from setonce._search.upgrades.harms import Harm

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The severities, from the most severe to the least."""

Track: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Iterates over work items, and shows the progress under a label."""


class Proof(msgspec.Struct, frozen=True):
    """A sequence of whole objects. The first is created, and each later one replaces it."""

    steps: Sequence[Object]
    story: Sequence[str]
    """What each step does, in a few words."""
    shows: Literal["detour", "accepted", "refused"]
    """What the steps prove. With `detour`, all are accepted, but the last is rejected directly
    after the first. With `accepted`, all are accepted. With `refused`, the last is rejected.
    """
    writes_status: bool = False
    """Whether a step's status must be sent to the subresource, in a second request."""


class UpgradeProof(msgspec.Struct, frozen=True, kw_only=True):
    """Two releases of a CRD and, unless the server rejects the new one, an object that it harms."""

    old: Definition
    new: Manifest
    harm: Harm | None = None
    status_update: Object = {}
    wedged_on: list[int] = []
    """The minor versions of Kubernetes on which the witness is wedged."""
    patch: Patch | None = None
    story: Sequence[str] = ()
    advice: Sequence[Step] = ()
    objects: list[str] | None = None
    """The names of the affected objects in the cluster, or None if no cluster was read."""

    @property
    def can_replay(self) -> bool:
        """False if the only evidence is a stored object that cannot be used as a witness."""
        return self.harm is not None or self.objects is None


class Fault(msgspec.Struct, frozen=True, kw_only=True):
    """A finding with its evidence and the CRD versions that have it.

    The finding's `code` is the name of the check. The version that the proof uses comes first.
    """

    finding: Finding
    definition: Definition
    versions: tuple[str, ...]
    proof: Proof | None = None
    via: str | None = None
    promise: str | None = None
    replayed: bool | None = None
    """Whether a real API server confirmed the finding, or None if it was not replayed."""
    disagreement: str = ""
    upgrade: UpgradeProof | None = None
    rule: PlacedRule | None = None
    source: Finding | None = None
    """The same finding at its Go declaration, if that is known."""
    inside: FieldPath = ()
    """The parent field whose type comes from another project, if there is one."""
    hint: str = ""
    known: bool = False
    """Whether the old CRD had it too."""
    waiver: str = ""

    @property
    def shown(self) -> Finding:
        """The finding, located in the Go source if that is known, and otherwise in the CRD."""
        place = self.source or self.finding
        return msgspec.structs.replace(place, severity=self.finding.severity)

    @property
    def can_replay(self) -> bool:
        """False for upgrades, and for `number-range`, which only newer servers can show."""
        return self.upgrade is None and self.finding.code != "number-range"

    @property
    def is_excused(self) -> bool:
        return self.known or bool(self.waiver)

    def excused(self, **why: object) -> Fault:
        """Return the same fault as a note, which never fails the run."""
        note = msgspec.structs.replace(self.finding, severity="note")
        return msgspec.structs.replace(self, finding=note, **why)


class Unchecked(msgspec.Struct, frozen=True, kw_only=True):
    """Something that could not be checked. The finding gives the reason."""

    finding: Finding
    definition: Definition
    versions: tuple[str, ...]
    excused: bool = False
    """Whether it is waived, or could not be checked in the old CRD either."""


class OtherChange(msgspec.Struct, frozen=True, kw_only=True):
    """A change to a CRD that harms no stored object and no manifest."""

    definition: Definition
    versions: tuple[str, ...]
    change: CrdChange

    @property
    def is_notable(self) -> bool:
        """Whether a client or a controller that worked with the old CRD may have to change."""
        return self.change.kind not in ("added", "loosened", "description")


class Fix(msgspec.Struct, frozen=True, kw_only=True):
    """A rule that `--fix` added, at `place` in the schema, for a field."""

    definition: Definition
    versions: tuple[str, ...]
    path: FieldPath
    place: FieldPath
    rule: Object
    also_forbids: tuple[str, ...] = ()
    leaves_open: str = ""
    go_files: tuple[str, ...] = ()
    """The Go files to which the rule's marker was written."""


class AuditReport(msgspec.Struct, kw_only=True):
    audited: list[Definition] = []
    faults: list[Fault] = []
    unchecked: list[Unchecked] = []
    fixes: list[Fix] = []
    changes: list[OtherChange] = []
    errors: list[InputError] = []
    notes: list[str] = []
    fail_on: Severity | None = "error"
    strict: bool = False

    @property
    def results(self) -> list[Fault | Unchecked]:
        return [*self.faults, *self.unchecked]

    def extend(self, other: AuditReport) -> None:
        for name in "audited", "faults", "unchecked", "fixes", "changes", "errors", "notes":
            getattr(self, name).extend(getattr(other, name))

    def fails(self, fault: Fault) -> bool:
        if self.fail_on is None or fault.is_excused:
            return False
        return SEVERITIES.index(fault.finding.severity) <= SEVERITIES.index(self.fail_on)

    def fails_unchecked(self, unchecked: Unchecked) -> bool:
        return self.strict and not unchecked.excused

    def fails_change(self, change: OtherChange) -> bool:
        return self.fail_on == "note" and change.is_notable

    @property
    def ok(self) -> bool:
        return not (
            any(map(self.fails, self.faults))
            or any(map(self.fails_unchecked, self.unchecked))
            or any(map(self.fails_change, self.changes))
        )
