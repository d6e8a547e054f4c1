"""Decide which units the paths, `--only` and `--exclude` select."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.discovery.declared import DeclaredUnit
from setonce._sources.discovery.scanning import kinds_in, may_become, names_in
from setonce._sources.discovery.site import Site
from setonce._sources.exclusions import Exclusions
from setonce._sources.trees.git import Repository
from setonce._sources.trees.snapshot import lies_in
from setonce._sources.units import Rendered


class Selection:
    def __init__(self, repository: Repository, paths: Sequence[str], config: Config) -> None:
        """`paths` are relative to the root of the repository."""
        self.paths = paths
        self._root = repository.root
        self._only = config.only
        self._exclusions = Exclusions(config)
        self._is_wholly_in = cache(self._lies_wholly_in)

    @property
    def is_narrowed_to_clusters(self) -> bool:
        return bool(self._only)

    def is_excluded(self, path: str) -> bool:
        """Tell whether a path is excluded. A folder is excluded if its contents are."""
        file = self._root / path
        return bool(self._exclusions) and any(map(self._exclusions.cover, (file, file / "any")))

    def less_excluded(self, rendered: Rendered) -> Rendered:
        """Leave out the objects that are written in an excluded file."""
        if rendered.unchanged or not self._exclusions:
            return rendered
        places = (
            (m, m.document.start(m.root).file if m.document else "") for m in rendered.manifests
        )
        kept = [it for it, file in places if not (file and self._exclusions.cover(Path(file)))]
        return replace(rendered, manifests=kept)

    def holds(self, path: str) -> bool:
        return any(lies_in(path, each) for each in self.paths) and not self.is_excluded(path)

    def require_clusters(self, sites: Sequence[Site]) -> None:
        known = {unit.cluster for site in sites for unit in site.units.values()}
        for name in (name for name in self._only if name not in known):
            raise InputError(
                f"there is no cluster {name}; the clusters are {', '.join(sorted(known))}"
            )

    def may_want(self, site: Site) -> bool:
        return not self._only or any(unit.cluster in self._only for unit in site.units.values())

    def wants(self, unit: DeclaredUnit) -> bool:
        if self._only and unit.cluster not in self._only:
            return False
        if self._exclusions and any(map(self._is_left_out, (unit, *unit.ancestors()))):
            return False
        if "" in self.paths or any(map(self._is_wholly_in, (unit, *unit.ancestors()))):
            return True
        if any(map(self.holds, _paths_of(unit))):
            return True
        # Its sources and values may be deployed by another unit, from a selected path.
        site = unit.site
        held = ((site.holder(name), name) for name in unit.references())
        return any(
            self.holds(path) for it, name in held for path in _declaring(it, name.kind, name.name)
        )

    def _is_left_out(self, unit: DeclaredUnit) -> bool:
        own = unit.inputs.folders or [*_declaring(unit.parent, unit.name.kind, unit.name.name)]
        return bool(own) and all(map(self.is_excluded, own))

    def _lies_wholly_in(self, unit: DeclaredUnit) -> bool:
        """Tell whether the paths select a whole unit, and therefore all of its descendants."""
        declaring = _declaring(unit.parent, unit.name.kind, unit.name.name)
        start = [unit.site.folder] if unit.parent is None else []
        return any(map(self.holds, (*start, *unit.inputs.folders, *declaring)))


def _paths_of(unit: DeclaredUnit) -> list[str]:
    paths = unit.site.checkout.paths
    return [paths[blob] for blob in unit.inputs.files.values() if blob in paths]


def _declaring(holder: DeclaredUnit | None, kind: str, name: str) -> list[str]:
    """Return the files of a unit that may declare or patch an object."""
    paths = holder.site.checkout.paths if holder else {}
    return [
        paths[blob]
        for blob in (holder.inputs.files.values() if holder else ())
        if blob in paths and kind in kinds_in(blob)
        if name in names_in(blob)
        or any("$" in it and may_become(it, name) for it in names_in(blob))
    ]
