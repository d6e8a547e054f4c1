"""Match each new object with its old self, whatever the API version."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from setonce._apiserver.catalog import Catalog
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT
from setonce._kube.objects import Manifest


class Pair(NamedTuple):
    """At least one side is there. Both carry the namespace that they would be sent to."""

    old: Manifest | None
    new: Manifest | None


_Identity = tuple[str, str, str | None, str | int]


def pair_up(
    old: Iterable[Manifest], new: Iterable[Manifest], catalog: Catalog, namespace: str
) -> Iterator[Pair]:
    """In the order of the new side, then what was removed."""
    before = _by_identity((m for m in old if m.name), catalog, namespace)
    for identity, manifest in _by_identity(new, catalog, namespace).items():
        yield Pair(before.pop(identity, None), manifest)
    yield from (Pair(manifest, None) for manifest in before.values())


def _by_identity(
    manifests: Iterable[Manifest], catalog: Catalog, default: str
) -> dict[_Identity, Manifest]:
    found: dict[_Identity, Manifest] = {}
    is_namespaced = functools.cache(catalog.is_namespaced)
    for manifest in manifests:
        group, kind, written = manifest.group, manifest.kind, manifest.namespace
        namespace = None if is_namespaced(group, kind) is False else written or default
        if namespace != written:
            content = with_value(manifest.content, ("metadata", "namespace"), namespace or ABSENT)
            manifest = msgspec.structs.replace(manifest, content=content)
        # A generated name is new every time.
        identity = group, kind, namespace, manifest.name or len(found)
        if identity in found:
            raise manifest.error(_duplicate_message(found[identity]))
        found[identity] = manifest
    return found


def _duplicate_message(first: Manifest) -> str:
    name = "/".join(filter(None, [first.namespace, first.name]))
    message = f"duplicate object: {first.kind} {name} is defined twice"
    if first.document is None:
        return message
    place = first.document.place(first.root)
    return f"{message}, first at {place.file}:{place.line}"
