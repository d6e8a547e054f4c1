"""The public function `setonce.check`."""

import os
from collections.abc import Iterable
from typing import Literal, get_args

from setonce._apiserver.server import Method
from setonce._checking.pipeline import bad_input, run_check
from setonce._checking.results import Report
from setonce._config.configure import configure
from setonce._errors import InputError
from setonce._sources.files import Sources, as_list
from setonce._sources.given import read_pair


def check(
    old_objects: Sources,
    new_objects: Sources,
    *,
    crds: Sources | None = None,
    policy: str | os.PathLike[str] | None = None,
    apply: Method | None = None,
    deployer: Literal["kubectl", "flux", "argocd", "helm", "helm3"] = "kubectl",
    force: bool = False,
    sync_options: str | Iterable[str] = (),
    prune: bool | None = None,
    kubernetes_version: str | None = None,
    stored_by: str | None = None,
    namespace: str | None = None,
    strict: bool = False,
) -> Report:
    """Report which updates the API server would reject, why, and what the deployer does next.

    Each input is an object as a mapping, the path of a file or folder, or several of these. The
    other arguments match the flags of `setonce check`, except that a policy file is read only if
    you pass `policy`. Raises InputError for bad input.
    """
    if apply not in (None, *get_args(Method)):
        raise InputError(f"apply must be one of {', '.join(get_args(Method))}, not {apply!r}")
    flags = {
        "apply": apply,
        "deployer": deployer,
        "force": force,
        "sync_options": (sync_options,) if isinstance(sync_options, str) else tuple(sync_options),
        "prune": prune,
        "kubernetes_version": kubernetes_version or None,
        "stored_by": stored_by or None,
        "namespace": namespace or None,
        "strict": strict,
    }
    config = configure(flags, None if policy is None else os.fspath(policy))
    more_crds = as_list(crds or ())
    revisions = read_pair(old_objects, new_objects, config, more_crds)
    for error in bad_input(revisions):
        raise error
    return run_check(revisions, config, more_crds)
