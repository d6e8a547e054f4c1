"""`setonce.check`."""

from typing import get_args

from setonce._apiserver.server import Method
from setonce._checking.options import Options
from setonce._checking.results import Report
from setonce._checking.sources import Sources, check_sources
from setonce._errors import InputError


def check(
    old_objects: Sources,
    new_objects: Sources,
    *,
    crds: Sources | None = None,
    apply: Method | None = None,
    kubernetes_version: str | None = None,
    namespace: str | None = None,
    strict: bool = False,
) -> Report:
    """Say which updates the API server would reject, and which edit is to blame.

    Each input is an object as a mapping, the path of a file or folder, or several of these.
    The other arguments are the flags of `setonce check`. Raises InputError for bad input.
    """
    if apply not in (None, *get_args(Method)):
        raise InputError(f"apply must be one of {', '.join(get_args(Method))}, not {apply!r}")
    defaults = Options()
    options = Options(
        apply=apply,
        kubernetes_version=kubernetes_version or defaults.kubernetes_version,
        namespace=namespace or defaults.namespace,
        strict=strict,
    )
    return check_sources(old_objects, new_objects, crds or (), options)
