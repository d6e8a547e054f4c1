"""Compare a spec with a backend, field by field, and write a message for each difference."""

from collections.abc import Iterator, Sequence

import msgspec

from setonce._controller.causes import CAUSES, Cause
from setonce._controller.drift import CONDITION_TYPE, Drift, FieldDrift, find_condition
from setonce._controller.normalizers import Normalizers
from setonce._controller.record import Exchange, Record
from setonce._controller.sorting import Sorter
from setonce._fields.comparison import is_unset
from setonce._fields.paths import format_path, value_at
from setonce._fields.values import ABSENT, Json, Object, identical, to_json
from setonce._policy import unlocks, wording
from setonce._policy.meaning import Context, is_unsupported
from setonce._policy.modes import FieldPair, pairs
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._policy.showing import is_hidden, shown


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    policy: PolicyRules
    desired: Object
    observed: Object
    related: Sequence[Object]
    record: Record
    normalizers: Normalizers

    def drift(self) -> Drift:
        found: dict[tuple[str, str], FieldDrift] = {}
        for rule in self.policy.rules_for(self.desired):
            for each in self._differences(rule):
                # Two rules may cover the same value, so report it only once.
                found.setdefault((each.field, each.code), each)
        conditions = value_at(self.desired, ("status", "conditions"))
        return Drift(
            conflicts=[each for each in found.values() if each.severity == "error"],
            tolerated=[each for each in found.values() if each.severity != "error"],
            generation=value_at(self.desired, ("metadata", "generation"), None),
            previous_condition=find_condition(conditions, CONDITION_TYPE),
        )

    def _differences(self, rule: FieldRule) -> Iterator[FieldDrift]:
        schema = self.policy.schema_of(self.desired)
        found = pairs(self.observed, self.desired, schema, rule.path, rule.equivalence)
        differing = [pair for pair in found if not identical(pair.old, pair.new)]
        if not differing:
            return
        unsupported = is_unsupported(self.policy, rule, self.desired, Context(related=self._find))
        sorter = Sorter(
            rule=rule,
            mode=rule.mode if self._is_frozen_now(rule) else None,
            unsupported=bool(unsupported),
            normalizers=self.normalizers,
        )
        for pair in differing:
            exchange = self.record.recall(pair, self.observed, self.desired, schema)
            for part, cause in sorter.sort(pair, exchange):
                if CAUSES[cause][0] == "error" and self._is_unlocked(rule, pair, exchange):
                    cause = "unlocked"
                advice = self._advice(rule, pair, exchange, cause)
                if cause == "conflict" and unsupported is None:
                    advice += _ask_for_related(rule, part)
                yield self._worded(rule, part, cause, advice)

    def _find(self, kind: KindName, name: str, namespace: str) -> Object | None:
        namespace = namespace or value_at(self.desired, ("metadata", "namespace"), None)
        for obj in self.related:
            own = value_at(obj, ("metadata", "namespace"), None)
            is_near = not own or not namespace or own == namespace
            if is_near and (KindName.of(obj), value_at(obj, ("metadata", "name"))) == (kind, name):
                return obj
        return None

    def _is_frozen_now(self, rule: FieldRule) -> bool:
        values = {"object": self.desired, "oldObject": self.observed}
        schemas = dict.fromkeys(values, self.policy.schema_of(self.desired))
        return rule.when is None or rule.when.holds(values, schemas) is not False

    def _is_unlocked(self, rule: FieldRule, pair: FieldPair, exchange: Exchange | None) -> bool:
        """Tell whether the field's unlock is open.

        Admission requires the unlock to hold the spec's old value. The backend may have rewritten
        that value, so the recorded one is accepted too.
        """
        olds = [pair]
        if exchange and rule.unlock:
            olds.append(msgspec.structs.replace(pair, old=exchange.sent_value(pair)))
        unlock = rule.unlock
        return unlock is not None and any(
            unlocks.is_open(unlock, self.desired, each, rule.equivalence) for each in olds
        )

    def _advice(
        self, rule: FieldRule, pair: FieldPair, exchange: Exchange | None, cause: Cause
    ) -> str:
        if cause == "dropped" and rule.unsupported:
            why = rule.unsupported.why or rule.why
            return f" {why.rstrip('.')}. Leave it out." if why else " Leave it out."
        if CAUSES[cause][0] != "error":
            return ""
        old = exchange.sent if exchange and cause == "spec-changed" else pair.old
        key = unlocks.opening_value(rule.unlock, old, rule.equivalence) if rule.unlock else ABSENT
        hidden = is_hidden(self.policy, self.desired, pair.path)
        refusal = wording.refusal(rule, None if hidden or key is ABSENT else to_json(key))
        remedy = {
            "spec-changed": "Otherwise undo the change to the spec.",
            "backend-changed": "Otherwise restore the backend, or make the spec match it.",
        }.get(cause, "Otherwise make the spec match the backend.")
        return f" {refusal} {remedy}"

    def _worded(self, rule: FieldRule, pair: FieldPair, cause: Cause, advice: str) -> FieldDrift:
        hidden = is_hidden(self.policy, self.desired, pair.path)

        def disclosed(value: Json) -> Json:
            return None if hidden or value is ABSENT else value

        severity, explanation = CAUSES[cause]
        facts = (
            f"{format_path(pair.path)} is {shown(pair.new, hidden)} in the spec "
            f"and {shown(pair.old, hidden)} in the backend. {explanation}"
        )
        return FieldDrift(
            code=cause,
            severity=severity,
            message=facts.rstrip() + advice,
            path=pair.path,
            old=disclosed(pair.old),
            new=disclosed(pair.new),
            unlock=rule.unlock.name if rule.unlock and cause == "unlocked" else None,
        )


def _ask_for_related(rule: FieldRule, pair: FieldPair) -> str:
    related = rule.unsupported and rule.unsupported.related
    if not (related and is_unset(pair.old, rule.equivalence)):
        return ""
    return f" The backend may not support it, but the related {related.kind.kind} was not given."
