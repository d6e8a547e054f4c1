"""Write the policy for one field as CEL conditions that are true if a request is allowed."""

from collections.abc import Callable

from setonce._enforcement.expressions import modes, unlocks
from setonce._enforcement.expressions.equality import Comparer
from setonce._enforcement.expressions.keyed import kept_by_merging
from setonce._enforcement.expressions.logic import FALSE, TRUE, all_of, any_of, negated
from setonce._enforcement.expressions.references import Missing, Reference
from setonce._fields.paths import EACH
from setonce._policy.conditions import Condition
from setonce._policy.rules import FieldRule

Spelling = Callable[[Condition], str]
"""A function that writes a `when` condition in the engine's dialect."""


class FieldConditions:
    def __init__(
        self, rule: FieldRule, comparer: Comparer, old: Reference, new: Reference, spell: Spelling
    ) -> None:
        """`old` and `new` refer to the whole objects."""
        self._rule, self._comparer, self._old, self._new = rule, comparer, old, new
        self._spell = spell

    def kept(self) -> str:
        """Return a condition that is true if the mode allows the update, or `when` is false."""
        rule = self._rule
        merged = kept_by_merging(self._comparer, self._old, self._new, rule.path, rule.mode)
        exempt = negated(self._spell(rule.when)) if rule.when else FALSE
        return any_of(merged or self._everywhere(self._permitted), exempt)

    def unlocked(self) -> str:
        """Return a condition that is true if every change that violates the mode is unlocked."""
        unlock = self._rule.unlock
        if unlock is None:
            return FALSE

        def is_open(old: Reference) -> str:
            return unlocks.is_open(self._comparer, unlock, self._new, old)

        if unlock.opens == "while-set":
            return is_open(self._old)
        if EACH not in self._rule.path:
            return is_open(self._old.at(self._rule.path))
        return self._everywhere(lambda old, new: any_of(self._permitted(old, new), is_open(old)))

    def fills_nothing_in(self) -> str:
        unset = self._comparer.unset
        return self._everywhere(lambda old, new: any_of(unset(new), negated(unset(old))))

    def holds_no_value(self) -> str:
        return self._backwards(Missing(self._old.schema))

    def holds_only_old_values(self) -> str:
        return self._backwards(self._old)

    def _backwards(self, source: Reference) -> str:
        def had(new: Reference, old: Reference) -> str:
            return modes.set_once(self._comparer, new, old)

        return modes.at_each(self._comparer, self._new, source, self._rule.path, had)

    def _everywhere(self, verdict: modes.ModeTest) -> str:
        return modes.at_each(self._comparer, self._old, self._new, self._rule.path, verdict)

    def _permitted(self, old: Reference, new: Reference) -> str:
        mode, unsupported = self._rule.mode, self._rule.unsupported
        if mode is None:
            return TRUE
        permitted = modes.permits(mode, self._comparer, old, new)
        item_must_stay = isinstance(new, Missing) and mode in ("immutable", "fixed-keys")
        if unsupported is None or unsupported.related or item_must_stay:
            return permitted
        unset = self._comparer.unset
        sheds = all_of(unset(new), negated(unset(old)), self._spell(unsupported.when))
        return any_of(permitted, sheds)
