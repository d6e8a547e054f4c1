"""Set up one chart and its values, so that helm can be run on it."""

import contextlib
import re
import tempfile
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._kube.versions import KubeVersion
from setonce._sources.files import Reader
from setonce._sources.render.helm.apis import Api
from setonce._sources.render.helm.attempts import ClusterView, DryRun, Guess, Runner, TemplateRun
from setonce._sources.render.helm.doubts import Prober
from setonce._sources.render.helm.installs import ChartInstall
from setonce._sources.render.helm.mentions import Mentions
from setonce._sources.render.helm.program import ChartCommand
from setonce._system.programs import ProgramError

_DELIBERATE = re.compile(
    r"execution error at \(|values don't meet the specifications|chart requires kubeVersion"
)


class Workbench:
    def __init__(self, command: ChartCommand, version: KubeVersion, reader: Reader) -> None:
        self.install = command.install
        self._command = command
        self._version = version
        self._reader = reader

    @cached_property
    def crds(self) -> list[Manifest]:
        """The contents of the crds folders of the chart and of its enabled subcharts."""
        copy = self.install.chart.without_templates(self._command.scratch / "crds")
        if copy is None:
            return []
        run = TemplateRun(self._command, self._version, (), self._reader, ["--include-crds"])
        attempt = run(Guess(), copy)
        if attempt.error:
            raise ProgramError(attempt.error.message.replace(str(copy), self.install.chart.name))
        return [manifest for _, manifest in attempt.objects]

    def dry_run(self, view: ClusterView, absent: Collection[Api] = ()) -> Prober:
        """Return a prober that does dry runs. `absent` lists the APIs known not to be served."""
        run = DryRun(self._command, self._mentions, view, self._reader)
        prober = self._prober(run, [*view.served, *absent])
        return replace(prober, guesses_apis=not view.is_complete, trusts_chance=True)

    def template(self, served: Collection[Api], *flags: str) -> Prober:
        run = TemplateRun(self._command, self._version, served, self._reader, flags)
        return self._prober(run, served)

    def fails_only_as_upgrade(self, error: InputError, view: ClusterView) -> bool:
        """Tell whether the chart renders alone, and fails only against the installed release."""
        run = self.template(view.served).run
        return isinstance(error, ProgramError) and not run(Guess(), self.install.chart.path).error

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self.install)

    def _prober(self, run: Runner, known: Collection[Api]) -> Prober:
        scratch = Path(tempfile.mkdtemp(dir=self._command.scratch))
        return Prober(
            run=run, install=self.install, mentions=self._mentions, scratch=scratch, known=known
        )


@contextlib.contextmanager
def workbench(
    install: ChartInstall, version: KubeVersion, config: Config, reader: Reader
) -> Iterator[Workbench]:
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
        yield Workbench(ChartCommand(install, config, Path(scratch)), version, reader)


def is_deliberate(error: InputError) -> bool:
    """Tell whether the chart stopped the deploy on purpose, as opposed to being broken."""
    return isinstance(error, ProgramError) and _DELIBERATE.search(error.message) is not None
