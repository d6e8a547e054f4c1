"""Check the objects that a cluster stores, one page at a time."""

from collections.abc import Callable, Hashable, Iterator

import msgspec

from setonce._apiserver.custom.definitions import Definition
from setonce._cluster.live import LiveCluster
from setonce._fields.paths import FieldPath, values_at, with_value
from setonce._fields.values import ABSENT, Json, Object, without
from setonce._search.upgrades import harms
from setonce._search.upgrades.effects import distinct_upgrades
from setonce._search.upgrades.fates import Effect, Fate, Upgrade
from setonce._search.upgrades.harms import Harm

_SHRINKS_TRIED = 400


class Census(msgspec.Struct):
    affected: dict[tuple[Effect, FieldPath], dict[str, None]] = {}
    """The names of the objects that each harm affects."""
    new_harms: list[Harm] = []
    """The harms that the search had not found."""
    unshown: set[tuple[Effect, FieldPath]] = set()
    """The new harms whose witness contains a secret, or cannot be created under the old CRD."""
    judged: set[str] = set()
    stuck_already: set[str] = set()
    undecided: dict[str, str] = {}


def take_census(
    cluster: LiveCluster, old: Definition, new: Definition, minor: int, known: list[Harm]
) -> Census:
    """Check every stored object. Raises ClusterError if the objects cannot be listed."""
    census = Census()
    for upgrade, versions in distinct_upgrades(old, new, minor):
        for obj in cluster.objects(f"{old.group}/{upgrade.version}", old.kind, old.plural):
            metadata = obj["metadata"]
            name = "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))
            census.judged.add(name)
            obj = obj | {"metadata": without(metadata, "managedFields")}
            fate = upgrade.fate(obj)
            if fate is None:
                census.stuck_already.add(name)
                continue
            if fate.unknown:
                census.undecided[name] = fate.unknown
            for harm in _suffered(upgrade, obj, fate):
                same = _same(harm, [*known, *census.new_harms])
                if not same:
                    same = [_as_witness(msgspec.structs.replace(harm, versions=versions), census)]
                    census.new_harms += same
                for each in same:
                    census.affected.setdefault((each.effect, each.path), {})[name] = None
    return census


def _suffered(upgrade: Upgrade, obj: Object, fate: Fate) -> Iterator[Harm]:
    for error in {_cause(upgrade, error): error for error in fate.stuck}.values():
        yield harms.unblamed_wedge(upgrade, obj, fate, error)
    yield from (harms.unblamed_loss(upgrade, obj, fate, path) for path in fate.lost)


def _cause(upgrade: Upgrade, error: Json) -> Hashable:
    return harms.cause_of(error, upgrade.after.version.schema)


def _same(harm: Harm, others: list[Harm]) -> list[Harm]:
    """Find the known harms that match this one.

    Several changes can make one rule fail. The object matches those whose field it has.
    """
    others = [other for other in others if other.effect == harm.effect]
    if harm.effect == "prunes":
        lost_to = [o for o in others if o.change and harms.is_lost_to(harm.lost, o.change)]
        return (lost_to or [other for other in others if other.path == harm.path])[:1]
    cause = _cause(harm.upgrade, harm.error)
    alike = [other for other in others if _cause(other.upgrade, other.error) == cause]
    held = [other for other in alike if any(values_at(harm.witness, other.path))]
    return held or alike[:1] or [other for other in others if other.path == harm.path][:1]


def _as_witness(harm: Harm, census: Census) -> Harm:
    """Reduce the stored object to the parts that are needed to show the harm."""
    upgrade, metadata = harm.upgrade, harm.witness["metadata"]

    def shown_by(obj: Object) -> Harm | None:
        fate = upgrade.fate_of_manifest(obj)
        found = _suffered(upgrade, obj, fate) if fate else ()
        return next((h for h in found if (h.effect, h.path) == (harm.effect, harm.path)), None)

    place = {"namespace": "default"} if upgrade.old.namespaced else {}
    obj = harm.witness | {"metadata": {"name": metadata["name"]} | place}
    small = shown_by(_shrunk(obj, lambda o: bool(shown_by(o)))) if shown_by(obj) else None
    secrets = [path for path, n in upgrade.before.version.schema.walk() if n.format == "password"]
    if small is None or any(any(values_at(small.witness, path)) for path in secrets):
        census.unshown.add((harm.effect, harm.path))
        return harm
    return msgspec.structs.replace(small, versions=harm.versions)


def _shrunk(obj: Object, keeps: Callable[[Object], bool]) -> Object:
    """Remove every part that is not needed, starting with whole fields and with the last items."""
    waiting: list[FieldPath] = [(key,) for key in without(obj, "apiVersion", "kind", "metadata")]
    for _ in range(_SHRINKS_TRIED):
        if not waiting:
            break
        path = waiting.pop()
        if keeps(smaller := with_value(obj, path, ABSENT)):
            obj = smaller
            continue
        for _, value in values_at(obj, path):
            if isinstance(value, dict | list):
                steps = value if isinstance(value, dict) else range(len(value))
                waiting += [(*path, step) for step in steps]
    return obj
