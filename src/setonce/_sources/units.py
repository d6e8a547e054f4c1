"""The results of discovery and rendering: units, and the objects that each unit deploys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from setonce._deployers.base import Deployer
from setonce._errors import InputError
from setonce._findings import Finding, Unknown, Violation
from setonce._kube.objects import Manifest

if TYPE_CHECKING:
    from setonce._apiserver.builtin.schemas import ReleaseSchemas


class UnavailableError(InputError):
    """Something that a render needs is unavailable, so the unit's objects are unknown."""


class RefusedError(InputError):
    """The files are valid, but the deployer or the chart itself stops this deploy."""


class Unit(msgspec.Struct, frozen=True, kw_only=True):
    """A unit is the set of objects that one deployer applies together, in one revision."""

    id: str
    """The unit's name in reports."""
    key: tuple[int, str]
    """Identifies the same unit in both revisions. For a unit that was given as a path, it is the
    number of the argument and the folder below that argument.
    """
    deployer: Deployer
    cluster: str | None = None
    """The cluster that it is deployed to, or None if the files do not say."""
    source: str | None = None
    """The overlay or chart that it is rendered from, or None for plain files."""
    file: str | None = None
    line: int | None = None
    locate: Callable[[Finding, Manifest | None, bool], Finding] | None = None
    """Points a finding at the changed line, given its object and whether that is unchanged."""


class RenderFailure(msgspec.Struct, frozen=True):
    """The reason why some or all of a unit's objects are missing."""

    error: InputError
    state: Literal["failed", "unknown", "unchanged"]
    """The state that this gives the unit. It is `unchanged` if none of the inputs has changed."""
    is_bad_input: bool = False
    """Whether the user gave the broken input directly, so that the run exits with status 2."""

    @property
    def finding(self) -> Finding:
        error = self.error
        failed = "deployer-refuses" if isinstance(error, RefusedError) else "render-failed"
        kind, code = (Violation, failed) if self.state == "failed" else (Unknown, "not-rendered")
        return kind(code=code, message=error.message, file=error.file, line=error.line)


class Rendered(msgspec.Struct, frozen=True):
    """The objects of one unit in one revision."""

    unit: Unit
    manifests: Sequence[Manifest] = ()
    install_only: Sequence[Manifest] = ()
    """The objects that only a first install applies: the CRDs in a chart's crds folder."""
    failures: Sequence[RenderFailure] = ()
    unchanged: bool = False
    """Whether the unit is known not to be deployed again. Its objects are then not checked, and
    `manifests` may be empty.
    """
    is_listed: bool = True
    """False for a unit that the user did not ask about, which only supplies other objects."""

    @property
    def is_complete(self) -> bool:
        """Whether no object is missing. A deployer may reject a unit that it rendered in full."""
        return all(self.manifests and isinstance(f.error, RefusedError) for f in self.failures)


class Revision(msgspec.Struct):
    """All the units of the old or the new revision."""

    units: list[Rendered] = []
    bases: set[tuple[int, str]] = set()
    """The keys of the kustomizations and charts that are only used as part of another one."""
    skipped_files: list[str] = []
    notes: list[str] = []
    has_charts: bool = False

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for rendered in self.units for manifest in rendered.manifests]


class Revisions(msgspec.Struct, frozen=True):
    """Everything that a check reads."""

    old: Revision
    new: Revision
    context: Sequence[Manifest] = ()
    """Other objects in every cluster, such as CRDs and admission policies. They get no verdict."""
    old_policy: str | None = None
    """The text of the policy file in the old revision, if it is known."""
    crds: Sequence[Manifest] | None = None
    """The CRDs from `--crds`, if a chart already needed them. A pipe can be read only once."""
    schemas: ReleaseSchemas | None = None
    """The live cluster's schemas of built-in kinds, if its release is newer than any we model."""
