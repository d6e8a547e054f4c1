"""Render the overlays and charts that are given by hand."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable
from setonce._sources.render.helm import template as helm
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.dependencies import prepare_chart
from setonce._sources.render.kustomize.build import build
from setonce._sources.trees.disk import Tree
from setonce._sources.units import Rendered, RenderFailure, UnavailableError, Unit
from setonce._system.programs import CannotRunError


class Renderer:
    def __init__(
        self, tree: Tree, config: Config, values: Mapping[str, str], reader: Reader
    ) -> None:
        """`values` holds the text of each values file by its name."""
        self._tree = tree
        self._config = config
        self._values = values
        self._reader = reader

    def render_all(self, units: Sequence[tuple[Unit, Buildable]]) -> list[Rendered]:
        # A commit's files are copied out on demand, which only one thread may do.
        unprepared = {unit.key: self._prepare(unit, target) for unit, target in units}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda job: unprepared[job[0].key] or self._render(*job), units))

    def _prepare(self, unit: Unit, target: Buildable) -> Rendered | None:
        try:
            if target.tool == "helm":
                prepare_chart(target.path, self._tree, self._config)
        except InputError as error:
            return self._failed(unit, error)
        return None

    def _render(self, unit: Unit, target: Buildable) -> Rendered:
        try:
            if target.tool == "kustomize":
                return Rendered(unit, build(target, self._tree, self._config, self._reader))
            chart = Chart(target.path, unit.id)
            return Rendered(unit, *helm.render(chart, self._values, self._config, self._reader))
        except InputError as error:
            return self._failed(unit, error)

    def _failed(self, unit: Unit, error: InputError) -> Rendered:
        if isinstance(error, CannotRunError):
            raise error
        said = InputError(self._tree.in_users_terms(error.message), error.file, error.line)
        failure = RenderFailure(
            said, "unknown" if isinstance(error, UnavailableError) else "failed"
        )
        return Rendered(unit, failures=[failure])
