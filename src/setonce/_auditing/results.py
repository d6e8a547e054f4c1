"""What an audit found."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from setonce._apiserver.custom.definitions import Definition
from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object
from setonce._findings import Finding, Severity

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The gravest first."""

Track: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Goes through some work, showing progress under a label."""


class Proof(msgspec.Struct, frozen=True):
    """Whole objects: the first is created, and each next one replaces it."""

    steps: Sequence[Object]
    story: Sequence[str]
    """What each step does, in a few words."""
    shows: Literal["detour", "accepted", "refused"]
    """All steps pass, though the last cannot follow the first; all pass; or the last does not."""
    writes_status: bool = False
    """Whether a step's status must be sent to the subresource, in a second request."""


class Fault(msgspec.Struct, frozen=True, kw_only=True):
    """A finding, whose `code` is its check, and the versions that have it: the proof's first."""

    finding: Finding
    definition: Definition
    versions: tuple[str, ...]
    proof: Proof | None = None
    via: str | None = None
    promise: str | None = None
    replayed: bool | None = None
    """Whether a real server agreed; None if none was asked."""
    disagreement: str = ""


class Unchecked(msgspec.Struct, frozen=True, kw_only=True):
    """What a check could not judge. The finding says why."""

    finding: Finding
    definition: Definition
    versions: tuple[str, ...]


class Fix(msgspec.Struct, frozen=True, kw_only=True):
    """A rule that `--fix` added, at `place` in the schema, for a field."""

    definition: Definition
    versions: tuple[str, ...]
    path: FieldPath
    place: FieldPath
    rule: Object


class AuditReport(msgspec.Struct, kw_only=True):
    audited: list[Definition] = []
    faults: list[Fault] = []
    unchecked: list[Unchecked] = []
    fixes: list[Fix] = []
    errors: list[InputError] = []
    notes: list[str] = []
    fail_on: Severity | None = "error"
    strict: bool = False

    def fails(self, fault: Fault) -> bool:
        rank = SEVERITIES.index
        return self.fail_on is not None and rank(fault.finding.severity) <= rank(self.fail_on)

    @property
    def ok(self) -> bool:
        return not any(map(self.fails, self.faults)) and not (self.strict and self.unchecked)
