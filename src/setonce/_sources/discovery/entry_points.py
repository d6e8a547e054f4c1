"""Find where Flux or Argo CD starts to read a repository.

An entry point declares units, and no other unit renders it. We only know that after following the
other entry points, so the candidates are returned in rounds.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from setonce._fields.paths import EACH, parse_path, value_at, values_at
from setonce._fields.values import Json, Object
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.entry_folder import EntryForm, EntryPoint, GitOpsTool
from setonce._sources.discovery.fields import map_at, text_at
from setonce._sources.discovery.flux.operator import SyncedFolder, synced_folders
from setonce._sources.discovery.scanning import kinds_in
from setonce._sources.files import CHART_FILE, KUSTOMIZATION_FILES, MANIFEST_SUFFIXES
from setonce._sources.layout import placed_references
from setonce._sources.render.kustomize.inputs import inputs_of, kustomization_path
from setonce._sources.trees.snapshot import Blob, from_root, joined

_ARGO_KINDS = frozenset(["Application", "ApplicationSet"])
_ROOT_KINDS = _ARGO_KINDS | {"Kustomization"}
_BOOTSTRAP_FILE = "flux-system/gotk-sync.yaml"
_DEPLOYED_PATHS = [
    parse_path(f"spec.{field}")
    for field in ("path", "source.path", "sources[*].path", "generators[*].git.directories[*].path")
]


class Coverage(NamedTuple):
    """The files that some units read, and the folders that they deploy."""

    files: set[Blob]
    folders: set[str]


class EntrySearch:
    def __init__(self, checkout: Checkout, is_excluded: Callable[[str], bool]) -> None:
        self._checkout = checkout
        self._files = checkout.files
        self._is_excluded = is_excluded
        self._declaring = {
            path: blob
            for path, blob in checkout.mentioning(".toolkit.fluxcd.io/", "argoproj.io/")
            if not _ROOT_KINDS.isdisjoint(kinds_in(blob)) and self._is_eligible(path)
        }

    def declared(self, path: str) -> EntryPoint | None:
        """Return the entry point at a path that setonce.yaml names, if Flux or Argo CD has one."""
        if posixpath.join(path, CHART_FILE) in self._files.files:
            return next((each for each in self._charts() if each.path == path), None)
        is_built = kustomization_path(self._files, path) is not None
        paths = inputs_of(self._files, path).files if is_built else self._files.under(path)
        paths = [each for each in paths if each.endswith(MANIFEST_SUFFIXES)]
        kinds = frozenset[str]().union(*(kinds_in(self._files.files[each]) for each in paths))
        if kinds & {"Kustomization", "HelmRelease"}:
            return EntryPoint("flux", path, "bootstrap")
        declaring = [each for each in paths if each in self._declaring]
        form: EntryForm = "kustomization" if is_built else "files"
        return EntryPoint("argocd", path, form, declaring, paths) if kinds & _ARGO_KINDS else None

    def bootstrapped(self) -> list[EntryPoint]:
        """Return the folders that `flux bootstrap` or the Flux Operator tells Flux to apply."""
        found: list[SyncedFolder] = []
        for path, blob in self._checkout.manifests.items():
            if f"/{path}".endswith(f"/{_BOOTSTRAP_FILE}") and self._is_eligible(path):
                folder = from_root(path.removesuffix(_BOOTSTRAP_FILE))
                named = [from_root(text_at(it, "spec", "path")) for it in self._declarations(path)]
                found += [SyncedFolder(folder)] * (not named or folder in named)
            else:
                found += (it for it in synced_folders(blob, self._files) if self._is_eligible(path))
        return [
            EntryPoint("flux", path, "bootstrap", artifact_root=root)
            for path, root in dict(found).items()
            if self._files.is_folder(path) and self._is_eligible(path)
        ]

    def next_round(self, taken: Collection[EntryPoint], covered: Coverage) -> list[EntryPoint]:
        """Return the candidates that no unit deploys, except those that another one may deploy."""
        free = [it for it in self._guesses if it not in taken and not self.is_in(it, covered)]
        named_in: dict[str, set[str]] = {}
        for file in {file for entry in free for file in entry.declaring}:
            for path in self._paths_named(file):
                named_in.setdefault(path, set()).add(file)
        claims = [
            sum(not named_in.get(up, set()) <= {*entry.declaring} for up in _folders_up(entry.path))
            for entry in free
        ]
        fewest = min(claims, default=0)
        first = [entry for entry, count in zip(free, claims, strict=True) if count == fewest]
        return first[:1] if fewest else first

    def is_in(self, entry: EntryPoint, covered: Coverage) -> bool:
        """Tell whether units already read an entry point, or deploy a folder that contains it.

        If a file in a deployed folder is not read, it was left out on purpose.
        """
        is_built = entry.form == "kustomization"
        marks = [kustomization_path(self._files, entry.path) or ""] if is_built else entry.declaring
        is_read = any(self._files.files[path] in covered.files for path in marks)
        return is_read or not covered.folders.isdisjoint(_folders_up(entry.path))

    def names_declared(self, entry: EntryPoint) -> list[tuple[str, ...]]:
        return [
            (it["kind"], text_at(it, "metadata", "namespace"), text_at(it, "metadata", "name"))
            for path in entry.declaring
            for it in self._declarations(path)
        ]

    @cached_property
    def _guesses(self) -> list[EntryPoint]:
        built: dict[str, list[str]] = {}
        plain: dict[str, list[str]] = {}
        for path, blob in self._declaring.items():
            if self._chart_around(path) is not None or _is_a_template(blob):
                continue
            for top in self._tops(path):
                built.setdefault(top, []).append(path)
            is_broken = not self._declaring[path].readable_documents
            is_unused = path not in self._users and not self._is_commented_out(path)
            if is_unused and (is_broken or any(map(_is_whole, self._declarations(path)))):
                plain.setdefault(posixpath.dirname(path), []).append(path)
        found = [EntryPoint(self._tool(it), top, "kustomization", it) for top, it in built.items()]
        found += (entry for folder, it in plain.items() for entry in self._plain(folder, it))
        found += self._charts()
        return sorted((it for it in found if self._is_eligible(it.path)), key=lambda it: it.path)

    def _is_commented_out(self, path: str) -> bool:
        """Tell whether a kustomization in or above the file's folder lists it in a comment."""
        for folder in _folders_up(posixpath.dirname(path)):
            if listing := kustomization_path(self._files, folder):
                entry = re.escape(path[len(folder) :].lstrip("/"))
                line = rf"(?m)^[ \t]*#[ \t#]*-[ \t]+(?:\./)?{entry}(?!\S)"
                if re.search(line, self._files.files[listing].searchable):
                    return True
        return False

    def _plain(self, folder: str, declaring: list[str]) -> Iterator[EntryPoint]:
        """Yield one entry point for a folder, or one for each file if names are repeated.

        Files that declare units with the same name must be meant for different clusters.
        """
        beside = [
            path
            for path in self._files.under(folder)
            if posixpath.dirname(path) == folder
            and path.endswith(MANIFEST_SUFFIXES)
            and not _is_a_template(self._files.files[path])
            and not (path in self._declaring or path in self._users or self._is_excluded(path))
        ]
        whole = EntryPoint(self._tool(declaring), folder, "files", declaring, [*declaring, *beside])
        names = self.names_declared(whole)
        if len(set(names)) == len(names):
            yield whole
        else:
            yield from (
                EntryPoint(whole.tool, it, "files", [it], [it, *beside]) for it in declaring
            )

    def _charts(self) -> Iterator[EntryPoint]:
        charts: dict[str, list[str]] = {}
        listing = (p for p, b in self._checkout.mentioning("argocd-apps") if p.endswith(CHART_FILE))
        for path in (*self._declaring, *listing):
            if (chart := self._chart_around(path)) is not None:
                charts.setdefault(chart, []).append(path)
        return (EntryPoint(self._tool(it), chart, "chart", it) for chart, it in charts.items())

    def _chart_around(self, path: str) -> str | None:
        """Return the outermost chart that has the file as a template, subchart or settings."""
        for folder in reversed(list(_folders_up(posixpath.dirname(path)))):
            below = path[len(folder) :].lstrip("/")
            is_part = below.startswith(("templates/", "charts/", "values", CHART_FILE))
            if is_part and posixpath.join(folder, CHART_FILE) in self._files.files:
                return folder
        return None

    @cached_property
    def _users(self) -> Mapping[str, list[str]]:
        """Maps each file or folder to the folders of the kustomizations that refer to it."""
        users: dict[str, list[str]] = {}
        for path, blob in self._checkout.manifests.items():
            folder, name = posixpath.split(path)
            documents = blob.readable_documents[:1] if name in KUSTOMIZATION_FILES else ()
            for _, reference in (it for d in documents for it in placed_references(d.value)):
                if (used := joined(folder, reference)) is not None:
                    users.setdefault(used, []).append(folder)
        return users

    def _tops(self, path: str) -> Iterator[str]:
        """Yield the top-level kustomizations that include a file, directly or through bases."""
        waiting = list(dict.fromkeys(self._users.get(path, ())))
        for folder in waiting:
            waiting += {*self._users.get(folder, ())} - {*waiting}
            own = self._files.files[kustomization_path(self._files, folder) or ""]
            if folder not in self._users and text_at(own.value, "kind") != "Component":
                yield folder

    def _declarations(self, path: str) -> list[Object]:
        documents = self._declaring[path].readable_documents if path in self._declaring else []
        values = [it for d in documents for it in (d.value, *_items(d.value))]
        return [value for value in values if text_at(value, "kind") in _ROOT_KINDS]

    def _paths_named(self, file: str) -> Iterator[str]:
        """Yield the folders of this repository that the file's units may deploy."""
        for declaration in self._declarations(file):
            if text_at(declaration, "spec", "sourceRef", "kind") not in ("", "GitRepository"):
                continue
            for field in _DEPLOYED_PATHS:
                for at, path in values_at(declaration, field):
                    fixed, *rest = re.split(r"[*?\[$]", str(path))
                    folder = from_root(posixpath.dirname(fixed) if rest else fixed)
                    url = text_at(value_at(declaration, at[:-1]), "repoURL")
                    if not url or self._checkout.is_at(url, folder):
                        yield folder

    def _tool(self, declaring: list[str]) -> GitOpsTool:
        is_flux = any("Kustomization" in kinds_in(self._files.files[path]) for path in declaring)
        return "flux" if is_flux else "argocd"

    def _is_eligible(self, path: str) -> bool:
        is_hidden = any(part.startswith(".") for part in path.split("/")[:-1])
        return not is_hidden and not self._is_excluded(path)


def _items(value: Json) -> list[Json]:
    return [item for _, item in values_at(value, ("items", EACH))]


def _is_a_template(blob: Blob) -> bool:
    """Tell whether another tool must render the file before it is valid YAML."""
    return bool(re.search(r"\{\{|\{%", blob.searchable)) and not blob.readable_documents


def _is_whole(declaration: Object) -> bool:
    """Tell whether this is a complete declaration of a unit and not a patch for one."""
    spec = map_at(declaration, "spec")
    return not spec.keys().isdisjoint(["sourceRef", "destination", "generators"])


def _folders_up(path: str) -> Iterator[str]:
    while path:
        yield path
        path = posixpath.dirname(path)
    yield ""
