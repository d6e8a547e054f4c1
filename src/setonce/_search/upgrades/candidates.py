"""Build whole objects that the old CRD accepts and that a change is likely to harm."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import msgspec

from setonce._analysis.crd_changes import CrdChange, keeps_unknown, stored_at
from setonce._analysis.guards import compared_field
from setonce._analysis.rules import PlacedRule, transition_rules
from setonce._apiserver.answers import Answer
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._apiserver.custom.rules import RuleSet
from setonce._apiserver.custom.validation import schema_violations
from setonce._apiserver.server import Request, Server
from setonce._cel.syntax import tree as syntax
from setonce._fields.paths import EACH, FieldPath, value_at, values_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, canonical, without
from setonce._search.builder import EDIT_TRIES, Builder, Held
from setonce._search.examples import MAP_KEY, concrete
from setonce._search.upgrades.counterexamples import Counterexamples
from setonce._search.upgrades.edges import Edges, Hints, distinct
from setonce._search.upgrades.fates import Upgrade, labelled
from setonce._search.wedges import unequal_to_themselves

_LIKELY_TRIED = 4
_UNLIKELY_TRIED = 3
_UNLIKELY_EDITS = 10
_RANKED = 60
_NODES_TRIED = 3
_UNKNOWN_KEY = "unlisted"


def _takes_updates(request: Request) -> Answer:
    """Reject an object that the old CRD wedges too. It proves nothing, so it must be repaired."""
    found = request.kind.validate(labelled(request.new), request.new)
    return Answer(
        [msgspec.structs.replace(each, code="rule-failed") for each in found], request.new
    )


class Candidates:
    def __init__(self, upgrade: Upgrade, samples: Sequence[Object] = ()) -> None:
        old = upgrade.old
        has_transitions = bool(transition_rules(upgrade.before.version.schema))
        server, api_version = (
            Server([old.manifest], upgrade.minor, [_takes_updates] if has_transitions else []),
            f"{old.group}/{upgrade.version}",
        )
        self._builders = [
            Builder(server, api_version, old.kind, sample, upgrade.minor)
            for sample in (None, *(each for each in samples if each["apiVersion"] == api_version))
        ]
        self._old = upgrade.before.version.schema
        self._new = upgrade.after.version.schema
        self._minor = upgrade.minor
        self._examples = upgrade.examples
        self._edges = Edges(upgrade.examples, Hints())
        self._unmatched: dict[FieldPath, list[FieldPath]] = {}
        self._old_rules: dict[Schema, RuleSet] = {}

    @cached_property
    def _builder(self) -> Builder:
        return next((builder for builder in self._builders if builder.base()), self._builders[0])

    def holding(self, path: FieldPath) -> Held | None:
        """Build an object with the field. Where the old schema is silent, follow the new one."""
        declared = max(n for n in range(len(path) + 1) if self._old.at(path[:n]))
        if path[:1] == ("metadata",):
            declared = 0
        for builder in self._builders:
            if held := builder.holding(path[:declared]):
                if declared == len(path):
                    return held
                at = concrete(held.obj, self._new, (*held.path, *path[declared:]))
                return Held(self._examples.reaching(held.obj, self._new, at), at)
        return None

    def setting(self, obj: Object, at: FieldPath, value: Json) -> Object | None:
        return self._builder.setting(obj, at, value)

    def realised(self, found: Counterexamples, held: Held, old: Schema) -> Iterator[Held]:
        """Build a valid object for each of the first few values, keeping a value that fails."""
        by_grade = [list(group) for _, group in itertools.groupby(found.values, found.grade)]
        for values in by_grade:
            likely, unlikely = list[Json](), list[Json]()
            for value in values[:_RANKED]:
                (likely if self._seems_valid(value, old) else unlikely).append(value)
                if len(likely) == _LIKELY_TRIED:
                    break
            grade = found.grade(values[0])

            def still_fails(obj: Object, grade: int = grade) -> bool:
                value = value_at(obj, held.path, None)
                return value is not None and found.grade(value) >= grade

            for number, value in enumerate(likely + unlikely[:_UNLIKELY_TRIED]):
                edited = with_value(held.obj, held.path, value)
                tries = EDIT_TRIES if number < len(likely) else _UNLIKELY_EDITS
                if obj := self._builder.repaired(edited, still_fails, tries=tries):
                    yield Held(obj, held.path)

    def _seems_valid(self, value: Json, old: Schema) -> bool:
        value = with_defaults(value, old)
        rules = self._old_rules.setdefault(old, RuleSet(old, self._minor))
        return not (schema_violations(value, ABSENT, old) or rules.violations(value, None))

    def near_rule(self, rule: PlacedRule, held: Held, steer: bool) -> Iterator[Held]:
        """Yield objects on which the rule may fail.

        These are the plain object, objects with values that are unequal to themselves and, with
        `steer`, objects edited to make the rule false.
        """
        yield held
        compared = (compared_field(node) for node in syntax.walk(rule.tree))
        for path in dict.fromkeys(path for path in compared if path is not None):
            odd = unequal_to_themselves(self._builder, (*rule.place, *path))
            yield from (Held(obj, held.path) for obj in odd if obj)
        if steer:
            yield from (Held(obj, held.path) for obj in self._builder.failing(held, rule))

    def altered(self, change: CrdChange) -> Iterator[Held] | None:
        """Return objects whose value the new schema reads differently, or None if none is built."""
        if change.kind == "default":
            parent = self.holding(change.path[:-1])
            if parent is None or change.path[-1] is EACH:
                return iter(()) if parent else None
            at = (*parent.path, change.path[-1])
            return self._with_each(Held(parent.obj, at), [ABSENT])
        held = self.holding(change.path)
        return self._with_each(held, self._altered_values(change, held.value)) if held else None

    def _with_each(self, held: Held, values: Iterable[Json]) -> Iterator[Held]:
        for value in values:
            if obj := self.setting(held.obj, held.path, value):
                yield Held(obj, held.path)

    def _altered_values(self, change: CrdChange, start: Json) -> Iterator[Json]:
        old, new = change.old or UNTYPED, change.new
        if change.kind == "removed" and new:
            entry = self._examples.filled(old.values or UNTYPED)
            yield (start if isinstance(start, dict) else {}) | {_UNKNOWN_KEY: entry}
        elif change.kind == "nullable":
            yield None
        elif change.kind == "list-type" and new and isinstance(start, list) and start:
            yield from self._unmatched_lists(start, old, new)
            yield from (start, self._edges.sized(old, 2))
        elif change.kind == "scale":
            yield from (-1, 2**31, start)
        elif change.kind == "type" and new:
            yield from self._of_each_type(old, new, start)
        else:
            yield start

    def _of_each_type(self, old: Schema, new: Schema, start: Json) -> Iterator[Json]:
        values = self._edges.of(old)
        if old is UNTYPED and new.type not in ("object", "array"):
            # Assume that nobody stores an object in a field that is about to become a scalar.
            values = [value for value in values if not isinstance(value, dict | list)]
        if isinstance(start, dict | list) and old is not UNTYPED:
            values = [start, *values]
        valid = [value for value in values if not schema_violations(value, ABSENT, old)]
        yield from {type(value): value for value in reversed(valid)}.values()
        if old.items and old.items.type == "object":
            yield [self._examples.filled(old.items)]

    def _unmatched_lists(self, items: list[Json], old: Schema, new: Schema) -> Iterator[Json]:
        """Yield lists whose last item repeats the new key of the first, or has no key."""
        item, schema = items[-1], old.items or UNTYPED
        if isinstance(item, dict) and new.list_map_keys:
            keyed = item
            for name in new.list_map_keys:
                keyed = (
                    self._examples.reaching(keyed, schema, (name,)) if schema.child(name) else keyed
                )
            keys = {name: keyed[name] for name in new.list_map_keys if name in keyed}
            plain = self._examples.least(schema) | keys
            others = itertools.islice(self._examples.others(plain, schema), EDIT_TRIES)
            twins = distinct([plain, *(other | keys for other in others)])
            unequal = (twin for twin in twins if canonical(twin) != canonical(keyed))
            yield from ([twin, keyed] for twin in itertools.islice(unequal, _NODES_TRIED))
            yield [*items[:-1], without(item, *new.list_map_keys)]
            item = keyed
        yield [item, item]

    def unforgiven(self, held: Held, path: FieldPath) -> Iterator[Object]:
        """Yield edits of the object that keep ratcheting from seeing a value as unchanged."""
        for place in self.unmatched_near(path):
            shared = min(len(place), len(held.path))
            at = concrete(held.obj, self._old, (*held.path[:shared], *place[shared:]))
            obj = self._examples.reaching(held.obj, self._old, at)
            old, new = stored_at(self._old, place) or UNTYPED, self._new.at(place) or UNTYPED
            value = value_at(obj, at)
            if new.type == "array":
                lists = self._unmatched_lists(value or self._examples.filled(old), old, new)
                edits = [with_value(obj, at, items) for items in lists]
            else:
                fields = value if isinstance(value, dict) else {}
                edits = [with_value(obj, at, fields | {MAP_KEY: "alpha"}), obj]
            for edit in edits:
                yield from filter(None, [self._kept(edit, held.path, at)])

    def _kept(self, obj: Object, *paths: FieldPath) -> Object | None:
        def keeps(edited: Object) -> bool:
            return all(value_at(edited, path) is not ABSENT for path in paths)

        return self._builder.repaired(obj, keeps, tries=EDIT_TRIES)

    def unmatched_near(self, path: FieldPath) -> list[FieldPath]:
        """List the places near a node where ratcheting may not match old values to new ones.

        These are the objects with unknown fields at or below the node, and the lists above or below
        it that get new keys.
        """
        if path not in self._unmatched:
            above = [path[:n] for n in range(len(path)) if self._gains_keys(path[:n])]
            below = self._unmatched_below(self._new.at(path) or UNTYPED, path)
            self._unmatched[path] = above + list(itertools.islice(below, _NODES_TRIED))
        return self._unmatched[path]

    def _unmatched_below(self, node: Schema, path: FieldPath) -> Iterator[FieldPath]:
        if stored_at(self._old, path) is None or (node.items and node.list_type != "map"):
            return
        if keeps_unknown(node) or node.embedded_resource or self._gains_keys(path):
            yield path
        for name, child in node.properties.items():
            yield from self._unmatched_below(child, (*path, name))
        if element := node.items or node.values:
            yield from self._unmatched_below(element, (*path, EACH))

    def _gains_keys(self, path: FieldPath) -> bool:
        old, new = self._old.at(path), self._new.at(path)
        keys = {*new.list_map_keys} if new else None
        return bool(old and old.items and keys and keys != {*old.list_map_keys})

    def control(self, held: Held, change: CrdChange) -> Object | None:
        """Build the same object without anything that the change could affect."""
        if any(values_at(held.obj, held.path)):
            return self.setting(held.obj, held.path, ABSENT) if held.path else None
        if change.old is None:
            return None
        stored = change.old.default
        value = self._examples.filled(change.old) if stored is ABSENT else stored
        return self.setting(held.obj, held.path, value)
