"""Find the folder that the Flux Operator tells Flux to apply."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from setonce._fields.values import Object
from setonce._sources.discovery.fields import map_at, text_at
from setonce._sources.files import KUSTOMIZATION_FILES, MANIFEST_SUFFIXES
from setonce._sources.render.kustomize.inputs import kustomization_path
from setonce._sources.trees.snapshot import Blob, Snapshot, from_root

# In a FluxInstance, in a HelmRelease of the flux-instance chart, and in a values file for it.
_SYNC_SETTINGS = ("spec", "sync"), ("spec", "values", "instance", "sync"), ("instance", "sync")
_PINNED = r"sha256:|^v?\d+(?:\.\d|$)|^[0-9a-f]{7,}$"
_ENDINGS = (*MANIFEST_SUFFIXES, *KUSTOMIZATION_FILES)


class SyncedFolder(NamedTuple):
    path: str
    artifact_root: str | None = None
    """The folder that is pushed as an OCI artifact, if Flux reads that instead of git."""


def synced_folders(blob: Blob, files: Snapshot) -> Iterator[SyncedFolder]:
    """Yield the folders that the sync settings in a file point to."""
    text = blob.searchable
    is_values_file = "instance:" in text and "sync:" in text and "url:" in text
    if is_values_file or "FluxInstance" in text or "flux-instance" in text:
        for document in blob.readable_documents:
            for field in _SYNC_SETTINGS:
                if text_at(document.value, *field, "path"):
                    yield from _folder_of(map_at(document.value, *field), files)


def _folder_of(sync: Object, files: Snapshot) -> Iterator[SyncedFolder]:
    """Assume that an artifact is pushed from this repository if one folder here has its path."""
    path = from_root(text_at(sync, "path"))
    is_artifact = text_at(sync, "kind") == "OCIRepository"
    if is_artifact and not path and kustomization_path(files, "") is None:
        return  # Any folder could be the root of the artifact.
    is_followed = is_artifact and not re.search(_PINNED, text_at(sync, "ref"))
    root = _artifact_root(path, files) if is_followed else None
    yield SyncedFolder(from_root(f"{root or ''}/{path}"), root)


def _artifact_root(path: str, files: Snapshot) -> str | None:
    """Return the folder that has manifests at the path. Prefer those that name an OCIRepository."""
    if not path:
        return ""
    roots: dict[str, list[Blob]] = {}
    for name, blob in files.files.items():
        root, found, _ = f"/{name}".partition(f"/{path}/")
        if found and name.endswith(_ENDINGS) and not root.startswith("/."):
            roots.setdefault(root[1:], []).append(blob)
    likely = [
        root
        for root, blobs in roots.items()
        if any("OCIRepository" in blob.searchable for blob in blobs)
    ] or [*roots]
    return likely[0] if len(likely) == 1 else "" if "" in likely else None
