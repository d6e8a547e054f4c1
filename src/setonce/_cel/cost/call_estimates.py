"""Estimate the highest cost of a call and the size of its result, as the server does."""

import math
from collections.abc import Callable, Sequence

import msgspec

from setonce._cel.budget import LIST_COST
from setonce._cel.cost.sizes import ANY_SIZE, Size
from setonce._cel.overloads import Overload, regex_cost, traversal
from setonce._cel.types import BYTES, STRING, Type
from setonce._cel.values import UINT_MAX


class Operand(msgspec.Struct, frozen=True):
    type: Type
    size: Size
    item_size: Size
    """The size of a list's items."""
    literal: object


_Estimate = tuple[int, Size | None]
_Formula = Callable[..., _Estimate]

_FORMAT_PATTERN_COST = 32
_ADDRESS_BYTES = 16
_CHEAP_TO_COMPARE = {"kubernetes.Quantity": 1, "kubernetes.Semver": 1}
_CHEAP_TO_COMPARE |= {"kubernetes.NamedFormat": 7, "net.IP": 1, "net.CIDR": 1}
_LIBRARY_EQUALITY_SINCE = 32
_NETWORK_PARSING_SINCE = 31
RESULT_SIZES_SINCE = 28
_TEXT_FUNCTIONS = ("find", "findAll", "join", "lowerAscii", "replace", "split", "substring", "trim")
_RESULT_SIZE_SINCE = dict.fromkeys((*_TEXT_FUNCTIONS, "upperAscii"), RESULT_SIZES_SINCE)
_RESULT_SIZE_SINCE["url"] = _LIBRARY_EQUALITY_SINCE


def estimate_call(overload: Overload, operands: Sequence[Operand], minor: int) -> _Estimate:
    if overload.name == "==" and minor >= _LIBRARY_EQUALITY_SINCE:
        left, right = (operand.type.name for operand in operands)
        if left == right == "kubernetes.URL":
            return (1, None) if operands[1].size == ANY_SIZE else _scan(operands[1])
        if left == right and left in _CHEAP_TO_COMPARE:
            return _CHEAP_TO_COMPARE[left], None
    if overload.name in _NETWORK_PARSERS and minor < _NETWORK_PARSING_SINCE:
        return 1, None
    formula = _FORMULAS.get(overload.signature) or _FORMULAS.get(overload.name)
    cost, size = formula(*operands) if formula else (1, None)
    return cost, size if minor >= _RESULT_SIZE_SINCE.get(overload.name, 0) else None


def _scan(text: Operand, *rest: Operand) -> _Estimate:
    return traversal(text.size.most), None


def _rewrite(text: Operand, *rest: Operand) -> _Estimate:
    return traversal(text.size.most), text.size


def _comparison(left: Operand, right: Operand) -> _Estimate:
    return traversal(min(left.size.most, right.size.most)), None


def _total(left: Operand, right: Operand) -> Size:
    return Size(left.size.least + right.size.least, min(left.size.most + right.size.most, UINT_MAX))


def _concatenation(left: Operand, right: Operand) -> _Estimate:
    return traversal(_total(left, right).most), _total(left, right)


def _list_walk(target: Operand, *rest: Operand) -> _Estimate:
    if not target.type.parameters:
        return _scan(target)
    is_text = target.type.parameters[0] in (STRING, BYTES)
    return target.size.most * (1 + (traversal(target.item_size.most) if is_text else 0)), None


def _replace(text: Operand, old: Operand, new: Operand, *rest: Operand) -> _Estimate:
    def length(text: int, old: int, new: int, unchanged: bool) -> int:
        if old == 0:
            return min((text + 1) * new + text, UINT_MAX)
        return text if unchanged else min(math.ceil(text / old) * new, UINT_MAX)

    whole, cut, put = text.size, old.size, new.size
    least = length(whole.least, cut.most, put.least, cut.most <= put.least)
    most = length(whole.most, cut.least, put.most, put.most <= cut.least)
    return traversal(2 * whole.most), Size(least, most)


def _split(text: Operand, separator: Operand, limit: Operand | None = None) -> _Estimate:
    most = limit.literal % 2**64 if limit and type(limit.literal) is int else text.size.most
    return traversal(2 * text.size.most), Size(0, most)


def _join(items: Operand, separator: Operand | None = None) -> _Estimate:
    gaps = separator.size if separator else Size(0, 0)
    item_size = items.item_size if items.type.parameters else Size(0, 0)
    least, most = (
        min(count * each + max(count - 1, 0) * gap, UINT_MAX)
        for count, each, gap in zip(items.size, item_size, gaps, strict=True)
    )
    return traversal(most), Size(least, most)


def _find(text: Operand, pattern: Operand, *rest: Operand) -> _Estimate:
    return regex_cost(text.size.most, pattern.size.most), Size(0, text.size.most)


def _containment(extra: int, parses: bool) -> _Formula:
    base = traversal(2 * _ADDRESS_BYTES) + extra
    return lambda cidr, other: (base + (traversal(other.size.most) if parses else 0), None)


def _allocation(size: Size, factor: float = 1) -> _Estimate:
    return math.ceil(size.most * factor) + 1 + LIST_COST, size


def _number(operand: Operand, otherwise: int) -> int:
    return max(operand.literal, 0) if type(operand.literal) is int else otherwise


def _exactly(count: int) -> Size:
    return Size(count % 2**64, count % 2**64)


def pairwise(size: Size, of_text: bool) -> _Estimate:
    """Estimate sorting, or anything else that compares every item with every other."""
    return _allocation(Size(size.least**2, min(size.most**2, UINT_MAX)), 2.1 if of_text else 2)


def _each(formula: _Formula, *names: str) -> dict[str, _Formula]:
    return dict.fromkeys(names, formula)


_NETWORK_PARSERS = ("cidr", "ip", "ip.isCanonical", "isCIDR", "isIP")
# The key is a signature, or a function's name to cover all of its overloads.
_FORMULAS: dict[str, _Formula] = {
    **_each(_scan, "cidr", "ip(string)", "isCIDR", "isIP", "format"),
    **_each(_scan, "isQuantity", "quantity", "isSemver", "semver"),
    **_each(_rewrite, "lowerAscii", "upperAscii", "substring", "trim", "url"),
    **_each(_list_walk, "indexOf", "isSorted", "lastIndexOf", "max", "min", "sum"),
    **_each(_comparison, "==", "!="),
    **{f"{o}({t}, {t})": _comparison for o in ("<", "<=", ">", ">=") for t in ("string", "bytes")},
    **_each(_concatenation, "+(string, string)", "+(bytes, bytes)"),
    **_each(_find, "find", "findAll"),
    **_each(lambda text, part: _scan(part), "startsWith", "endsWith"),
    **_each(lambda a, b: (a.size.most * b.size.most + 1, None), "sets.contains", "sets.intersects"),
    "sets.equivalent": lambda a, b: (2 * a.size.most * b.size.most + 1, None),
    "+(list<T>, list<T>)": lambda left, right: (1, _total(left, right)),
    "in(T, list<T>)": lambda item, items: (items.size.most, None),
    "bytes(string)": lambda it: (_scan(it)[0], Size(it.size.least, 4 * it.size.most % 2**64)),
    "string(bytes)": lambda it: (_scan(it)[0], Size(it.size.least // 4, it.size.most)),
    "strings.quote": lambda it: (
        _scan(it)[0],
        Size(it.size.least + 2, (2 * it.size.most + 2) % 2**64),
    ),
    "string.matches(string)": lambda text, pattern: (_find(text, pattern)[0], None),
    "contains": lambda text, part: (_scan(text)[0] * _scan(part)[0], None),
    "replace": _replace,
    "split": _split,
    "join": _join,
    "ip.isCanonical": lambda text: (traversal(2 * text.size.most), None),
    "CIDR.containsIP(IP)": _containment(0, parses=False),
    "CIDR.containsIP(string)": _containment(0, parses=True),
    "CIDR.containsCIDR(CIDR)": _containment(3, parses=False),
    "CIDR.containsCIDR(string)": _containment(3, parses=True),
    "validate": lambda named, text: (_scan(text)[0] * _FORMAT_PATTERN_COST, None),
    "lists.range": lambda count: _allocation(_exactly(_number(count, ANY_SIZE.most))),
    "reverse": lambda items: _allocation(items.size),
    "slice": lambda it, start, end: _allocation(
        _exactly(_number(end, it.size.most) - _number(start, 0))
    ),
    "flatten": lambda it, depth=None: _allocation(
        it.size, _number(depth, UINT_MAX) if depth else 1
    ),
    **_each(lambda items: pairwise(items.size, of_text=False), "distinct", "sort"),
    **_each(
        lambda it: pairwise(it.size, of_text=True), "list<string>.sort()", "list<bytes>.sort()"
    ),
}
