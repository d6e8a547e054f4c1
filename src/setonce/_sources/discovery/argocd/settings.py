"""Read Argo CD's own settings and cluster Secrets, if they are in the files.

Every Application needs them to render, including the one that deploys them. So they are read from
the unrendered files: a ConfigMap, a patch, a generator or the values of Argo CD's chart.
"""

import functools
import re
from collections.abc import Iterator
from os.path import commonpath

import msgspec

from setonce._fields.values import Object
from setonce._kube.objects import Manifest, looks_like_object
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.fields import list_at, map_at, text_at
from setonce._sources.discovery.flux.data import entries_of
from setonce._sources.render.kustomize.inputs import leaves
from setonce._sources.trees.snapshot import Blob

LOCAL_SERVER = "https://kubernetes.default.svc"
LOCAL_NAME = "in-cluster"
BUILD_OPTIONS = "kustomize.buildOptions"
TRACKING = "application.resourceTrackingMethod"
LABEL_KEY = "application.instanceLabelKey"
IGNORED = "resource.customizations.ignoreDifferences."
_KEYS = BUILD_OPTIONS, TRACKING, LABEL_KEY, IGNORED
_SECRET_TYPE = "argocd.argoproj.io/secret-type"


class ArgoCluster(msgspec.Struct, frozen=True):
    name: str
    server: str
    project: str = ""
    metadata: Object = {}
    file: Blob | None = None


@functools.cache
def settings_near(checkout: Checkout, folder: str) -> dict[str, str]:
    """Return the keys of argocd-cm that we use. If files disagree, the nearest to `folder` wins."""
    found = sorted(checkout.mentioning(*_KEYS), key=lambda it: len(commonpath([it[0], folder])))
    return {key: text for _, blob in found for key, text in _settings_in(blob)}


def _settings_in(blob: Blob) -> Iterator[tuple[str, str]]:
    for document in blob.readable_documents:
        patched = [text_at(step, "path") for step in list_at(document.value)]
        for path, leaf in leaves(document.value):
            key = str(path[-1]) if path else ""
            if not isinstance(leaf, str):
                continue
            if key == "value" and len(path) == 2 and patched and isinstance(path[0], int):
                key = patched[path[0]].rpartition("/")[2]
            if key.startswith(_KEYS):
                yield key, leaf
            else:
                # The setting may be in a generator's literal or in an inline patch.
                written = "|".join(map(re.escape, _KEYS[:3]))
                pattern = rf"""(?m)(?:^ *|/)({written})(?:=|: +|\s+value: +)["']?([^"'\n]*)"""
                yield from re.findall(pattern, leaf)


@functools.cache
def uses_charts(checkout: Checkout) -> bool:
    return any(checkout.mentioning("helmCharts:"))


@functools.cache
def clusters_in(checkout: Checkout) -> list[ArgoCluster]:
    found = {}
    for _, blob in checkout.mentioning(_SECRET_TYPE):
        for value in (document.value for document in blob.readable_documents):
            is_secret = looks_like_object(value) and value.get("kind") == "Secret"
            if is_secret and text_at(value, "metadata", "labels", _SECRET_TYPE) == "cluster":
                entries = entries_of(Manifest(value))
                name, server, project = (
                    entries.get(k) or "" for k in ("name", "server", "project")
                )
                metadata = {
                    key: map_at(value, "metadata", key) for key in ("labels", "annotations")
                }
                if server:
                    found[server] = ArgoCluster(name, server, project, metadata, blob)
    return list(found.values())
