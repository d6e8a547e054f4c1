"""Find the files of a snapshot that a kustomization is built from, without running kustomize."""

import posixpath
from collections.abc import Iterator, Mapping

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import Json, Object
from setonce._sources.files import KUSTOMIZATION_FILES
from setonce._sources.layout import is_remote, placed_references
from setonce._sources.trees.snapshot import Blob, Snapshot, blob_of, joined
from setonce._sources.units import UnavailableError

_PLUGIN_FIELDS = ("transformers", "generators", "validators")
_NAME_FILES = {"path", "paths", "files", "envs", "env", "targetfilepath", "valuesfile"}
# Kustomize ignores the case of keys. These are the keys that can refer to another folder.
_SPELLINGS = {
    key.casefold(): key
    for key in ("resources", "bases", "components", "helmCharts", "helmGlobals", *_PLUGIN_FIELDS)
}


class KustomizeInputs(msgspec.Struct):
    files: dict[str, Blob] = {}
    """The input files by path, with overlays before their bases."""
    kustomizations: dict[str, Object] = {}
    """The settings of each kustomization, by its folder."""
    is_remote: bool = False
    """Whether it also needs something that must be downloaded."""
    missing: list[tuple[Blob, FieldPath, str]] = []
    """The kustomization, the field and the path of each reference that leads nowhere."""
    error: InputError | None = None
    """The reason why it cannot be built, if that is already clear."""


def kustomization_path(files: Snapshot, folder: str) -> str | None:
    paths = (posixpath.join(folder, name) for name in KUSTOMIZATION_FILES)
    return next((path for path in paths if path in files.files), None)


def settings_of(kustomization: Blob) -> Object:
    settings = kustomization.value or {}
    if not isinstance(settings, dict):
        raise InputError("a kustomization must be a map", kustomization.name, 1)
    return {_SPELLINGS.get(key.casefold()) or key: value for key, value in settings.items()}


def inputs_of(files: Snapshot, folder: str, settings: Object | None = None) -> KustomizeInputs:
    """Return the inputs of the kustomization in a folder.

    `settings`, if given, replace the folder's own. Missing files are left for kustomize to report.
    """
    inputs, waiting = KustomizeInputs(), [folder]
    for current in waiting:
        if current in inputs.kustomizations:
            continue
        own = kustomization_path(files, current)
        if own:
            inputs.files[own] = files.files[own]
        try:
            if current == folder and settings is not None:
                inputs.kustomizations[current] = settings
            elif own:
                inputs.kustomizations[current] = settings_of(files.files[own])
            else:
                continue
            waiting += _add_references(inputs, files, current)
        except InputError as error:
            inputs.error = inputs.error or error
    return inputs


def _add_references(inputs: KustomizeInputs, files: Snapshot, folder: str) -> Iterator[str]:
    """Add the files that one kustomization refers to, and yield the folders."""
    settings = inputs.kustomizations[folder]
    for field, reference in placed_references(settings):
        path = joined(folder, reference)
        if path is not None and path in files.files:
            inputs.files[path] = files.files[path]
            if field[0] in _PLUGIN_FIELDS:
                inputs.files |= _files_named(files, folder, files.files[path])
        elif path is not None and files.is_folder(path):
            yield path
        elif is_remote(reference):
            inputs.is_remote = True
        elif path is not None:
            files.require_whole(path)
            if own := kustomization_path(files, folder):
                inputs.missing.append((files.files[own], field, path))
    for text in (text for key in _PLUGIN_FIELDS for _, text in values_at(settings, (key, EACH))):
        inline = blob_of(folder, str(text).encode(errors="replace"))
        inputs.files |= _files_named(files, folder, inline)
    for _, chart in values_at(settings, ("helmCharts", EACH)):
        inputs.is_remote |= bool(value_at(chart, ("repo",), None))
        if (path := chart_folder(folder, settings, chart)) is not None:
            inputs.files |= {each: files.files[each] for each in files.under(path)}


def chart_folder(folder: str, settings: Object, chart: Json) -> str | None:
    """Return where kustomize looks for one of its `helmCharts`, or None if it leaves the tree."""
    name, version, repo = (value_at(chart, (key,), "") for key in ("name", "version", "repo"))
    home = value_at(settings, ("helmGlobals", "chartHome"), None) or "charts"
    versioned = f"{name}-{version}/" if version and repo else ""
    return joined(folder, f"{home}/{versioned}{name}") or None


def _files_named(files: Snapshot, folder: str, plugin: Blob) -> Mapping[str, Blob]:
    """Return the files that a transformer's config refers to. Each uses different keys for that."""
    texts = [
        text.rpartition("=")[2] if "files" in keys else text
        for document in plugin.readable_documents
        for path, text in leaves(document.value)
        if isinstance(text, str) and _NAME_FILES & (keys := {str(key).casefold() for key in path})
    ]
    if any(map(is_remote, texts)):
        raise UnavailableError("a transformer or generator refers to a remote file", plugin.name)
    paths = filter(None, (joined(folder, text) for text in texts))
    return {path: files.files[path] for path in paths if path in files.files}


def leaves(value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    if not isinstance(value, dict | list):
        yield path, value
        return
    for step, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(child, (*path, step))
