"""Choose a version from a range, in the syntax that Helm and Flux share."""

import re
from collections.abc import Callable, Iterable
from typing import TypeAlias

import msgspec

from setonce._sources.fetch.addresses import FetchError

_Numbers: TypeAlias = tuple[int, ...]
_Order: TypeAlias = tuple[_Numbers, bool, tuple[tuple[bool, int, str], ...]]

_SUFFIX = r"(?>(?:-([0-9A-Za-z.-]++))?)(?>\+[0-9A-Za-z.-]++)?+"
_PART = r"(?:[0-9]{1,19}+|[xX*])"
_VERSION = re.compile(rf"v?([0-9]{{1,19}}(?:\.[0-9]{{1,19}}){{0,2}}){_SUFFIX}")
_CONDITION = re.compile(
    rf"(!=|>=|=>|<=|=<|~>|[=><~^]|) ?v?({_PART}(?:\.{_PART}){{0,2}}){_SUFFIX}(?: ?, ?| |\Z)"
)
_SPAN = re.compile(r"(?<![^ ,])([^ ,]++) - ([^ ,]++)")


class _Condition(msgspec.Struct, frozen=True):
    operator: str
    written: _Numbers
    """The numbers before the first wildcard."""
    prerelease: str

    def admits(self, version: _Order) -> bool:
        # A bare wildcard means any version only with these operators. The others read it as 0.0.0.
        takes_any = self.operator in ("", "=", "~", "~>")
        numbers, written = version[0], self.written or (() if takes_any else (0, 0, 0))
        lowest = _order(written, self.prerelease)
        is_whole = len(written) == 3

        def shares(count: int) -> bool:
            return numbers[:count] == written[:count]

        within = version == lowest if is_whole else shares(len(written))
        match self.operator:
            case "!=":
                return not within or (len(written) == 2 and version[1:] != lowest[1:])
            case ">":
                return version > lowest and not within
            case "<":
                return version < lowest
            case ">=" | "=>":
                return version >= lowest
            case "<=" | "=<":
                return version < lowest or (within if self.written else numbers[:2] == (0, 0))
            case "~" | "~>":
                return version >= lowest and (written == (0, 0, 0) or shares(min(len(written), 2)))
            case "^":
                fixed = next((n + 1 for n, number in enumerate(written) if number), len(written))
                return version >= lowest and shares(fixed)
        return version >= lowest and within


def is_exact(version: str) -> bool:
    """Tell whether this is one exact version, whose meaning no newer release can change."""
    found = _VERSION.fullmatch(version)
    return found is not None and found[1].count(".") == 2


def best_match(wanted: str, versions: Iterable[str]) -> str | None:
    """Return the version that is written exactly as `wanted`, or else the highest in that range."""
    versions = list(versions)
    if wanted in versions:
        return wanted
    admits = _range(wanted or "*")
    orders = {text: order for text in versions if (order := _parse(text)) and admits(order)}
    return max(orders, key=orders.__getitem__, default=None)


def _parse(text: str) -> _Order | None:
    found = _VERSION.fullmatch(text)
    return _order(tuple(map(int, found[1].split("."))), found[2] or "") if found else None


def _order(numbers: _Numbers, prerelease: str) -> _Order:
    parts = tuple(
        (False, int(part), "") if part.isdecimal() and len(part) < 20 else (True, 0, part)
        for part in prerelease.split(".")
    )
    return (*numbers, 0, 0, 0)[:3], not prerelease, parts


def _range(text: str) -> Callable[[_Order], bool]:
    alternatives = [_conditions(" ".join(part.split())) for part in text.split("||")]
    if not all(alternatives):
        raise FetchError(f"{text} is neither a version nor a range of versions")

    def admits(version: _Order) -> bool:
        is_release = version[1]
        return any(
            (is_release or any(condition.prerelease for condition in conditions))
            and all(condition.admits(version) for condition in conditions)
            for conditions in alternatives
        )

    return admits


def _conditions(text: str) -> list[_Condition]:
    """Return the conditions that must all hold, or none if the text is malformed."""
    text, position, conditions = _SPAN.sub(r">=\1 <=\2", text), 0, []
    while position < len(text):
        if not (found := _CONDITION.match(text, position)):
            return []
        written = re.split(r"[xX*]", found[2])[0].split(".")
        conditions.append(_Condition(found[1], tuple(int(n) for n in written if n), found[3] or ""))
        position = found.end()
    return conditions
