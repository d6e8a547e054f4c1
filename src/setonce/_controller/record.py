"""Record what a controller sent to its backend for each field of the policy, and what came back.

The record is one string, so that a status schema needs only one property for it and a merge patch
replaces all of it. Users store it, so later releases must keep reading version 1.
"""

import hashlib
from typing import Any, Final, Literal

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object, canonical, identical
from setonce._policy.modes import FieldPair, pairs
from setonce._policy.rules import PolicyRules
from setonce._policy.showing import is_hidden

FORGOTTEN: Final = "\0a sensitive value that is no longer at hand"
_DIGEST = "$scrypt"


class Exchange(msgspec.Struct, frozen=True):
    """The recorded request and response, with a digest in place of each sensitive value."""

    sent: Json
    returned: Json
    salt: str

    def child(self, key: str) -> "Exchange":
        return Exchange(_child(self.sent, key), _child(self.returned, key), self.salt)

    def sent_value(self, pair: FieldPair) -> Json:
        return _restored(self.sent, [pair.new, pair.old], self.salt)

    def returned_value(self, pair: FieldPair) -> Json:
        return _restored(self.returned, [pair.old, pair.new], self.salt)


class _RecordedField(msgspec.Struct, frozen=True, omit_defaults=True):
    """The stored form of one field. Each list holds the value, or is empty if it was absent."""

    sent: list[Any] = []
    returned: list[Any] | None = None
    """None if the backend returned the value unchanged."""


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    version: Literal[1]
    fields: dict[str, _RecordedField]
    salt: str = ""


def write_record(policy: PolicyRules, sent: Object, returned: Object) -> str:
    schema, salt = policy.schema_of(sent), str(value_at(sent, ("metadata", "uid"), ""))

    def sealed(value: Json, path: FieldPath) -> Json:
        if value in (None, "", []) or not is_hidden(policy, sent, path):
            return value
        if isinstance(value, dict):
            return {key: sealed(child, (*path, key)) for key, child in value.items()}
        return _digest(value, salt)

    def side(value: Json, path: FieldPath) -> list[Json]:
        return [] if value is ABSENT else [sealed(value, path)]

    fields = {
        _label(pair, returned, sent, schema): _RecordedField(
            side(pair.new, pair.path),
            None if identical(pair.old, pair.new) else side(pair.old, pair.path),
        )
        for rule in policy.rules_for(sent)
        for pair in pairs(returned, sent, schema, rule.path, rule.equivalence)
    }
    return canonical(_Stored(1, fields, salt)).decode()


class Record:
    def __init__(self, text: str | None) -> None:
        try:
            self._stored = msgspec.json.decode(text, type=_Stored) if text else _Stored(1, {})
        except (ValueError, TypeError, RecursionError):
            raise InputError("record must be a string that Policy.record returned") from None

    def recall(
        self, pair: FieldPair, observed: Object, desired: Object, schema: Schema | None
    ) -> Exchange | None:
        entry = self._stored.fields.get(_label(pair, observed, desired, schema))
        if entry is None:
            return None
        returned = entry.sent if entry.returned is None else entry.returned
        return Exchange(value_at(entry.sent, (0,)), value_at(returned, (0,)), self._stored.salt)


def _label(pair: FieldPair, backend: Object, spec: Object, schema: Schema | None) -> str:
    """Return the pair's path with list items named by key, because their positions may change."""
    obj = backend if pair.item_removed else spec

    def step_at(path: FieldPath) -> Json:
        if not isinstance(path[-1], int):
            return path[-1]
        items = schema and schema.at(path[:-1])
        names = (items and items.list_map_keys) or ["name"]
        keys = [value_at(obj, (*path, name)) for name in names]
        return ",".join(str(key) for key in keys if key is not ABSENT) or path[-1]

    return format_path(tuple(step_at(pair.path[: end + 1]) for end in range(len(pair.path))))


def _digest(value: Json, salt: str) -> Object:
    """Hash a value slowly, so that someone who can read the status cannot try many guesses."""
    key = hashlib.scrypt(canonical(value), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return {_DIGEST: key.hex()}


def _is_digest(kept: Json) -> bool:
    return isinstance(kept, dict) and _DIGEST in kept


def _child(kept: Json, key: str) -> Json:
    return kept if _is_digest(kept) else value_at(kept, (key,))


def _restored(kept: Json, at_hand: list[Json], salt: str) -> Json:
    """Replace each digest with the value in `at_hand` that matches it, or else with FORGOTTEN."""
    if _is_digest(kept):
        matches = (v for v in at_hand if v is not ABSENT and _digest(v, salt) == kept)
        return next(matches, FORGOTTEN)
    if not isinstance(kept, dict):
        return kept
    return {
        key: _restored(child, [value_at(value, (key,)) for value in at_hand], salt)
        for key, child in kept.items()
    }
