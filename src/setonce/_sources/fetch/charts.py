"""Get a chart from a mirror, the cache, a Helm repository or an OCI registry."""

import re
from collections.abc import Iterable

import msgspec

from setonce._cel.errors import EvaluationError
from setonce._cel.regexes import search
from setonce._config.config import Config
from setonce._sources.fetch.addresses import Address, FetchError, OnDisk, address_of
from setonce._sources.fetch.archives import packed_chart_id
from setonce._sources.fetch.chart_folders import charts_in, usable
from setonce._sources.fetch.helm_repositories import HelmRepositories, IndexEntry
from setonce._sources.fetch.mirrors import mirrored
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.registries import Registries
from setonce._sources.fetch.store import Downloaded, Fetched, Store
from setonce._sources.fetch.versions import best_match, is_exact
from setonce._sources.fetch.web import WEB_SCHEMES

_TAG = re.compile(r"\w[\w.+-]*", re.ASCII)
_DIGEST = re.compile(r"[a-z0-9]+:[0-9a-f]{32,}")
_REGISTRY_URL = re.compile(r"oci://[^/@]+(?:/\w[\w.-]*)+", re.ASCII)


class ChartRef(msgspec.Struct, frozen=True, kw_only=True):
    """Says which version of a chart to get. The first of digest, version and tag is used."""

    digest: str = ""
    version: str = ""
    """A version or a range."""
    filter: str = ""
    """A regular expression that limits the tags from which the range chooses."""
    tag: str = ""

    @property
    def text(self) -> str:
        return self.digest or self.version or self.tag


class Charts:
    def __init__(self, config: Config, network: Network, store: Store) -> None:
        self.repositories = HelmRepositories(network)
        self._registries = Registries(network)
        self._store = store
        self._config = config

    def get(self, location: str | OnDisk, name: str, ref: ChartRef) -> Fetched:
        """Get a chart. `location` is its URL, including its name, or its place in a mirror."""
        if isinstance(location, OnDisk):
            return _from_folder(location, name, ref)
        address = address_of(location, (*WEB_SCHEMES, "oci"))

        def download() -> Downloaded:
            if address.scheme == "oci":
                return self._from_registry(address, ref)
            return self._from_repository(location, name, ref)

        request = "chart", location, ref.text, ref.filter
        chart = self._store.kept(request) if is_exact(ref.text) else None
        if chart is None or self._was_republished(chart, address, name, ref):
            chart = self._store.get(request, bool(ref.digest), download)
        return Fetched(self._store.file(chart.content, "chart.tgz"), chart.revision, chart.digest)

    def _was_republished(self, kept: Downloaded, at: Address, name: str, ref: ChartRef) -> bool:
        """Tell whether the host now has different content for a cached version.

        That is rare, so the cached chart is used if the host cannot be asked.
        """
        try:
            if at.scheme == "oci":
                return self._registries.digest_of(at, ref.text.replace("+", "_")) != kept.digest
            entry = self.repositories.find(_repository_of(at.url, name), name, ref.text)
        except FetchError:
            return False
        return not entry.fits(kept.content)

    def _from_repository(self, location: str, name: str, ref: ChartRef) -> Downloaded:
        url = _repository_of(location, name)
        entry = self.repositories.find(url, name, _version_without_registry(ref))

        def download() -> Downloaded:
            content = self._archive(url, entry)
            if not (entry.url.startswith("oci://") or entry.fits(content)):
                raise FetchError("its digest does not match the one in the repository's index")
            return Downloaded(content, packed_chart_id(content).version)

        return self._store.get(("archive", url, entry.url, entry.digest), True, download)

    def _archive(self, repository: str, entry: IndexEntry) -> bytes:
        """Download an index entry. It may be on another host, which may have its own mirror."""
        place = mirrored(entry.url, self._config) if "://" in entry.url else entry.url
        if isinstance(place, OnDisk):
            return place.checked(place.path).read_bytes()
        if not place.startswith("oci://"):
            return self.repositories.download(repository, place)
        name, _, tag = place.rpartition(":")
        return self._from_registry(address_of(name, ("oci",)), ChartRef(tag=tag)).content

    def _from_registry(self, address: Address, ref: ChartRef) -> Downloaded:
        if not _REGISTRY_URL.fullmatch(address.url):
            raise FetchError("its URL is malformed")
        registries, digest, version = self._registries, ref.digest, ref.version
        if not digest and version and ref.filter:
            version = _choose(ref, (tag.replace("_", "+") for tag in registries.tags(address)))
        elif not digest and not version and ref.tag:
            if not _TAG.fullmatch(ref.tag):
                raise FetchError("its tag is malformed")
            if is_exact(ref.tag.replace("_", "+")):
                version = ref.tag.replace("_", "+")
            else:
                digest = registries.digest_of(address, ref.tag)
        if digest and not _DIGEST.fullmatch(digest):
            raise FetchError("its digest is malformed")
        content, digest = registries.pull(address, version="" if digest else version, digest=digest)
        return Downloaded(content, packed_chart_id(content).version, digest)


def _repository_of(location: str, name: str) -> str:
    stem, mark, query = location.partition("?")
    return stem.removesuffix(f"/{name}") + mark + query


def _from_folder(place: OnDisk, name: str, ref: ChartRef) -> Fetched:
    charts = charts_in(place, name)
    version = _choose(msgspec.structs.replace(ref, version=_version_without_registry(ref)), charts)
    path = usable(charts[version], place)
    if path.is_file():
        packed_chart_id(path.read_bytes())  # enforces the size limits
    return Fetched(path, version, ref.digest)


def _version_without_registry(ref: ChartRef) -> str:
    """Return the version to look for outside a registry.

    Only a registry can look up a digest, or a tag that is not a version.
    """
    version = ref.version or ref.tag.replace("_", "+")
    if ref.digest and not is_exact(version):
        raise FetchError("only a registry can find a chart by its digest, and no tag is given")
    return "" if version == "latest" else version


def _choose(ref: ChartRef, versions: Iterable[str]) -> str:
    try:
        kept = [version for version in versions if not ref.filter or search(ref.filter, version)]
    except EvaluationError:
        raise FetchError("its semverFilter is not a regular expression") from None
    if (chosen := best_match(ref.version, kept)) is None:
        raise FetchError("there is no such version")
    return chosen
