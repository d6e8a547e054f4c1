"""Track the units that one entry point leads to, in one revision, and build them on demand."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from setonce._apiserver.builtin.served import is_built_in_group
from setonce._errors import InputError
from setonce._kube.objects import Manifest, group_of
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.declared import (
    DeclaredUnit,
    ObjectName,
    SiteView,
    Toolbox,
    UnitOutput,
)
from setonce._sources.discovery.scanning import UNIT_GROUPS, api_versions_in, kinds_in, names_in
from setonce._sources.units import UnavailableError
from setonce._system.log import log
from setonce._system.programs import CannotRunError

UnitMaker = Callable[[SiteView, Manifest, DeclaredUnit | None], DeclaredUnit]

_SOURCE_KINDS = ("GitRepository", "ArtifactGenerator", "HelmChart", "OCIRepository", "Bucket")
_FLUX_SUFFIX = ".fluxcd.io"
MOST_UNITS = 20_000
_DEEPEST = 30
_MOST_REDECLARATIONS = 3


class Site:
    def __init__(
        self,
        name: str,
        folder: str,
        checkout: Checkout,
        tools: Toolbox,
        makers: Mapping[str, UnitMaker],
        variables: Mapping[str, str] = {},
    ) -> None:
        self.name = name
        self.folder = folder
        self.checkout = checkout
        self.tools = tools
        self.variables = variables
        self.artifact_root: str | None = None
        self.is_declared = False
        """Whether its entry point is known for certain, and was not guessed."""
        self.searched_groups: set[str] = set()
        """The API groups whose CRDs we have already searched the charts for."""
        self.sources_seen = 0
        self.units: dict[str, DeclaredUnit] = {}
        self.roots: list[DeclaredUnit] = []
        self._makers = makers
        self._objects: dict[str, dict[ObjectName, tuple[Manifest, DeclaredUnit]]] = {}
        self._building: set[DeclaredUnit] = set()
        self._sought: set[ObjectName] = set()
        self._served: list[str] | None = None

    def rename(self, name: str) -> None:
        """Take the name that the same cluster has in the other revision."""
        self.name = name
        for unit in self.units.values():
            vars(unit).pop("home", None)
            vars(unit).pop("cluster", None)

    def emptied(self, checkout: Checkout) -> "Site":
        """Return an empty copy of the site, for a revision that does not have its entry point."""
        return Site(self.name, self.folder, checkout, self.tools, self._makers)

    def add_root(self, unit: DeclaredUnit) -> None:
        self.units[unit.key] = unit
        self.roots.append(unit)

    def expand(self) -> None:
        """Build every unit that may declare other units or their sources."""
        while due := [u for u in self.units.values() if u.output is None and u.shapes_others()]:
            self.build(
                [unit for unit in due if unit.is_guess]
                or [unit for unit in due if _is_guessed(unit) and _deploys_itself(unit)]
                # A unit may refer to objects from a unit that is not built yet.
                or [unit for unit in due if all(map(self.known, unit.references()))]
                or [unit for unit in due if "GitRepository" in unit.kinds()]
                or due
            )
            self._drop_superseded()

    def _drop_superseded(self) -> None:
        for guess in [root for root in self.roots if root.is_guess and root.key in self.units]:
            built = [unit for unit in self.units.values() if unit.output and not unit.is_guess]
            if guess.is_superseded_by([it for it in built if it.output and not it.output.error]):
                self.units = {k: u for k, u in self.units.items() if guess not in (u, u.parent)}

    def build(self, units: Iterable[DeclaredUnit]) -> None:
        due = [unit for unit in units if unit.output is None and unit not in self._building]
        build_ahead(self.tools, due)
        for unit in due:
            if unit.output is None and self.units.get(unit.key) is unit:
                self._build(unit)

    def record(self, unit: DeclaredUnit, output: UnitOutput) -> None:
        """Store a unit's output, and add the units that it declares."""
        log(f"render: {unit.id} in {self.name}: {_summary(output)}")
        unit.output = output
        for manifest in (*output.crds, *output.manifests):
            kind = manifest.kind
            if kind in _SOURCE_KINDS and not manifest.group.endswith(_FLUX_SUFFIX):
                continue
            name = ObjectName(kind, manifest.namespace or unit.namespace, manifest.name)
            self._objects.setdefault(kind, {})[name] = manifest, unit
            self.sources_seen += kind in _SOURCE_KINDS[:3]
            if UNIT_GROUPS.get(kind) == manifest.group:
                self._declare(self._makers[kind](self, manifest, unit), unit)

    def known(self, name: ObjectName) -> Manifest | None:
        found = self._objects.get(name.kind, {}).get(name)
        return found[0] if found else None

    def holder(self, name: ObjectName) -> DeclaredUnit | None:
        found = self._objects.get(name.kind, {}).get(name)
        return found[1] if found else None

    def all_known(self, kind: str) -> list[Manifest]:
        return [manifest for manifest, _ in self._objects.get(kind, {}).values()]

    def find(self, name: ObjectName) -> Manifest | None:
        if self.known(name) is None and name not in self._sought:
            self._sought.add(name)
            for unit in self.possible_holders(name.kind, name.name):
                self.build([unit])
                if self.known(name):
                    break
            self._sought.discard(name)
        return self.known(name)

    def find_all(self, group: str, kind: str, namespace: str, name: str) -> list[Manifest]:
        self.build(self.possible_holders(kind, name))
        return [
            manifest
            for found, (manifest, unit) in self._objects.get(kind, {}).items()
            if manifest.group == group
            and name in ("", found.name)
            and namespace in ("", found.namespace)
            and not unit.is_chart
        ]

    def possible_holders(self, kind: str, name: str) -> list[DeclaredUnit]:
        unbuilt = (unit for unit in self.units.values() if unit.output is None)
        return [unit for unit in unbuilt if unit.may_hold(kind, name) and not unit.is_costly()]

    def unit(self, name: ObjectName) -> DeclaredUnit | None:
        return self.units.get(str(name))

    def served(self) -> list[str]:
        if self._served is None:
            blobs = {blob for unit in self.units.values() for blob in unit.inputs.files.values()}
            self._served = sorted(
                {
                    served
                    for version, kind in frozenset[tuple[str, str]]().union(
                        *(api_versions_in(blob) for blob in blobs if "{{" not in blob.searchable)
                    )
                    if not is_built_in_group(group_of(version))
                    for served in (version, f"{version}/{kind}")
                }
            )
        return self._served

    def _build(self, unit: DeclaredUnit) -> None:
        for _ in range(_MOST_REDECLARATIONS):
            self._building.add(unit)
            output = attempt(unit.render)
            self._building.discard(unit)
            own = _own_declaration(unit, output.manifests)
            if own is None or not _is_guessed(unit) or own.content.get("spec") == unit.spec:
                break
            # It deploys its own declaration, so render it again with the patches that it applies.
            unit = self.units[unit.key] = self._makers[own.kind](self, own, unit.parent)
        self.record(unit, output)

    def _declare(self, unit: DeclaredUnit, parent: DeclaredUnit) -> None:
        first = self.units.get(unit.key)
        if first and _is_guessed(first) and not parent.is_guess:
            if first.output or first in self._building:
                first.parent, first.declaration, first.is_root = parent, unit.declaration, True
                return
        elif first:
            if first.spec == unit.spec or first in (parent, *parent.ancestors()):
                return
            unit.key += f" from {parent.id}"
        if len(self.units) >= MOST_UNITS or len(unit.ancestors()) > _DEEPEST:
            limit = (
                f"over the limit of {MOST_UNITS:,} units, or of {_DEEPEST} levels of nested units"
            )
            unit.output = UnitOutput(error=UnavailableError(limit))
        self.units[unit.key] = unit


def build_ahead(tools: Toolbox, units: Sequence[DeclaredUnit]) -> None:
    """Run kustomize for many units in parallel. Errors are reported when each is rendered."""
    sandboxes = []
    for unit in units if len(units) > 1 else ():
        with contextlib.suppress(InputError):
            sandboxes += [*unit.sandboxes()]
    tools.kustomizer.run_ahead(sandboxes)


def attempt(render: Callable[[], UnitOutput]) -> UnitOutput:
    try:
        return render()
    except CannotRunError:
        raise
    except InputError as error:
        return UnitOutput(error=error)


def _is_guessed(unit: DeclaredUnit) -> bool:
    """Tell whether a unit is known only from a file, and not yet from another unit's output."""
    return unit.parent.is_guess if unit.parent else not unit.is_guess


def _deploys_itself(unit: DeclaredUnit) -> bool:
    kind, _, name = unit.name
    return any(kind in kinds_in(b) and name in names_in(b) for b in unit.inputs.files.values())


def _own_declaration(unit: DeclaredUnit, manifests: Sequence[Manifest]) -> Manifest | None:
    names = ((m, ObjectName(m.kind, m.namespace or unit.namespace, m.name)) for m in manifests)
    return next((manifest for manifest, name in names if name == unit.name), None)


def _summary(output: UnitOutput) -> str:
    return "not rendered" if output.error else f"{len(output.manifests)} objects"
