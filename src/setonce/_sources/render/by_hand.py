"""Render the overlays and charts that the user gave as paths."""

import contextlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.files import Reader
from setonce._sources.layout import Buildable
from setonce._sources.render.kustomize.build import build
from setonce._sources.trees.disk import Tree
from setonce._sources.units import Rendered, RenderFailure, UnavailableError, Unit
from setonce._system.programs import CannotRunError

if TYPE_CHECKING:
    from setonce._sources.render.helm.by_hand import ChartRenderer
    from setonce._sources.render.helm.dependencies import Supplier

DEFAULT_RELEASE = "release-name"


class Renderer:
    def __init__(
        self,
        tree: Tree,
        config: Config,
        values: Mapping[str, str],
        reader: Reader,
        render_chart: "ChartRenderer | None" = None,
    ) -> None:
        """`values` maps the name of each values file to its text."""
        self._tree = tree
        self._config = config
        self._values = values
        self._reader = reader
        self._render_chart = render_chart

    def render_all(self, units: Sequence[tuple[Unit, Buildable]]) -> list[Rendered]:
        with contextlib.ExitStack() as stack:
            has_charts = any(target.tool == "helm" for _, target in units)
            supplier = self._supplier(stack) if has_charts else None
            # Prepare the jobs here, because only one thread may copy files from git or download.
            jobs = [self._job(unit, target, supplier) for unit, target in units]
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(self._run, (unit for unit, _ in units), jobs))

    def _supplier(self, stack: contextlib.ExitStack) -> "Supplier":
        from setonce._sources.fetch.fetcher import Fetcher
        from setonce._sources.render.helm.dependencies import Supplier

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="setonce-"))
        return Supplier(self._tree, stack.enter_context(Fetcher(self._config)), Path(scratch))

    def _job(
        self, unit: Unit, target: Buildable, supplier: "Supplier | None"
    ) -> "partial[Rendered]":
        if target.errors:
            return partial(Rendered, unit, failures=[*map(self._failure, target.errors)])
        if target.tool == "kustomize" or supplier is None:
            return partial(self._overlay, unit, target)
        try:
            return partial(self._chart, unit, target.path, supplier.complete(target.path))
        except InputError as error:
            return partial(Rendered, unit, failures=[self._failure(error)])

    def _run(self, unit: Unit, job: "partial[Rendered]") -> Rendered:
        try:
            return job()
        except InputError as error:
            return Rendered(unit, failures=[self._failure(error)])

    def _overlay(self, unit: Unit, target: Buildable) -> Rendered:
        return Rendered(unit, build(target, self._tree, self._config, self._reader))

    def _chart(self, unit: Unit, written: Path, complete: Path) -> Rendered:
        from setonce._sources.render.helm.by_hand import ChartsByHand
        from setonce._sources.render.helm.charts import Chart
        from setonce._sources.render.helm.installs import ChartInstall

        config = self._config
        install = ChartInstall(
            chart=Chart(complete, unit.id, written),
            release=config.release_name or DEFAULT_RELEASE,
            namespace=config.namespace,
            values=self._values,
            set_values=config.set_values,
            set_strings=config.set_strings,
        )
        render = self._render_chart or ChartsByHand(config, self._reader, ()).install
        output = render(unit, install)
        failures = [self._failure(output.error)] if output.error else []
        return Rendered(unit, output.manifests, output.crds, failures)

    def _failure(self, error: InputError) -> RenderFailure:
        if isinstance(error, CannotRunError):
            raise error
        said = type(error)(self._tree.in_users_terms(error.message), error.file, error.line)
        return RenderFailure(said, "unknown" if isinstance(error, UnavailableError) else "failed")
