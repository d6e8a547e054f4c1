"""Kubernetes' functions on semantic versions."""

import re

from setonce._cel.errors import EvaluationError
from setonce._cel.formats import bounded_int
from setonce._cel.overloads import Library, scan_cost, succeeds
from setonce._cel.values import INT_MIN, UINT_MAX, Opaque

LIBRARY = Library()

_WORDS = r"[0-9A-Za-z-]++(?>\.[0-9A-Za-z-]++)*+"
_VERSION = rf"([0-9]+)\.([0-9]+)\.([0-9]+)(?:-({_WORDS}))?(?:\+{_WORDS})?"


class Semver(Opaque, frozen=True, order=True):
    """A version. The fields are in order of precedence, which ignores build metadata."""

    type_name = "kubernetes.Semver"
    numbers: tuple[int, ...]
    released: bool
    prerelease: tuple[tuple[bool, int | str], ...]


@LIBRARY.function("semver(string) -> Semver", "semver(string, bool) -> Semver", cost=scan_cost)
def _parse(text: str, normalize: bool = False) -> Semver:
    match = re.fullmatch(_VERSION, _normalized(text) if normalize else text)
    if match is None:
        raise EvaluationError("not a semantic version")
    words = match[4].split(".") if match[4] else []
    prerelease = tuple((False, _number(word)) if word.isdigit() else (True, word) for word in words)
    return Semver(tuple(map(_number, match.groups()[:3])), not words, prerelease)


def _number(digits: str) -> int:
    if (digits[0] == "0" and len(digits) > 1) or bounded_int(digits) > UINT_MAX:
        raise EvaluationError("a number in a semantic version is too large or has leading zeroes")
    return int(digits)


def _normalized(text: str) -> str:
    """Remove a `v` and leading zeroes, and fill in any of the three numbers that are missing."""
    parts = text.removeprefix("v").split(".", 2)
    for index, part in enumerate(parts):
        if len(part) > 1:
            part = part.lstrip("0")
            parts[index] = part if re.match(r"[0-9]", part) else f"0{part}"
    return ".".join(parts + ["0"] * (3 - len(parts)))


def _signed(number: int) -> int:
    return (number - INT_MIN) % 2**64 + INT_MIN


LIBRARY.add("isSemver(string) -> bool", succeeds(_parse), scan_cost)
LIBRARY.add("isSemver(string, bool) -> bool", succeeds(_parse), scan_cost)
LIBRARY.add("Semver.major() -> int", lambda version: _signed(version.numbers[0]))
LIBRARY.add("Semver.minor() -> int", lambda version: _signed(version.numbers[1]))
LIBRARY.add("Semver.patch() -> int", lambda version: _signed(version.numbers[2]))
LIBRARY.add("Semver.isGreaterThan(Semver) -> bool", lambda left, right: left > right)
LIBRARY.add("Semver.isLessThan(Semver) -> bool", lambda left, right: left < right)
LIBRARY.add("Semver.compareTo(Semver) -> int", lambda left, right: (left > right) - (left < right))
