"""CEL's extension for lists, which a 1.34 server runs but does not yet accept in new rules."""

import functools

from setonce._cel.budget import LIST_COST, Meter
from setonce._cel.equality import compare, equal_or
from setonce._cel.errors import EvaluationError
from setonce._cel.overloads import ORDERED_TYPES, Charged, Library
from setonce._cel.values import Value, lookup, size_of, type_name

LIBRARY = Library()

ALLOCATION_COST = 1 + LIST_COST


def _result_cost(result: Value, *arguments: Value) -> int:
    return ALLOCATION_COST + size_of(result)


def pairwise_cost(result: Value, items: Value) -> int:
    factor = 2.1 if type(lookup(items, 0)) in (str, bytes) else 2
    return ALLOCATION_COST + int(len(items) ** 2 * factor)


LIBRARY.add("list<T>.reverse() -> list<T>", lambda items: list(items)[::-1], _result_cost)


@LIBRARY.function("lists::range(int) -> list<int>", cost=_result_cost, metered=True)
def _range(meter: Meter, count: int) -> list[int]:
    meter.charge(max(count, 0))  # before the memory is taken
    meter.cost -= max(count, 0)
    return list(range(count))


@LIBRARY.function("list<T>.slice(int, int) -> list<T>", cost=_result_cost)
def _slice(items: Value, start: int, end: int) -> list[Value]:
    if not 0 <= start <= end <= len(items):
        raise EvaluationError(f"cannot slice({start}, {end}), list is length {len(items)}")
    return [lookup(items, index) for index in range(start, end)]


@LIBRARY.function(
    "list<list<T>>.flatten() -> list<T>",
    "list<dyn>.flatten(int) -> list<dyn>",
    cost=lambda result, items, depth=1: ALLOCATION_COST + len(items) * max(depth, 0),
    metered=True,
)
def _flatten(meter: Meter, items: Value, depth: int = 1) -> list[Value]:
    if depth < 0:
        raise EvaluationError("level must be non-negative")
    meter.work(len(items))
    flat: list[Value] = []
    for item in items:
        flat += _flatten(meter, item, depth - 1) if depth and type_name(item) == "list" else [item]
    return flat


@LIBRARY.function("list<T>.distinct() -> list<T>", cost=pairwise_cost, metered=True)
def _distinct(meter: Meter, items: Value) -> list[Value]:
    kept: list[Value] = []
    for item in items:
        meter.work(len(kept))
        if not any(equal_or(False, item, other, meter) for other in kept):
            kept.append(item)
    return kept


def sort_by_keys(items: Value, keys: list[Value]) -> list[Value]:
    if any(type(key) is not type(keys[0]) for key in keys):
        raise EvaluationError("list elements must have the same type")
    if len(keys) == 1:
        compare(keys[0], keys[0])  # even a lone element must be comparable
    order = functools.cmp_to_key(compare)
    pairs = sorted(zip(keys, items, strict=True), key=lambda pair: order(pair[0]))
    return [item for _, item in pairs]


LIBRARY.function(
    *(f"list<{name}>.sort() -> list<{name}>" for name in ORDERED_TYPES),
    cost=pairwise_cost,
    charged=Charged.IF_RESOLVED,
)(lambda items: sort_by_keys(items, list(items)))
