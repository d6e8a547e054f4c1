"""Work out which of a chart's dependencies must be downloaded, and at which version."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from setonce._fields.values import Object, to_json
from setonce._sources.fetch.addresses import FetchError, lies_in
from setonce._sources.fetch.versions import best_match, is_exact
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE
from setonce._sources.layout import dependencies_in

_MARK = "setonce lacks this chart: "


def missing_dependencies(chart: Path) -> Iterator[Object]:
    """Yield the remote dependencies that are missing from `charts/`, at their locked versions.

    A locked version outside the range in Chart.yaml is out of date, and is ignored.
    """
    locked = dependencies_in(chart, "Chart.lock", "requirements.lock")
    for dependency in dependencies_in(chart, CHART_FILE, "requirements.yaml"):
        name, repository = dependency.get("name"), str(dependency.get("repository") or "")
        if not name or not repository or repository.startswith("file://"):
            continue
        wanted = str(dependency.get("version") or "")
        pins = [str(entry.get("version")) for entry in locked if entry.get("name") == name]
        version = _match(wanted, pins) or wanted
        if not _is_vendored(chart / "charts", Path(str(name)).name, version):
            yield {**dependency, "version": version}


def put_placeholder(chart: Path, dependency: Object, reason: str) -> bool:
    """Write a placeholder chart for an unavailable dependency, if the dependency is optional.

    Optional dependencies are often disabled, and Helm decides whether this one is. If it is
    enabled, the placeholder fails the render and gives the reason.
    """
    name, version = Path(str(dependency["name"])).name, dependency["version"]
    folder = chart / "charts" / f"{name}-{version}"
    is_optional = dependency.get("condition") or dependency.get("tags")
    if not (is_optional and is_exact(version) and lies_in(folder, chart)):
        return False
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    about = {"apiVersion": "v2", "name": name, "version": version}
    (folder / CHART_FILE).write_text(to_json(about), encoding="utf-8")
    (folder / "templates/fail.yaml").write_text(f'{{{{ fail "{_MARK}{reason.encode().hex()}" }}}}')
    return True


def why_unavailable(message: str) -> str | None:
    """Return the reason from a placeholder chart, if helm's error message comes from one."""
    found = re.search(f"{_MARK}((?:[0-9a-f]{{2}})+)", message)
    return bytes.fromhex(found[1]).decode(errors="replace") if found else None


def _is_vendored(folder: Path, name: str, version: str) -> bool:
    archives = folder.glob(f"{glob.escape(name)}-*{CHART_ARCHIVE}")
    versions = [file.name[len(name) + 1 : -len(CHART_ARCHIVE)] for file in archives]
    return (folder / name).is_dir() or _match(version, list(filter(is_exact, versions))) is not None


def _match(wanted: str, versions: list[str]) -> str | None:
    try:
        return best_match(wanted, versions)
    except FetchError:  # the download reports the invalid range later
        return None
