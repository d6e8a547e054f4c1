"""Write users' text as Markdown that contains no markup, mention or link.

Backslashes would not prevent a mention, an issue reference or a bare link, because those are
detected after parsing. Anything other than a plain word therefore goes into a code span.
"""

import itertools
import re

from setonce._reports.terminal import inert

_PLAIN_WORD = re.compile(r"""[("']*[^\W_]+(?:['-][^\W\d_]+)*[)"']*[.,;:?]?""")


def words(text: str) -> str:
    runs = itertools.groupby(inert(text).split(), lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(run) if plain else code_span(" ".join(run)) for plain, run in runs)


def code_span(text: str) -> str:
    text = inert(text) or " "
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def code_block(code: str, language: str) -> str:
    fence = "`" * max(_longest_backticks(code) + 1, 3)
    return f"{fence}{language}\n{code}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
