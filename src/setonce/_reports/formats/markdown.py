"""Markdown for a pull-request comment or a job summary."""

import itertools
from collections.abc import Iterator

from setonce._findings import Finding
from setonce._reports.formats import prose
from setonce._reports.formats.digest import Advice, Digest, DigestItem
from setonce._reports.formats.markdown_text import code_block, code_span, words
from setonce._reports.terminal import inert

MAX_BYTES = 60_000
"""GitHub allows 65,536 characters in a comment. The rest is left for the tool that posts it."""
_MAX_LISTED = 20
_MAX_TEXT = 600
_MAX_CODE = 6_000
_MARKS = {"failed": "❌", "undecided": "❔", "passed": "⚠️"}


def render(digest: Digest) -> str:
    failed = any(subject.state == "failed" for subject in digest.subjects)
    blocks = [
        f"<!-- setonce {digest.job} -->\n## {'❌' if failed else '✅'} setonce {digest.job}",
        _words(digest.summary),
    ]
    # Failures come first and diffs last, in case there is not enough room for everything.
    subjects = [s for s in prose.worst_first(digest) if s.findings and not s.is_gap]
    sections = [*map(_section, subjects), *_not_checked(digest)]
    sections += [f"Note: {_words(note)}" for note in digest.notes]
    sections += [_diff(subject) for subject in prose.worst_first(digest) if subject.diff]
    room = MAX_BYTES - sum(map(_size, blocks)) - _size(_left_out(len(sections)))
    shown = sum(total <= room for total in itertools.accumulate(map(_size, sections)))
    blocks += sections[:shown]
    if shown < len(sections):
        blocks.append(_left_out(len(sections) - shown))
    return "\n\n".join(blocks) + "\n"


def _size(block: str) -> int:
    return len(block.encode()) + len("\n\n")


def _left_out(count: int) -> str:
    return f"…and {count} more, left out for length. The text and JSON reports are complete."


def _section(subject: DigestItem) -> str:
    heading = f"### {_MARKS[subject.state]} {_name(subject)} {_words(subject.headline)}"
    items = _list([" ".join(_item(finding)) for finding in subject.findings])
    return "\n\n".join([heading, items, *map(_advice, subject.advice)])


def _name(subject: DigestItem) -> str:
    place = prose.whereabouts(subject.group, subject.clusters)
    return _code(subject.name) + (f" in {_code(place)}" if place else "")


def _list(items: list[str]) -> str:
    more = [_left_out(len(items) - _MAX_LISTED)] if len(items) > _MAX_LISTED else []
    return "\n".join(f"- {item}" for item in [*items[:_MAX_LISTED], *more])


def _not_checked(digest: Digest) -> Iterator[str]:
    if digest.gaps:
        blocks = any(subject.is_gap and subject.state == "failed" for subject in digest.subjects)
        items = _list([f"{_code(gap.subjects)}: {_words(gap.reason)}" for gap in digest.gaps])
        yield f"### {_MARKS['failed' if blocks else 'undecided']} Not checked\n\n{items}"


def _diff(subject: DigestItem) -> str:
    """Return a collapsible diff.

    The name is a separate paragraph, because Markdown is not parsed on a line with an HTML tag.
    """
    lines = [_clipped(line) for line in prose.code_lines(subject.diff)]
    shown = sum(size <= _MAX_CODE for size in itertools.accumulate(map(_size, lines)))
    blocks = ["<details><summary>", f"Changes in {_name(subject)}", "</summary>"]
    blocks.append(code_block("\n".join(lines[:shown]), "diff"))
    if shown < len(lines):
        blocks.append(_left_out(len(lines) - shown))
    return "\n\n".join([*blocks, "</details>"])


def _item(finding: Finding) -> Iterator[str]:
    if finding.path:
        yield f"{_code(finding.field)}:"
    yield _words(finding.message)
    if values := prose.values(finding):
        yield f"({', '.join(f'{label} {_code(value)}' for label, value in values)})"
    if finding.file:
        yield f"at {_code(prose.place(finding))}"


def _advice(advice: Advice) -> str:
    code = "\n".join(prose.code_lines(advice.code))
    if not code:
        return _words(advice.text)
    # A truncated command is worse than none.
    if len(code) > _MAX_CODE:
        return f"{_words(advice.text)} (Too long to show here; see the text report.)"
    return f"{_words(advice.text)}\n\n{code_block(code, advice.language)}"


def _words(text: str) -> str:
    return words(_clipped(text))


def _code(text: str) -> str:
    return code_span(_clipped(text))


def _clipped(text: str) -> str:
    text = inert(text)
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 1]}…"
