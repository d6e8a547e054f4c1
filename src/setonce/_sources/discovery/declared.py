"""The base class for units that an object declares, such as a HelmRelease, and related types."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import msgspec

from setonce._config.config import Config
from setonce._deployers.base import Deployer
from setonce._deployers.terms import UnitTerms
from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object, to_json
from setonce._kube.objects import Manifest
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.fields import map_at, text_at
from setonce._sources.discovery.scanning import kinds_in, may_become, names_in
from setonce._sources.fetch.cache import Cache
from setonce._sources.files import Reader
from setonce._sources.render.downloads import Downloads
from setonce._sources.render.helm.installs import ChartOutput
from setonce._sources.render.kustomize.sandbox import Kustomizer, Sandbox
from setonce._sources.trees.snapshot import Blob
from setonce._system.programs import CannotRunError
from setonce._yaml.documents import Place

# Objects of these kinds determine which other units exist, or which files those units read.
_SHAPING_KINDS = frozenset(
    [
        "Kustomization",
        "Application",
        "ApplicationSet",
        "GitRepository",
        "ArtifactGenerator",
        "HelmChart",
    ]
)


class ObjectName(NamedTuple):
    """A reference from one object to another."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, self[1:]))}"


class Toolbox(msgspec.Struct, frozen=True):
    """The tools and settings that all units in a run are rendered with."""

    config: Config
    reader: Reader
    downloads: Downloads
    kustomizer: Kustomizer
    cache: Cache
    scratch: Path
    templated: dict[str, ChartOutput] = {}
    """The results of `helm template`, keyed by a hash of all its inputs."""


class UnitInputs(msgspec.Struct, frozen=True, dict=True):
    """The files that a unit reads, as far as we know without running or downloading anything."""

    files: Mapping[str, Blob] = {}
    folders: Sequence[str] = ()
    """The folders in this repository that the unit deploys."""
    is_remote: bool = False
    problem: str = ""
    """The reason why some of its files cannot be found."""

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset[str]().union(*map(kinds_in, self.files.values()))

    def is_same(self, other: UnitInputs) -> bool:
        return (
            self.problem == other.problem
            and self.files.keys() == other.files.keys()
            and all(blob.is_same(other.files[path]) for path, blob in self.files.items())
        )


class UnitOutput(msgspec.Struct, frozen=True):
    manifests: Sequence[Manifest] = ()
    crds: Sequence[Manifest] = ()
    """CRDs that the unit has put in the cluster, but that get no verdict."""
    error: InputError | None = None
    notes: Sequence[str] = ()


class Ending(msgspec.Struct, frozen=True):
    """Says that a unit of the old revision is deleted, or at least is no longer deployed."""

    why: str
    is_deleted: bool = True
    condition: str = ""
    """A clause such as "if ..." or "once ...", for a deletion that is not certain to happen now."""
    is_replaced: bool = False
    """Whether the declaration stays, but no longer manages the objects that it deployed."""
    is_unknown: bool = False
    """Whether the condition is something that we cannot see, as opposed to a later step."""

    def terms(self, moving: str) -> UnitTerms:
        return UnitTerms(
            prune_condition=self.condition,
            is_prune_unknown=self.is_unknown,
            moving=moving,
        )


class SiteView(Protocol):
    """A site is everything that one entry point deploys, in one revision. Units use this view."""

    name: str
    folder: str
    """The path of its entry point."""
    checkout: Checkout
    tools: Toolbox
    variables: Mapping[str, str]
    artifact_root: str | None
    """The folder of this repository that the Flux Operator's OCIRepository contains, if any."""
    sources_seen: int
    """Increases whenever we find a source that may change what a unit reads."""

    def known(self, name: ObjectName) -> Manifest | None:
        """Return the object if it is in a unit that is already built."""

    def holder(self, name: ObjectName) -> DeclaredUnit | None: ...

    def all_known(self, kind: str) -> list[Manifest]: ...

    def find(self, name: ObjectName) -> Manifest | None:
        """Return the object, building any units that may contain it."""

    def find_all(self, group: str, kind: str, namespace: str, name: str) -> list[Manifest]:
        """Do the same as `find` for many objects. An empty name or namespace matches any."""

    def unit(self, name: ObjectName) -> DeclaredUnit | None: ...

    def served(self) -> list[str]:
        """Return the custom API versions and kinds that the files use."""


class DeclaredUnit(abc.ABC):
    is_guess = False
    """Whether it is a placeholder for whatever deploys an entry point from outside the files."""
    is_root = False
    """Whether it is an entry point that is deployed by itself or by one of its descendants."""
    is_chart = False
    """Whether it is a Helm release, whose old and new revisions are rendered together."""

    def __init__(self, site: SiteView, declaration: Manifest, parent: DeclaredUnit | None) -> None:
        self.site = site
        self.parent = parent
        self.declaration = declaration
        namespace = declaration.namespace or (parent.namespace if parent else "")
        self.name = ObjectName(declaration.kind, namespace, declaration.name)
        self.key = self.id = str(self.name)
        self.output: UnitOutput | None = None
        self._inputs: tuple[int, UnitInputs] | None = None

    @property
    def spec(self) -> Object:
        return map_at(self.declaration.content, "spec")

    @property
    def namespace(self) -> str:
        """The default namespace for its objects."""
        return ""

    @cached_property
    def cluster(self) -> str:
        """The cluster that it deploys to. Without a kubeconfig, that is the same as `home`."""
        keys = "secretRef", "configMapRef"
        remote = "".join(text_at(self.spec, "kubeConfig", key, "name") for key in keys)
        return f"{self.home}/{remote}" if remote else self.home

    @cached_property
    def home(self) -> str:
        """The cluster that its declaration is deployed to."""
        return self.parent.cluster if self.parent and not self.is_root else self.site.name

    @property
    def inputs(self) -> UnitInputs:
        if self._inputs is None or self._inputs[0] != self.site.sources_seen:
            try:
                found = self._find_inputs()
            except CannotRunError:
                raise
            except InputError as error:
                found = UnitInputs(problem=str(error))
            self._inputs = self.site.sources_seen, found
        return self._inputs[1]

    @abc.abstractmethod
    def _find_inputs(self) -> UnitInputs: ...

    def references(self) -> list[ObjectName]:
        """Return the objects that it is rendered from, besides its declaration."""
        return []

    def sandboxes(self) -> Iterator[Sandbox]:
        """Yield the builds that it needs, so that the builds of many units can run in parallel."""
        yield from ()

    @abc.abstractmethod
    def render(self) -> UnitOutput:
        """Render the unit's objects.

        Raise InputError if the deployer would fail, and UnavailableError if we cannot tell.
        """

    def render_after(self, old: Self | None) -> tuple[UnitOutput, UnitOutput] | None:
        """Return the old and the new output, for a unit that is rendered as an upgrade."""
        return None

    def as_sent_after(self, old: Self | None, output: UnitOutput) -> UnitOutput:
        """Adjust the new output for what is in the cluster, once both revisions are rendered."""
        return output

    def differs_from(self, old: Self) -> bool:
        return self.spec != old.spec or not self.inputs.is_same(old.inputs)

    def replaces(self, old: Self) -> Ending | None:
        """Return an Ending if the declaration stays but stops managing the old unit's objects."""
        return None

    @abc.abstractmethod
    def deployer(self, old: Self | None) -> Deployer:
        """Return the deployer that applies its objects and prunes those that are removed."""

    @abc.abstractmethod
    def remover(self, ending: Ending) -> Deployer:
        """Return the deployer that deletes its objects when the unit ends."""

    def kinds(self) -> frozenset[str]:
        """Return the kinds of object that it may contain."""
        return self.inputs.kinds

    def is_costly(self) -> bool:
        """Tell whether it is too slow to render just to search for one object."""
        return self.is_chart

    def is_superseded_by(self, units: Sequence[DeclaredUnit]) -> bool:
        """Tell whether this placeholder is not needed, because these units deploy its files."""
        return False

    @property
    def file(self) -> str:
        document = self.declaration.document
        if document:
            return document.file
        names = (blob.name for blob in self.inputs.files.values())
        return next(names, self.site.checkout.history.name(self.site.folder))

    def place(self, path: FieldPath = ()) -> Place:
        """Return where a field of its declaration is written."""
        document = self.declaration.document
        if document is None:
            return Place(self.file, 1, None)
        return document.start((*self.declaration.root, *path))

    def shapes_others(self) -> bool:
        return not _SHAPING_KINDS.isdisjoint(self.kinds())

    def may_hold(self, kind: str, name: str) -> bool:
        if kind not in self.kinds():
            return False
        if not name or (kind == "Namespace" and self.mentions(name)):
            return True
        holding = (blob for blob in self.inputs.files.values() if kind in kinds_in(blob))
        return any(may_become(self.spelled(w), name) for blob in holding for w in names_in(blob))

    def may_define(self, group: str) -> bool:
        """Tell whether it may contain a CRD in this API group. This may need a download."""
        return self.inputs.is_remote

    def mentions(self, word: str) -> bool:
        blobs = self.inputs.files.values()
        if word in self._spec_text or any(word in blob.searchable for blob in blobs):
            return True
        written = (
            name for blob in blobs if "HelmRelease" in kinds_in(blob) for name in names_in(blob)
        )
        return any("${" in name and may_become(self.spelled(name), word) for name in written)

    def spelled(self, written: str) -> str:
        """Substitute the variables in a name whose values are in the declaration itself."""
        return written

    @cached_property
    def _spec_text(self) -> str:
        return to_json(self.spec)

    def ancestors(self) -> list[DeclaredUnit]:
        """Return its ancestors, nearest first. Stop at a unit that deploys its own declaration."""
        found: list[DeclaredUnit] = []
        unit = self.parent
        while unit and unit is not self and unit not in found:
            found.append(unit)
            unit = unit.parent
        return found
