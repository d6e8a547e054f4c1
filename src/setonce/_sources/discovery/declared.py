"""A unit that an object declares, such as a HelmRelease, and what it may ask of its site."""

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

# What these declare decides which other units there are, or what those read.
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
    """How one object refers to another."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, self[1:]))}"


class Toolbox(msgspec.Struct, frozen=True):
    """What every unit of a run is rendered with."""

    config: Config
    reader: Reader
    downloads: Downloads
    kustomizer: Kustomizer
    cache: Cache
    scratch: Path
    templated: dict[str, ChartOutput] = {}
    """What `helm template` gave, by all that it was given."""


class UnitInputs(msgspec.Struct, frozen=True, dict=True):
    """What a unit reads, as far as can be told without a program or a download."""

    files: Mapping[str, Blob] = {}
    folders: Sequence[str] = ()
    """The folders of this repository that it deploys."""
    is_remote: bool = False
    problem: str = ""
    """Why some of its files cannot be found."""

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
    """CRDs that the cluster holds on its account, but that get no verdict."""
    error: InputError | None = None
    notes: Sequence[str] = ()


class Ending(msgspec.Struct, frozen=True):
    """The old revision's declaration of a unit is deleted, or at least no longer followed."""

    why: str
    is_deleted: bool = True
    condition: str = ""
    """A clause that starts with "if", where the files do not say whether it is deleted."""
    is_replaced: bool = False
    """Whether the declaration stays, and only what it deployed is given up."""
    is_unknown: bool = False
    """Whether the condition is something that we cannot see, rather than a later step."""

    def terms(self, unit: str, moving: str) -> UnitTerms:
        return UnitTerms(
            unit=unit,
            prune_condition=self.condition,
            is_prune_unknown=self.is_unknown,
            moving=moving,
        )


class SiteView(Protocol):
    """All that one entry point deploys, in one revision."""

    name: str
    folder: str
    """The path of its entry point."""
    checkout: Checkout
    tools: Toolbox
    variables: Mapping[str, str]
    sources_seen: int
    """Grows whenever a source is found that may change what a unit reads."""

    def known(self, name: ObjectName) -> Manifest | None:
        """Return the object if a unit that is already built holds it."""

    def holder(self, name: ObjectName) -> DeclaredUnit | None: ...

    def all_known(self, kind: str) -> list[Manifest]: ...

    def find(self, name: ObjectName) -> Manifest | None:
        """Return the object, and build whichever units that takes."""

    def find_all(self, group: str, kind: str, namespace: str, name: str) -> list[Manifest]:
        """The same for many objects. An empty name or namespace stands for any."""

    def unit(self, name: ObjectName) -> DeclaredUnit | None: ...

    def served(self) -> list[str]:
        """Return the custom API versions and kinds that the files use."""


class DeclaredUnit(abc.ABC):
    is_guess = False
    """Whether it stands for something that is not in the files, and that deploys an entry point."""
    is_root = False
    """Whether it is an entry point that it, or a unit below it, turns out to deploy."""
    is_chart = False
    """Whether it is a Helm release, which is rendered together with its old self."""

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
        """The namespace for those of its objects that name none."""
        return ""

    @cached_property
    def cluster(self) -> str:
        """A unit runs where its parent deploys it, unless it is given a kubeconfig."""
        keys = "secretRef", "configMapRef"
        remote = "".join(text_at(self.spec, "kubeConfig", key, "name") for key in keys)
        return f"{self.home}/{remote}" if remote else self.home

    @cached_property
    def home(self) -> str:
        """The cluster that holds its declaration."""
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
        """Yield the builds that it needs, so that those of many units can run side by side."""
        yield from ()

    @abc.abstractmethod
    def render(self) -> UnitOutput:
        """Raises InputError if the deployer would fail, and UnavailableError if we cannot tell."""

    def render_after(self, old: Self | None) -> tuple[UnitOutput, UnitOutput] | None:
        """Return the old and the new output, for a unit that is rendered as an upgrade."""
        return None

    def as_sent_after(self, old: Self | None, output: UnitOutput) -> UnitOutput:
        """Adjust the new output to what the cluster holds. Both revisions have been rendered."""
        return output

    def differs_from(self, old: Self) -> bool:
        return self.spec != old.spec or not self.inputs.is_same(old.inputs)

    def replaces(self, old: Self) -> Ending | None:
        """Say why what the old unit deployed is given up, although the declaration stays."""
        return None

    @abc.abstractmethod
    def deployer(self, old: Self | None) -> Deployer:
        """Return what applies its objects, and prunes those that have left it."""

    @abc.abstractmethod
    def remover(self, ending: Ending) -> Deployer:
        """Return what deletes its objects once the unit has ended."""

    def kinds(self) -> frozenset[str]:
        """Return the kinds of object that it may hold."""
        return self.inputs.kinds

    def is_costly(self) -> bool:
        """Tell whether it takes too long to be rendered in the search for a single object."""
        return self.is_chart

    def is_superseded_by(self, units: Sequence[DeclaredUnit]) -> bool:
        """Tell whether it was a guess at something that these units turn out to do."""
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
        """Tell whether it may hold a CRD of this API group. This may take a download."""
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
        """Fill in as many of a name's variables as the declaration itself gives."""
        return written

    @cached_property
    def _spec_text(self) -> str:
        return to_json(self.spec)

    def ancestors(self) -> list[DeclaredUnit]:
        """Return its parent, and so on up. A unit may deploy its own declaration."""
        found: list[DeclaredUnit] = []
        unit = self.parent
        while unit and unit is not self and unit not in found:
            found.append(unit)
            unit = unit.parent
        return found
