"""Read one side of a check from paths, rendering whatever needs it."""

import os
from collections.abc import Mapping
from pathlib import Path

from setonce._kube.objects import Manifest
from setonce._sources.files import CHART_ARCHIVE, RENDERED_FROM, Reader
from setonce._sources.trees.disk import Part, Rendering, Side, Tree
from setonce._system.text import STANDARD_INPUT, read_text


def buildable(path: str) -> str:
    """A kustomization.yaml or a Chart.yaml stands for its folder."""
    return str(Path(path).parent) if Path(path).name in RENDERED_FROM else path


class SideReader:
    def __init__(
        self, tree: Tree, rendering: Rendering, values: Mapping[str, str], reader: Reader
    ) -> None:
        """`values` holds the text of each values file by its name."""
        self.side = Side()
        self._tree = tree
        self._rendering = rendering
        self._values = values
        self._reader = reader

    def read(self, argument: int, path: str) -> None:
        """`argument` numbers the path, alike on both sides."""
        root = Path(buildable(path))
        is_folder = path != STANDARD_INPUT and os.path.isdir(root)  # noqa: PTH112 - never raises
        if not is_folder and root.suffix != CHART_ARCHIVE:
            name = "<stdin>" if path == STANDARD_INPUT else self._tree.name(Path(path))
            self.add(argument, self._reader.read_text(read_text(path), name))
            return
        files = self._tree.files_under(root) if is_folder else []
        if is_folder and RENDERED_FROM.isdisjoint(file.name for file in files):
            self._read_files(argument, ".", files)
            return
        from setonce._sources.render.by_hand import Renderer

        renderer = Renderer(self._tree, self._rendering, self._values, self._reader)
        # Beside overlays, folders such as clusters/prod may well be for different clusters too.
        folders: dict[Path, list[Path]] = {}
        for file in renderer.render_into(self.side, argument, root, files):
            folders.setdefault(file.parent, []).append(file)
        for folder, plain in folders.items():
            self._read_files(argument, str(folder.relative_to(root)), plain)

    def add(self, argument: int, manifests: list[Manifest], folder: str = ".") -> None:
        self.side.parts.append(Part(place=(argument, folder), manifests=manifests))

    def _read_files(self, argument: int, folder: str, files: list[Path]) -> None:
        by_name = {self._tree.name(file): file for file in files}
        found = self._reader.read_folder(by_name, lambda name: read_text(by_name[name]))
        self.add(argument, found.manifests, folder)
        self.side.skipped_files += found.skipped_files
