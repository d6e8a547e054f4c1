"""Find the folder that the Flux Operator tells Flux to apply."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from setonce._fields.values import Object
from setonce._sources.discovery.fields import map_at, text_at
from setonce._sources.trees.snapshot import Blob, Snapshot, from_root

# In a FluxInstance, in a HelmRelease of the flux-instance chart, and in a values file for it.
_SYNC_SETTINGS = ("spec", "sync"), ("spec", "values", "instance", "sync"), ("instance", "sync")
_PINNED = r"sha256:|v?\d+\.\d"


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
                    yield _folder_of(map_at(document.value, *field), files)


def _folder_of(sync: Object, files: Snapshot) -> SyncedFolder:
    """Assume that an artifact is pushed from this repository if one folder here has its path."""
    path = from_root(text_at(sync, "path"))
    if text_at(sync, "kind") != "OCIRepository" or re.match(_PINNED, text_at(sync, "ref")):
        return SyncedFolder(path)
    if files.is_folder(path):
        return SyncedFolder(path, "")
    parts = (name.partition(f"/{path}/") for name in files.files if not name.startswith("."))
    match [*{root for root, found, _ in parts if found}]:
        case [root]:
            return SyncedFolder(posixpath.join(root, path), root)
    return SyncedFolder(path)
