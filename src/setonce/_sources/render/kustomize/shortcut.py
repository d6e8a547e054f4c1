"""Read long lists of plain files without kustomize, whose run time is quadratic in their number.

A kustomization that only lists resources outputs each file's objects as they are written, unless
the file contains something that kustomize parses differently from kubectl.
"""

import functools
import re

from msgspec.structs import replace

from setonce._errors import InputError
from setonce._kube.objects import Manifest, manifests_in, object_id
from setonce._sources.render.kustomize.inputs import KustomizeInputs
from setonce._sources.trees.snapshot import Blob, joined

LONG_LIST = 50
_ONLY_LISTING = {"apiVersion", "kind", "resources"}
# Variables, aliases, kustomize's own annotations and files, lists, dates, and YAML 1.1's booleans.
_READ_OTHERWISE = re.compile(
    r"[$&]|<<|config\.k(?:ubernetes|8s)\.io|items:|\d{4}-\d\d?-\d|"
    r"(?i:(?<![\w./-])(?:y|n|yes|no|on|off)(?![\w./-]))"
)


def with_shortcut(inputs: KustomizeInputs) -> tuple[KustomizeInputs, list[Manifest]]:
    """Return the inputs that kustomize must still build, and the objects that we read directly."""
    settings = inputs.kustomizations
    if len(inputs.files) < LONG_LIST or any(it.keys() - _ONLY_LISTING for it in settings.values()):
        return inputs, []
    files, left, manifests = dict(inputs.files), dict(settings), list[Manifest]()
    for folder, own in settings.items():
        if not isinstance(resources := own.get("resources"), list):
            continue
        kept = []
        for resource in resources:
            blob = files.get(path := joined(folder, str(resource)) or "")
            objects = _objects_as_written(blob) if blob else None
            if objects is None:
                kept.append(resource)
            else:
                manifests += objects
                del files[path]
        left[folder] = own | {"resources": kept}
    # If an object appears twice, let kustomize build everything and report the error.
    is_sound = len({object_id(it, "default") for it in manifests if it.name}) == len(manifests)
    return (
        (replace(inputs, files=files, kustomizations=left), manifests) if is_sound else (inputs, [])
    )


@functools.cache
def _objects_as_written(blob: Blob) -> list[Manifest] | None:
    try:
        if _READ_OTHERWISE.search(blob.text):
            return None
        return [manifest for document in blob.documents for manifest in manifests_in(document)]
    except InputError:
        return None
