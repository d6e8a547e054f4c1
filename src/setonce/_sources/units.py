"""What stages 2 and 3 produce: units, and the objects that each of them deploys."""

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from setonce._apiserver.builtin.schemas import ReleaseSchemas
from setonce._deployers.base import Deployer
from setonce._errors import InputError
from setonce._findings import Finding, Unknown, Violation
from setonce._kube.objects import Manifest


class UnavailableError(InputError):
    """Something that a render needs could not be had, so what the unit deploys is unknown."""


class RefusedError(InputError):
    """The files are in order, but the deployer, or the chart itself, stops this deploy."""


class Unit(msgspec.Struct, frozen=True, kw_only=True):
    """What one deployer applies together, in one revision."""

    id: str
    """What the reports call it."""
    key: tuple[int, str]
    """Equal for the same unit in the other revision. For a unit that is given by hand, it is the
    number of the argument and the folder below it.
    """
    deployer: Deployer
    cluster: str | None = None
    """None where the files do not say which cluster it is for."""
    source: str | None = None
    """The overlay or chart that it is rendered from, if it is not plain files."""
    file: str | None = None
    line: int | None = None
    locate: Callable[[Finding, Manifest | None], Finding] | None = None
    """Moves a finding to the line that was changed, where its object has no lines of its own."""


class RenderFailure(msgspec.Struct, frozen=True):
    """Why some or all of a unit's objects are missing."""

    error: InputError
    state: Literal["failed", "unknown", "unchanged"]
    """What the unit's state comes to. A failure is `unchanged` if no input of it has changed."""
    is_bad_input: bool = False
    """Whether the user gave it by hand, so that the run ends with status 2."""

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
    """What only a first install sends: the CRDs in a chart's crds folder."""
    failures: Sequence[RenderFailure] = ()
    unchanged: bool = False
    """Whether it is known that the unit is not deployed again. Its objects are then not judged,
    and need not be listed.
    """
    is_listed: bool = True
    """False for a unit that was not asked about, and only shows what else the cluster holds."""

    @property
    def is_complete(self) -> bool:
        """Whether no object is missing. A deployer may refuse what it has rendered in full."""
        return all(self.manifests and isinstance(f.error, RefusedError) for f in self.failures)


class Revision(msgspec.Struct):
    """All the units of the old or the new revision."""

    units: list[Rendered] = []
    bases: set[tuple[int, str]] = set()
    """The keys of the kustomizations and charts that are only built into others."""
    skipped_files: list[str] = []
    notes: list[str] = []
    has_charts: bool = False

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for rendered in self.units for manifest in rendered.manifests]


class Revisions(msgspec.Struct, frozen=True):
    """All that a check reads."""

    old: Revision
    new: Revision
    context: Sequence[Manifest] = ()
    """What else every cluster holds, such as CRDs and admission policies. It gets no verdict."""
    old_policy: str | None = None
    """The text of the policy file in the old revision, where that is known."""
    crds: Sequence[Manifest] | None = None
    """The CRDs that were given apart, if a chart has needed them. A pipe can be read only once."""
    schemas: ReleaseSchemas | None = None
    """The live cluster's schemas of built-in kinds, if its release is newer than we know."""
