"""Scan a file's text for what it may declare, so that most units do not have to be built.

A false positive only costs a build. There must be no false negatives.
"""

import functools
import re

from setonce._sources.files import KUSTOMIZATION_FILES
from setonce._sources.trees.snapshot import Blob

FLUX_GROUP = "kustomize.toolkit.fluxcd.io"
RELEASE_GROUP = "helm.toolkit.fluxcd.io"
ARGO_GROUP = "argoproj.io"
UNIT_GROUPS = {
    "Kustomization": FLUX_GROUP,
    "HelmRelease": RELEASE_GROUP,
    "Application": ARGO_GROUP,
    "ApplicationSet": ARGO_GROUP,
}
"""The kinds that declare a unit, with their API groups."""

_ARGO_KINDS = ("Application", "ApplicationSet")
_ANY_KIND = re.compile(r"""\bkind["']? *: *["']?([A-Z]\w*)""")
_TOP_KIND = re.compile(r"""(?m)^kind: *["']?([A-Z]\w*)""")
# This matches JSON, flow style, a List, or a document that is indented as a whole.
_IS_NESTED = re.compile(r"""(?m)^(?:items:|["'{\[])|(?:\A|^---.*\n)(?>(?:#.*)?\n)*+[ {]""")
_NAME = re.compile(r"""\bname["']? *: *["']?((?:\$\{[^\n"']*\}|[^\s"',}])+)""")
_SERVED = re.compile(r"""(?m)^apiVersion: *["']?([\w.-]+/\w+)["']?\s+kind: *["']?(\w+)""")
_FILLED_IN_LATER = re.compile(r"\$\{.*\}|\{\{.*")
_GENERATED = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}


@functools.cache
def kinds_in(blob: Blob) -> frozenset[str]:
    text = blob.searchable
    if blob.name.rpartition("/")[2] in KUSTOMIZATION_FILES:
        return frozenset(kind for key, kind in _GENERATED.items() if key in text)
    return _declared(_ANY_KIND if _IS_NESTED.search(text) else _TOP_KIND, text)


def kinds_at_any_depth(text: str) -> frozenset[str]:
    """Return the kinds in a chart's values, which the chart may output unchanged."""
    return _declared(_ANY_KIND, text)


def may_make_applications(text: str) -> bool:
    """Tell whether a chart with these values, or this dependency, may output Applications."""
    return "argocd-apps" in text or not kinds_at_any_depth(text).isdisjoint(_ARGO_KINDS)


def _declared(pattern: re.Pattern[str], text: str) -> frozenset[str]:
    kinds = set(pattern.findall(text))
    return frozenset(k for k in kinds if k not in UNIT_GROUPS or f"{UNIT_GROUPS[k]}/v" in text)


@functools.cache
def names_in(blob: Blob) -> frozenset[str]:
    return frozenset(_NAME.findall(blob.searchable))


@functools.cache
def api_versions_in(blob: Blob) -> frozenset[tuple[str, str]]:
    """Return the API version and kind of each object that is written in the usual way."""
    return frozenset(_SERVED.findall(blob.searchable))


def may_become(written: str, name: str) -> bool:
    """Tell whether a prefix, a suffix, a hash and variables could turn `written` into `name`."""
    return all(part in name for part in _FILLED_IN_LATER.split(written))
