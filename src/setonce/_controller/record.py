"""What a controller sent to its backend for each frozen field, and what came back.

It is one string, so that a status schema needs one property and a merge patch replaces it
whole. Users store it: a later release must go on reading version 1.
"""

import hashlib
from typing import Any, Final, Literal

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object, canonical, identical
from setonce._policy.modes import Pair, pairs
from setonce._policy.rules import Policy
from setonce._policy.showing import is_hidden

FORGOTTEN: Final = "\0a sensitive value that is no longer at hand"


class Exchange(msgspec.Struct, frozen=True):
    sent: Json
    returned: Json

    def child(self, key: str) -> "Exchange":
        sides = self.sent, self.returned
        return Exchange(*(side if side is FORGOTTEN else value_at(side, (key,)) for side in sides))


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each side is a list of its value, or empty if there was none."""

    sent: list[Any] = []
    returned: list[Any] | None = None
    """None where it came back as it was sent."""
    salt: str | None = None
    """Set where the sides hold digests instead of values."""


class _Stored(msgspec.Struct, frozen=True):
    version: Literal[1]
    fields: dict[str, _Entry]


def write_record(policy: Policy, sent: Object, returned: Object) -> str:
    schema, uid = policy.schema_of(sent), value_at(sent, ("metadata", "uid"), "")
    fields = {}
    for rule in policy.rules_for(sent):
        for pair in pairs(returned, sent, schema, rule.path, rule.equivalence):
            label = _label(pair, returned, sent, schema)
            salt = f"{uid}/{label}" if is_hidden(policy, sent, pair.path) else None
            answer = None if identical(pair.old, pair.new) else _kept(pair.old, salt)
            fields[label] = _Entry(_kept(pair.new, salt), answer, salt)
    return canonical(_Stored(1, fields)).decode()


class Record:
    def __init__(self, text: str | None) -> None:
        try:
            self._fields = msgspec.json.decode(text, type=_Stored).fields if text else {}
        except (msgspec.DecodeError, TypeError, RecursionError):
            raise InputError("record is not a string that Policy.record returned") from None

    def recall(
        self, pair: Pair, observed: Object, desired: Object, schema: Schema | None
    ) -> Exchange | None:
        entry = self._fields.get(_label(pair, observed, desired, schema))
        if entry is None:
            return None
        returned = entry.sent if entry.returned is None else entry.returned
        return Exchange(
            _restored(entry.sent, entry.salt, pair.new), _restored(returned, entry.salt, pair.old)
        )


def _label(pair: Pair, backend: Object, spec: Object, schema: Schema | None) -> str:
    """The pair's path with items named by their keys, since their positions may change."""
    obj = backend if pair.item_removed else spec

    def step_at(path: FieldPath) -> Json:
        if not isinstance(path[-1], int):
            return path[-1]
        items = schema and schema.at(path[:-1])
        names = (items and items.list_map_keys) or ["name"]
        keys = [value_at(obj, (*path, name)) for name in names]
        return ",".join(str(key) for key in keys if key is not ABSENT) or path[-1]

    return format_path(tuple(step_at(pair.path[: end + 1]) for end in range(len(pair.path))))


def _kept(value: Json, salt: str | None) -> list[Json]:
    if value is ABSENT:
        return []
    if salt is None:
        return [value]
    # Slow on purpose: anyone who can read the status could otherwise guess at great speed.
    return [hashlib.scrypt(canonical(value), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()]


def _restored(kept: list[Json], salt: str | None, present: Json) -> Json:
    if not kept:
        return ABSENT
    if salt is None:
        return kept[0]
    return present if _kept(present, salt) == kept else FORGOTTEN
