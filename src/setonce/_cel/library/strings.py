"""Functions on strings. Indexes count code points."""

from setonce._cel.budget import Meter
from setonce._cel.errors import EvaluationError, no_overload
from setonce._cel.overloads import Library, double_scan_cost, scan_cost, traversal
from setonce._cel.values import Value

LIBRARY = Library()

# Unicode's White_Space. Python's definition also includes the four ASCII separators.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_SPACE += "".join(map(chr, range(0x2000, 0x200B)))

LIBRARY.add("string.startsWith(string) -> bool", str.startswith, scan_cost)
LIBRARY.add("string.endsWith(string) -> bool", str.endswith, scan_cost)
LIBRARY.add(
    "string.contains(string) -> bool",
    str.__contains__,
    lambda result, text, part: traversal(len(text)) * traversal(len(part)),
)
LIBRARY.add("string.lowerAscii() -> string", lambda text: text.encode().lower().decode(), scan_cost)
LIBRARY.add("string.upperAscii() -> string", lambda text: text.encode().upper().decode(), scan_cost)
LIBRARY.add("string.trim() -> string", lambda text: text.strip(_SPACE), scan_cost)


def _within(index: int, last: int) -> int:
    if not 0 <= index <= last:
        raise EvaluationError(f"index out of range: {index}")
    return index


@LIBRARY.function("string.charAt(int) -> string")
def _char_at(text: str, index: int) -> str:
    return text[_within(index, len(text)) : index + 1]


def _search_cost(result: Value, text: str, *rest: Value) -> int:
    return int(len(text.encode()) * 0.1)


@LIBRARY.function(
    "string.indexOf(string) -> int", "string.indexOf(string, int) -> int", cost=_search_cost
)
def _index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _within(start, start)) if part else start


@LIBRARY.function(
    "string.lastIndexOf(string) -> int", "string.lastIndexOf(string, int) -> int", cost=_search_cost
)
def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    if start is None:
        return text.rfind(part)
    if not part:
        return start
    return text.rfind(part, 0, start + len(part)) if _within(start, start) < len(text) else -1


@LIBRARY.until(31, "indexOf")
def _index_of_inside(text: str, part: str, start: int = 0) -> int:
    return _index_of(text, part, _within(start, len(text) - 1) if part else start)


@LIBRARY.until(31, "lastIndexOf")
def _last_index_of_inside(text: str, part: str, start: int | None = None) -> int:
    if part:
        _within(start or 0, len(text) - 1)
    return _last_index_of(text, part, start)


@LIBRARY.until(33, "lastIndexOf")
def _last_index_of_unless_empty(text: str, part: str, start: int | None = None) -> int:
    if part and start is None:
        _within(len(text) - 1, len(text))
    return _last_index_of(text, part, start)


@LIBRARY.function(
    "string.substring(int) -> string", "string.substring(int, int) -> string", cost=scan_cost
)
def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else _within(end, len(text))
    return text[_within(start, end) : end]


@LIBRARY.function(
    "string.replace(string, string) -> string",
    "string.replace(string, string, int) -> string",
    cost=double_scan_cost,
    metered=True,
)
def _replace(meter: Meter, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    meter.work(count * len(new) // 10)
    return text.replace(old, new, count)


@LIBRARY.function(
    "string.split(string) -> list<string>",
    "string.split(string, int) -> list<string>",
    cost=double_scan_cost,
)
def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


@LIBRARY.function(
    "list<string>.join() -> string",
    "list<string>.join(string) -> string",
    cost=lambda result, *arguments: double_scan_cost(None, result),
    metered=True,
)
def _join(meter: Meter, items: Value, separator: str = "") -> str:
    meter.work(len(items))
    parts = list(items)
    if any(type(part) is not str for part in parts):
        raise no_overload()
    meter.work((sum(map(len, parts)) + len(parts) * len(separator)) // 10)
    return separator.join(parts)
