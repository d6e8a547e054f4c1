"""Stage 5: pair each new object with its old revision, even across units and API versions."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence

import msgspec

from setonce._apiserver.catalog import Catalog
from setonce._checking.assemble import ClusterChange
from setonce._checking.changes import ObjectChange
from setonce._checking.moves import Moves
from setonce._checking.results import OLD_REVISION_UNREAD
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT
from setonce._findings import Unknown
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._sources.units import Rendered, Unit


class Pairing(msgspec.Struct, frozen=True):
    """One object's change, and the unit under which it is reported."""

    change: ObjectChange
    unit: Unit


class _Deployed(msgspec.Struct, frozen=True, eq=False):
    identity: ObjectId
    manifest: Manifest
    rendered: Rendered


def pair(cluster: ClusterChange, catalog: Catalog, namespace: str) -> list[Pairing]:
    """Return the objects in the order of the new revision, followed by the removed objects."""
    is_namespaced = functools.cache(catalog.is_namespaced)
    old = list(_deployed(cluster.old, is_namespaced, namespace))
    new = list(_deployed(cluster.new, is_namespaced, namespace))
    # A generated name differs every time, and no object ever existed under a placeholder name.
    existing: dict[ObjectId, dict[tuple[int, str], _Deployed]] = {}
    for each in old:
        if each.identity.name:
            existing.setdefault(each.identity, {})[each.rendered.unit.key] = each
    doubts = _doubts_on_names(old, new)
    unread_before = {rendered.unit.key for rendered in cluster.old if rendered.failures}
    moves = Moves(cluster, ((each.identity, each.rendered.unit) for each in new))
    pairings = []
    for each in new:
        unit, holders = each.rendered.unit, existing.get(each.identity, {})
        if each.rendered.unchanged:
            continue
        before = holders.get(unit.key) or _giver(holders.values(), moves)
        was, now = before.manifest if before else None, each.manifest
        unknowns = [*doubts.get(each.identity, ()), *(was.unknowns if was else ())]
        if before is None and (unit.key in unread_before):
            unknowns.append(OLD_REVISION_UNREAD)
        if unknowns or now.unknowns:
            is_unstable = any(unknown.code == "unstable-name" for unknown in now.unknowns)
            was = was if was and _is_certain(was) and not is_unstable else None
            now = _doubting(now, unknowns)
        change = ObjectChange(was, now, unit.deployer)
        pairings.append(
            Pairing(
                moves.arriving(change, each.identity, unit, before.rendered if before else None),
                unit,
            )
        )
    for identity, holders in existing.items():
        if moves.stays_in(identity, holders.keys()):
            continue
        certain = [
            (it.rendered, it.manifest) for it in holders.values() if _is_certain(it.manifest)
        ]
        if left := moves.leaving(identity, certain):
            change, unit = left
            manifest = _doubting(change.subject, doubts.get(identity, ()))
            pairings.append(Pairing(msgspec.structs.replace(change, old=manifest), unit))
    return pairings


def _giver(holders: Collection[_Deployed], moves: Moves) -> _Deployed | None:
    """Choose among the units that had an object, preferring one that no longer has it."""
    return min(holders, key=lambda it: moves.holds(it.rendered.unit, it.identity), default=None)


def _deployed(
    units: Sequence[Rendered], is_namespaced: Callable[[str, str], bool | None], default: str
) -> Iterator[_Deployed]:
    """Yield each manifest with the namespace that it would be applied to."""
    for rendered in units:
        for manifest in rendered.manifests:
            identity = group, kind, written, name = object_id(manifest, "")
            namespace = "" if is_namespaced(group, kind) is False else written or default
            if namespace != written:
                path = "metadata", "namespace"
                content = with_value(manifest.content, path, namespace or ABSENT)
                manifest = msgspec.structs.replace(manifest, content=content)
                identity = ObjectId(group, kind, namespace, name)
            yield _Deployed(identity, manifest, rendered)


def _doubts_on_names(
    old: Sequence[_Deployed], new: Sequence[_Deployed]
) -> dict[ObjectId, tuple[Unknown, ...]]:
    was, now = ({each.identity for each in side if each.identity.name} for side in (old, new))
    if not any("${" in identity.namespace + identity.name for identity in was ^ now):
        return {}
    from setonce._checking.variable_names import doubts_on_pairing

    return doubts_on_pairing(was, now)


def _is_certain(manifest: Manifest) -> bool:
    return all(unknown.path for unknown in manifest.unknowns)


def _doubting(manifest: Manifest, unknowns: Sequence[Unknown]) -> Manifest:
    added = [unknown for unknown in unknowns if unknown not in manifest.unknowns]
    return (
        msgspec.structs.replace(manifest, unknowns=(*manifest.unknowns, *added))
        if added
        else manifest
    )
