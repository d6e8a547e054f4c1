"""Generate strings that match a regular expression.

Only the structure is parsed here. RE2 decides which characters a class or an escape matches, and
whether the result matches the whole pattern.
"""

import functools
import random
import re
import string
from collections.abc import Callable, Iterator
from typing import TypeAlias

from setonce._cel import regexes
from setonce._cel.errors import EvaluationError

_ATTEMPTS = 24
LONGEST = 4096
_FULL = 3  # with this many extra repeats, no optional part is left out
_ALPHABETS = (string.ascii_lowercase, "123456789", string.ascii_uppercase, string.printable, "éЖ中")
_TOKEN = re.compile(
    r"""(?P<nothing>[$^]|\\[AbBz]|\(\?[-imsU]+\))
      | (?P<open>\((?:\?(?:[-imsU]*:|P?<\w+>))?)
      | (?P<repeat>(?:[*+?]|\{(?P<least>\d+)(?P<comma>,(?P<most>\d*))?\})\??)
      | \\Q(?P<quoted>.*?)(?:\\E|$)
      | (?P<set>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\\w|\.)
      | \\?(?P<literal>.)""",
    re.VERBOSE | re.DOTALL,
)

# Writes one match, given a random generator and how many repeats to add to the minimum.
_Writer: TypeAlias = Callable[[random.Random, int], str]


def matching_strings(pattern: str, min_length: int = 0) -> Iterator[str]:
    """Yield distinct matches, short ones first and always in the same order. There may be none."""
    try:
        regexes.compile_pattern(pattern)
    except EvaluationError:
        return
    write = _alternatives(_TOKEN.finditer(pattern))
    seen = set()
    for attempt in range(_ATTEMPTS):
        extra = (2, 1, 0, min_length, _FULL, min_length // 2)[attempt % 6]
        text = write(random.Random(attempt), extra)
        # If the pattern is not anchored, a match can be padded to the minimum length.
        for candidate in text, text.ljust(min_length, "a"):
            if candidate not in seen and regexes.search(pattern, candidate):
                yield candidate
            seen.add(candidate)


def _alternatives(tokens: Iterator[re.Match[str]]) -> _Writer:
    branches: list[list[_Writer]] = [[]]
    for token in tokens:
        if token[0] == ")":
            break
        if token[0] == "|":
            branches.append([])
        elif token["open"]:
            branches[-1].append(_alternatives(tokens))
        elif token["repeat"] and branches[-1]:
            part = branches[-1].pop()
            branches[-1].append(_repeated(_one_of(_members(".")) if part is _dot else part, token))
        elif token[0] == ".":
            branches[-1].append(_dot)
        elif token["set"]:
            branches[-1].append(_one_of(_members(token["set"])))
        else:
            branches[-1].append(_one_of([token["literal"] or token["quoted"] or ""]))
    return lambda dice, extra: "".join(part(dice, extra) for part in dice.choice(branches))


def _dot(dice: random.Random, extra: int) -> str:
    """Write a dot, since a lone `.` is usually one that the author forgot to escape."""
    return "."


def _one_of(texts: list[str]) -> _Writer:
    return lambda dice, _: dice.choice(texts)


def _repeated(part: _Writer, token: re.Match[str]) -> _Writer:
    least = int(token["least"] or token[0][0] == "+")
    if token["least"]:
        most = int(token["most"] or LONGEST) if token["comma"] else least
    else:
        most = 1 if token[0][0] == "?" else LONGEST

    def write(dice: random.Random, extra: int) -> str:
        wanted = least + (extra if least or extra == _FULL or dice.random() < 0.5 else 0)
        text = ""
        for count in range(min(wanted, most)):
            text += part(dice, extra)
            if len(text) > LONGEST or (count >= least and not text):
                break
        return text

    return write


@functools.lru_cache(maxsize=1024)
def _members(character_set: str) -> list[str]:
    """Return the characters of the set from the simplest alphabet that has any of them."""
    for alphabet in (*_ALPHABETS, character_set):
        try:
            if found := regexes.compile_pattern(character_set).findall(alphabet.encode()):
                return [character.decode() for character in found]
        except EvaluationError:
            break
    return [""]
