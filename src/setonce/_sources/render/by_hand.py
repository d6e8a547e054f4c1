"""Render every overlay and chart under a path."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setonce._errors import InputError
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable, lay_out
from setonce._sources.render.helm import template as helm
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.kustomize import build as kustomize
from setonce._sources.trees.disk import Part, Rendering, Side, Tree

_NAMES_SHOWN = 3


class Renderer:
    def __init__(
        self, tree: Tree, rendering: Rendering, values: Mapping[str, str], reader: Reader
    ) -> None:
        self._tree = tree
        self._rendering = rendering
        self._values = values
        self._reader = reader

    def render_into(self, side: Side, argument: int, root: Path, files: list[Path]) -> list[Path]:
        """Add a part for each, and give back the files that belong to none."""
        layout = lay_out(root, files, self._tree)
        for target in layout.targets:
            if target.tool == "helm":
                side.has_charts = True
                self._tree.fetch(target.path)
                self._tree.prepare_chart(target.path, self._rendering)

        def place(path: Path) -> tuple[int, str]:
            return argument, str(path.relative_to(root))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            side.parts += pool.map(lambda t: self._render(t, place(t.path)), layout.targets)
        side.bases.update(map(place, layout.bases))
        if layout.unbuilt:
            names = [self._tree.name(path) for path in layout.unbuilt]
            listed = ", ".join(names[:_NAMES_SHOWN] + ["others"] * (len(names) > _NAMES_SHOWN))
            side.notes.append(
                f"not checked, since {self._tree.name(root)} does not use it: {listed}"
            )
        return layout.plain_files

    def _render(self, target: Buildable, place: tuple[int, str]) -> Part:
        name = self._tree.name(target.path)
        try:
            if target.tool == "kustomize":
                built = kustomize.build(target, self._tree, self._rendering, self._reader)
                return Part(place=place, source=name, manifests=built)
            chart = Chart(target.path, name)
            sent, crds = helm.render(chart, self._values, self._rendering, self._reader)
            return Part(place=place, source=name, manifests=sent, context=crds)
        except InputError as error:
            message = self._tree.in_users_terms(error.message)
            raise InputError(message, error.file, error.line) from None
