"""The one way to get a chart, a repository or a file that a URL names."""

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
    Address,
    FetchError,
    OnDisk,
    address_of,
    lies_in,
    mirrored,
    without_credentials,
)
from setonce._sources.fetch.archives import refuse_outward_links
from setonce._sources.fetch.charts import ChartRef, Charts
from setonce._sources.fetch.dependencies import missing_dependencies
from setonce._sources.fetch.git_remotes import GIT_SCHEMES, GitRef, GitRemote, is_repository
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.store import Downloaded, Fetched, Store
from setonce._sources.fetch.web import download
from setonce._sources.files import CHART_ARCHIVE
from setonce._sources.units import UnavailableError

__all__ = ["Fetched", "Fetcher", "GitRef", "NotFoundError"]

_CHART_NAME = re.compile(r"\w[\w.+-]*(?:/\w[\w.+-]*)*")


class NotFoundError(UnavailableError):
    """The host or the mirror works, and has no such file."""


class Fetcher:
    """Use it from one thread, in a `with` block. The paths that it returns last as long as that.

    Each request is answered once in a run, so both revisions see the same end of a branch or range.
    What cannot be had raises UnavailableError.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = Network(config)
        self._store = Store(config)
        self._charts = Charts(self._network, self._store)
        self._remotes: dict[Address | Path, GitRemote] = {}
        self._answers: dict[object, Fetched | UnavailableError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def chart(self, url: str, name: str, version: str) -> Fetched:
        """Get a chart from a Helm repository or a registry. No version means the latest."""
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
        return self._once((url, ref), subject, url, lambda place: self._commit(place, ref))

    def file(self, url: str) -> Path:
        return self._once((url,), without_credentials(url), url, self._file).path

    def supply_dependencies(self, chart: Path) -> None:
        """Put the remote dependencies that it lacks into `charts/` of a scratch copy of a chart."""
        for dependency in missing_dependencies(chart):
            fetched, folder = self._dependency(dependency), chart / "charts"
            if not lies_in(folder, chart):
                raise UnavailableError("the charts folder is a link that leads out of the chart")
            folder.mkdir(exist_ok=True)
            name = Path(f"{dependency['name']}-{fetched.revision}").name
            target = folder / (name + CHART_ARCHIVE * fetched.path.is_file())
            if not os.path.lexists(target):
                (shutil.copyfile if fetched.path.is_file() else shutil.copytree)(
                    fetched.path, target
                )
                if target.is_dir():
                    self.supply_dependencies(target)

    def _dependency(self, dependency: Object) -> Fetched:
        url, name = str(dependency["repository"]), str(dependency["name"])
        if alias := re.fullmatch(r"(?:@|alias:)(.*)", url):
            if (added := self._charts.repositories.url_of(alias[1])) is None:
                raise UnavailableError(
                    f"cannot get the chart {name}: helm knows no repository called {alias[1]}; "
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

    def _commit(self, place: str | OnDisk, ref: GitRef) -> Fetched:
        location: Address | Path
        if isinstance(place, OnDisk):
            location = _folder_in(place)
            if not is_repository(location):
                refuse_outward_links(location, location)
                return Fetched(location, "")
        else:
            location = address_of(place, GIT_SCHEMES)
        if location not in self._remotes:
            self._remotes[location] = GitRemote(location, self._network, self._store.scratch)
        remote, name = self._remotes[location], place if isinstance(place, str) else str(location)

        def resolve() -> Downloaded:
            return Downloaded(b"", remote.resolve(ref))

        # A mirror on disk can be asked under --offline too.
        is_remote = isinstance(location, Address)
        commit = (
            ref.full_commit
            or (
                self._store.get(("reference", name, repr(ref)), False, resolve)
                if is_remote
                else resolve()
            ).revision
        )
        tree = self._store.get(
            ("commit", name, commit), True, lambda: Downloaded(remote.archive(commit))
        )
        return Fetched(self._store.folder(tree.content), commit)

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
                place = mirrored(url, self._config.mirrors)
                self._answers[request] = get(place)
            except (FetchError, OSError, ValueError) as error:
                self._answers[request] = _unavailable(subject, error, has_mirror=place != url)
        if isinstance(answer := self._answers[request], UnavailableError):
            raise type(answer)(answer.message)
        return answer


def _unavailable(subject: str, error: Exception, has_mirror: bool) -> UnavailableError:
    reason = str(error) if isinstance(error, FetchError) else "its URL or a path is malformed"
    if isinstance(error, OSError):
        reason = str(error.strerror).lower()
    remedy = "add it to its mirror" if has_mirror else "give its URL a mirror in setonce.yaml"
    kind = NotFoundError if isinstance(error, AbsentError) else UnavailableError
    return kind(without_credentials(f"cannot get {subject}: {reason}; to check it, {remedy}"))


def _folder_in(place: OnDisk) -> Path:
    """A mirror may spell the folder of a repository with or without `.git`."""
    stem = str(place.path).removesuffix(".git")
    spellings = (
        [place.path]
        if place.path == place.mirror
        else [place.path, Path(stem), Path(f"{stem}.git")]
    )
    for folder in filter(Path.is_dir, spellings):
        return place.checked(folder)
    raise FetchError(f"the mirror {place.mirror} has no such repository")
