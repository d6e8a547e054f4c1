"""Sort the differences in one field of the policy by their cause.

A mode decides whether an old value may change to a new one. Here the old value is the backend's,
and the new value is the spec's.
"""

from collections.abc import Iterator

import msgspec

from setonce._controller.causes import Cause
from setonce._controller.normalizers import Normalizers
from setonce._controller.record import FORGOTTEN, Exchange
from setonce._fields.comparison import differences, equivalent, is_unset
from setonce._fields.paths import with_value
from setonce._fields.schemas import UNTYPED
from setonce._fields.values import ABSENT, Json, identical
from setonce._policy.file_format import Mode
from setonce._policy.modes import FieldPair, permits
from setonce._policy.rules import FieldRule

_replace = msgspec.structs.replace


class Sorter(msgspec.Struct, frozen=True, kw_only=True):
    rule: FieldRule
    mode: Mode | None
    """None if the field has no mode, or its `when` is false."""
    unsupported: bool
    normalizers: Normalizers

    def sort(self, pair: FieldPair, exchange: Exchange | None) -> Iterator[tuple[FieldPair, Cause]]:
        """Yield each difference with its cause, except for the changes that the mode allows."""
        if identical(pair.old, pair.new):
            return
        if self._has_parts(pair):
            # Once a set-once object is set, all of it is immutable, including absent fields.
            inner = _replace(self, mode="immutable")
            for key in pair.new | pair.old:
                old, new = pair.old.get(key, ABSENT), pair.new.get(key, ABSENT)
                part = FieldPair((*pair.path, key), old, new, pair.schema.child(key) or UNTYPED)
                yield from inner.sort(part, exchange and exchange.child(key))
        elif cause := self._cause(pair, exchange):
            yield pair, cause

    def _has_parts(self, pair: FieldPair) -> bool:
        return (
            self.mode in ("immutable", "set-once")
            and all(isinstance(v, dict) and not self._unset(v) for v in (pair.old, pair.new))
            and not self.normalizers.has_one_for(pair.path)
        )

    def _cause(self, written: FieldPair, exchange: Exchange | None) -> Cause | None:
        def normal(value: Json) -> Json:
            return value if value is FORGOTTEN else self.normalizers.apply(value, written.path)

        pair = _replace(written, old=normal(written.old), new=normal(written.new))
        if self.unsupported and self._unset(pair.old) and not self._unset(pair.new):
            return "dropped"
        if self.mode is None:
            return None
        if self._same(pair, pair.old, pair.new):
            return "equivalent"
        if exchange is None or (self.unsupported and self._unset(pair.new)):
            return self._guess(pair)
        return self._deduce(
            pair, normal(exchange.sent_value(written)), normal(exchange.returned_value(written))
        )

    def _guess(self, pair: FieldPair) -> Cause | None:
        """Guess the cause, assuming that the backend filled in what the spec does not set."""
        if self._permits(pair):
            return None
        return "filled-in" if self._permits(self._without_fills(pair)) else "conflict"

    def _deduce(self, pair: FieldPair, sent: Json, returned: Json) -> Cause | None:
        guess = self._guess(pair)
        if self._same(pair, sent, pair.new):
            if guess != "filled-in" and self._backend_holds(pair, returned):
                return "rewritten"
            return "backend-changed" if guess == "conflict" else guess
        if self._permits(_replace(pair, old=sent)):
            if guess != "conflict":
                return guess
            if self._unset(sent):  # the backend filled it in first
                return "spec-changed"
            return "rewritten" if self._backend_holds(pair, returned) else "backend-changed"
        # A value that looks filled in was removed from the spec, unless the backend never stored
        # it.
        if guess == "conflict" or (guess and self._backend_holds(pair, sent)):
            return "spec-changed"
        return guess

    def _backend_holds(self, pair: FieldPair, value: Json) -> bool:
        """Tell whether the backend has this value, apart from the parts that it filled in."""
        bare = self._without_fills(_replace(pair, new=value, item_removed=False))
        return self._same(pair, bare.old, value)

    def _without_fills(self, pair: FieldPair) -> FieldPair:
        """Return the pair without the backend's values for the parts that the spec does not set."""
        if pair.item_removed:
            return pair
        # These modes forbid removing an entry, so an entry that the spec lacks is not a filled-in
        # value.
        entry_depth = 1 if self.mode in ("append-only", "fixed-keys") else None
        old = pair.old
        for found in differences(pair.old, pair.new, pair.schema, self.rule.equivalence):
            is_item = bool(found.path) and isinstance(found.path[-1], int)
            if self._unset(found.new) and not is_item and len(found.path) != entry_depth:
                old = with_value(old, found.old_path, found.new)
        return _replace(pair, old=old)

    def _permits(self, pair: FieldPair) -> bool:
        assert self.mode
        if pair.old is FORGOTTEN:
            return False
        return permits(self.mode, pair, self.rule.equivalence)

    def _same(self, pair: FieldPair, left: Json, right: Json) -> bool:
        return equivalent(left, right, pair.schema, self.rule.equivalence)

    def _unset(self, value: Json) -> bool:
        return is_unset(value, self.rule.equivalence)
