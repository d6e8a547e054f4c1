"""`matches`, `find` and `findAll`."""

from typing import Any

from setonce._cel.budget import Meter
from setonce._cel.overloads import Charged, Library, regex_cost
from setonce._cel.regexes import compile_pattern
from setonce._cel.values import Value

LIBRARY = Library()


def _cost(result: Value, text: str, pattern: str, *rest: Value) -> int:
    return regex_cost(len(text), len(pattern))


def _compiled(meter: Meter, pattern: str, text: str) -> Any:
    """Compile a pattern and count the work that its cost overlooks.

    A short pattern can be a huge program, and an empty one costs nothing on any text.
    """
    regex = compile_pattern(pattern)
    meter.work(regex.programsize // 100 + len(text) // 100)
    return regex


@LIBRARY.function(
    "matches(string, string) -> bool", cost=_cost, charged=Charged.NEVER, metered=True
)
@LIBRARY.function("string.matches(string) -> bool", cost=_cost, metered=True)
def _matches(meter: Meter, text: str, pattern: str) -> bool:
    return _compiled(meter, pattern, text).search(text.encode()) is not None


@LIBRARY.function("string.find(string) -> string", cost=_cost, metered=True)
def _find(meter: Meter, text: str, pattern: str) -> str:
    return "".join(_find_all(meter, text, pattern, 1))


@LIBRARY.function(
    "string.findAll(string) -> list<string>",
    "string.findAll(string, int) -> list<string>",
    cost=_cost,
    metered=True,
)
def _find_all(meter: Meter, text: str, pattern: str, limit: int = -1) -> list[str]:
    regex, data = _compiled(meter, pattern, text), text.encode()
    found: list[str] = []
    position, previous_end = 0, -1
    while len(found) != limit and position <= len(data):
        meter.work(10 + (len(data) - position) // 1000)
        if not (match := regex.search(data, position)):
            break
        start, end = match.span()
        # Unlike Python, Go skips an empty match that touches the match before it.
        inside_character = end < len(data) and data[end] & 0xC0 == 0x80
        if end != previous_end and not inside_character:
            found.append(data[start:end].decode())
        position, previous_end = end + (start == end), end
    return found
