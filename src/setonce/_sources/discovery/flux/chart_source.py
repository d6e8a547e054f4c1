"""Find the chart of a HelmRelease, and prepare it as source-controller does."""

import hashlib
import posixpath
from functools import cached_property, partial

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Json, Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.charts import VALUES_FILE, chart_files
from setonce._sources.discovery.declared import ObjectName, SiteView, UnitInputs
from setonce._sources.discovery.fields import is_on, map_at, merged, text_at, texts_at
from setonce._sources.discovery.flux.sources import FluxSources, NeedsFetchingError, named_by
from setonce._sources.files import CHART_FILE
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, from_root
from setonce._sources.units import UnavailableError
from setonce._yaml.writing import to_yaml

_HOLD_FILES = ("GitRepository", "Bucket", "ExternalArtifact")
_SUFFIX_DIGITS = 12


class PreparedChart(msgspec.Struct, frozen=True):
    files: dict[str, Blob]
    source: Snapshot

    @property
    def metadata(self) -> Object:
        return map_at(self.files[CHART_FILE].value)

    @property
    def release(self) -> tuple[str, str]:
        """The name and version, which Flux compares to decide whether the chart has changed."""
        return text_at(self.metadata, "name"), text_at(self.metadata, "version")

    @property
    def defaults(self) -> Object:
        return map_at(self.files[VALUES_FILE].value) if VALUES_FILE in self.files else {}

    def with_file(self, path: str, value: Json) -> "PreparedChart":
        name = posixpath.join(posixpath.dirname(self.files[CHART_FILE].name), path)
        return PreparedChart(
            self.files | {path: blob_of(name, to_yaml(value).encode())}, self.source
        )


class ChartSource:
    def __init__(self, site: SiteView, release: Object, namespace: str) -> None:
        self._site = site
        self._release = release
        reference = map_at(release, "chartRef")
        self._named = named_by(reference, namespace) if reference else None
        self._namespace = self._named.namespace if self._named else namespace

    @property
    def _spec(self) -> Object:
        """The spec of its HelmChart, if it has one."""
        if self._named is None:
            return map_at(self._release, "chart", "spec")
        declared = self._site.known(self._named) if self._named.kind == "HelmChart" else None
        return map_at(declared.content, "spec") if declared else {}

    @property
    def _source(self) -> ObjectName:
        if self._named and not self._spec:
            return self._named
        return named_by(map_at(self._spec, "sourceRef"), self._namespace)

    @property
    def _values_files(self) -> list[str]:
        single = text_at(self._spec, "valuesFile")
        return [from_root(p) for p in (single, *texts_at(self._spec, "valuesFiles")) if p]

    def references(self) -> list[ObjectName]:
        return [*filter(None, [self._named]), self._source]

    def inputs(self) -> UnitInputs:
        if self._source.kind not in _HOLD_FILES:
            return UnitInputs(is_remote=True)
        try:
            files = self._files(fetch=False)
        except NeedsFetchingError:
            return UnitInputs(is_remote=True)
        values = {
            f"/{path}": files.files[path] for path in self._values_files if path in files.files
        }
        return UnitInputs(self._chart_in(files) | values)

    @cached_property
    def address(self) -> Json:
        """Everything that selects the chart, so that revisions compare without a download."""
        source = self._site.find(self._source)
        keys = "chart", "version", "valuesFile", "valuesFiles", "reconcileStrategy"
        where = [map_at(source.content, "spec").get(k) for k in ("url", "ref")] if source else None
        return [self._spec.get(key) for key in keys], where or self._source

    def prepared(self, generation: int) -> PreparedChart:
        """Return the chart as source-controller packages it.

        `generation` is the HelmChart's `metadata.generation`, which increases when its spec
        changes.
        """
        spec, suffixes = self._spec, []
        if self._source.kind in _HOLD_FILES:
            source = self._files(fetch=True)
            chart = PreparedChart(self._chart_in(source), source)
            if text_at(spec, "reconcileStrategy") == "Revision" or not spec:
                suffixes.append(self._revision(chart))
        else:
            source = self._download(self._declared())
            chart = PreparedChart(chart_files(source.with_links_followed, ""), source)
            if not spec:
                suffixes.append(self._revision(chart))
        if self._values_files:
            chart = chart.with_file(VALUES_FILE, self._values(source))
            suffixes.append(str(generation))
        if not suffixes:
            return chart
        version = f"{chart.release[1].partition('+')[0]}+{'.'.join(suffixes)}"
        return chart.with_file(CHART_FILE, chart.metadata | {"version": version})

    def _revision(self, chart: PreparedChart) -> str:
        """Return the source's short revision or, if that is unknown, a hash of the chart."""
        listing = sorted((path, blob.digest) for path, blob in chart.files.items())
        revision = chart.source.revision or hashlib.sha256(repr(listing).encode()).hexdigest()
        return revision[:_SUFFIX_DIGITS]

    def _files(self, fetch: bool) -> Snapshot:
        return FluxSources(self._site, self._path, fetch).files(self._source)

    @property
    def _path(self) -> str:
        return from_root(text_at(self._spec, "chart"))

    def _chart_in(self, files: Snapshot) -> dict[str, Blob]:
        if not files.exists(self._path) and self._site.known(self._source) is None:
            files.require_whole(self._path)
            raise self._undeclared()
        return chart_files(files, self._path)

    def _declared(self) -> Manifest:
        if source := self._site.find(self._source):
            return source
        raise self._undeclared()

    def _undeclared(self) -> UnavailableError:
        if not self._source.name:
            return UnavailableError("it does not specify a source for its chart")
        return UnavailableError(f"its chart comes from {self._source}, which is not in the files")

    def _download(self, source: Manifest) -> Snapshot:
        downloads, url = self._site.tools.downloads, text_at(source.content, "spec", "url")
        ref = partial(text_at, source.content, "spec", "ref")
        wanted = url, text_at(self._spec, "chart"), text_at(self._spec, "version")
        if any("${" in text for text in (*wanted, ref("tag"), ref("semver"))):
            raise UnavailableError(
                "its chart depends on a variable that is not in the files; set it under "
                "check.clusters in setonce.yaml"
            )
        if source.kind == "HelmRepository":
            return downloads.chart(*wanted)
        return downloads.artifact(
            url,
            tag=ref("tag"),
            digest=ref("digest"),
            semver=ref("semver"),
            semver_filter=ref("semverFilter"),
        )

    def _values(self, source: Snapshot) -> Json:
        values: Json = {}
        for path in self._values_files:
            if path in source.files:
                values = merged(values, source.files[path].value or {})
            elif not is_on(self._spec, "ignoreMissingValuesFiles"):
                raise InputError(f"the values file {path} does not exist in {self._source}")
        return values
