"""Write the checks for `/scale`, whose requests hold only a name and a replica count.

Anything else that a rule needs, such as an unlock, comes from the scaled object, which the
admission policy takes as a parameter.
"""

from msgspec.structs import replace

from setonce._enforcement.expressions import modes, unlocks
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.logic import (
    FALSE,
    TRUE,
    any_of,
    choice,
    equal,
    negated,
)
from setonce._enforcement.expressions.references import PolicyReference
from setonce._enforcement.targets import FieldCheck, Refusal, ServedField, make_check
from setonce._fields.paths import EACH, FieldPath, starts_with
from setonce._fields.schemas import Schema
from setonce._policy import wording
from setonce._policy.conditions import Condition
from setonce._policy.rules import FieldRule, Unlock
from setonce._policy.subresources import replicas_path

# A Scale omits a replica count of zero.
_OLD, _NEW = (f"{name}.?spec.?replicas.orValue(0)" for name in ("oldObject", "object"))
_ANOTHER = "params.metadata.name != object.metadata.name"
_COUNT = Schema({"type": "integer"})


def scale_checks(rule: FieldRule, target: ServedField, comparer: Comparer) -> list[FieldCheck]:
    replicas = replicas_path(rule.kind, target.kind)
    if replicas is None or not starts_with(replicas, rule.path):
        return []
    scale = _Scale(rule, target, comparer, replicas)
    checks = [scale.unsupported()] if rule.unsupported and not rule.unsupported.related else []
    return checks + (scale.mode() if rule.mode else [])


class _Scale:
    def __init__(
        self, rule: FieldRule, target: ServedField, comparer: Comparer, path: FieldPath
    ) -> None:
        self._rule, self._target, self._comparer, self._path = rule, target, comparer, path
        self._parent = target.reference("params")
        was_there = any_of(f"{_OLD} != 0", self._parent.at(path).present)
        source = choice(was_there, f"optional.of({_OLD})", "optional.none()")
        self._old = PolicyReference(source, _COUNT, path)
        self._new = PolicyReference(f"optional.of({_NEW})", _COUNT, path)

    def mode(self) -> list[FieldCheck]:
        rule = self._rule
        refusal = Refusal(wording.refusal(rule), forbidden=rule.recreate == "never")
        exempt = negated(self._spell(rule.when)) if rule.when else FALSE
        full = self._check("Kept", any_of(_ANOTHER, self._kept(), exempt), refusal, rule.unlock)
        if rule.when or rule.unlock:
            return [full]
        # Parameters come from a cache, so a separate check rejects what it can without them. The
        # parameters are then needed only to distinguish an absent count from zero.
        plain = replace(self._check("Kept", self._plainly_kept(), refusal), parameters=None)
        if self._target.built_in or rule.mode == "grow-only":
            return [plain]
        return [plain, replace(full, fails_open=True)]

    def unsupported(self) -> FieldCheck:
        assert self._rule.unsupported
        already_had = modes.set_once(self._comparer, self._new, self._old)
        passes = any_of(_ANOTHER, already_had, negated(self._spell(self._rule.unsupported.when)))
        refusal = Refusal(wording.unsupported_refusal(self._rule), forbidden=True)
        return self._check("Supported", passes, refusal)

    def _plainly_kept(self) -> str:
        rule = self._rule
        if rule.mode == "fixed-keys":
            return TRUE
        old, new = (PolicyReference(n, _COUNT, self._path, certain=True) for n in (_OLD, _NEW))
        certain = self._target.built_in and rule.path == self._path
        if rule.mode == "grow-only" or certain:
            assert rule.mode
            return modes.permits(rule.mode, self._comparer, old, new)
        frozen = rule.mode == "immutable" and EACH not in rule.path
        maybe_unset = FALSE if frozen or self._target.built_in else equal(_OLD, "0")
        return any_of(equal(_OLD, _NEW), maybe_unset)

    def _kept(self) -> str:
        """Test the mode. For a rule on a parent of the replica count, only the count changes."""
        rule, comparer, depth = self._rule, self._comparer, len(self._rule.path)
        assert rule.mode
        items = [self._path[: n + 1] for n, step in enumerate(rule.path) if step is EACH]
        is_added = negated(self._parent.at(items[-1]).exists) if items else FALSE
        if rule.path[-1] is EACH:
            is_added = comparer.unset(self._parent.at(items[-1]))
        if depth == len(self._path):
            return any_of(is_added, modes.permits(rule.mode, comparer, self._old, self._new))
        if rule.mode == "fixed-keys":
            return any_of(is_added, self._parent.at(self._path[: depth + 1]).exists)
        part = self._parent.at(self._path[: depth + (rule.mode == "append-only")])
        free = FALSE if rule.mode == "immutable" else comparer.unset(part)
        return any_of(is_added, comparer.same(self._old, self._new), free)

    def _is_open(self, unlock: Unlock) -> str:
        depth = len(self._rule.path)
        old = self._old if depth == len(self._path) else self._parent.at(self._path[:depth])
        return unlocks.is_open(self._comparer, unlock, self._parent, old)

    def _spell(self, condition: Condition) -> str:
        renamed = {"object": "params", "oldObject": "params"}
        given = {("object", self._path): _NEW, ("oldObject", self._path): _OLD}
        return f"({condition.for_admission(self._target.schemas, renamed, given)})"

    def _check(
        self, suffix: str, condition: str, refusal: Refusal, unlock: Unlock | None = None
    ) -> FieldCheck:
        check = make_check(
            self._rule,
            self._target.variable_prefix(self._rule),
            {suffix: condition, **({"Unlocked": self._is_open(unlock)} if unlock else {})},
            refusal,
        )
        parent = self._target.api_version, self._rule.kind.kind
        return replace(check, on_scale=True, parameters=parent)
