"""Group the units whose cluster is not named in the files, and match old units with new ones.

Overlays often target different clusters, so each overlay and each chart is checked separately.
Plain files count as one deployment, unless two folders contain the same object.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import product
from pathlib import PurePath
from typing import TypeAlias

import msgspec

from setonce._fields.values import to_json
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._sources.units import Rendered, Revision

_GroupKey: TypeAlias = tuple[bool, tuple[int, str]]
"""Whether the group's units are rendered, and the unit's key."""
_ALL_PLAIN: _GroupKey = False, (0, ".")
_MOST_PAIRS = 400


class Group(msgspec.Struct):
    """Units that are assumed to share a cluster."""

    old: list[Rendered] = []
    new: list[Rendered] = []
    borrowed_crds: list[Manifest] = []
    """CRDs from other groups, because one overlay often installs the CRDs that another uses."""


def guess_clusters(old: Revision, new: Revision, namespace: str) -> tuple[list[Group], list[str]]:
    was, now = ([r for r in side.units if r.unit.cluster is None] for side in (old, new))
    apart = _plain_units_clash(was, namespace) or _plain_units_clash(now, namespace)
    before, after = _by_key(was, apart), _by_key(now, apart)
    notes = []
    for key in [key for key in after if key[0] and key[1] in old.bases]:
        # Otherwise, removing a base from its last overlay would look like a move, not a removal.
        [base] = after.pop(key)
        notes.append(
            f"this base was not checked, because no overlay uses it any more: {base.unit.source}"
        )
    if len(before) == len(after) == 1 and not (old.bases ^ new.bases):
        before = dict(zip(after, before.values(), strict=True))
    elif len(before.keys() | after.keys()) > 1:
        _follow_moves(before, after, namespace)
    groups = [
        Group(_as_counterparts(before.get(key, []), after.get(key, [])), after.get(key, []))
        for key in after | before
        # An overlay that has become a base is checked through the overlays that now use it.
        if key in after or not (key[0] and key[1] in new.bases)
    ]
    if len(after) > 1:
        _lend_crds(groups)
    return groups, notes


def _as_counterparts(old: list[Rendered], new: list[Rendered]) -> list[Rendered]:
    """If there is exactly one new unit, treat the old units as its old revision."""
    if len(new) != 1:
        return old
    replace = msgspec.structs.replace
    return [replace(r, unit=replace(r.unit, key=new[0].unit.key)) for r in old]


def _plain_units_clash(units: list[Rendered], namespace: str) -> bool:
    plain = [rendered for rendered in units if rendered.unit.source is None]
    if len(plain) < 2:
        return False
    held = [_by_id([rendered], namespace) for rendered in plain]
    return len(set[ObjectId]().union(*held)) < sum(map(len, held))


def _by_key(units: list[Rendered], plain_apart: bool) -> dict[_GroupKey, list[Rendered]]:
    groups: dict[_GroupKey, list[Rendered]] = {}
    for rendered in units:
        is_built = rendered.unit.source is not None
        if is_built or rendered.manifests or rendered.failures:
            key = (is_built, rendered.unit.key) if is_built or plain_apart else _ALL_PLAIN
            groups.setdefault(key, []).append(rendered)
    return groups


def _by_id(units: list[Rendered], namespace: str) -> dict[ObjectId, Manifest]:
    return {object_id(m, namespace): m for rendered in units for m in rendered.manifests if m.name}


def _follow_moves(
    before: dict[_GroupKey, list[Rendered]], after: dict[_GroupKey, list[Rendered]], namespace: str
) -> None:
    """Move each old object that left its group into the group that now contains it."""
    was = {key: _by_id(before.get(key, []), namespace) for key in before | after}
    now = {key: _by_id(after.get(key, []), namespace) for key in before | after}
    left = {key: gone for key in was if (gone := was[key].keys() - now[key].keys())}
    arrived = {key: come for key in now if (come := now[key].keys() - was[key].keys())}

    def likeness(move: tuple[_GroupKey, _GroupKey]) -> tuple[bool, int, int]:
        source, target = move
        moved = left[source] & arrived[target]
        same = sum(was[source][i].content == now[target][i].content for i in moved)
        return _folder_name(source) == _folder_name(target), same, len(moved)

    def candidates(trait: _Trait) -> Iterator[tuple[_GroupKey, _GroupKey]]:
        """Yield the pairs of groups that an object left and joined, if they share the trait."""
        alike: dict[Hashable, tuple[list[_GroupKey], list[_GroupKey]]] = {}
        for side, (moving, held) in enumerate([(left, was), (arrived, now)]):
            for key, identities in moving.items():
                for i in identities:
                    alike.setdefault((i, trait(key, held[key][i])), ([], []))[side].append(key)
        for sources, targets in alike.values():
            if len(sources) * len(targets) <= _MOST_PAIRS:
                yield from product(sources, targets)
            else:
                # Too many groups contain the object to compare all pairs, so pair them in order.
                sources.sort(key=stays.__contains__, reverse=True)
                yield from zip(sources, sorted(targets, key=stays.__contains__), strict=False)

    # Two overlays that exist in both revisions may target different clusters.
    stays = {key for key in before.keys() & after.keys() if key[0]}
    destinations: dict[_GroupKey, dict[ObjectId, _GroupKey]] = {}
    for trait in _TRAITS:
        moves = sorted({move for move in candidates(trait) if not stays.issuperset(move)})
        for source, target in sorted(moves, key=likeness, reverse=True):
            moved = left[source] & arrived[target]
            left[source] -= moved
            arrived[target] -= moved
            destinations.setdefault(source, {}).update(dict.fromkeys(moved, target))
    givers = {source: before.pop(source) for source in destinations}
    for source, units in givers.items():
        for rendered in units:
            shares: dict[_GroupKey, list[Manifest]] = {source: []}
            for manifest in rendered.manifests:
                target = destinations[source].get(object_id(manifest, namespace), source)
                shares.setdefault(target, []).append(manifest)
            for target, manifests in shares.items():
                share = msgspec.structs.replace(rendered, manifests=manifests)
                before.setdefault(target, []).append(share)


def _folder_name(key: _GroupKey) -> str:
    return PurePath(key[1][1]).name


_Trait: TypeAlias = Callable[[_GroupKey, Manifest], Hashable]
_TRAITS: list[_Trait] = [
    lambda key, _: _folder_name(key),
    lambda _, manifest: to_json(manifest.content),
    lambda *_: None,
]
"""Evidence that an object moved from one group to another, the strongest first."""


def _lend_crds(groups: list[Group]) -> None:
    """Give each group the CRDs it lacks, except those that differ between groups."""
    found: dict[tuple[str, str], list[Manifest]] = {}
    for rendered in (rendered for group in groups for rendered in group.new):
        for crd in filter(is_crd, [*rendered.install_only, *rendered.manifests]):
            found.setdefault(defined_kind(crd), []).append(crd)
    agreed = {
        kind: first
        for kind, (first, *others) in found.items()
        if all(other.content.get("spec") == first.content.get("spec") for other in others)
    }
    for group in groups if agreed else ():
        own = {defined_kind(m) for r in (*group.old, *group.new) for m in r.manifests if is_crd(m)}
        group.borrowed_crds = [crd for kind, crd in agreed.items() if kind not in own]
