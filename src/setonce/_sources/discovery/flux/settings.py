"""Make the kustomization that Flux builds: the folder's or a generated one, plus Flux's fields."""

import posixpath
from collections.abc import Iterator

from setonce._fields.values import Json, Object, to_json
from setonce._sources.discovery.fields import is_on, list_at, maps_at, text_at, texts_at
from setonce._sources.render.kustomize.inputs import kustomization_path, settings_of
from setonce._sources.trees.snapshot import Snapshot, joined

_REPLACED = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}


def kustomization_for(files: Snapshot, folder: str, spec: Object, merges_images: bool) -> Object:
    own = kustomization_path(files, folder)
    settings = settings_of(files.files[own]) if own else {"resources": [*_listed(files, folder)]}
    settings |= {key: text for field, key in _REPLACED.items() if (text := text_at(spec, field))}
    components = [
        component
        for component in texts_at(spec, "components")
        if not is_on(spec, "ignoreMissingComponents")
        or files.exists(joined(folder, component) or "")
    ]
    if merges_images:
        spec = spec | {"images": [_over_its_own(it, settings) for it in maps_at(spec, "images")]}
    return with_patches(appended(settings, "components", components), spec)


def _over_its_own(image: Object, settings: Object) -> Object:
    """Merge an image override into the kustomization's. Tag and digest are replaced together."""
    own = next(
        (it for it in maps_at(settings, "images") if it.get("name") == image.get("name")), {}
    )
    kept = _only(own, "newName") if image.get("newTag") or image.get("digest") else own
    return kept | {key: value for key, value in image.items() if value}


def with_patches(settings: Object, spec: Object) -> Object:
    """Add the patches and images of a Kustomization or a post-renderer."""
    patches = [_only(patch, "patch", "target") for patch in maps_at(spec, "patches")]
    by_json = [
        _only(patch, "target") | {"patch": to_json(patch.get("patch"))}
        for patch in maps_at(spec, "patchesJson6902")
    ]
    by_merge = [to_json(patch) for patch in maps_at(spec, "patchesStrategicMerge")]
    settings = appended(settings, "patches", patches)
    settings = appended(settings, "patchesJson6902", by_json)
    settings = appended(settings, "patchesStrategicMerge", by_merge)
    for image in maps_at(spec, "images"):
        keys = "name", "newName", "newTag", "digest"
        settings = with_named(settings, "images", {k: v for k in keys if (v := text_at(image, k))})
    # Kustomize rejects a file with no keys, but Flux treats it as a unit with no objects.
    return {**settings, "resources": settings.get("resources") or []}


def appended(settings: Object, key: str, items: list[Json]) -> Object:
    return settings | {key: [*list_at(settings, key), *items]} if items else settings


def with_named(settings: Object, key: str, entry: Object) -> Object:
    """Add an entry to a list, or replace the entry that has the same name."""
    entries = maps_at(settings, key)
    if all(each.get("name") != entry.get("name") for each in entries):
        return appended(settings, key, [entry])
    same = entry.get("name")
    return settings | {key: [entry if each.get("name") == same else each for each in entries]}


def _only(entry: Object, *keys: str) -> Object:
    return {key: entry[key] for key in keys if entry.get(key) is not None}


def _listed(files: Snapshot, folder: str) -> Iterator[str]:
    """Yield each YAML file below the folder. Yield a folder with a kustomization as one entry."""
    start, built = len(folder) + bool(folder), None
    for parts in sorted(path[start:].split("/") for path in files.under(folder)):
        if built and parts[: len(built)] == built:
            continue
        for depth in range(1, len(parts)):
            if kustomization_path(files, posixpath.join(folder, *parts[:depth])):
                built = parts[:depth]
                yield "./" + "/".join(built)
                break
        else:
            if parts[-1].endswith((".yaml", ".yml")):
                yield "./" + "/".join(parts)
