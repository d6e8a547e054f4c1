"""What a check comes to."""

from typing import Literal, TypeAlias

import msgspec

from setonce._deployers.remedy import Remedy
from setonce._findings import Finding

Verdict: TypeAlias = Literal["accepted", "rejected", "created", "removed", "unknown"]
Outcome: TypeAlias = Literal["applied", "fails", "recreated", "skipped", "deleted", "unknown"]
UnitState: TypeAlias = Literal["rendered", "unchanged", "unknown", "failed"]


class ObjectReport(msgspec.Struct, frozen=True, kw_only=True):
    """One object: the API server's `verdict`, and the `outcome` once the deployer has acted."""

    api_version: str
    kind: str
    namespace: str | None
    name: str
    verdict: Verdict
    outcome: Outcome
    data_loss: bool = False
    findings: tuple[Finding, ...] = ()
    remedy: Remedy | None = None
    source: str | None = None
    """The overlay or chart that the object was rendered from."""
    cluster: str | None = None
    """None where the files do not say which cluster it is for."""
    unit: str | None = None
    """The `id` of the unit that deploys it."""
    diff: str | None = None
    """What changes in its YAML, if `--diff` asked for that."""


class UnitReport(msgspec.Struct, frozen=True, kw_only=True):
    """What one deployer applies together. Its findings say why objects are missing."""

    id: str
    cluster: str | None
    state: UnitState
    file: str | None = None
    line: int | None = None
    findings: tuple[Finding, ...] = ()


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Every object of both sides. `ok` is what exit status 0 means."""

    ok: bool
    objects: tuple[ObjectReport, ...]
    skipped_files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    units: tuple[UnitReport, ...] = ()


def unit_blocks(unit: UnitReport, strict: bool) -> bool:
    return unit.state == "failed" or (strict and unit.state == "unknown")


def blocks(result: ObjectReport, strict: bool) -> bool:
    unknown = result.outcome == "unknown" or (
        result.verdict == "unknown" and result.outcome != "skipped"
    )
    return result.outcome == "fails" or result.data_loss or (strict and unknown)
