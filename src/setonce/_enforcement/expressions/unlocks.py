"""Write `_policy.unlocks` in CEL, along with the message that names the value to set."""

from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions.equality import Comparer, Effort
from setonce._enforcement.expressions.logic import (
    FALSE,
    all_of,
    any_of,
    choice,
    equal,
    negated,
)
from setonce._enforcement.expressions.references import (
    PolicyReference,
    Reference,
    RuleReference,
    is_untyped,
)
from setonce._enforcement.expressions.traits import Traits
from setonce._fields.paths import EACH
from setonce._fields.schemas import Schema
from setonce._policy import wording
from setonce._policy.binding import is_scalar
from setonce._policy.rules import EMPTINESS, FieldRule, Unlock
from setonce._policy.unlocks import NUMBER

_ANY_DEPTH = Effort(depth=64)


def is_open(comparer: Comparer, unlock: Unlock, obj: Reference, old: Reference) -> str:
    """Test whether the unlock is open. `obj` is the new object, and `old` the replaced value."""
    key = obj.at(unlock.path)
    if unlock.opens == "while-set":
        is_text = key.schema.type in ("string", None)
        says_false = all_of(key.present, equal(key.dynamic, "'false'")) if is_text else FALSE
        blanks = Comparer(Traits(EMPTINESS, comparer.traits.dialect), _ANY_DEPTH)
        return negated(any_of(blanks.unset(key), says_false))
    unset = _is_nothing(comparer, old)
    for_nothing = all_of(unset, equal(key.value, "''")) if unlock.annotation else FALSE
    matches = all_of(negated(unset), _holds_value(comparer, key, old))
    return all_of(key.present, any_of(for_nothing, matches))


def _is_nothing(comparer: Comparer, old: Reference) -> str:
    """Test whether the old value is unset or null. An unlock cannot name either as a value."""
    is_null = FALSE if comparer.traits.empty_is_absent else negated(old.present)
    return any_of(comparer.unset(old), is_null)


def _holds_value(comparer: Comparer, key: Reference, old: Reference) -> str:
    if key.schema.type != "string" or old.schema.type == "string":
        return comparer.same(old, key)
    if old.schema.type == "number":
        is_number = f"{key.value}.matches({string_literal(NUMBER)})"
        return all_of(is_number, equal(f"double({key.dynamic})", old.dynamic))
    nested = ("map", "list") if is_untyped(old.schema) else ()
    text = Schema({"type": "string", "format": "quantity" if old.schema.is_quantity else None})
    sources = f"string({old.dynamic})", key.value
    sides: list[Reference] = [
        RuleReference(source, text, old.path)
        if comparer.traits.dialect.in_crd
        else PolicyReference(source, text, old.path, certain=True)
        for source in sources
    ]
    return all_of(*(f"type({old.dynamic}) != {name}" for name in nested), comparer.same(*sides))


def message_expression(
    comparer: Comparer, rule: FieldRule, old_object: Reference, forbidden: bool
) -> str | None:
    """Return a message expression that includes the old value, or None if it cannot be shown.

    If the expression fails, the API server uses the plain message.
    """
    unlock = rule.unlock
    if not unlock or unlock.opens != "for-old-value" or rule.sensitive or EACH in rule.path:
        return None
    old, plain = old_object.at(rule.path), wording.refusal(rule, forbidden=forbidden)
    if not is_scalar(old.schema):
        return None
    gap = "?" * (len(plain) + 1)
    before, after = wording.refusal(rule, f"<{gap}>", forbidden=forbidden).split(f"<{gap}>")
    text = old.value if old.schema.type == "string" else f"string({old.dynamic})"
    if comparer.traits.dialect.in_crd:
        quote = '"' if old.schema.type == "string" else ""
        before, after, shown = before + quote, quote + after, text
    else:
        quoted = unlock.annotation or old.schema.type == "string"
        shown = f"strings.quote({text})" if quoted else text
    spelled = f"{string_literal(before)} + {shown} + {string_literal(after)}"
    # The value could contain the words that make a deployer delete the object.
    is_cue = f"{text}.matches({string_literal(wording.DELETION_CUE)})" if forbidden else FALSE
    for_nothing = before + '""' + after if unlock.annotation else plain
    return choice(
        _is_nothing(comparer, old),
        string_literal(for_nothing),
        choice(is_cue, string_literal(plain), spelled),
    )
