"""The annotation in which client-side apply remembers the manifest."""

import contextlib

from setonce._apiserver.metadata import text_map
from setonce._fields.values import Object, canonical, without
from setonce._kube.objects import LAST_APPLIED
from setonce._yaml.errors import UnreadableError
from setonce._yaml.json_values import parse_json


def read_last_applied(obj: Object) -> Object | None:
    text = text_map(obj["metadata"], "annotations").get(LAST_APPLIED, "")
    with contextlib.suppress(UnreadableError):
        for _, _, recorded in parse_json(text):
            return recorded if isinstance(recorded, dict) else None
    return None


def as_recorded(manifest: Object) -> Object:
    """Return the manifest as the annotation records it: with all annotations but this one."""
    annotations = manifest["metadata"].get("annotations") or {}
    if not isinstance(annotations, dict):
        return manifest
    return _with_annotations(manifest, without(annotations, LAST_APPLIED))


def with_last_applied(manifest: Object) -> Object:
    recorded = as_recorded(manifest)
    annotations = recorded["metadata"]["annotations"]
    if not isinstance(annotations, dict):
        return manifest
    text = canonical(recorded).decode() + "\n"
    return _with_annotations(manifest, {**annotations, LAST_APPLIED: text})


def _with_annotations(obj: Object, annotations: Object) -> Object:
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}
