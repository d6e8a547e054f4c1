"""Match a release's new objects with the live ones, as `helm upgrade` does."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from setonce._apiserver.builtin.served import is_removed
from setonce._config.config import Config
from setonce._deployers.helm_marks import is_hook
from setonce._fields.paths import with_value
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._sources.render.helm.refusals import not_adopted

LiveReader: TypeAlias = Callable[[Sequence[Manifest]], Iterable[Manifest]]
"""Yields the live object of each manifest that has one, in the manifest's namespace."""


def against_live(
    new: Sequence[Manifest],
    released: Sequence[Manifest],
    read: LiveReader,
    release: str | None,
    config: Config,
) -> tuple[list[Manifest], list[Manifest]]:
    """Return the old and the new objects. `released` is the manifest that Helm has stored.

    If `release` is None, its name is unknown, so we cannot check whether Helm may adopt an object.
    """
    sent, coming = _by_id(released, config), _by_id(new, config)
    # For a removed API version, Helm fails on the stored manifest and never reads the cluster.
    old = {
        at: manifest
        for at, manifest in sent.items()
        if is_removed(manifest.api_version, manifest.kind, config.version.asked)
    }
    live = _by_id(read([m for at, m in (sent | coming).items() if at not in old]), config)
    for at, manifest in live.items():
        # Helm patches an object that it adopts as if it had applied the new manifest before.
        old[at] = replace(manifest, applied=(sent.get(at) or coming[at]).content)

    def checked(manifest: Manifest) -> Manifest:
        at = object_id(manifest, config.namespace)
        is_foreign = at in live and at not in sent and not is_hook(manifest.content)
        if release is None or config.take_ownership or not is_foreign:
            return manifest
        return manifest.with_caveats(*not_adopted(live[at].content, release, config.namespace))

    return list(old.values()), list(map(checked, new))


def placed(live: Manifest, namespace: str) -> Manifest:
    """Set a live object's namespace.

    Without its CRD, a cluster-scoped object would otherwise not be paired with its manifest.
    """
    return Manifest(with_value(live.content, ("metadata", "namespace"), namespace))


def _by_id(manifests: Iterable[Manifest], config: Config) -> dict[ObjectId, Manifest]:
    return {object_id(m, config.namespace): m for m in manifests if m.name}
