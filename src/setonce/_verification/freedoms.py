"""Generate the checks that a rule allows other edits, deletion, and its own exceptions."""

import itertools
from collections.abc import Iterator

import msgspec

from setonce._fields.paths import overlaps, value_at, with_value
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._policy.rules import Unlock
from setonce._policy.unlocks import opening_value
from setonce._search.builder import Held
from setonce._verification.results import UNLOCKED_CHANGE
from setonce._verification.specimens import Specimens
from setonce._verification.trials import Claim, Trial

LABEL = ("metadata", "labels", "setonce-verify")
_FINALIZERS = ("metadata", "finalizers")
_NEIGHBOURS = 12


def life_cycle_checks(of: Specimens, held: Held) -> Iterator[Claim]:
    obj = held.obj
    finalized = with_value(obj, _FINALIZERS, ["example.com/setonce-verify"])
    released = Trial(finalized, obj, terminating=True)
    yield Claim("create", "nothing", [Trial(obj, obj, "create")])
    yield Claim("edit a label", "nothing", _labellings(held), None)
    yield Claim("edit another field", "nothing", _neighbouring_edits(of, held), None)
    if of.has_status:
        yield Claim("write the status", "nothing", [Trial(obj, obj, "status")])
    yield Claim("add a finalizer", "nothing", [Trial(obj, finalized)])
    yield Claim("delete", "nothing", [Trial(obj, obj, "delete")])
    yield Claim("remove the last finalizer", "nothing", [released])


def _labellings(held: Held) -> list[Trial]:
    return [] if overlaps(held.path, LABEL) else [Trial(held.obj, with_value(held.obj, LABEL, "1"))]


def _neighbouring_edits(of: Specimens, held: Held) -> Iterator[Trial]:
    """Edit the fields that have no rule in the policy, starting with the nearest."""
    ruled = [rule.path for rule in of.builders.policy.kinds[of.rule.kind]]
    free = (
        (*held.path[:depth], name)
        for depth in range(len(held.path) - 1, -1, -1)
        for name in (of.builder.schema.at(held.path[:depth]) or UNTYPED).properties
        if depth or name not in ("apiVersion", "kind", "metadata", "status")
        if not any(overlaps((*held.path[:depth], name), path) for path in ruled)
    )
    for path in itertools.islice(free, _NEIGHBOURS):
        examples, schema = of.builder.examples, of.builder.schema.at(path) or UNTYPED
        now = value_at(held.obj, path)
        value = (
            examples.filled(schema) if now is ABSENT else next(examples.others(now, schema), now)
        )
        goal = of.builder.setting(held.obj, path, value, of.builder.send(None, held.obj).obj)
        if goal and value is not now and identical(value_at(goal, held.path), held.value):
            yield of.trial(held.obj, goal)


def exception_checks(of: Specimens, held: Held) -> Iterator[Claim]:
    rule = of.rule
    if rule.when:
        outside = of.making(held, rule.when, False)
        trials = of.changes(outside) if outside else ()
        yield Claim("change while `when` is false", "exception", trials)
    if unlock := rule.unlock:
        with_verb = True if unlock.verb else None
        yield Claim(UNLOCKED_CHANGE, "exception", _unlocked(of, held, unlock, with_verb))
        if unlock.verb:
            label = f"change with the unlock but not the verb {unlock.verb}"
            yield Claim(label, "breach", _unlocked(of, held, unlock, False))
        if unlock.opens == "for-old-value":
            stale = _unlocked(of, held, unlock, with_verb, stale=True)
            yield Claim("change with the unlock set to another value", "breach", stale)


def _unlocked(
    of: Specimens, held: Held, unlock: Unlock, has_verb: bool | None, stale: bool = False
) -> Iterator[Trial]:
    for trial in of.changes(held):
        named = value_at(trial.goal if stale else trial.start, held.path)
        key = opening_value(unlock, named, of.rule.equivalence)
        goal = _holding_key(of, trial.goal, unlock, key)
        # A write to /status changes nothing else, so the unlock must already be set.
        start = _holding_key(of, trial.start, unlock, key) if of.route == "status" else trial.start
        if start and goal:
            yield msgspec.structs.replace(trial, start=start, goal=goal, has_verb=has_verb)


def _holding_key(of: Specimens, obj: Object, unlock: Unlock, key: Json) -> Object | None:
    schema = of.builder.schema.at(unlock.path)
    if unlock.annotation:
        annotated: Object = with_value(obj, unlock.path, key)
        return annotated
    if schema and unlock.opens == "while-set" and schema.type != "boolean":
        key = of.builder.examples.filled(schema) or of.builder.examples.filled(schema, 1)
    elif schema and schema.type == "string" and not isinstance(key, str):
        key = msgspec.json.encode(key).decode()
    return of.builder.setting(obj, unlock.path, key)
