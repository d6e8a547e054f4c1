"""Build valid objects that have a rule's field, and that make its conditions true or false."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from setonce._apiserver import metadata
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.server import Server
from setonce._fields.paths import FieldPath, value_at, values_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._policy.binding import schema_at
from setonce._policy.conditions import Condition
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._policy.subresources import replicas_path
from setonce._search.builder import Builder, Held
from setonce._verification.starters import STARTERS
from setonce._verification.trials import Route, Trial

EMPTY: dict[str | None, Json] = {"array": [], "object": {}, "boolean": False}
EMPTY |= {"string": "", "integer": 0, "number": 0}
_VALUES = 8
_OTHER_STARTS = 3


class Builders:
    """Provides a builder for each kind. Objects are built against the CRDs without the policy."""

    def __init__(self, policy: PolicyRules, server: Server, samples: Sequence[Object]) -> None:
        self.policy = policy
        self._server = server
        self._samples = list(map(_as_new, samples))
        self._made: dict[tuple[str, str, int], Builder] = {}

    def of(self, name: KindName, path: FieldPath) -> Builder:
        """Return a builder for a version that has the field, preferring a sample that sets it."""
        served = self.policy.served[name]
        versions = [version for version, kind in served.items() if schema_at(kind.schema, path)]
        samples = [
            s for s in self._samples if s["kind"] == name.kind and s["apiVersion"] in versions
        ]
        sample = max(samples, key=lambda each: any(values_at(each, path)), default=None)
        sample = sample or STARTERS.get(name)
        key = sample["apiVersion"] if sample else versions[0], name.kind, id(sample)
        if key not in self._made:
            self._made[key] = Builder(self._server, key[0], name.kind, sample)
        return self._made[key]

    def samples_like(self, obj: Object) -> list[Object]:
        return [
            s for s in self._samples if all(s[key] == obj[key] for key in ("apiVersion", "kind"))
        ]


def _as_new(sample: Object) -> Object:
    """Keep only what affects validation, because a sample may be an export from any namespace."""
    fresh = metadata.carry_over(sample, None)
    for name in ("namespace", "finalizers", "ownerReferences", "generateName"):
        fresh = with_value(fresh, ("metadata", name), ABSENT)
    return {**fresh, "metadata": {"name": "example"} | fresh["metadata"]}


class Specimens:
    def __init__(
        self, rule: FieldRule, builders: Builders, accepts: Callable[[Object], bool]
    ) -> None:
        """`accepts` asks the real server, which knows more about built-in kinds than the model."""
        self.rule = rule
        self._accepts = accepts
        self.builders = builders
        self.builder = builders.of(rule.kind, rule.path)
        self.schema: Schema = schema_at(self.builder.kind.schema, rule.path) or UNTYPED
        self.has_status = self.builder.has_status or (
            not self.custom and "status" in self.builder.schema.properties
        )
        self.replicas = replicas_path(rule.kind, self.builder.kind)
        self.route: Route = "status" if self.has_status and rule.path[0] == "status" else "update"

    @property
    def custom(self) -> CustomKind | None:
        return self.builder.kind if isinstance(self.builder.kind, CustomKind) else None

    @cached_property
    def plain(self) -> Held | None:
        """An object that has the field, whether the rule's conditions are true or false."""
        held = self.builder.holding(self.rule.path)
        if held is None or self.custom:
            return held
        others = itertools.chain([held.obj], self._others(held))
        return Held(next(filter(self._accepts, others), held.obj), held.path)

    @cached_property
    def held(self) -> Held | None:
        """An object to which the mode applies, and in which the field is supported."""
        held = self.plain
        unsupported = self.rule.unsupported
        if held and unsupported and not unsupported.related:
            held = self.making(held, unsupported.when, False) or held
        return self.making(held, self.rule.when, True) if held and self.rule.when else held

    def making(self, held: Held, condition: Condition, outcome: bool) -> Held | None:
        """Edit the object so that a condition evaluates to `outcome`, or return None."""
        schemas = dict.fromkeys(("object", "oldObject"), self.builder.kind.schema)

        def comes_out(obj: Object) -> bool:
            stored = self.builder.send(None, obj).obj
            return condition.holds(dict.fromkeys(schemas, stored), schemas) is outcome

        def keeps(obj: Object) -> bool:
            return value_at(obj, held.path) is not ABSENT

        edits = steered(self.builder, held.obj, condition, "object|oldObject", outcome, keeps)
        found = itertools.chain(edits, filter(keeps, self.builders.samples_like(held.obj)))
        return next((Held(obj, held.path) for obj in found if comes_out(obj)), None)

    def _others(self, held: Held) -> Iterator[Object]:
        """Yield the object with other values of the field, starting with those of the samples."""
        for sample in self.builders.samples_like(held.obj):
            value = value_at(sample, held.path, held.value)
            if not identical(value, held.value):
                yield with_value(held.obj, held.path, value)
        yield from itertools.islice(self.builder.changed(held), _VALUES)

    def changes(self, held: Held) -> Iterator[Trial]:
        """Yield a change to each other value of the field, and the change back."""
        for other in self._others(held):
            yield self.trial(held.obj, other)
            yield self.trial(other, held.obj)

    def starts(self, held: Held) -> Iterator[Object]:
        """Yield the object, and some with other values in case its own is the default or zero."""
        yield held.obj
        yield from itertools.islice(self._others(held), _OTHER_STARTS)

    def edits(self, obj: Object, path: FieldPath, value: Json) -> Iterator[Object]:
        """Set a value, first with the other edits that keep the object valid, and then alone."""
        plain = with_value(obj, path, value)
        mended = self.builder.setting(obj, path, value)
        yield from [mended] if mended and not identical(mended, plain) else []
        yield plain

    def trial(self, start: Object, goal: Object) -> Trial:
        return Trial(start, goal, self.route)


def steered(
    builder: Builder,
    obj: Object,
    condition: Condition,
    variables: str,
    outcome: bool,
    keeps: Callable[[Object], bool],
) -> Iterator[Object]:
    """Yield the object, and then edits of it that may make a condition evaluate to `outcome`.

    `variables` is a regular expression for the names by which the condition reads this object.
    """
    yield obj
    source = re.sub(rf"(?<![\w.'\"])(?:{variables})\b", "self", condition.source)
    yield from builder.steered(obj, (), source, outcome, keeps)
