"""Find the operator project that a CRD's file is in: its root, overlay and copies of the CRD."""

import os
from collections.abc import Iterator
from pathlib import Path

from setonce._sources.files import CHART_FILE, KUSTOMIZATION_FILES, MANIFEST_SUFFIXES, files_under

_ROOT_SIGNS = ("go.mod", "PROJECT", "config/crd")
_DEEPEST = 4
_SHIPPED_IN = ("config", "dist", "bundle", "chart", "charts", "helm", "deploy")


def project_of(file: Path) -> Path | None:
    """Return the nearest folder above a file that is a Go module or a kubebuilder project."""
    for folder in file.absolute().parents if file.is_file() else ():
        if any(os.path.lexists(folder / sign) for sign in _ROOT_SIGNS):
            return folder if file.is_absolute() else Path(os.path.relpath(folder))
        if os.path.lexists(folder / ".git"):
            break
    return None


def builder_of(path: Path, overlays: bool) -> Path | None:
    """Return the chart whose templates contain a path, if any.

    With `overlays`, a path in `crd/bases` gives the kustomization in `crd`.
    """
    full = Path(os.path.normpath(path.absolute()))
    for folder in (full, *full.parents)[:_DEEPEST] if os.path.lexists(path) else ():
        is_base = overlays and (folder.parent.name, folder.name) == ("crd", "bases")
        signs = KUSTOMIZATION_FILES if is_base else [CHART_FILE] * (folder.name == "templates")
        if any(os.path.lexists(folder.parent / sign) for sign in signs):
            return folder.parent if path.is_absolute() else Path(os.path.relpath(folder.parent))
    return None


def files_naming(name: str, file: Path) -> Iterator[Path]:
    """Yield the other files that the file's project ships and that may contain a copy of a CRD."""
    root = project_of(file)
    folders = [root / each for each in _SHIPPED_IN if (root / each).is_dir()] if root else []
    for other in (other for folder in folders for other in files_under(folder)):
        is_inside = root and other.resolve().is_relative_to(root.resolve())
        is_manifest = is_inside and other.name.endswith(MANIFEST_SUFFIXES) and other.is_file()
        if is_manifest and not other.samefile(file):
            data = other.read_bytes()
            if name.encode() in data and b"openAPIV3Schema" in data:
                yield other
