"""Find `setonce.yaml` when the user does not pass its path."""

import os
from pathlib import Path

from setonce._policy.file_name import CONFIG_FILE


def find_config_file() -> str | None:
    """Look in the current folder, and then in its parents up to the root of the repository."""
    for folder in Path.cwd(), *Path.cwd().parents:
        if os.path.isfile(folder / CONFIG_FILE):  # noqa: PTH113 - never raises
            return os.path.relpath(folder / CONFIG_FILE)
        if os.path.lexists(folder / ".git"):
            break
    return None


def repository_root(folder: Path) -> Path:
    """Return the root of the repository that contains a folder, or else the folder itself."""
    folder = Path(os.path.normpath(folder.absolute()))
    return next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), folder)


def config_file() -> str:
    """Return the path of the nearest `setonce.yaml`, or just that name if there is none."""
    return find_config_file() or CONFIG_FILE
