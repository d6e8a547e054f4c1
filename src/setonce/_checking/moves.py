"""Track the objects that leave a unit, either for another unit or to be removed."""

from collections.abc import Iterable, Sequence, Set

from msgspec.structs import replace

from setonce._checking.assemble import ClusterChange
from setonce._checking.changes import ObjectChange
from setonce._deployers.terms import Override
from setonce._kube.objects import Manifest, ObjectId
from setonce._sources.units import Rendered, Unit

_SHARED = "if that unit was the last to apply it, even though another unit still contains it"
_TURN_IT_OFF = "Deploy it once without the sync option FailOnSharedResource=true."


class Moves:
    def __init__(self, cluster: ClusterChange, held: Iterable[tuple[ObjectId, Unit]]) -> None:
        """`held` lists each object of the new revision with its unit."""
        self._units_now = {rendered.unit.key: rendered.unit for rendered in cluster.new}
        self._unread = {r.unit.key for r in cluster.new if r.unchanged or not r.is_complete}
        self._holders: dict[ObjectId, set[tuple[int, str]]] = {}
        self._handed_over: set[tuple[ObjectId, tuple[int, str]]] = set()
        for identity, unit in held:
            self._holders.setdefault(identity, set()).add(unit.key)

    def holds(self, unit: Unit, identity: ObjectId) -> bool:
        """Return whether the unit still has the object, or might have it but was not fully read."""
        return unit.key in self._unread or unit.key in self._holders.get(identity, ())

    def stays_in(self, identity: ObjectId, keys: Set[tuple[int, str]]) -> bool:
        """Tell whether each of the units with these keys still has the object."""
        return keys <= self._holders.get(identity, frozenset())

    def arriving(
        self, change: ObjectChange, identity: ObjectId, taker: Unit, before: Rendered | None
    ) -> ObjectChange:
        """Add the effects of its old and new unit to an object of the new revision."""
        terms = taker.deployer.terms
        if terms is None:
            return change
        change = replace(change, followed=True, override=terms.standstill)
        if before is None or change.old is None or before.unit.key == taker.key:
            return change
        giver = self._units_now.get(before.unit.key, before.unit)
        if not self.holds(giver, identity):
            self._handed_over.add((identity, giver.key))
            if deletion := _deletion_on_the_way(change.old, giver, taker):
                return replace(change, override=deletion)
        if terms.refuses_shared and not terms.standstill:
            why = f"it belongs to {giver.id}, and {taker.id} does not allow shared objects"
            return replace(change, override=Override("refuse", why, _TURN_IT_OFF))
        return change

    def leaving(
        self, identity: ObjectId, holders: Sequence[tuple[Rendered, Manifest]]
    ) -> tuple[ObjectChange, Unit] | None:
        """Return the object's removal from one of its old units, or None if none removes it."""
        removals = [
            (_removal(manifest, self._units_now.get(it.unit.key, it.unit)), it.unit)
            for it, manifest in holders
            if not (it.unchanged or self.holds(it.unit, identity))
            if (identity, it.unit.key) not in self._handed_over
        ]
        if not removals:
            return None
        change, unit = max(removals, key=lambda removal: _deletes(removal[0]))
        unit = self._units_now.get(unit.key, unit)
        is_kept = identity in self._holders or len(removals) < len(holders)
        if not is_kept:
            return change, unit
        if change.followed and _deletes(change):
            return replace(change, prune_condition=_SHARED, is_prune_unknown=True), unit
        return None


def _removal(manifest: Manifest, unit: Unit) -> ObjectChange:
    deployer = unit.deployer
    return ObjectChange(
        manifest,
        None,
        deployer,
        followed=deployer.terms is not None,
        prune_condition=deployer.prune_condition(manifest.content),
        is_prune_unknown=bool(deployer.terms and deployer.terms.is_prune_unknown),
    )


def _deletes(removal: ObjectChange) -> bool:
    return removal.deployer.prunes(removal.subject.content) and not removal.prune_condition


def _deletion_on_the_way(live: Manifest, giver: Unit, taker: Unit) -> Override | None:
    """Return an override if the old unit prunes the object while it moves to the new unit.

    Units deploy independently, so that happens unless the old unit waits for the new one.
    """
    terms = giver.deployer.terms
    if terms is None or taker.id in terms.waits_for or not _deletes(_removal(live, giver)):
        return None
    why = giver.deployer.removal
    if giver.id != taker.id:
        why += f", and nothing ensures that {taker.id} takes over the object first"
    return Override("recreate", why, terms.moving)
