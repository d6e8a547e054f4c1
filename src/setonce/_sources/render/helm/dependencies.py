"""Supply a chart's subcharts, because most repositories do not commit `charts/`."""

import glob
import shutil
import tempfile
from pathlib import Path

from setonce._errors import InputError
from setonce._sources.fetch.dependencies import missing_dependencies
from setonce._sources.fetch.fetcher import Fetcher
from setonce._sources.files import CHART_FILE
from setonce._sources.layout import dependencies_in, local_dependency
from setonce._sources.trees.disk import Tree

_PINNED_IN = ("Chart.lock", "requirements.lock", CHART_FILE, "requirements.yaml")


class Supplier:
    """Adds subcharts to copies of charts in `scratch`, so that the user's files stay untouched."""

    def __init__(self, tree: Tree, fetcher: Fetcher, scratch: Path) -> None:
        self._tree = tree
        self._fetcher = fetcher
        self._scratch = scratch

    def complete(self, chart: Path, users: tuple[Path, ...] = ()) -> Path:
        """Return the chart, or a copy of it with its missing subcharts added.

        `users` are the charts that have this one as a local subchart.
        """
        self._tree.fetch(chart)
        self._tree.refuse_outward_links(chart)
        self._borrow_unpublished(chart)
        local = {
            name: folder
            for dependency in dependencies_in(chart, CHART_FILE, "requirements.yaml")
            if (folder := local_dependency(chart, dependency)) and folder not in users
            if not _is_there(chart, name := Path(str(dependency.get("name"))).name)
        }
        if not local and not any(missing_dependencies(chart)):
            return chart
        copy = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            _copy(chart, copy)
            (copy / "charts").mkdir(exist_ok=True)
            for name, folder in local.items():
                subchart = self.complete(folder, (*users, chart.resolve()))
                if (subchart / CHART_FILE).is_file():
                    _copy(subchart, copy / "charts" / name)
            self._borrow(chart, copy)
        except OSError as error:
            raise InputError(f"cannot copy the chart: {error}", self._tree.name(chart)) from None
        self._fetcher.supply_dependencies(copy)
        return copy

    def _borrow_unpublished(self, chart: Path) -> None:
        """Copy in the subcharts that name no repository. Only the user's `charts/` has them."""
        for dependency in dependencies_in(chart, CHART_FILE, "requirements.yaml"):
            name = Path(str(dependency.get("name"))).name
            if not (dependency.get("repository") or _is_there(chart, name)):
                for archive in _archives(self._tree.original(chart), name, "[0-9v]*"):
                    self._tree.borrow(chart / "charts" / archive.name)

    def _borrow(self, chart: Path, copy: Path) -> None:
        """Copy the work tree's subchart archives into a commit's chart, if the versions match."""
        original = self._tree.original(chart)
        asked_today = dependencies_in(original, *_PINNED_IN)
        missing = {dependency.get("name") for dependency in missing_dependencies(copy)}
        for dependency in dependencies_in(chart, *_PINNED_IN) if original != chart else ():
            name = Path(str(dependency.get("name"))).name
            version = "[0-9v]*" if dependency in asked_today else str(dependency.get("version"))
            for archive in _archives(original, name, version) if name in missing else ():
                if not (target := copy / "charts" / archive.name).exists():
                    shutil.copyfile(archive, target)


def _copy(chart: Path, target: Path) -> None:
    shutil.copytree(chart, target, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)


def _is_there(chart: Path, name: str) -> bool:
    return (chart / "charts" / name).exists() or bool(_archives(chart, name, "[0-9v]*"))


def _archives(chart: Path, name: str, version: str) -> list[Path]:
    pattern = Path(f"{glob.escape(name)}-{version}.tgz").name
    return sorted((chart / "charts").glob(pattern))
