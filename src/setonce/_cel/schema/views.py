"""Lists and maps that know their schema, and compare as on the server, including its defects."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Protocol

from setonce._cel.budget import Meter
from setonce._cel.environment import Environment
from setonce._cel.equality import equal
from setonce._cel.errors import Aborted, EvaluationError, no_overload
from setonce._cel.syntax.names import escape, unescape
from setonce._cel.values import Opaque, Optional, Value, View, lookup, to_index, type_name
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, identical

# From this minor on, a set or keyed list is unequal to a list with duplicates.
_SOUND_LISTS_SINCE = 37
# Before this minor, an object that contains a null is unequal to itself.
_NULLS_COMPARE_SINCE = 34


class ViewShape(Protocol):
    """What a view needs to know about its node of the schema."""

    schema: Schema
    environment: Environment
    is_object: bool

    def child(self, key: str) -> ViewShape | None: ...

    def wrap(self, raw: Json) -> Value: ...

    def bind(self, raw: Json) -> Value: ...


def unwrap(value: Value) -> Json:
    return value.raw if isinstance(value, View | Untyped) else value


def without_schema(value: Value) -> Value:
    """Strip the schema from an optional, as the server does when it reads a variable or a branch.

    So under `optionalOldSelf`, `oldSelf` contains plain JSON, without escapes, formats or list
    types.
    """
    return Optional(unwrap(value.value)) if type(value) is Optional else value


class Untyped(Opaque, frozen=True):
    """A value without a type in the schema: it can only be compared, as part of its parent."""

    type_name = "unknown"
    raw: Json

    def equals(self, other: Value, meter: Meter) -> bool:
        return identical(self.raw, unwrap(other))


class TypedMap(View):
    """An object or a map. In an object, names are escaped and null is absent."""

    __slots__ = ("raw", "shape")
    type_name = "map"

    def __init__(self, raw: Json, shape: ViewShape) -> None:
        self.raw = raw
        self.shape = shape

    def __iter__(self) -> Iterator[Value]:
        shape = self.shape
        known = (key for key in self.raw if shape.child(key))
        return (escape(key) or key for key in known) if shape.is_object else known

    def find(self, key: Value) -> Value:
        if type(key) is not str:
            raise no_overload()
        shape = self.shape
        if shape.is_object and "__" in key:
            key = unescape(key)
        raw = self.raw.get(key, ABSENT)
        if raw is ABSENT or (raw is None and shape.is_object):
            return ABSENT
        child = shape.child(key)
        return child.wrap(raw) if child else ABSENT

    def equals(self, other: Value, meter: Meter) -> bool:
        if not _same_size(self, other, meter):
            return False
        for key, raw in self.raw.items():
            if self.shape.child(key) is None:
                if type(other) is not TypedMap:
                    raise no_overload()
                # A key that the other object lacks is skipped, so unknown fields can be renamed.
                if not identical(raw, other.raw.get(key, raw)):
                    return False
                continue
            mine, theirs = self.find(key), lookup(other, key)
            if mine is ABSENT and self.shape.environment.minor < _NULLS_COMPARE_SINCE:
                mine = None
            if mine is ABSENT or theirs is ABSENT:
                if mine is not theirs:
                    return False
            elif not _equal_inside(mine, theirs, meter):
                return False
        return True


class TypedList(View):
    __slots__ = ("element", "raw", "shape")
    type_name = "list"

    def __init__(self, raw: Json, shape: ViewShape, element: ViewShape) -> None:
        self.raw = raw
        self.shape = shape
        self.element = element

    def __iter__(self) -> Iterator[Value]:
        return map(self.element.wrap, self.raw)

    def readable(self) -> Iterator[Value]:
        """Iterate for a macro, in which an invalid item fails only if it is read."""
        return map(self.element.bind, self.raw)

    def find(self, key: Value) -> Value:
        if not 0 <= to_index(key) < len(self.raw):
            return ABSENT
        if type(key) is not int:
            raise EvaluationError(f"unsupported index: {key}")
        return self.element.wrap(self.raw[key])

    def equals(self, other: Value, meter: Meter) -> bool:
        return _same_size(self, other, meter) and self._same_items(other, meter)

    def plus(self, other: Value) -> TypedList:
        return type(self)(self._joined([unwrap(item) for item in other]), self.shape, self.element)

    def _same_items(self, other: Value, meter: Meter) -> bool:
        return all(_equal_inside(*pair, meter) for pair in zip(self, other, strict=True))

    def _joined(self, added: list[Json]) -> list[Json]:
        return [*self.raw, *added]


class SetList(TypedList):
    """A list of type set. Its own items are compared as stored, and the other list's as converted.

    So before 1.37, a set of formatted strings, or of whole numbers typed `number`, is unequal to
    itself.
    """

    __slots__ = ("_seen",)

    @property
    def _is_sound(self) -> bool:
        return self.shape.environment.minor >= _SOUND_LISTS_SINCE

    def _key(self, value: Value) -> Hashable:
        """From 1.37 on, items are compared as CEL values, and only scalars can be compared."""
        if type_name(value) in ("list", "map") or isinstance(value, View):
            raise EvaluationError("a set of objects or lists cannot be compared or joined")
        return type(value) is bool, value

    def _members(self) -> set[Hashable]:
        if not hasattr(self, "_seen"):
            self._seen = {_hash_key(_as_stored(raw)) for raw in self.raw}
        return self._seen

    def _same_items(self, other: Value, meter: Meter) -> bool:
        if self._is_sound:
            theirs = {*map(self._key, other)}
            return len(theirs) == len(other) and theirs == {*map(self._key, self)}
        seen = self._members()
        return all(_hash_key(unwrap(item)) in seen for item in other)

    def _joined(self, added: list[Json]) -> list[Json]:
        if self._is_sound:
            known = {*map(self._key, self)}
            new = {self._key(self.element.wrap(raw)): raw for raw in added}
            return [*self.raw, *(raw for key, raw in new.items() if key not in known)]
        # As on the server, the left operand remembers what was added to it.
        seen, items = self._members(), list(self.raw)
        for raw in added:
            if (key := _hash_key(raw)) not in seen:
                seen.add(key)
                items.append(raw)
        return items


class KeyedList(TypedList):
    """A list of type map. Keys are looked up by escaped name, so escaped keys are never found."""

    __slots__ = ()

    def _keys(self, items: list[Json]) -> list[Hashable]:
        names = [escape(name) or name for name in self.shape.schema.list_map_keys]
        return [
            tuple([_hash_key(raw.get(name)) for name in names]) if type(raw) is dict else object()
            for raw in items
        ]

    def _same_items(self, other: Value, meter: Meter) -> bool:
        mine = dict(zip(self._keys(self.raw), self.raw, strict=True))
        theirs = list(other)
        keys = self._keys([*map(unwrap, theirs)])
        if self.shape.environment.minor >= _SOUND_LISTS_SINCE and len({*keys}) < len(keys):
            return False
        return all(
            key in mine and _equal_inside(self.element.wrap(mine[key]), item, meter)
            for key, item in zip(keys, theirs, strict=True)
        )

    def _joined(self, added: list[Json]) -> list[Json]:
        items = list(self.raw)
        positions = {key: index for index, key in enumerate(self._keys(items))}
        for key, raw in zip(self._keys(added), added, strict=True):
            if key in positions:
                items[positions[key]] = raw
            else:
                items.append(raw)
        return items


def _same_size(view: View, other: Value, meter: Meter) -> bool:
    if type_name(other) != view.type_name:
        raise no_overload()
    if len(view) != len(other):
        return False
    meter.work(len(view))
    return True


def _equal_inside(left: Value, right: Value, meter: Meter) -> bool:
    """Within a typed value, comparing a list or a map with null is an error."""
    return left.equals(right, meter) if isinstance(left, View) else equal(left, right, meter)


def _as_stored(raw: Json) -> Json:
    return int(raw) if type(raw) is float and raw.is_integer() else raw


def _hash_key(raw: Json) -> Hashable:
    if isinstance(raw, dict | list | bytes):
        raise Aborted(f"internal error: runtime error: hash of unhashable type {type_name(raw)}")
    return type(raw).__name__, raw
