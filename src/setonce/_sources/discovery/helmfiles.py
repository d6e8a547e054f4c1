"""Recognise a helmfile, so that a change to its releases is reported as not checked."""

import re
from pathlib import Path

from setonce._sources.files import HELMFILE_SUFFIXES
from setonce._sources.units import Rendered, RenderFailure, UnavailableError, Unit

_HELMFILE = r"(?:helmfile(?:[.-][^/]*)?|helmfile\.d/[^/]+)\.ya?ml(?:\.gotmpl)?"
_TOP_LEVEL_KEY = rb"(?m)^(?:\xef\xbb\xbf)?(?:releases|helmfiles|bases)\s*:"
_NOT_RENDERED = (
    "setonce does not render helmfiles, so these releases were not checked; run helmfile template "
    "on both revisions, and check the two outputs with --deployer helm"
)


def is_helmfile(file: Path) -> bool:
    names = file.name, "/".join(file.parts[-2:])
    if not any(name.startswith("helmfile") and re.fullmatch(_HELMFILE, name) for name in names):
        return False
    # A file with such a name may instead contain helmfile's output.
    try:
        return file.is_file() and re.search(_TOP_LEVEL_KEY, file.read_bytes()) is not None
    except OSError:
        return False


def possible_inputs(helmfile: Path, files: list[Path]) -> list[Path]:
    """Return the files in and below a helmfile's folder. It may read values from any of them."""
    folder = helmfile.parent.parent if helmfile.parent.name == "helmfile.d" else helmfile.parent
    return [f for f in files if folder in f.parents and f.name.lower().endswith(HELMFILE_SUFFIXES)]


def not_rendered(unit: Unit) -> Rendered:
    error = UnavailableError(_NOT_RENDERED, unit.id, 1)
    return Rendered(unit, failures=[RenderFailure(error, "unknown")])
