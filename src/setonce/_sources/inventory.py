"""List what the work tree deploys, without comparing it with an old revision."""

import contextlib
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.declared import DeclaredUnit
from setonce._sources.discovery.repository import DeployedRepository, toolbox
from setonce._sources.discovery.results import objects_of
from setonce._sources.discovery.selection import Selection
from setonce._sources.given import RevisionReader
from setonce._sources.trees.git import Repository
from setonce._sources.trees.history import History
from setonce._sources.units import UnavailableError
from setonce._system.programs import ProgramError


class ListedUnit(msgspec.Struct, frozen=True):
    id: str
    cluster: str | None
    file: str | None
    above: Sequence[str] = ()
    """The ids of its ancestors, starting at its entry point."""
    manifests: Sequence[Manifest] = ()
    error: InputError | None = None
    is_named: bool = True
    """Whether the user asked for it. Other units may have a Secret or a CRD that it needs."""

    @property
    def has_failed(self) -> bool:
        return self.error is not None and not isinstance(self.error, UnavailableError)


def read_inventory(
    paths: Sequence[str], config: Config, names: Collection[str], with_objects: bool
) -> list[ListedUnit]:
    """List the units at the paths, and mark those that `names` selects.

    A name is the id of a unit, or the end of one. If there are no names, every unit is selected.
    """

    def is_named(unit_id: str) -> bool:
        return not names or any(
            unit_id == it or unit_id.endswith((f" {it}", f"/{it}")) for it in names
        )

    units, rest = list[ListedUnit](), list(paths or ["."])
    if repository := _repository_around(rest[0], config):
        history = History(repository)
        checkout = Checkout(history, history.work_tree())
        with toolbox(config) as tools:
            selection = Selection(repository, [], config)
            deployed = DeployedRepository(checkout, checkout, tools, selection)
            inside = {path: repository.path_inside(Path(path)) for path in paths}
            wanted = {path: "/".join(it.parts) for path, it in inside.items() if it} or {".": ""}
            covered = {path: it for path, it in wanted.items() if deployed.covers(it)}
            selection.paths, rest = [*covered.values()], [it for it in rest if it not in covered]
            found = deployed.every_unit(lambda unit: with_objects and is_named(unit.id))
            units += (_listed(it, selection.wants(it) and is_named(it.id)) for it in found)
    for rendered in RevisionReader(rest, config).read(rest).revision.units:
        unit, error = rendered.unit, next((it.error for it in rendered.failures), None)
        if rendered.manifests or error:
            about = unit.id, unit.cluster, unit.file
            units.append(ListedUnit(*about, (), rendered.manifests, error, is_named(unit.id)))
    return units


def _repository_around(path: str, config: Config) -> Repository | None:
    with contextlib.suppress(ProgramError):
        return Repository.holding(Path(path), config.timeout, config.offline)
    return None


def _listed(unit: DeclaredUnit, is_named: bool) -> ListedUnit:
    above = [] if unit.is_root else [each.id for each in reversed(unit.ancestors())]
    error = unit.output.error if unit.output else None
    file = unit.place().file
    return ListedUnit(unit.id, unit.cluster, file, above, objects_of(unit), error, is_named)
