"""Decide whether an object opens an unlock. The RBAC verb is checked elsewhere."""

import re

from setonce._fields.comparison import Equivalence, equivalent, is_unset
from setonce._fields.paths import value_at
from setonce._fields.values import ABSENT, Json, Object, to_json
from setonce._policy.modes import FieldPair
from setonce._policy.rules import EMPTINESS, Unlock

NUMBER = "^-?[0-9]{1,30}([.][0-9]{1,30})?([eE][-+]?[0-9]{1,2})?$"
"""Text that can be parsed as a `number`. CEL and JSON print numbers differently."""


def is_open(unlock: Unlock, obj: Object, pair: FieldPair, rules: Equivalence) -> bool:
    key = value_at(obj, unlock.path)
    if unlock.opens == "while-set":
        return not is_unset(key, EMPTINESS) and key != "false"
    if pair.old is None or is_unset(pair.old, rules):
        # Clients send empty fields unasked, so only an empty annotation counts as deliberate.
        return unlock.annotation is not None and key == ""
    if not isinstance(key, str) or isinstance(pair.old, str):
        return key is not ABSENT and equivalent(pair.old, key, pair.schema, rules)
    if pair.schema.type == "number":
        return bool(re.fullmatch(NUMBER, key)) and float(key) == pair.old
    is_scalar = not isinstance(pair.old, dict | list)
    return is_scalar and equivalent(to_json(pair.old), key, pair.schema, rules)


def opening_value(unlock: Unlock, old: Json, rules: Equivalence) -> Json:
    """Return the value that opens the unlock (text for an annotation), or else `ABSENT`."""
    if unlock.opens == "while-set":
        return "true" if unlock.annotation else True
    if old is None or is_unset(old, rules):
        return "" if unlock.annotation else ABSENT
    return to_json(old) if unlock.annotation and not isinstance(old, str) else old
