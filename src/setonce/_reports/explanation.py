"""Print a kind's immutable fields, for a terminal or for an operator's docs."""

import itertools
import textwrap
from collections.abc import Iterator

import click

from setonce._explaining.results import Explanation, Restriction
from setonce._fields.paths import format_path
from setonce._reports.formats.markdown_text import code_span, words
from setonce._reports.terminal import inert

_WIDTH = 96
_WHOLE_OBJECT = "(the whole object)"


def as_text(explanation: Explanation) -> str:
    if not explanation.restrictions:
        return f"No immutable fields were found in {inert(_subject(explanation))}.\n"
    blocks = [click.style(inert(_subject(explanation)), bold=True)]
    for field, restrictions in _by_field(explanation):
        lines = [line for restriction in restrictions for line in _text_lines(restriction)]
        blocks.append("\n".join([click.style(inert(field or _WHOLE_OBJECT), fg="cyan"), *lines]))
    return "\n\n".join(blocks) + "\n"


def _text_lines(restriction: Restriction) -> Iterator[str]:
    yield from _wrapped(f"{restriction.text} [{_origin(restriction)}]", "  ")
    if restriction.message:
        yield from _wrapped(f"message: {restriction.message}", "    ")
    if restriction.rule:
        yield from _wrapped(f"rule: {restriction.rule}", "    ")


def _wrapped(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(inert(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [indent + line for line in lines]


def as_markdown(explanation: Explanation) -> str:
    blocks = [f"## Immutable fields of {code_span(_subject(explanation))}"]
    for field, restrictions in _by_field(explanation):
        blocks.append(f"### {code_span(field) if field else _WHOLE_OBJECT}")
        blocks += [block for restriction in restrictions for block in _markdown_blocks(restriction)]
    return "\n\n".join(blocks + ["None."] * (not explanation.restrictions)) + "\n"


def _markdown_blocks(restriction: Restriction) -> Iterator[str]:
    versions = ", ".join(map(code_span, restriction.versions))
    yield words(restriction.text) + (f" Only in {versions}." if versions else "")
    details = [f"- Message: {words(restriction.message)}"] if restriction.message else []
    details += [f"- Rule: {code_span(restriction.rule)}"] if restriction.rule else []
    if details:
        yield "\n".join(details)


def _subject(explanation: Explanation) -> str:
    return " ".join(filter(None, [str(explanation.kind), format_path(explanation.path)]))


def _by_field(explanation: Explanation) -> Iterator[tuple[str, Iterator[Restriction]]]:
    return itertools.groupby(explanation.restrictions, lambda each: format_path(each.path))


def _origin(restriction: Restriction) -> str:
    versions = f", only in {', '.join(restriction.versions)}" if restriction.versions else ""
    return restriction.source + versions
