"""Find what an upgrade does through each version that the old CRD serves."""

from collections.abc import Iterator, Sequence

import msgspec

from setonce._analysis.crd_changes import CrdChange, scale_changes, schema_changes, version_changes
from setonce._apiserver.custom.definitions import Definition, Version
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object
from setonce._kube.versions import OLDEST_MINOR
from setonce._search.upgrades.fates import Effect, Upgrade
from setonce._search.upgrades.harms import EFFECTS, Harm, Unsettled, UpgradeEffects
from setonce._search.upgrades.inquiry import Inquiry

_NOT_CALLED = "the files do not show what the conversion webhook does to stored objects"


def upgrade_effects(
    old: Definition,
    new: Definition,
    minor: int,
    samples: Sequence[Object] = (),
    stored_only: bool = False,
) -> UpgradeEffects:
    """Find the harms of an upgrade, the most severe first, assuming that the new CRD is accepted.

    With `stored_only`, skip the search for manifests that can no longer be created.
    """
    effects = UpgradeEffects()
    outside = list(version_changes(old, new))
    for version, change in outside:
        by_webhook = old.converts_by_webhook or new.converts_by_webhook
        if change.kind == "conversion" or (by_webhook and change.kind == "storage"):
            effects.unsettled.append(Unsettled(change, version, _NOT_CALLED))
        elif change.kind != "unserved":
            effects.others.append((version, change))
    merged: dict[tuple[Effect, FieldPath], Harm] = {}
    for upgrade, versions in distinct_upgrades(old, new, minor):
        unserved = [c for name, c in outside if name == upgrade.version and c.kind == "unserved"]
        changes = {change.text: change for change in (*unserved, *_changes_met(upgrade))}
        if not changes:
            continue
        found = Inquiry(upgrade, samples, stored_only).run(changes.values())
        effects.unsettled += [
            msgspec.structs.replace(each, version=v) for each in found.unsettled for v in versions
        ]
        effects.others += [(v, change) for _, change in found.others for v in versions]
        for harm in found.harms:
            first = merged.setdefault((harm.effect, harm.path), harm)
            merged[harm.effect, harm.path] = msgspec.structs.replace(
                first,
                versions=tuple(dict.fromkeys(first.versions + versions)),
                also=list(dict.fromkeys(first.also + harm.also)),
            )
    wanted = EFFECTS[:2] if stored_only else EFFECTS
    effects.harms = [h for effect in wanted for h in merged.values() if h.effect == effect]
    return effects


def wedging_rules(old: Definition, new: Definition, minor: int) -> Iterator[str]:
    """Yield the CEL rules that `new` adds to `old`, and that wedge an object stored earlier."""
    for upgrade, _ in distinct_upgrades(old, new, max(minor, OLDEST_MINOR)):
        added = [change for change in _changes_met(upgrade) if change.rule]
        harms = Inquiry(upgrade, (), stored_only=True).run(added).harms if added else []
        causes = {e.origin.expression for h in harms for e in h.fate.stuck if e.origin}
        yield from causes & {change.rule.declared["rule"] for change in added if change.rule}


def distinct_upgrades(
    old: Definition, new: Definition, minor: int
) -> list[tuple[Upgrade, tuple[str, ...]]]:
    """Return one upgrade for each group of equivalent served versions, storage version first."""
    groups: list[tuple[Upgrade, tuple[str, ...]]] = []
    for version in sorted(old.versions.values(), key=lambda each: not each.storage):
        if version.served:
            upgrade = Upgrade(old, new, version.name, minor)
            same = [n for n, (other, _) in enumerate(groups) if _fare_alike(upgrade, other)]
            for number in same[:1]:
                groups[number] = groups[number][0], (*groups[number][1], version.name)
            groups += [] if same else [(upgrade, (version.name,))]
    return groups


def _fare_alike(one: Upgrade, other: Upgrade) -> bool:
    return (
        one.is_served
        and other.is_served
        and _is_twin(one.before.version, other.before.version)
        and _is_twin(one.after.version, other.after.version)
    )


def _is_twin(one: Version, other: Version) -> bool:
    same_subresources = (one.has_status, one.scale) == (other.has_status, other.scale)
    return same_subresources and one.schema.raw == other.schema.raw


def _changes_met(upgrade: Upgrade) -> Iterator[CrdChange]:
    """Yield the changes to the version that a client requests, and to the storage versions."""
    old, new = upgrade.old, upgrade.new
    before, after = upgrade.before.version, upgrade.after.version
    if new.converts_by_webhook and not upgrade.is_served:
        return
    yield from schema_changes(before.schema, after.schema)
    yield from scale_changes(before, after)
    if old.converts_by_webhook or new.converts_by_webhook:
        return
    stored_as = new.versions.get(old.storage_version.name)
    if stored_as and stored_as is not after and (before.storage or not old.storage_version.served):
        changes = schema_changes(old.storage_version.schema, stored_as.schema)
        yield from (change for change in changes if change.kind in ("removed", "default"))
    if new.storage_version not in (after, stored_as) and before.storage:
        changes = schema_changes(before.schema, new.storage_version.schema)
        storage = f" of {new.storage_version.name}, the new storage version"
        for change in (change for change in changes if change.kind == "removed"):
            said = change.text + storage if change.new is None else change.text
            yield msgspec.structs.replace(change, text=said)
