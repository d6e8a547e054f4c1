"""Find a chart in a mirror that is a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from setonce._sources.fetch.addresses import FetchError, OnDisk
from setonce._sources.fetch.archives import chart_id, refuse_outward_links
from setonce._sources.fetch.helm_repositories import INDEX_FILE, parse_index
from setonce._sources.fetch.versions import is_exact
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE


def charts_in(place: OnDisk, name: str) -> dict[str, Path]:
    """Return the archive or folder of each version. `place` is what the chart's URL maps to."""
    folders = [place.path] if place.path == place.mirror else [place.path, place.path.parent]
    found: dict[str, Path] = {}
    for folder in filter(Path.is_dir, map(place.checked, folders)):
        for version, path in _versions_in(folder, name, place):
            found.setdefault(version, path)
    if not found:
        raise FetchError(f"the mirror {place.mirror} has no such chart")
    return found


def usable(chart: Path, place: OnDisk) -> Path:
    chart = place.checked(chart)
    refuse_outward_links(chart, place.mirror)
    return chart


def _versions_in(folder: Path, name: str, place: OnDisk) -> Iterator[tuple[str, Path]]:
    for path in folder, *sorted(folder.iterdir()):
        version = path.name.removeprefix(f"{name}-").removesuffix(CHART_ARCHIVE)
        if path.name == f"{name}-{version}{CHART_ARCHIVE}" and is_exact(version.replace("_", "+")):
            yield version.replace("_", "+"), path
        elif os.path.isfile(path / CHART_FILE):  # noqa: PTH113 - never raises
            content = place.checked(path / CHART_FILE).read_bytes()
            is_named = path == place.checked(place.path)
            if is_named or (name.encode() in content and chart_id(content).name == name):
                yield chart_id(content).version, path
    if (folder / INDEX_FILE).is_file():
        index = parse_index(place.checked(folder / INDEX_FILE).read_bytes())
        for entry in index.get(name, {}).values():
            # A copied index may still refer to its archives by their original URLs.
            file = folder / (entry.url.rpartition("/")[2] if "://" in entry.url else entry.url)
            if os.path.isfile(file):  # noqa: PTH113 - never raises
                yield entry.version, file
