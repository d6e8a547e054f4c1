"""Collect a chart's files from a snapshot, and write a copy that helm can read."""

import hashlib
import posixpath
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from setonce._errors import InputError
from setonce._sources.discovery.declared import Toolbox
from setonce._sources.discovery.fields import maps_at, text_at
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE
from setonce._sources.render.downloads import unpacked
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.release import (
    ChartInstall,
    ChartOutput,
    KnownCluster,
    render_template,
)
from setonce._sources.trees.snapshot import Blob, Snapshot, folder_snapshot, joined, write_files

VALUES_FILE = "values.yaml"
_DEEPEST = 10


def chart_files(files: Snapshot, path: str, depth: int = 0) -> dict[str, Blob]:
    """Return the files of the chart at a path, with its file:// dependencies under charts/."""
    files.require_whole(path)
    if path in files.files and path.endswith(CHART_ARCHIVE):
        return dict(unpacked(files.files[path]).files)
    found = {each[len(path) :].lstrip("/"): files.files[each] for each in files.under(path)}
    if CHART_FILE not in found:
        raise InputError(f"there is no chart at {path or '.'}")
    for name, folder in local_dependencies(files, path).items():
        if folder is None or depth > _DEEPEST:
            problem = f"its dependency {name} is outside the repository, or depends on itself"
            raise InputError(problem, found[CHART_FILE].name)
        is_there = any(each.startswith((f"charts/{name}/", f"charts/{name}-")) for each in found)
        if not is_there:
            inner = chart_files(files, folder, depth + 1)
            found |= {f"charts/{name}/{each}": blob for each, blob in inner.items()}
    return found


def local_dependencies(files: Snapshot, path: str) -> dict[str, str | None]:
    """Map the name of each file:// dependency to its folder, or None if that leaves the tree."""
    listing = (files.files.get(posixpath.join(path, n)) for n in (CHART_FILE, "requirements.yaml"))
    return {
        posixpath.basename(text_at(entry, "name")).lstrip("."): joined(path, url[len("file://") :])
        for blob in filter(None, listing)
        for document in blob.readable_documents
        for entry in maps_at(document.value, "dependencies")
        if (url := text_at(entry, "repository")).startswith("file://")
    }


def needs_downloads(chart: Mapping[str, Blob]) -> bool:
    documents = chart[CHART_FILE].readable_documents
    urls = (text_at(d, "repository") for it in documents for d in maps_at(it.value, "dependencies"))
    return any(url and not url.startswith("file://") for url in urls)


def copy_of(chart: Mapping[str, Blob], source: Snapshot, tools: Toolbox) -> Chart:
    """Write the chart into a temporary folder, and download its missing dependencies."""
    folder = Path(tempfile.mkdtemp(dir=tools.scratch), "chart")
    source.read_ahead(chart.values())
    write_files(chart, folder)
    for path in sorted(chart, key=len, reverse=True):
        if posixpath.basename(path) == CHART_FILE and path.split("/")[0] in ("charts", CHART_FILE):
            tools.downloads.fetcher.supply_dependencies((folder / path).parent)
    return Chart(folder, posixpath.dirname(chart[CHART_FILE].name) or ".")


def templated(
    source: Snapshot, path: str, cluster: KnownCluster, tools: Toolbox, **settings: Any
) -> ChartOutput:
    """Run `helm template`, or reuse an identical run. `settings` are fields of a ChartInstall."""
    chart = chart_files(source, path)
    files = sorted((name, blob.name, blob.digest) for name, blob in chart.items())
    served = cluster.version, cluster.api_versions, sorted(crd.name for crd in cluster.crds)
    key = hashlib.sha256(repr((files, served, settings)).encode(errors="replace")).hexdigest()
    if key not in tools.templated:
        install = ChartInstall(chart=copy_of(chart, source, tools), **settings)
        tools.templated[key] = render_template(install, cluster, tools.config, tools.reader)
    return tools.templated[key]


def defines_group(chart: Chart, group: str) -> bool:
    """Tell whether a chart or one of its subcharts may contain a CRD in an API group."""
    return _defines(folder_snapshot(chart.path, chart.name).files, group.encode(), 0)


def _defines(files: Mapping[str, Blob], group: bytes, depth: int) -> bool:
    return any(
        _defines(unpacked(blob).files, group, depth + 1)
        if path.endswith(CHART_ARCHIVE) and depth < _DEEPEST
        else b"CustomResourceDefinition" in blob.content and group in blob.content
        for path, blob in files.items()
    )
