"""The results of a check."""

from typing import Literal, TypeAlias

import msgspec

from setonce._deployers.remedy import Remedy
from setonce._findings import Finding, Unknown

Verdict: TypeAlias = Literal["accepted", "rejected", "created", "removed", "unknown"]
Outcome: TypeAlias = Literal["applied", "fails", "recreated", "skipped", "deleted", "unknown"]
UnitState: TypeAlias = Literal["rendered", "unchanged", "unknown", "failed"]

# A summary gives these codes once, instead of for each object.
ABOUT_A_WHOLE_KIND = ("missing-crd", "unmodelled-kind")
OLD_REVISION_UNREAD = Unknown(
    code="not-rendered",
    message="the old revision could not be read completely, so this object may already exist",
)


class ObjectReport(msgspec.Struct, frozen=True, kw_only=True):
    """The API server's `verdict` on one object, and the `outcome` after the deployer has acted."""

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
    """The cluster's name, or None if the files do not say which cluster the object is for."""
    unit: str | None = None
    """The `id` of the unit that deploys it."""
    diff: str | None = None
    """The changes to its YAML, if `--diff` was given."""


class UnitReport(msgspec.Struct, frozen=True, kw_only=True):
    """A set of objects that one deployer applies together. Findings explain any missing objects."""

    id: str
    cluster: str | None
    state: UnitState
    file: str | None = None
    line: int | None = None
    findings: tuple[Finding, ...] = ()


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """The results for every object of both revisions. `ok` corresponds to exit status 0."""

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
