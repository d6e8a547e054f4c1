"""Generate the checks that a mode is enforced: changes of the field, and attempts to bypass it."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import msgspec

from setonce._fields.paths import EACH, FieldPath, format_path, starts_with, value_at, with_value
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Json
from setonce._policy.binding import schema_at
from setonce._policy.subresources import subresources_writing
from setonce._search.builder import Held
from setonce._search.examples import concrete
from setonce._verification.results import CHANGE
from setonce._verification.specimens import EMPTY, Specimens
from setonce._verification.trials import Claim, Trial

_DEEP_PLACES = 3
_NO_OTHER_VALUE = "found no second valid value; pass one with --samples"


def change_checks(of: Specimens, held: Held) -> Iterator[Claim]:
    def sized(relation: Callable[[int, int], bool]) -> Iterator[Trial]:
        for trial in of.changes(held):
            old, new = (value_at(obj, held.path) for obj in (trial.start, trial.goal))
            if relation(len(new), len(old)):
                yield trial

    yield Claim(CHANGE, "breach", of.changes(held), _lacking(of))
    if of.rule.mode == "grow-only":
        growing = (trial for trial in of.changes(held) if _grows(trial, held.path))
        yield Claim("increase", "change", growing, "found no larger valid value")
    elif isinstance(held.value, list) or (
        isinstance(held.value, dict) and not of.schema.properties
    ):
        yield Claim("add an entry", "change", sized(int.__gt__), None)
        yield Claim("edit an entry", "change", sized(int.__eq__), None)
        yield Claim("drop an entry", "change", sized(int.__lt__), None)
    if isinstance(held.value, dict) and held.value and not of.schema.properties:
        entry = (*held.path, next(iter(held.value)))
        yield Claim("rename an entry", "change", _item_renamings(of, held, entry), None)
    if of.rule.mode in ("immutable", "set-once") and (of.schema.properties or of.schema.items):
        yield Claim("change its deepest part", "breach", _deep_changes(of, held), None)


def _deep_changes(of: Specimens, held: Held) -> Iterator[Trial]:
    """Change the field's deepest parts, which a minimal object lacks and a comparison may miss."""
    paths = sorted((path for path, _ in of.schema.walk(held.path)), key=len, reverse=True)
    for path in paths[:_DEEP_PLACES] if len(paths[0]) > len(held.path) + 1 else ():
        place = concrete(held.obj, of.builder.schema, path)
        value = of.builder.examples.filled(of.builder.schema.at(place) or UNTYPED)
        if start := of.builder.setting(held.obj, place, value):
            yield from itertools.islice(of.changes(Held(start, place)), 2)


def _lacking(of: Specimens) -> str | None:
    return None if len(of.schema.raw.get("enum") or ()) == 1 else _NO_OTHER_VALUE


def _grows(trial: Trial, path: FieldPath) -> bool:
    old, new = (parse_quantity(value_at(obj, path)) for obj in (trial.start, trial.goal))
    return old is not None and new is not None and new > old


def detour_checks(of: Specimens, held: Held) -> Iterator[Claim]:
    """Yield the first step of each possible bypass. Rejecting that step prevents the bypass."""
    yield Claim("remove", "detour", _setting(of, held, held.path, ABSENT))
    yield Claim("set to null", "detour", _setting(of, held, held.path, None))
    empty = EMPTY.get(of.schema.type, "")
    yield Claim("set to empty", "detour", _setting(of, held, held.path, empty))
    for depth in range(len(held.path) - 1, 0, -1):
        yield from _parent_checks(of, held, depth)
    if _is_optional(of, of.rule.path):
        yield Claim(
            "set later", "change", _reversed(of, _setting(of, held, held.path, ABSENT)), None
        )


def _parent_checks(of: Specimens, held: Held, depth: int) -> Iterator[Claim]:
    parent, name = held.path[:depth], format_path(of.rule.path[:depth])
    schema = of.builder.kind.schema
    if parent == ("metadata",):
        return
    if of.rule.path[depth - 1] is not EACH:
        yield Claim(f"remove {name}", "detour", _setting(of, held, parent, ABSENT))
        if (node := schema.at(parent)) and node.nullable:
            yield Claim(f"set {name} to null", "detour", _setting(of, held, parent, None))
        return
    owner = format_path(of.rule.path[: depth - 1])
    yield Claim(f"remove an item of {owner}", "detour", _item_removals(of, held, parent))
    yield Claim(f"rename an item of {owner}", "change", _item_renamings(of, held, parent), None)
    yield Claim(
        f"add an item to {owner}", "change", _reversed(of, _item_removals(of, held, parent)), None
    )


def _setting(of: Specimens, held: Held, path: FieldPath, value: Json) -> Iterator[Trial]:
    for start in of.starts(held):
        yield from (of.trial(start, goal) for goal in of.edits(start, path, value))


def _reversed(of: Specimens, trials: Iterable[Trial]) -> Iterator[Trial]:
    valid = (trial for trial in trials if of.builder.send(None, trial.goal).verdict != "rejected")
    return (of.trial(trial.goal, trial.start) for trial in valid)


def _item_removals(of: Specimens, held: Held, item: FieldPath) -> Iterator[Trial]:
    """Remove the item, first from a list with another item, so that the list itself remains."""
    owner = item[:-1]
    items, schema = value_at(held.obj, owner), of.builder.schema.at(owner)
    if schema:
        larger = of.builder.examples.resized(items, schema, max(len(items), 2))
        if start := of.builder.setting(held.obj, owner, larger):
            yield of.trial(start, with_value(start, item, ABSENT))
    # A built-in kind's schema does not say what a new item needs, so copy an item under another
    # key.
    for renamed in _item_renamings(of, held, item) if isinstance(items, list) else ():
        start = with_value(held.obj, owner, [*items, value_at(renamed.goal, item)])
        yield of.trial(start, with_value(start, item, ABSENT))
    yield from _setting(of, held, item, ABSENT)


def _item_renamings(of: Specimens, held: Held, item: FieldPath) -> Iterator[Trial]:
    if isinstance(item[-1], str):
        moved = with_value(held.obj, (*item[:-1], f"{item[-1]}2"), value_at(held.obj, item))
        yield of.trial(held.obj, with_value(moved, item, ABSENT))
    elif keyed := of.builder.kind.schema.at(item[:-1]):
        keys = [Held(held.obj, (*item, key)) for key in keyed.list_map_keys]
        for key in (key for key in keys if key.value is not ABSENT):
            renamed = itertools.islice(of.builder.changed(key), 2)
            yield from (of.trial(held.obj, goal) for goal in renamed)


def _is_optional(of: Specimens, path: FieldPath) -> bool:
    parent = of.builder.kind.schema.at(path[:-1])
    return not parent or (path[-1] not in parent.required and path[-1] not in parent.defaults)


def route_checks(of: Specimens, held: Held) -> Iterator[Claim]:
    """Try the same change through the other served versions, /status and /scale."""
    served = of.builders.policy.served[of.rule.kind]
    for api_version in (other for other in served if other != held.obj["apiVersion"]):
        version = api_version.rpartition("/")[2]
        label = f"{CHANGE} through {version}"
        if of.custom and of.custom.definition.converts_by_webhook:
            yield Claim(label, "breach", (), "it needs the CRD's conversion webhook")
        elif schema_at(served[api_version].schema, of.rule.path):
            removals = _setting(of, held, held.path, ABSENT)
            yield Claim(label, "breach", _through(of.changes(held), api_version), _lacking(of))
            yield Claim(f"remove through {version}", "detour", _through(removals, api_version))
        else:
            rewrites = (of.trial(start, start) for start in of.starts(held))
            label = f"erase through {version}, which lacks the field"
            yield Claim(label, "breach", _through(rewrites, api_version))
    if of.route != "status" and "status" in subresources_writing(
        [held.path], of.rule.kind, of.builder.kind
    ):
        by_status = (msgspec.structs.replace(trial, route="status") for trial in of.changes(held))
        yield Claim(f"{CHANGE} through /status", "breach", by_status, None)
    if of.replicas and starts_with(of.replicas, of.rule.path):
        yield Claim(f"{CHANGE} through /scale", "breach", _scalings(of, held, of.replicas))


def _through(trials: Iterable[Trial], api_version: str) -> Iterator[Trial]:
    return (msgspec.structs.replace(trial, api_version=api_version) for trial in trials)


def _scalings(of: Specimens, held: Held, replicas: FieldPath) -> Iterator[Trial]:
    for old, new in (2, 1), (3, 2), (1, 2):
        if start := of.builder.setting(held.obj, replicas, old):
            yield Trial(start, with_value(start, replicas, new), "scale")
