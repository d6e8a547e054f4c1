"""Decide which folders under a path are built by a tool, and which files are read directly."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import EACH, FieldPath, parse_path, value_at, values_at
from setonce._fields.values import Json
from setonce._sources.files import CHART_ARCHIVE, CHART_FILE, KUSTOMIZATION_FILES
from setonce._sources.trees.disk import Tree, TreeGap
from setonce._system.text import read_text
from setonce._yaml.documents import Document, split_documents

_KUSTOMIZE_PATHS = [
    parse_path(field)
    for field in """
        patches[*].path patchesStrategicMerge[*] patchesJson6902[*].path replacements[*].path
        transformers[*] generators[*] validators[*] components[*] resources[*] bases[*]
        crds[*] configurations[*] openapi.path
        configMapGenerator[*].files[*] configMapGenerator[*].envs[*] configMapGenerator[*].env
        secretGenerator[*].files[*] secretGenerator[*].envs[*] secretGenerator[*].env
        helmGlobals.chartHome helmCharts[*].valuesFile helmCharts[*].additionalValuesFiles[*]
    """.split()  # noqa: SIM905 - a table
]
_CHART_HOME = "helmGlobals", "chartHome"
_GENERATORS = ("configMapGenerator", "secretGenerator")
# The settings of a plugin, and a chart, can lead to any file in the kustomization's folder.
_OPEN_ENDED = frozenset(["transformers", "generators", "validators", "helmcharts"])


class Buildable(msgspec.Struct, frozen=True):
    """A kustomization or a chart."""

    tool: Literal["kustomize", "helm"]
    path: Path
    uses: list[Path] = []
    """The real paths of all its inputs, the outermost first."""
    stands_alone: bool = True
    """False for a component or a library chart."""
    remote: list[str] = []
    """The addresses that kustomize would download from."""
    gaps: list[TreeGap] = []
    ignored: list[str] = []
    """The paths that it names, but that are in no commit because git ignores them."""

    @property
    def errors(self) -> list[InputError]:
        """List the reasons why it cannot be built that are clear without running its tool."""
        problem = "a kustomization names it, but git ignores it, so it is in no commit"
        return [*(it.error for it in self.gaps), *(InputError(problem, it) for it in self.ignored)]


class Layout(msgspec.Struct, frozen=True):
    targets: list[Buildable]
    bases: list[Path] = []
    plain_files: list[Path] = []
    unbuilt: list[Path] = []
    """Kustomizations and charts below the one that was named, which it does not use."""


def lay_out(root: Path, files: list[Path], tree: Tree) -> Layout:
    """Sort `files`, which are all under `root`, into what is built and what is read directly."""
    if root.name.endswith(CHART_ARCHIVE) and not root.is_dir():
        return Layout([Buildable("helm", root, gaps=tree.gaps_at(root))])
    charts = {file.parent for file in files if file.name == CHART_FILE}
    overlays = {file.parent for file in files if file.name in KUSTOMIZATION_FILES}
    found = [
        _kustomization(folder, tree) if folder in overlays else _chart(folder, tree)
        for folder in sorted(overlays | charts)
        if (charts - overlays).isdisjoint(folder.parents)
    ]
    used = {path for target in found for path in target.uses}
    free = [t for t in found if t.stands_alone and not _lies_in(real(t.path), t.tool, used)]
    if found and found[0].path == root:
        return Layout(found[:1], unbuilt=[t.path for t in free if t.path != root])
    folders = {target.path for target in found}
    # If each one is used by another, they form a cycle, and kustomize should report that.
    free = free or [target for target in found if real(target.path) in target.uses]
    return Layout(
        free,
        bases=sorted(folders - {target.path for target in free}),
        plain_files=[f for f in files if folders.isdisjoint(f.parents) and real(f) not in used],
    )


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def kustomization_in(folder: Path) -> Path | None:
    files = (folder / name for name in KUSTOMIZATION_FILES)
    return next((file for file in files if os.path.isfile(file)), None)  # noqa: PTH113 - never raises


def documents_in(file: Path, name: str = "") -> list[Document]:
    """Parse a file. Return nothing if it is unreadable, since its own tool explains that better."""
    with contextlib.suppress(InputError):
        if os.path.isfile(file):  # noqa: PTH113 - never raises
            return split_documents(read_text(file), name)
    return []


def settings_in(file: Path) -> Json:
    return next((document.value for document in documents_in(file)), None)


def dependencies_in(chart: Path, *names: str) -> list[dict[str, Json]]:
    """Return the subcharts from the first of these files that lists any."""
    for name in names:
        listed = value_at(settings_in(chart / name), ("dependencies",))
        if isinstance(listed, list):
            return [dependency for dependency in listed if isinstance(dependency, dict)]
    return []


def local_dependency(chart: Path, dependency: dict[str, Json]) -> Path | None:
    scheme, _, path = str(dependency.get("repository")).partition("://")
    return _joined(chart, path) if scheme == "file" else None


def _lies_in(folder: Path, tool: str, used: set[Path]) -> bool:
    """Tell whether a folder is used. A kustomization names the folder that holds its charts."""
    return folder in used or (tool == "helm" and not used.isdisjoint(folder.parents[:2]))


def _chart(folder: Path, tree: Tree) -> Buildable:
    local = (local_dependency(folder, d) for d in dependencies_in(folder, CHART_FILE))
    uses = [real(path) for path in local if path and tree.may_read(path)]
    gaps = [gap for path in (folder, *uses) for gap in _fetched_whole(path, tree)]
    is_library = value_at(settings_in(folder / CHART_FILE), ("type",)) == "library"
    return Buildable("helm", folder, uses, not is_library, gaps=gaps)


def _kustomization(folder: Path, tree: Tree) -> Buildable:
    uses: dict[Path, None] = {}
    waiting = [folder]
    remote: list[str] = []
    gaps: list[TreeGap] = []
    ignored: list[str] = []
    for current in waiting:
        file = kustomization_in(current)
        gaps += _fetched_whole(file or current, tree)
        settings = settings_in(file) if file else None
        remote += [str(repo) for _, repo in values_at(settings, ("helmCharts", EACH, "repo"))]
        _fetch_named(current, settings, tree)
        for reference in references_in(settings):
            path = _joined(current, reference)
            if not tree.may_read(path):
                continue
            tree.fetch_files(path / name for name in KUSTOMIZATION_FILES)
            if not kustomization_in(path):
                gaps += _fetched_whole(path, tree)
            if is_remote(reference) and not os.path.lexists(path):
                remote.append(reference)
            if not os.path.exists(path):  # noqa: PTH110 - never raises
                is_chart_home = reference in ("charts", value_at(settings, _CHART_HOME))
                if not (is_chart_home or tree.is_confined) and tree.is_ignored(path):
                    ignored.append(tree.name(path))
            elif real(path) not in uses:
                uses[real(path)] = None
                waiting += [path] if kustomization_in(path) else []
    settings = settings_in(kustomization_in(folder) or folder)
    stands_alone = value_at(settings, ("kind",)) != "Component"
    gaps = [*{gap.path: gap for gap in gaps}.values()]
    return Buildable("kustomize", folder, list(uses), stands_alone, remote, gaps, ignored)


def _fetched_whole(path: Path, tree: Tree) -> list[TreeGap]:
    """Fetch everything at a path, and return the parts that cannot be read."""
    tree.fetch(path)
    return tree.gaps_at(path)


def _fetch_named(folder: Path, settings: Json, tree: Tree) -> None:
    """Fetch what a kustomization may read in its folder, which can hold a whole project."""
    keys = [str(key) for key in settings] if isinstance(settings, dict) else []
    # Kustomize accepts a key in any case, and we know only the usual spelling.
    if any(key.casefold() in _OPEN_ENDED or key[:1].isupper() for key in keys):
        tree.fetch(folder)
    top = real(folder)
    tree.fetch_files(top / text.split("=", 1)[-1] for text in _texts_in(settings))
    for field, reference in placed_references(settings):
        # Secrets are often kept out of git, and then the same file serves both revisions.
        if field[0] in _GENERATORS:
            tree.borrow(_joined(folder, reference))


def _texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(child)
    elif isinstance(value, str) and value.isprintable():
        yield value


def references_in(kustomization: Json) -> Iterator[str]:
    """Yield each path and address that a kustomization names, as it is written."""
    if value_at(kustomization, ("helmCharts",)):
        yield "charts"
    yield from (reference for _, reference in placed_references(kustomization))


def placed_references(kustomization: Json) -> Iterator[tuple[FieldPath, str]]:
    for field in _KUSTOMIZE_PATHS:
        if isinstance(kustomization, dict) and field[0] in kustomization:
            for path, text in values_at(kustomization, field):
                # Some of these fields also take a whole document in place of a path.
                if isinstance(text, str) and text.isprintable():
                    yield path, text.split("=", 1)[-1] if "files" in field else text


def is_remote(reference: str) -> bool:
    """Tell whether kustomize treats a reference as a remote address, if no such path exists."""
    return bool(re.match(r"(?i)[a-z:+]+://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/]", reference))


def _joined(folder: Path, reference: str) -> Path:
    return Path(os.path.normpath(real(folder) / reference.replace("\0", "")))
