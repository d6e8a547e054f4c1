"""Find the plugins that only run kustomize, so that we can run kustomize in their place."""

import functools
import re
from collections.abc import Iterator

from setonce._fields.values import Json
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.fields import map_at, text_at, texts_at
from setonce._sources.trees.snapshot import blob_of

_ONLY_KUSTOMIZE = re.compile(
    r"(?:(?:/bin/)?(?:ba)?sh -c )?kustomize build"
    r"(?: \./?| --enable-helm| --load-restrictor[= ]LoadRestrictions\w+)*"
)


@functools.cache
def kustomize_plugins(checkout: Checkout) -> set[str]:
    """Return the names of the plugins for which every definition only runs kustomize."""
    found: dict[str, bool] = {}
    for _, blob in checkout.mentioning("generate:"):
        for document in blob.readable_documents:
            for name, plugin in _definitions(document.value):
                words = [
                    w for key in ("command", "args") for w in texts_at(plugin, "generate", key)
                ]
                is_plain = _ONLY_KUSTOMIZE.fullmatch(" ".join(" ".join(words).split()))
                is_plain = is_plain if not map_at(plugin, "init") else None
                found[name] = found.get(name, True) and is_plain is not None
    return {name for name, is_plain in found.items() if is_plain}


def _definitions(value: Json) -> Iterator[tuple[str, Json]]:
    """Yield the plugins defined in a document, in a ConfigMap or in Argo CD's Helm values."""
    if text_at(value, "kind") == "ConfigManagementPlugin":
        name = filter(None, (text_at(value, "metadata", "name"), text_at(value, "spec", "version")))
        yield "-".join(name), map_at(value, "spec")
    elif isinstance(value, str) and "ConfigManagementPlugin" in value and "\n" in value:
        for document in blob_of("plugin.yaml", value.encode(errors="replace")).readable_documents:
            yield from _definitions(map_at(document.value))
    elif isinstance(value, dict | list):
        yield from map_at(value, "cmp", "plugins").items()
        for part in value.values() if isinstance(value, dict) else value:
            yield from _definitions(part)
