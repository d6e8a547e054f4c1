"""Find Helm failures that are caused by the old revision or by other objects in the cluster."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from setonce._apiserver.builtin.served import is_removed
from setonce._apiserver.metadata import is_export
from setonce._checking.assemble import ClusterChange
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel
from setonce._checking.pair import Pairing
from setonce._deployers.helm import CLEAR_IT_FIRST, Helm
from setonce._deployers.helm_conflicts import Autoscalers, live_conflicts
from setonce._deployers.helm_marks import (
    HOOK,
    UPGRADE_EVENTS,
    is_cleared_first,
    is_hook,
    may_be_left_behind,
    owner_of,
    words,
)
from setonce._kube.objects import Caveat, Manifest


def with_helm_caveats(
    pairings: Sequence[Pairing], cluster: ClusterChange, model: ClusterModel, namespace: str
) -> list[Pairing]:
    released = {
        (rendered.unit.key, manifest.group, manifest.kind, manifest.name)
        for rendered in cluster.old
        if isinstance(rendered.unit.deployer, Helm)
        for manifest in rendered.manifests
        if not is_hook(manifest.content)
    }
    autoscalers = Autoscalers(cluster.held_before, namespace)
    minor, found = cluster.version.asked, []
    for pairing in pairings:
        change, old = pairing.change, pairing.change.old
        if old and (pairing.unit.key, old.group, old.kind, old.name) in released:
            caveats = [*_removed_api(old, minor), *_conflicts(change, model, autoscalers)]
            pairing = replace(pairing, change=replace(change, old=old.with_caveats(*caveats)))
        elif old and change.new and isinstance(change.deployer, Helm):
            caveats = [*_earlier_run(old, change.new, change.deployer)]
            pairing = replace(pairing, change=replace(change, old=old.with_caveats(*caveats)))
        found.append(pairing)
    return found


def _removed_api(old: Manifest, minor: int) -> Iterator[Caveat]:
    version = old.api_version
    if not is_export(old.content) and is_removed(version, old.kind, minor):
        why = f"it cannot read the installed release, which uses the removed API version {version}"
        way_out = (
            "Rewrite the stored release with the mapkubeapis plugin of Helm, and then upgrade."
        )
        yield Caveat("fails", why, way_out, path=("apiVersion",))


def _earlier_run(old: Manifest, new: Manifest, helm: Helm) -> Iterator[Caveat]:
    """Yield the failures that a hook left by an earlier upgrade could cause.

    They are not certain, because the files do not say whether the release was ever upgraded.
    """
    if not may_be_left_behind(old.content):
        return
    why = "an earlier upgrade may have left this hook in the cluster, in which case "
    if not is_hook(new.content):
        if not (helm.settings.take_ownership or owner_of(old.content)):
            yield Caveat("may-fail", f"{why}Helm does not adopt it", helm.rename_or_adopt)
    elif words(new.content, HOOK) & UPGRADE_EVENTS and not is_cleared_first(new.content):
        if not helm.is_server_side:
            yield Caveat("may-fail", f"{why}it cannot be created again", CLEAR_IT_FIRST)
        elif old.content != new.content:
            yield Caveat("may-fail", f"{why}its update may be rejected", CLEAR_IT_FIRST)


def _conflicts(change: ObjectChange, model: ClusterModel, autoscalers: Autoscalers) -> list[Caveat]:
    old, new, helm = change.old, change.new, change.deployer
    if not (old and new and isinstance(helm, Helm) and helm.stops_at_conflicts):
        return []
    if is_hook(new.content):
        return []
    if is_export(old.content):
        return list(live_conflicts(old.content, new, model.schema_of(new)))
    return list(autoscalers.conflicts(old, new))
