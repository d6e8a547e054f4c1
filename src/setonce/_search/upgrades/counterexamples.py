"""Find the values of one node that the old schema may accept and a new constraint rejects.

Only the fields that the constraint names are varied, and only that constraint is run, so the cost
does not grow with the schema. If the samples cover every case, finding none proves that there are
none.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import msgspec

from setonce._analysis.crd_changes import BRANCHES, CrdChange, branches, stored_child
from setonce._analysis.decidable import SELF, opaque_reads
from setonce._analysis.references import Mention, mentions, parsed
from setonce._analysis.rules import PlacedRule
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._apiserver.custom.formats import format_check
from setonce._apiserver.custom.pruning import pruned_value
from setonce._apiserver.custom.validation import schema_violations
from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, EvaluationError, Undecidable
from setonce._cel.rules import Rule, compile_rule
from setonce._cel.syntax.tree import Node
from setonce._fields.paths import EACH, FieldPath, PathStep, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object
from setonce._search.examples import MAP_KEY, Examples
from setonce._search.upgrades.edges import (
    Edges,
    Hints,
    combinations,
    is_finite,
    mutated_strings,
)

VALUES_TRIED = 400
_PAIRED_ITEMS = 6

HOLDS, FAILS, NEVER_FORGIVEN = range(3)
Grader: TypeAlias = Callable[[Json], int]
"""Rates a value: it passes (`HOLDS`), fails (`FAILS`), or fails in a way that ratcheting never
allows (`NEVER_FORGIVEN`).
"""


class Counterexamples(msgspec.Struct, frozen=True):
    values: list[Json]
    """The failing values, worst first. The rest of the old schema may still reject them."""
    grade: Grader
    is_complete: bool
    """Whether the values that were tried cover every case."""


def against_keyword(change: CrdChange, start: Json, examples: Examples) -> Counterexamples:
    old, new, constraint = change.old or UNTYPED, change.new or UNTYPED, change.constraint
    named = list(_named_by(constraint, ()))
    patterns = {m.path for m in named if _has_pattern(constraint, m.path)}
    sampler = _Sampler(old, new, change.path, named, patterns, examples, [constraint], [])

    def grade(value: Json) -> int:
        read = _as_read(value, old, new, change.path)
        return FAILS if any(schema_violations(v, ABSENT, constraint) for v in read) else HOLDS

    values = sampler.values(start)
    if change.keyword == "pattern" and not is_finite(old):
        more = (t for t in mutated_strings(old, examples) if not schema_violations(t, ABSENT, old))
        values += itertools.islice(filter(grade, more), _PAIRED_ITEMS)
    return Counterexamples(list(filter(grade, values)), grade, sampler.is_complete)


def against_rule(
    rule: PlacedRule, old: Schema, new: Schema, start: Json, examples: Examples
) -> Counterexamples:
    compiled = _compiled(rule.declared, new, not rule.place, examples.minor)
    if compiled is None:
        return Counterexamples([], lambda _: HOLDS, is_complete=False)
    is_transition, on_create = compiled.uses_old_self, rule.declared.get("optionalOldSelf")
    undecided = False

    def grade(value: Json) -> int:
        nonlocal undecided
        stored, created = _as_read(value, old, new, rule.place)
        try:
            if not compiled.evaluate(stored, stored, Budget()):
                return NEVER_FORGIVEN if is_transition or not rule.place else FAILS
        except EvaluationError:
            return NEVER_FORGIVEN
        except Undecidable:
            undecided = True
        if (is_transition and not on_create) or (not is_transition and created == stored):
            return HOLDS
        return HOLDS if _passes(compiled, created) else FAILS

    named = _mentions(rule.declared["rule"])
    opaque = opaque_reads(rule.tree)
    sampler = _Sampler(old, new, rule.place, named, opaque, examples, [], [rule.tree])
    graded = [(grade(value), value) for value in sampler.values(start)]
    failing = [value for mark, value in sorted(graded, key=lambda pair: -pair[0]) if mark]
    return Counterexamples(failing, grade, sampler.is_complete and not undecided)


def _as_read(value: Json, old: Schema, new: Schema, place: FieldPath) -> tuple[Json, Json]:
    """Return the value as the new CRD sees it in a stored object, and in a new manifest."""
    stored, sent = (
        with_defaults(pruned_value(each, new, is_root=not place), new)
        for each in (with_defaults(value, old), value)
    )
    return stored, sent


def _named_by(constraint: Schema, path: FieldPath) -> Iterator[Mention]:
    if constraint.raw.keys() - {"required", "properties", "items", *BRANCHES}:
        yield Mention(path, reads_value=True)
    yield from (Mention((*path, name), reads_value=False) for name in constraint.required)
    for name, child in constraint.properties.items():
        yield from _named_by(child, (*path, name))
    if constraint.items:
        yield from _named_by(constraint.items, (*path, EACH))
    for branch in branches(constraint):
        yield from _named_by(branch, path)


def _has_pattern(constraint: Schema, path: FieldPath) -> bool:
    if not path and (constraint.raw.get("pattern") or format_check(constraint.format or "")):
        return True
    child = constraint.child(path[0]) if path else None
    below = child is not None and _has_pattern(child, path[1:])
    return below or any(_has_pattern(branch, path) for branch in branches(constraint))


@functools.lru_cache(maxsize=4096)
def _mentions(source: str) -> list[Mention]:
    return mentions(parsed(source), SELF)


def _compiled(declared: Object, node: Schema, is_root: bool, minor: int) -> Rule | None:
    try:
        return compile_rule(
            declared["rule"],
            node,
            resource_root=is_root or node.embedded_resource,
            optional_old_self=bool(declared.get("optionalOldSelf")),
            minor=minor,
        )
    except CompileError:
        return None


def _passes(rule: Rule, value: Json) -> bool:
    try:
        return bool(rule.evaluate(value, ABSENT, Budget()))
    except EvaluationError:
        return False
    except Undecidable:
        return True


class _Sampler:
    """Combines edge values of the named fields. Paths are relative to the constraint's node."""

    def __init__(
        self,
        old: Schema,
        new: Schema,
        place: FieldPath,
        named: list[Mention],
        opaque: set[FieldPath],
        examples: Examples,
        constraints: list[Schema],
        trees: list[Node],
    ) -> None:
        self._old, self._new, self._is_root = old, new, not place
        self._examples = examples
        self._opaque = opaque
        self._read = {_any_item(mention.path) for mention in named if mention.reads_value}
        self._steps: dict[FieldPath, dict[PathStep, None]] = {(): {}}
        for path in (_any_item(mention.path) for mention in named):
            for length, step in enumerate(path):
                self._steps.setdefault(path[:length], {})[step] = None
            self._steps.setdefault(path, {})
        self._is_complete = not any(_any_item(path) != path for path in opaque)
        self._old_rules = {path: list(self._rules_within(path)) for path in self._steps}
        old_trees = [parsed(r["rule"]) for rules in self._old_rules.values() for r in rules]
        # Fields that are compared with each other need values at each other's bounds.
        compared = filter(None, map(self._node, self._read)) if len(self._read) > 1 else ()
        bounds = [Schema({k: n.raw.get(k) for k in ("minimum", "maximum")}) for n in compared]
        self._edges = Edges(examples, Hints.of([*constraints, *bounds], [*trees, *old_trees]))

    @property
    def is_complete(self) -> bool:
        return self._is_complete and self._edges.is_complete

    def values(self, start: Json) -> list[Json]:
        """List the samples. The fields that are not named come from `start`, a valid value."""
        return self._values(self._old, (), start)

    def _node(self, path: FieldPath) -> Schema | None:
        node: Schema | None = self._old
        for depth, step in enumerate(path):
            node = node and stored_child(node, step, self._is_root and not depth)
        return node

    def _rules_within(self, path: FieldPath) -> Iterator[Object]:
        """Yield the old rules that read only sampled fields, and so can rule samples out."""
        for declared in (self._node(path) or UNTYPED).rules:
            source = declared["rule"]
            if "oldSelf" not in source and all(
                (*path, *mention.path) in (self._read if mention.reads_value else self._steps)
                for mention in _mentions(source)
            ):
                yield from () if opaque_reads(parsed(source), loops=False) else [declared]

    def _values(self, node: Schema, path: FieldPath, start: Json) -> list[Json]:
        steps, found = self._steps[path], []
        if node.type is None and not node.int_or_string:
            self._is_complete &= not steps and path not in self._opaque
        if EACH in steps:
            found += self._collections(node, path)
        if names := [step for step in steps if isinstance(step, str)]:
            found += self._objects(node, path, start, names)
        if path in self._read:
            varied = path in self._opaque
            self._is_complete &= not varied or is_finite(node)
            found += self._edges.of(node, varied)
        elif not steps:
            found.append(self._examples.filled(node) if start is ABSENT else start)
        is_root, minor = self._is_root and not path, self._examples.minor
        for declared in self._old_rules[path]:
            if rule := _compiled(declared, node, is_root, minor):
                found = [value for value in found if _passes(rule, with_defaults(value, node))]
        return found

    def _objects(self, node: Schema, path: FieldPath, start: Json, names: list[str]) -> list[Json]:
        whole = start if isinstance(start, dict) else self._examples.least(node)
        whole = whole if isinstance(whole, dict) else {}
        choices = [self._choices(node, path, name, value_at(whole, (name,))) for name in names]
        self._is_complete &= math.prod(map(len, choices)) <= VALUES_TRIED
        found = []
        for row in combinations(choices, VALUES_TRIED):
            value = whole
            for name, part in zip(names, row, strict=True):
                value = with_value(value, (name,), part)
            found.append(value)
        return found

    def _choices(self, parent: Schema, path: FieldPath, name: str, start: Json) -> list[Json]:
        is_root = self._is_root and not path
        node = stored_child(parent, name, is_root)
        if node is None:
            return [ABSENT]
        if is_root and name in ("apiVersion", "kind"):
            return [start]
        is_required = name in parent.required or (is_root and name == "metadata")
        absent = [] if is_required and node.default is ABSENT else [ABSENT]
        return [*absent, *self._values(node, (*path, name), start), *([None] * node.nullable)]

    def _collections(self, node: Schema, path: FieldPath) -> list[Json]:
        """Build collections of each item alone, and of some pairs. A map's loop reads its keys."""
        element = node.items or node.values or UNTYPED
        items = [*self._values(element, (*path, EACH), ABSENT), *([None] * element.nullable)]
        pairs = itertools.product(items[:_PAIRED_ITEMS], items[-_PAIRED_ITEMS:] + items[:1])
        groups = [[item] for item in items] + [list(pair) for pair in pairs if self._opaque]
        groups += [] if node.raw.get("minItems") or node.raw.get("minProperties") else [[]]
        if (node if node.type else self._new.at(path) or UNTYPED).type == "array":
            return groups
        self._is_complete = False
        self._opaque = self._opaque | {path}
        return [{f"{MAP_KEY}{n or ''}": item for n, item in enumerate(group)} for group in groups]


def _any_item(path: FieldPath) -> FieldPath:
    return tuple(EACH if isinstance(step, int) else step for step in path)
