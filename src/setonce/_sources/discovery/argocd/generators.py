"""Compute the sets of parameters that an ApplicationSet's generators produce."""

import posixpath
import re
from collections.abc import Iterator

import msgspec

from setonce._apiserver.admission.declarations import Selector
from setonce._apiserver.admission.selectors import selects
from setonce._errors import InputError
from setonce._fields.values import Object, to_json
from setonce._sources.discovery.argocd.repositories import git_files
from setonce._sources.discovery.argocd.settings import (
    LOCAL_NAME,
    LOCAL_SERVER,
    ArgoCluster,
    clusters_in,
)
from setonce._sources.discovery.argocd.templates import TemplateSyntax
from setonce._sources.discovery.declared import SiteView
from setonce._sources.discovery.fields import (
    as_text,
    is_on,
    map_at,
    maps_at,
    merged,
    text_at,
    texts_at,
)
from setonce._sources.discovery.globs import glob_pattern
from setonce._sources.render.kustomize.inputs import leaves
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, from_root
from setonce._sources.units import UnavailableError

_MOST_SETS = 20_000
_ONLY_THE_LOCAL_CLUSTER = (
    "an ApplicationSet has a cluster generator, but the files have no cluster Secret, so only "
    "the cluster that Argo CD runs in is checked"
)


class Generators:
    def __init__(self, site: SiteView, syntax: TemplateSyntax) -> None:
        self.files: dict[str, Blob] = {}
        """The files that the parameters were read from."""
        self.notes: list[str] = []
        self._site = site
        self._syntax = syntax

    def parameters(self, generator: Object) -> list[Object]:
        kind = kind_of(generator)
        known = {
            "list": self._list,
            "git": self._git,
            "clusters": self._clusters,
            "matrix": self._matrix,
            "merge": self._merge,
        }
        if kind not in known:
            raise UnavailableError(
                f"its {kind or 'empty'} generator needs a service that setonce does not query"
            )
        found = []
        for parameters in known[kind](map_at(generator, kind)):
            if _selects(map_at(generator, "selector"), _flat(parameters)):
                found.append(parameters)
            if len(found) > _MOST_SETS:
                raise UnavailableError(
                    f"it generates more than the limit of {_MOST_SETS:,} Applications"
                )
        return found

    def _shaped(self, parameters: Object) -> Object:
        """Flatten nested maps into dotted keys, unless the template is a Go template."""
        return parameters if self._syntax.is_go else dict(_flat(parameters))

    def _list(self, spec: Object) -> Iterator[Object]:
        written = blob_of("elementsYaml", text_at(spec, "elementsYaml").encode()).value
        yield from map(self._shaped, [*maps_at(spec, "elements"), *maps_at(written)])

    def _git(self, spec: Object) -> Iterator[Object]:
        entries = maps_at(spec, "directories") or maps_at(spec, "files")
        first = from_root(text_at(entries[0], "path")) if entries else ""
        wanted = posixpath.dirname(re.split(r"[*?\[]", first)[0])
        files = git_files(self._site, text_at(spec, "repoURL"), text_at(spec, "revision"), wanted)
        files.require_whole(wanted)
        found = self._folders if maps_at(spec, "directories") else self._files
        yield from self._with_values(spec, list(found(files, spec)))

    def _folders(self, files: Snapshot, spec: Object) -> Iterator[Object]:
        folders = {
            "/".join(parts[:depth])
            for parts in {tuple(path.split("/")[:-1]) for path in files.files}
            for depth in range(1, len(parts) + 1)
            if not any(part.startswith(".") for part in parts[:depth])
        }
        for folder in _matching(sorted(folders), maps_at(spec, "directories"), deep=False):
            yield self._of_path(folder, spec)

    def _files(self, files: Snapshot, spec: Object) -> Iterator[Object]:
        for path in _matching(files.under(""), maps_at(spec, "files"), deep=True):
            blob = self.files[path] = files.files[path]
            about = self._of_path(posixpath.dirname(path) or ".", spec, posixpath.basename(path))
            for item in (
                maps_at(blob.value) if isinstance(blob.value, list) else [map_at(blob.value)]
            ):
                yield self._shaped(item) | about

    def _of_path(self, folder: str, spec: Object, file: str = "") -> Object:
        names = {"basename": posixpath.basename(folder)} | ({"filename": file} if file else {})
        names |= {f"{key}Normalized": _normalised(name) for key, name in names.items()}
        prefix, segments = text_at(spec, "pathParamPrefix"), folder.split("/")
        if self._syntax.is_go:
            path = {"path": {"path": folder, "segments": segments, **names}}
            return {prefix: path} if prefix else path
        key = f"{prefix}.path" if prefix else "path"
        numbered = {f"{key}[{number}]": segment for number, segment in enumerate(segments)}
        return {key: folder, **numbered, **{f"{key}.{k}": name for k, name in names.items()}}

    def _clusters(self, spec: Object) -> Iterator[Object]:
        clusters, selector = clusters_in(self._site.checkout), map_at(spec, "selector")
        has_selector = any(selector.values())
        if is_on(spec, "flatList"):
            raise UnavailableError("setonce does not support flatList in a cluster generator")
        if has_selector and not clusters:
            raise UnavailableError("its cluster generator needs the cluster Secrets in the files")
        if not clusters:
            self.notes.append(_ONLY_THE_LOCAL_CLUSTER)
        if not has_selector and all(cluster.server != LOCAL_SERVER for cluster in clusters):
            clusters = [ArgoCluster(LOCAL_NAME, LOCAL_SERVER), *clusters]
        self.files |= {cluster.file.name: cluster.file for cluster in clusters if cluster.file}
        found = [
            self._shaped(
                {"name": it.name, "nameNormalized": _normalised(it.name), "server": it.server}
                | {"project": it.project, "metadata": it.metadata}
            )
            for it in clusters
            if _selects(selector, map_at(it.metadata, "labels"))
        ]
        yield from self._with_values(spec, found)

    def _with_values(self, spec: Object, found: list[Object]) -> Iterator[Object]:
        values = self._syntax.render(map_at(spec, "values"), found)
        for parameters, own in zip(found, values, strict=True):
            yield parameters | (self._shaped({"values": own}) if own else {})

    def _matrix(self, spec: Object) -> Iterator[Object]:
        children = maps_at(spec, "generators")
        if len(children) != 2:
            raise InputError("a matrix generator takes exactly two generators")
        firsts, second = self.parameters(children[0]), children[1]
        kind = kind_of(second)
        # The second generator's `values` are rendered later, when its own parameters are known too.
        own_values = {"values": values} if (values := map_at(second, kind, "values")) else {}
        bare = second | {kind: {k: v for k, v in map_at(second, kind).items() if k != "values"}}
        seen: dict[str, list[Object]] = {}
        pairs = []
        for first, generator in zip(firsts, self._syntax.render(bare, firsts), strict=True):
            if (key := to_json(generator)) not in seen:
                seen[key] = self.parameters(generator)
            pairs += [merged(each, first) for each in seen[key]]
            if len(pairs) > _MOST_SETS:
                break
        for parameters, result in zip(pairs, self._with_values(own_values, pairs), strict=True):
            yield merged(result, parameters)

    def _merge(self, spec: Object) -> Iterator[Object]:
        keys = texts_at(spec, "mergeKeys")

        def key_of(parameters: Object) -> str:
            return to_json([_flat(parameters).get(key) for key in keys])

        results = [self.parameters(child) for child in maps_at(spec, "generators")]
        if len(results) < 2 or not keys:
            raise InputError("a merge generator takes mergeKeys and at least two generators")
        later = [{key_of(each): each for each in result} for result in results[1:]]
        for parameters in results[0]:
            key = key_of(parameters)
            for overrides in later:
                parameters = merged(parameters, overrides.get(key, {}))
            yield parameters


def kind_of(generator: Object) -> str:
    return next((key for key in generator if key != "selector"), "")


def _matching(paths: list[str], entries: list[Object], deep: bool) -> Iterator[str]:
    """Yield the paths that match an entry and no exclusion, in whatever order those are listed.

    With `deep`, as in the files generator, `*` also matches a slash.
    """
    patterns = [
        (glob_pattern(from_root(text_at(e, "path")), star=".*" if deep else "[^/]*", deep=deep), e)
        for e in entries
    ]
    for path in paths:
        matched = [entry for pattern, entry in patterns if pattern.fullmatch(path)]
        if matched and not any(is_on(entry, "exclude") for entry in matched):
            yield path


def _flat(parameters: Object) -> dict[str, str]:
    return {".".join(map(str, path)): as_text(leaf) for path, leaf in leaves(parameters)}


def _normalised(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def _selects(selector: Object, labels: dict[str, str]) -> bool:
    try:
        return bool(selects(msgspec.convert(selector, Selector), labels))
    except msgspec.ValidationError as error:
        raise InputError(f"a generator's selector is not valid: {error}") from None
