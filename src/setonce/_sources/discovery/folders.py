"""Find the overlays, charts and plain files under the paths that the user gave."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from setonce._config.config import Config
from setonce._deployers.base import Deployer
from setonce._sources.discovery.helmfiles import is_helmfile, possible_inputs
from setonce._sources.exclusions import Exclusions
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE, RENDERED_FROM, is_passed_over
from setonce._sources.trees.disk import Tree, TreeGap
from setonce._sources.units import Revision, Unit
from setonce._system.text import STANDARD_INPUT

if TYPE_CHECKING:
    from setonce._sources.layout import Buildable

_NAMES_SHOWN = 3


class GivenUnit(msgspec.Struct, frozen=True):
    """A unit and its inputs, which are either something to build or plain files."""

    unit: Unit
    buildable: Buildable | None = None
    files: list[Path] = []
    named: bool = False
    """Whether the argument is this overlay, chart or file itself, and not a folder above it."""
    is_helmfile: bool = False
    gaps: list[TreeGap] = []
    """Its other inputs, which cannot be read."""


def buildable(path: str) -> str:
    """Replace the path of a kustomization.yaml or a Chart.yaml with its folder."""
    return str(Path(path).parent) if Path(path).name in RENDERED_FROM else path


class FolderDiscovery:
    """Finds the units of one revision, and records notes and other details in `revision`."""

    def __init__(self, tree: Tree, config: Config, deployer: Deployer) -> None:
        self.revision = Revision()
        self._tree = tree
        self._config = config
        self._deployer = deployer
        self._exclusions = Exclusions(config)
        self._taken_by: dict[str, int] = {}

    def units_under(self, argument: int, path: str) -> Iterator[GivenUnit]:
        """Yield the units under a path. `argument` is the path's number in both revisions."""
        root = Path(buildable(path))
        is_folder = path != STANDARD_INPUT and os.path.isdir(root)  # noqa: PTH112 - never raises
        if not is_folder and root.suffix != CHART_ARCHIVE:
            if not self._is_excluded(root, None) and self._takes(argument, root):
                unit, helmfile = self._unit(argument, root, root), is_helmfile(root)
                files, gaps = [] if helmfile else [root], self._tree.gaps_at(root)
                yield GivenUnit(unit, None, files, True, helmfile, gaps)
            return
        files = self._tree.files_under(root) if is_folder else []
        if is_folder and RENDERED_FROM.isdisjoint(file.name for file in files):
            gaps = self._tree.gaps_at(root)
            yield from self._plain(argument, root, files, gaps, bool(self._config.clusters))
            return
        from setonce._sources.layout import kustomization_in, lay_out

        layout = lay_out(root, files, self._tree)
        for target in layout.targets:
            file = kustomization_in(target.path) or (
                target.path / CHART_FILE if is_folder else root
            )
            if not self._is_excluded(file, root) and self._takes(argument, file):
                self.revision.has_charts |= target.tool == "helm"
                unit = self._unit(argument, root, target.path, file)
                yield GivenUnit(unit, target, named=target.path == root, gaps=target.gaps)
        self.revision.bases.update((argument, str(base.relative_to(root))) for base in layout.bases)
        self._note_unbuilt(root, layout.unbuilt)
        built = {*layout.bases, *(target.path for target in layout.targets)}
        gaps = [] if root in built else self._tree.gaps_at(root)
        gaps = [gap for gap in gaps if built.isdisjoint(gap.path.parents)]
        # Next to overlays, folders such as clusters/prod may be for different clusters too.
        yield from self._plain(argument, root, layout.plain_files, gaps, by_folder=True)

    def _takes(self, argument: int, file: Path) -> bool:
        """Tell whether a file belongs to this argument, which is the first one that contains it."""
        return self._taken_by.setdefault(os.path.abspath(file), argument) == argument  # noqa: PTH100

    def _plain(
        self, argument: int, root: Path, files: list[Path], gaps: list[TreeGap], by_folder: bool
    ) -> Iterator[GivenUnit]:
        folders: dict[Path, list[Path]] = {}
        lacking: dict[Path, list[TreeGap]] = {}
        for gap in gaps:
            if self._is_wanted(argument, root, gap):
                # An unreadable path that has not changed does not make its neighbours unknown.
                beside = gap.path.parent if by_folder else root
                lacking.setdefault(beside if gap.is_changed else gap.path, []).append(gap)
        unread = {gap.path for gap in gaps}
        for file in files:
            if file in unread or self._is_excluded(file, root) or not self._takes(argument, file):
                continue
            if is_helmfile(file):
                inputs = possible_inputs(file, files)
                yield GivenUnit(self._unit(argument, root, file), files=inputs, is_helmfile=True)
            else:
                folders.setdefault(file.parent if by_folder else root, []).append(file)
        for folder in folders | lacking:
            unit = self._unit(argument, root, folder)
            yield GivenUnit(unit, files=folders.get(folder, []), gaps=lacking.get(folder, []))

    def _is_wanted(self, argument: int, root: Path, gap: TreeGap) -> bool:
        if gap.path.is_relative_to(root) and gap.path != root:
            below = gap.path.relative_to(root).as_posix()
            if is_passed_over(below if gap.path.is_file() else f"{below}/"):
                return False
        is_excluded = self._is_excluded(gap.path / "any", root) or self._is_excluded(gap.path, root)
        return not is_excluded and self._takes(argument, gap.path)

    def _unit(self, argument: int, root: Path, path: Path, built_from: Path | None = None) -> Unit:
        name = "<stdin>" if str(path) == STANDARD_INPUT else self._tree.name(path)
        return Unit(
            id=name,
            key=(argument, os.path.relpath(path, root)),
            deployer=self._deployer,
            cluster=self._cluster_of(root, path),
            source=name if built_from else None,
            file=self._tree.name(built_from) if built_from else name,
            line=1 if built_from else None,
        )

    def _cluster_of(self, root: Path, path: Path) -> str | None:
        """Return the name of the configured cluster that a path belongs to.

        A cluster's path may also be relative to the argument, which may be a copy of the tree.
        """
        spellings = [
            Path(os.path.relpath(self._tree.original(path), start))
            for start in (self._config.folder, self._tree.original(root))
            if self._config.clusters
        ]
        holding = [
            (len(cluster.path), name)
            for name, cluster in self._config.clusters.items()
            if any(spelling.is_relative_to(cluster.path) for spelling in spellings)
        ]
        return max(holding)[1] if holding else None

    def _is_excluded(self, file: Path, root: Path | None) -> bool:
        original = self._tree.original
        return bool(self._exclusions) and self._exclusions.cover(
            original(file), root and original(root)
        )

    def _note_unbuilt(self, root: Path, unbuilt: list[Path]) -> None:
        if names := [self._tree.name(path) for path in unbuilt]:
            listed = ", ".join(names[:_NAMES_SHOWN] + ["others"] * (len(names) > _NAMES_SHOWN))
            self.revision.notes.append(
                f"not checked, because {self._tree.name(root)} does not use it: {listed}"
            )
