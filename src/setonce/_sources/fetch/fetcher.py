"""Get the chart, repository or file at a URL. All downloads go through this module."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Self

from setonce._config.config import Config
from setonce._fields.values import Object
from setonce._sources.fetch.addresses import (
    AbsentError,
    FetchError,
    OnDisk,
    lies_in,
    without_credentials,
)
from setonce._sources.fetch.charts import ChartRef, Charts
from setonce._sources.fetch.commits import Commits
from setonce._sources.fetch.dependencies import missing_dependencies, put_placeholder
from setonce._sources.fetch.git_remotes import GitRef
from setonce._sources.fetch.mirrors import mirrored
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.store import Downloaded, Fetched, Store
from setonce._sources.fetch.web import download
from setonce._sources.files import CHART_ARCHIVE
from setonce._sources.units import UnavailableError

__all__ = ["Fetched", "Fetcher", "GitRef", "NotFoundError"]

_CHART_NAME = re.compile(r"\w[\w.+-]*(?:/\w[\w.+-]*)*")
_MAX_UNPACKED_CHARTS = 100


class NotFoundError(UnavailableError):
    """The host or the mirror works, but does not have the file."""


class Fetcher:
    """Gets sources. Use it from one thread, in a `with` block; its paths last until that ends.

    Each request is answered once in a run, so both revisions get the same commit for a branch and
    the same version for a range. A source that cannot be fetched raises UnavailableError.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = Network(config)
        self._store = Store(config)
        self._charts = Charts(config, self._network, self._store)
        self._commits = Commits(self._network, self._store)
        self._answers: dict[object, Fetched | UnavailableError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def chart(self, url: str, name: str, version: str) -> Fetched:
        """Get a chart from a Helm repository or a registry. An empty version means the latest."""
        stem, mark, query = url.partition("?")
        return self._chart(
            url, f"{stem.rstrip('/')}/{name}{mark}{query}", name, ChartRef(version=version)
        )

    def artifact(
        self,
        url: str,
        *,
        tag: str = "",
        digest: str = "",
        semver: str = "",
        semver_filter: str = "",
    ) -> Fetched:
        """Get the chart that an OCIRepository names."""
        url = url.rstrip("/")
        ref = ChartRef(
            digest=digest, version=semver, filter=semver and semver_filter, tag=tag or "latest"
        )
        repository, _, name = url.rpartition("/")
        return self._chart(repository, url, name, ref)

    def git(self, url: str, ref: GitRef) -> Fetched:
        """Get a folder with the files of one commit."""
        subject = f"{without_credentials(url)} at {ref.text}"
        return self._once((url, ref), subject, url, lambda place: self._commits.get(place, ref))

    def file(self, url: str) -> Path:
        return self._once((url,), without_credentials(url), url, self._file).path

    def supply_dependencies(self, chart: Path) -> None:
        """Download the missing remote dependencies into `charts/` of a chart's temporary copy."""
        waiting = [chart]  # a folder from a mirror may lack its own dependencies too
        for parent in waiting:
            for dependency in missing_dependencies(parent):
                try:
                    fetched = self._dependency(dependency)
                except UnavailableError as error:
                    if not put_placeholder(parent, dependency, error.message):
                        raise
                    continue
                target = _put_into(parent, str(dependency["name"]), fetched)
                waiting += [target] if target and target.is_dir() else []
                if len(waiting) > _MAX_UNPACKED_CHARTS:
                    name = dependency["name"]
                    raise UnavailableError(
                        f"the chart {name} has too many dependencies, or a cycle"
                    )

    def _dependency(self, dependency: Object) -> Fetched:
        url, name = str(dependency["repository"]), str(dependency["name"])
        if alias := re.fullmatch(r"(?:@|alias:)(.*)", url):
            if (added := self._charts.repositories.url_of(alias[1])) is None:
                raise UnavailableError(
                    f"cannot get the chart {name}: helm has no repository called {alias[1]}; "
                    "add it with helm repo add"
                )
            url = added
        return self.chart(url, name, str(dependency.get("version") or ""))

    def _chart(self, repository: str, url: str, name: str, ref: ChartRef) -> Fetched:
        def get(place: str | OnDisk) -> Fetched:
            if not _CHART_NAME.fullmatch(name):
                raise FetchError("its name is malformed")
            return self._charts.get(place, name.rpartition("/")[2], ref)

        chart = f"{name} {ref.text}".strip()
        subject = f"the chart {chart} from {without_credentials(repository)}"
        return self._once((url, ref), subject, url, get)

    def _file(self, place: str | OnDisk) -> Fetched:
        if isinstance(place, OnDisk):
            if not (path := place.checked(place.path)).is_file():
                raise AbsentError(f"the mirror {place.mirror} has no such file")
            return Fetched(path, "")
        got = self._store.get(
            ("file", place), False, lambda: Downloaded(download(place, self._network))
        )
        # kustomize takes a generator's key from the name of its file.
        name = PurePosixPath(place.partition("?")[0]).name.lstrip(".") or "file"
        return Fetched(self._store.file(got.content, name), "")

    def _once(
        self, request: object, subject: str, url: str, get: Callable[[str | OnDisk], Fetched]
    ) -> Fetched:
        if request not in self._answers:
            place: str | OnDisk = url
            try:
                place = mirrored(url, self._config)
                self._answers[request] = get(place)
            except (FetchError, OSError, ValueError) as error:
                self._answers[request] = _unavailable(subject, error, has_mirror=place != url)
        if isinstance(answer := self._answers[request], UnavailableError):
            raise type(answer)(answer.message)
        return answer


def _put_into(parent: Path, name: str, chart: Fetched) -> Path | None:
    """Copy a chart into its parent's `charts/`. Return None if an alias already put it there."""
    suffix = CHART_ARCHIVE if chart.path.is_file() else ""
    target = parent / "charts" / Path(f"{name}-{chart.revision}{suffix}").name
    if not lies_in(target, parent):
        raise UnavailableError("a link in the charts folder points outside the chart")
    if os.path.lexists(target):
        return None
    try:
        target.parent.mkdir(exist_ok=True)
        (shutil.copyfile if suffix else shutil.copytree)(chart.path, target)
    except OSError:
        raise UnavailableError(f"cannot copy the chart {name} into the charts folder") from None
    return target


def _unavailable(subject: str, error: Exception, has_mirror: bool) -> UnavailableError:
    reason = str(error) if isinstance(error, FetchError) else "its URL or a path is malformed"
    if isinstance(error, OSError):
        reason = str(error.strerror).lower()
    remedy = "add it to its mirror" if has_mirror else "add a mirror for its URL to setonce.yaml"
    kind = NotFoundError if isinstance(error, AbsentError) else UnavailableError
    return kind(without_credentials(f"cannot get {subject}: {reason}; to check it, {remedy}"))
