"""Match each overlay, chart or set of plain files with its old self, even where it has moved."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import msgspec

from setonce._findings import Unknown
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.trees.disk import Identity, Part, Side, identity
from setonce._sources.units import Change

_Key = tuple[bool, tuple[int, str]]
"""Whether a part is rendered, and its place."""
_ALL_PLAIN: _Key = False, (0, ".")


def match_parts(
    old: Side, new: Side, context: Sequence[Manifest], namespace: str
) -> tuple[list[Change], list[str]]:
    """The changes to judge apart from each other, and notes on how they were made up."""
    apart = _plain_parts_clash(old, namespace) or _plain_parts_clash(new, namespace)
    before, after = _by_key(old, apart), _by_key(new, apart)
    notes = []
    for key in [key for key in after if key[0] and key[1] in old.bases]:
        # Or dropping a base from its last overlay would look like a move, not a removal.
        notes.append(f"not checked, since nothing uses this base any more: {after.pop(key).source}")
    if len(before) == len(after) == 1 and not (old.bases ^ new.bases):
        before = dict(zip(after, before.values(), strict=True))
    elif len(before.keys() | after.keys()) > 1:
        _follow_moves(before, after, namespace)
    shared = _agreed_crds(list(after.values())) if len(after) > 1 else []
    changes = []
    for key in after | before:
        if key not in after and key[0] and key[1] in new.bases:
            continue  # it lives on in the overlays that now build on it
        nothing = Part(place=key[1], manifests=[])
        was, now = before.get(key, nothing), after.get(key, nothing)
        notes += _install_only_notes(was, now)
        changes.append(_change(was, now, [*_lacking(shared, was, now)], context, namespace))
    return changes, notes


def _plain_parts_clash(side: Side, namespace: str) -> bool:
    """Plain folders that hold the same object cannot be meant for one cluster."""
    plain = [part for part in side.parts if part.source is None]
    if len(plain) < 2:
        return False
    held = [_by_identity(part, namespace) for part in plain]
    return len(set[Identity]().union(*held)) < sum(map(len, held))


def _by_key(side: Side, plain_apart: bool) -> dict[_Key, Part]:
    parts: dict[_Key, Part] = {}
    for part in side.parts:
        rendered = part.source is not None
        if rendered or part.manifests:
            key = (rendered, part.place) if rendered or plain_apart else _ALL_PLAIN
            joined = parts.setdefault(key, msgspec.structs.replace(part, manifests=[]))
            joined.manifests += part.manifests
    return parts


def _by_identity(part: Part | None, namespace: str) -> dict[Identity, Manifest]:
    return {identity(m, namespace): m for m in part.manifests if m.name} if part else {}


def _follow_moves(before: dict[_Key, Part], after: dict[_Key, Part], namespace: str) -> None:
    """Hand each old object that left its part to the part where it arrived."""
    was = {key: _by_identity(before.get(key), namespace) for key in before | after}
    now = {key: _by_identity(after.get(key), namespace) for key in before | after}
    left = {key: gone for key in was if (gone := was[key].keys() - now[key].keys())}
    arrived = {key: come for key in now if (come := now[key].keys() - was[key].keys())}

    def likeness(move: tuple[_Key, _Key]) -> tuple[bool, int, int]:
        source, target = move
        moved = left[source] & arrived[target]
        same = sum(was[source][i].content == now[target][i].content for i in moved)
        return PurePath(source[1][1]).name == PurePath(target[1][1]).name, same, len(moved)

    moves = [
        (source, target)
        for source in left
        for target in arrived
        # Two overlays that both stay may well be for different clusters.
        if not (source[0] and target[0] and source in after and target in before)
    ]
    for source, target in sorted(moves, key=likeness, reverse=True):
        if moved := left[source] & arrived[target]:
            left[source] -= moved
            arrived[target] -= moved
            giver = before[source]
            taker = before.setdefault(target, Part(place=target[1], manifests=[]))
            taker.manifests += [m for m in giver.manifests if identity(m, namespace) in moved]
            taker.context = taker.context or giver.context
            giver.manifests = [m for m in giver.manifests if identity(m, namespace) not in moved]


def _agreed_crds(parts: list[Part]) -> list[Manifest]:
    """One overlay often installs the CRDs of another. Where two disagree, neither is taken."""
    found: dict[tuple[str, str], list[Manifest]] = {}
    for part in parts:
        for crd in filter(is_crd, [*part.context, *part.manifests]):
            found.setdefault(defined_kind(crd), []).append(crd)
    return [
        first
        for first, *others in found.values()
        if all(other.content.get("spec") == first.content.get("spec") for other in others)
    ]


def _lacking(crds: list[Manifest], old: Part, new: Part) -> Iterator[Manifest]:
    if crds:
        own = {defined_kind(m) for m in [*old.manifests, *new.manifests] if is_crd(m)}
        yield from (crd for crd in crds if defined_kind(crd) not in own)


def _install_only_notes(old: Part, new: Part) -> Iterator[str]:
    installed = [manifest.content for manifest in old.context]
    if installed and any(manifest.content not in installed for manifest in new.context):
        yield (
            f"Helm does not upgrade the crds folder of {new.source}, so its old CRDs are used; "
            "if you apply the new ones yourself, pass them as --crds"
        )


def _change(
    old: Part, new: Part, shared: list[Manifest], context: Sequence[Manifest], namespace: str
) -> Change:
    before, after = old.manifests, new.manifests
    if unsettled := {identity(m, namespace): m.unknowns for m in before if m.unknowns}:
        # An object with a made-up name never existed under that name.
        before = [m for m in before if all(doubt.path for doubt in m.unknowns)]
        after = [_doubting(m, unsettled.get(identity(m, namespace), ())) for m in after]
    if any("${" in f"{m.namespace}{m.name}" for m in (*before, *after)):
        from setonce._checking.variable_names import doubts_on_pairing

        doubts = doubts_on_pairing(before, after, namespace)
        before, after = (
            [_doubting(m, doubts.get(identity(m, namespace), ())) for m in side]
            for side in (before, after)
        )
    return Change(
        old=before,
        new=after,
        context=[*shared, *new.context, *old.context, *context],
        source=new.source or (None if after else old.source),
    )


def _doubting(manifest: Manifest, doubts: Sequence[Unknown]) -> Manifest:
    added = [doubt for doubt in doubts if doubt not in manifest.unknowns]
    return msgspec.structs.replace(manifest, unknowns=(*manifest.unknowns, *added))
