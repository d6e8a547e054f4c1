"""Make an object valid by asking the model what is wrong, and trying edits that may fix it."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from setonce._analysis.crd_changes import branches
from setonce._analysis.rules import rule_behind
from setonce._apiserver.answers import Answer
from setonce._fields.paths import value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Object, canonical
from setonce._findings import Finding
from setonce._search.examples import Examples
from setonce._search.steering import Keeps, steered

_OTHER_VALUES = 8
_RULE_CODES = ("rule-failed", "rule-error")
# A branch of the search is dropped after more than this many edits in a row that do not help.
_PATIENCE = 2
# A large object takes longer to validate, so it counts as several tries.
_BYTES_PER_TRY = 4096


class _Lead(NamedTuple):
    """An object that is not valid yet. Leads sort with the most promising first."""

    badness: float
    stalled: int
    number: int
    error: Finding | None
    edits: Iterator[Object]
    """The edits that have not yet been tried for that error."""


class Repairer:
    def __init__(self, schema: Schema, examples: Examples) -> None:
        self._schema = schema
        self._examples = examples

    def repaired(
        self, obj: Object, judge: Callable[[Object], Answer], keeps: Keeps, tries: int
    ) -> Object | None:
        """Search best-first for a valid object, calling `judge` at most `tries` times."""
        seen: set[bytes] = set()
        queue = [_Lead(float("inf"), 0, 0, None, iter([obj]))]
        while queue and len(seen) < tries:
            lead = queue[0]
            edited = next(lead.edits, None)
            if edited is None:
                heapq.heappop(queue)
            elif (key := canonical(edited)) not in seen and keeps(edited):
                seen.add(key)
                tries -= len(key) // _BYTES_PER_TRY
                errors = [f for f in judge(edited).findings if f.severity == "error"]
                if not errors:
                    return edited
                if following := self._following(lead, edited, errors, keeps, len(seen)):
                    heapq.heappush(queue, following)
        return None

    def _following(
        self, lead: _Lead, obj: Object, errors: list[Finding], keeps: Keeps, number: int
    ) -> _Lead | None:
        badness = _badness(errors)
        stalled = 0 if badness < lead.badness else lead.stalled + 1
        if stalled > _PATIENCE or any(error.code == "immutable" for error in errors):
            return None
        worst = min(errors, key=lambda error: len(error.path))
        if lead.error not in errors:
            # Fixing one error often reveals another, which is worth following immediately.
            badness = min(badness, math.nextafter(lead.badness, 0))
        return _Lead(badness, stalled, number, worst, self._edits(obj, worst, keeps))

    def _edits(self, obj: Object, error: Finding, keeps: Keeps) -> Iterator[Object]:
        path = error.path
        schema = self._schema.at(path) or UNTYPED
        if rule := rule_behind(error, self._schema):
            goal = rule.place, rule.tree
            yield from steered(obj, self._schema, self._examples, keeps, goal, True)
        value = value_at(obj, path)
        if value is ABSENT:
            yield self._examples.reaching(obj, self._schema, path)
        else:
            if isinstance(value, dict) and error.code not in _RULE_CODES:
                yield from (with_value(obj, path, v) for v in self._branch_edits(value, schema))
            others = self._examples.others(value, schema) if path else iter(())
            yield from (with_value(obj, path, v) for v in itertools.islice(others, _OTHER_VALUES))
        for length in range(len(path), 0, -1):
            yield with_value(obj, path[:length], ABSENT)

    def _branch_edits(self, value: Object, schema: Schema) -> Iterator[Object]:
        """Yield edits for `oneOf` and similar keywords.

        Each edit satisfies one branch, or adds or removes a field that a branch names.
        """
        nested = list(_nested_branches(schema))
        named = dict.fromkeys(name for branch in nested for name in branch.required)
        for branch in nested:
            met = value
            for name in branch.required:
                met = self._examples.reaching(met, schema, (name,))
            for name, child in branch.properties.items():
                if name in met and child.raw.get("enum"):
                    met = {**met, name: child.raw["enum"][0]}
            yield met
            yield {k: v for k, v in met.items() if k in branch.required or k not in named}
        crowded = len(value) > schema.raw.get("maxProperties", len(value))
        for name in value if crowded else named:
            yield with_value(value, (name,), ABSENT)


def _nested_branches(schema: Schema) -> Iterator[Schema]:
    for branch in branches(schema):
        yield branch
        yield from _nested_branches(branch)


def _badness(errors: list[Finding]) -> float:
    """Score the errors, with less weight for deeper ones.

    Replacing an error with several deeper ones is progress, since they are in the part that was
    just added.
    """
    return sum(8.0 ** -len(error.path) for error in errors)
