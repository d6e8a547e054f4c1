"""Find where two values differ, given which spellings count as the same."""

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator

import msgspec

from setonce._fields.clock import parse_duration, parse_instant
from setonce._fields.paths import FieldPath
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, identical


class Equivalence(enum.Flag):
    """Ways in which differently written values are the same."""

    EXACT = 0
    LIST_TYPES = enum.auto()  # sets and keyed lists ignore order
    UNORDERED = enum.auto()  # every list ignores order
    SCHEMA_QUANTITIES = enum.auto()  # what the schema marks as a quantity compares by value
    QUANTITIES = enum.auto()  # whatever reads as a quantity does
    CASE_INSENSITIVE = enum.auto()  # ASCII letters only, as CEL has no other folding
    EMPTY_IS_ABSENT = enum.auto()  # "", [], {} and null, and a map that holds only such
    ZERO_IS_ABSENT = enum.auto()  # 0 and false
    DURATIONS = enum.auto()  # text that reads as a duration compares by length
    TIMES = enum.auto()  # text that reads as a time compares by instant


class Difference(msgspec.Struct, frozen=True):
    """A value that was changed, added (`old` is `ABSENT`) or removed (`new` is).

    The two paths differ if a list item moved. A removed item keeps its old index in both.
    """

    path: FieldPath
    old_path: FieldPath
    old: Json
    new: Json


def equivalent(
    old: Json, new: Json, schema: Schema | None = None, rules: Equivalence = Equivalence.EXACT
) -> bool:
    return next(differences(old, new, schema, rules), None) is None


def differences(
    old: Json,
    new: Json,
    schema: Schema | None = None,
    rules: Equivalence = Equivalence.EXACT,
    path: FieldPath = (),
) -> Iterator[Difference]:
    """Yield the deepest places where two values at `path` differ."""
    return _differences(old, new, schema or UNTYPED, rules, path, path)


def is_unset(value: Json, rules: Equivalence) -> bool:
    """Tell whether the value counts as absent."""
    if value is ABSENT:
        return True
    if isinstance(value, int | float):
        return not value and Equivalence.ZERO_IS_ABSENT in rules
    if Equivalence.EMPTY_IS_ABSENT not in rules:
        return False
    if isinstance(value, dict):
        return all(is_unset(child, rules) for child in value.values())
    return not value


def reads_as(way: Equivalence, schema: Schema, rules: Equivalence) -> bool:
    """Tell whether a node's text is read as a duration, or as a time. Its format may prevent it."""
    own = "duration" if way is Equivalence.DURATIONS else "date-time"
    is_text = schema.type == "string" or (schema.type is None and not schema.int_or_string)
    return way in rules and is_text and schema.format in (None, "", own)


def _differences(
    old: Json, new: Json, schema: Schema, rules: Equivalence, old_path: FieldPath, path: FieldPath
) -> Iterator[Difference]:
    if identical(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _differences(
                old.get(key, ABSENT),
                new.get(key, ABSENT),
                schema.child(key) or UNTYPED,
                rules,
                (*old_path, key),
                (*path, key),
            )
    elif isinstance(old, list) and isinstance(new, list):
        items = schema.items or UNTYPED
        for was, now in _pair_items(old, new, schema, rules):
            if was is not None and now is not None:
                yield from _differences(
                    old[was], new[now], items, rules, (*old_path, was), (*path, now)
                )
            elif was is not None:
                yield Difference((*path, was), (*old_path, was), old[was], ABSENT)
            elif now is not None:
                yield Difference((*path, now), (*old_path, now), ABSENT, new[now])
    elif not _same_leaf(old, new, schema, rules):
        yield Difference(path, old_path, old, new)


def _same_leaf(old: Json, new: Json, schema: Schema, rules: Equivalence) -> bool:
    if is_unset(old, rules) and is_unset(new, rules):
        return True
    by_value = Equivalence.QUANTITIES in rules or (
        Equivalence.SCHEMA_QUANTITIES in rules and schema.is_quantity
    )
    if by_value and (size := parse_quantity(old)) is not None and size == parse_quantity(new):
        return True
    for way, parse in (Equivalence.DURATIONS, parse_duration), (Equivalence.TIMES, parse_instant):
        if reads_as(way, schema, rules) and parse(old) is not None and parse(old) == parse(new):
            return True
    if Equivalence.CASE_INSENSITIVE in rules and isinstance(old, str) and isinstance(new, str):
        return old.encode().lower() == new.encode().lower()
    return False


_Pairs = list[tuple[int | None, int | None]]


def _pair_items(old: list[Json], new: list[Json], schema: Schema, rules: Equivalence) -> _Pairs:
    """Pair the indices of matching items, with None for an added or removed one."""
    by_schema = Equivalence.LIST_TYPES in rules and schema.list_type != "atomic"
    if by_schema or Equivalence.UNORDERED in rules:
        return _pair_unordered(old, new, schema, rules)
    # Align both ends, so that one inserted item does not make all after it differ.
    shorter, tail = min(len(old), len(new)), 0
    while len(old) != len(new) and tail < shorter and identical(old[-1 - tail], new[-1 - tail]):
        tail += 1
    head = shorter - tail
    return [
        *((index, index) for index in range(head)),
        *((index, None) for index in range(head, len(old) - tail)),
        *((None, index) for index in range(head, len(new) - tail)),
    ]


def _pair_unordered(old: list[Json], new: list[Json], schema: Schema, rules: Equivalence) -> _Pairs:
    waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
    for was in reversed(range(len(old))):
        waiting[schema.item_key(old[was])].append(was)
    partners = [
        same.pop() if (same := waiting.get(schema.item_key(item))) else None for item in new
    ]
    left = sorted(was for indices in waiting.values() for was in indices)
    if rules & ~(Equivalence.LIST_TYPES | Equivalence.UNORDERED):
        for now in [now for now, partner in enumerate(partners) if partner is None]:
            for was in left:
                if equivalent(old[was], new[now], schema.items, rules):
                    partners[now] = was
                    left.remove(was)
                    break
    return [*zip(partners, range(len(new)), strict=True), *((was, None) for was in left)]
