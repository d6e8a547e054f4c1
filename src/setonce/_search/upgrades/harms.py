"""The results of an upgrade search, and the tests for which change caused each harm."""

from collections.abc import Hashable
from typing import get_args

import msgspec

from setonce._analysis.crd_changes import CrdChange
from setonce._analysis.references import mentions, parsed
from setonce._analysis.rules import PlacedRule
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._fields.paths import EACH, FieldPath, overlaps, starts_with, value_at
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Object
from setonce._findings import Violation
from setonce._search.examples import concrete
from setonce._search.upgrades.fates import Effect, Fate, Upgrade, place_of

EFFECTS: tuple[Effect, ...] = get_args(Effect)


class Harm(msgspec.Struct, frozen=True, kw_only=True):
    """An effect of an upgrade on a field, with an object that shows it."""

    effect: Effect
    path: FieldPath
    change: CrdChange | None = None
    """The change that causes it, or None if no single change could be identified."""
    upgrade: Upgrade
    versions: tuple[str, ...] = ()
    """All the versions in which the field is affected, starting with that of the witness."""
    witness: Object
    fate: Fate
    error: Violation | None = None
    lost: FieldPath = ()
    """The path of the value that is pruned from the witness."""
    also: list[tuple[Effect, str]] = []
    """Less severe effects that were seen only together with this one, each with its cause."""


class Unsettled(msgspec.Struct, frozen=True):
    """A change for which no witness was found, and which was not shown to be harmless."""

    change: CrdChange
    version: str
    reason: str


class UpgradeEffects(msgspec.Struct):
    harms: list[Harm] = []
    unsettled: list[Unsettled] = []
    others: list[tuple[str, CrdChange]] = []
    """The changes that harm no stored object and no manifest, each with a version."""


def unblamed_wedge(upgrade: Upgrade, obj: Object, fate: Fate, error: Violation) -> Harm:
    path = field_at_fault(error, obj, upgrade.after.version.schema)
    return Harm(effect="wedge", path=path, upgrade=upgrade, witness=obj, fate=fate, error=error)


def unblamed_loss(upgrade: Upgrade, obj: Object, fate: Fate, lost: FieldPath) -> Harm:
    path = lost_field(lost, upgrade.before.version.schema)
    return Harm(effect="prunes", path=path, upgrade=upgrade, witness=obj, fate=fate, lost=lost)


def general(path: FieldPath, schema: Schema) -> FieldPath:
    """Replace each list index and each map key in the path with `EACH`."""
    steps, node = [], schema
    for step in path:
        is_entry = isinstance(step, int) or (step not in node.properties and node.values)
        steps.append(EACH if is_entry else step)
        node = node.child(step) or UNTYPED
    return tuple(steps)


def lost_field(path: FieldPath, old: Schema) -> FieldPath:
    """Return the field of a pruned value, or its parent if the old schema lacks the key."""
    field = general(path, old)
    return field[:-1] if len(field) > 1 and (field[-1] is EACH or not old.at(field)) else field


def cause_of(error: Violation, schema: Schema) -> Hashable:
    """Return a key that is the same for every violation of one constraint."""
    return general(place_of(error), schema), error.origin.expression if error.origin else error.code


def is_from_rule(error: Violation, rule: PlacedRule) -> bool:
    origin = error.origin
    return bool(origin and origin.expression == rule.declared["rule"]) and _is_at(
        place_of(error), rule.place
    )


def is_own(error: Violation, change: CrdChange) -> bool:
    """Return whether the violated constraint is the one that changed."""
    if change.rule:
        return is_from_rule(error, change.rule)
    if error.origin or change.kind in ("removed", "default"):
        return False
    if change.kind == "unserved":
        return error.code == "version-not-served"
    if change.kind == "list-type":
        return error.code == "duplicate" and _is_at(error.path[:-1], change.path)
    if change.kind == "embedded" or change.keyword == "allOf":
        return starts_with(error.path, change.path)
    return _is_at(error.path, change.field) and (error.code == "required") == bool(change.name)


def is_about(error: Violation, path: FieldPath) -> bool:
    """Return whether the violated constraint reads the field, so that a change may break it."""
    if error.origin is None:
        return overlaps(error.path[:-1] if error.code == "duplicate" else error.path, path)
    return any(_meets(read, path) for read in _named(error))


def is_lost_to(lost: FieldPath, change: CrdChange) -> bool:
    if change.kind == "removed" and change.new:
        return _is_at(lost[:-1], change.path) and lost[-1] not in (change.old or UNTYPED).properties
    if change.kind in ("removed", "nullable"):
        return _is_at(lost, change.path)
    # If an object loses a property along with its type, that is listed as a separate change.
    has_no_properties = not (change.old or UNTYPED).properties
    is_below = starts_with(lost, change.path)
    return is_below and (change.kind == "embedded" or (change.kind == "type" and has_no_properties))


def field_at_fault(error: Violation, obj: Object, schema: Schema) -> FieldPath:
    """Return the field to report a violation on.

    For a rule, that is the missing field that it reads, or the only field that it names, or else
    the rule's own node.
    """
    place = general(place_of(error), schema)
    if error.origin is None:
        return place
    named = _named(error)
    deepest = [p for p in named if not any(o != p and starts_with(o, p) for o in named)]
    stored = with_defaults(obj, schema)
    absent = [p for p in deepest if value_at(stored, concrete(stored, schema, p)) is ABSENT]
    if error.origin.error and absent:
        missed = [path for path in absent if error.origin.error.endswith(f" {path[-1]}")]
        return general((missed or absent)[0], schema)
    if not place:
        deepest = sorted(deepest, key=lambda path: path[:1] == ("status",))[:1]
    return general(deepest[0], schema) if len(deepest) == 1 else place


def _named(error: Violation) -> list[FieldPath]:
    assert error.origin
    scope = dict.fromkeys(("self", "oldSelf"), error.origin.place)
    return list(dict.fromkeys(m.path for m in mentions(parsed(error.origin.expression), scope)))


def _meets(left: FieldPath, right: FieldPath) -> bool:
    return all(EACH in pair or pair[0] == pair[1] for pair in zip(left, right, strict=False))


def _is_at(path: FieldPath, field: FieldPath) -> bool:
    return len(path) == len(field) and starts_with(path, field)
