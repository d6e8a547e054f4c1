"""Decide what a policy says about one create or update. Every engine must agree with this."""

from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from setonce._apiserver.answers import FORBIDDEN, INVALID
from setonce._fields.comparison import equivalent, is_unset
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import ABSENT, Absent, Json, Object, to_json
from setonce._policy import unlocks, wording
from setonce._policy.modes import FieldPair, pairs, permits
from setonce._policy.rules import FieldRule, KindName, PolicyRules


class Context(msgspec.Struct, frozen=True, kw_only=True):
    """Looks up what is not in the two objects, only when it is needed. None means unknown."""

    related: Callable[[KindName, str, str], Object | Absent | None] = lambda *_: None
    """Returns the object with a kind, name and namespace, or `ABSENT` if there is none. An empty
    namespace means that of the object being checked, or no namespace.
    """
    has_verb: Callable[[str], bool | None] = lambda verb: None
    direct_lookup: bool = False
    """True for a webhook or a controller. An admission policy's rule for a mode cannot see a
    related object. So it does not let an unsupported value be removed, and cannot promise that
    recreating the object would help.
    """


class Breach(msgspec.Struct, frozen=True, kw_only=True):
    """A change that violates a rule.

    `old` and `new` may be `ABSENT`. Do not show either if the field is sensitive.
    """

    rule: FieldRule
    cause: Literal["mode", "unsupported"]
    path: FieldPath
    old: Json
    new: Json
    status: int
    message: str
    unlocked: bool = False
    """Whether an open unlock allows the change."""
    doubt: str | None = None
    """If it is unknown whether this is a violation, the reason."""

    @property
    def refuses(self) -> bool:
        return self.rule.action == "deny" and not self.unlocked and self.doubt is None


def breaches(
    policy: PolicyRules, old: Object | None, new: Object, context: Context | None = None
) -> list[Breach]:
    """Return every violation, in the policy's order.

    Both objects must be of the same version and have their defaults.
    """
    return [
        breach
        for rule in policy.rules_for(new)
        for breach in _Judgement(policy, rule, old, new, context or Context()).breaches()
    ]


def is_unsupported(
    policy: PolicyRules, rule: FieldRule, obj: Object, context: Context
) -> bool | None:
    """Tell whether `unsupported.when` is true. It is false if the related object does not exist."""
    if rule.unsupported is None:
        return False
    values = {"object": obj}
    if related := rule.unsupported.related:
        name = value_at(obj, related.name_path)
        if not (name and isinstance(name, str)):
            return False
        found = context.related(related.kind, name, related.namespace_in(obj))
        if found is None or found is ABSENT:
            return None if found is None else False
        values["related"] = found
    schemas = {variable: policy.schema_of(value) for variable, value in values.items()}
    return bool(rule.unsupported.when.holds(values, schemas))


class _Judgement:
    def __init__(
        self,
        policy: PolicyRules,
        rule: FieldRule,
        old: Object | None,
        new: Object,
        context: Context,
    ) -> None:
        self._policy, self._rule, self._context = policy, rule, context
        self._old, self._new = old, new
        self._schema = policy.schema_of(new)
        self._related = rule.unsupported.related if rule.unsupported else None
        self._blind = bool(self._related) and not (
            context.direct_lookup or rule.engine == "webhook"
        )

    def breaches(self) -> Iterator[Breach]:
        rule = self._rule
        for pair in pairs(self._old, self._new, self._schema, rule.path, rule.equivalence):
            unsupported = self._unsupported_breach(pair) if rule.unsupported else None
            if unsupported:
                yield unsupported
            if (not unsupported or unsupported.doubt) and (breach := self._mode_breach(pair)):
                yield breach

    def _is_unsupported(self, obj: Object) -> bool | None:
        return is_unsupported(self._policy, self._rule, obj, self._context)

    def _is_set(self, value: Json) -> bool:
        return not is_unset(value, self._rule.equivalence)

    def _unsupported_breach(self, pair: FieldPair) -> Breach | None:
        if not self._is_set(pair.new) or self._already_had(pair):
            return None
        holds = self._is_unsupported(self._new)
        if holds is False:
            return None
        message = wording.unsupported_refusal(self._rule)
        breach = self._breach("unsupported", pair, FORBIDDEN, message)
        return breach if holds else msgspec.structs.replace(breach, doubt=self._related_doubt())

    def _already_had(self, pair: FieldPair) -> bool:
        """Tell whether the old object already had this value, and it was as unsupported then."""
        assert self._rule.unsupported
        if not self._old or not equivalent(pair.old, pair.new, pair.schema, self._rule.equivalence):
            return False
        inputs = [read.path for read in self._rule.unsupported.when.reads if read.root == "object"]
        if self._related and not all(map(self._unchanged, self._related.paths)):
            return False
        return all(map(self._unchanged, inputs)) or self._is_unsupported(self._old) is True

    def _unchanged(self, path: FieldPath) -> bool:
        return equivalent(value_at(self._old, path), value_at(self._new, path))

    def _mode_breach(self, pair: FieldPair) -> Breach | None:
        rule = self._rule
        if self._old is None or rule.mode is None or permits(rule.mode, pair, rule.equivalence):
            return None
        schemas = dict.fromkeys(("object", "oldObject"), self._schema)
        values = {"object": self._new, "oldObject": self._old}
        if rule.when and rule.when.holds(values, schemas) is False:
            return None
        sheds = self._sheds(pair)
        if sheds:
            return None
        fills_in = self._blind and not self._is_set(pair.old) and self._is_set(pair.new)
        forbidden = rule.recreate == "never" or fills_in
        message = wording.refusal(rule, self._opening_value(pair), forbidden=forbidden)
        breach = self._breach("mode", pair, FORBIDDEN if forbidden else INVALID, message)
        if rule.unlock and unlocks.is_open(rule.unlock, self._new, pair, rule.equivalence):
            allowed = self._context.has_verb(rule.unlock.verb) if rule.unlock.verb else True
            if allowed is not False:
                doubt = f"it is unlocked only for a user with the RBAC verb {rule.unlock.verb}"
                return msgspec.structs.replace(
                    breach, unlocked=bool(allowed), doubt=None if allowed else doubt
                )
        return msgspec.structs.replace(
            breach, doubt=None if sheds is False else self._related_doubt()
        )

    def _sheds(self, pair: FieldPair) -> bool | None:
        """Tell whether the update only removes an unsupported value. None means unknown."""
        if self._blind or self._is_set(pair.new) or not self._is_set(pair.old):
            return False
        if pair.item_removed and self._rule.mode in ("immutable", "fixed-keys"):
            return False
        return self._is_unsupported(self._new)

    def _opening_value(self, pair: FieldPair) -> str | None:
        """Return the value for the unlock. A list or object may hold a secret, so is hidden."""
        if self._rule.unlock is None or isinstance(pair.old, dict | list):
            return None
        value = unlocks.opening_value(self._rule.unlock, pair.old, self._rule.equivalence)
        return None if value is ABSENT else to_json(value)

    def _related_doubt(self) -> str:
        assert self._related
        name = value_at(self._new, self._related.name_path)
        name = "/".join(filter(None, [self._related.namespace_in(self._new), name]))
        return f"it depends on the {self._related.kind.kind} {name}, which is not among the inputs"

    def _breach(
        self, cause: Literal["mode", "unsupported"], pair: FieldPair, status: int, message: str
    ) -> Breach:
        return Breach(
            rule=self._rule,
            cause=cause,
            path=pair.path,
            old=pair.old,
            new=pair.new,
            status=status,
            message=message,
        )
