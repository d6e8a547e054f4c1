"""Split a file's text into documents as kubectl does, and find positions in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import FieldPath
from setonce._fields.values import Json
from setonce._findings import Excerpt
from setonce._yaml import limits
from setonce._yaml.blocks import parse_whole
from setonce._yaml.errors import UnreadableError
from setonce._yaml.json_values import parse_json

if TYPE_CHECKING:
    from setonce._yaml.spans import Span

_STARTS_LIKE_JSON = re.compile(r'\s*\{\s*["}]')
_SEPARATOR = re.compile(r"\n---(?=\s|\Z)")
# A version directive, and what Helm prints on standard output before a chart from a registry.
_PREAMBLE = re.compile(r"(?:(?:%YAML|Pulled:|Digest:) \S+\n)+")
# Valid in JSON strings but not to libyaml, which finds the positions for JSON too.
_JSON_ONLY = r"\\\\|\\u[dD][89a-fA-F]..|[\x7f-\x9f\u2028\u2029\ufffe\uffff]"
_OPENING = r"(?>(?:---)? *(?:#.*)?\r?\n)*+(?=\w)"
_EXCERPT_MARGIN = 100
# The parser fails some way after these mistakes, with a misleading message.
_USUAL_CAUSES = {
    r"^<{7} ": "a merge conflict is not resolved",
    r"^[ \t]*+(?>- +)*+(?:[\w./-]++: +)?\{\{": (
        "this looks like an unrendered template; render it first, as with helm template"
    ),
    r"^```": "a Markdown code fence is not YAML; remove it",
    r"^[ -]*+(?:[\w./-]++:)?\xa0": "a no-break space is used where YAML needs a plain one",
}


class Place(msgspec.Struct, frozen=True):
    file: str
    line: int
    excerpt: Excerpt | None


class Document:
    """One document's value, with the text that it came from."""

    def __init__(
        self, value: Json, file: str, text: str, first_line: int, number: int | None
    ) -> None:
        self.value = value
        self.file = file
        self._text = text
        self._first_line = first_line
        self._number = number  # among the YAML documents in `text`; None for JSON

    def place(self, path: FieldPath = ()) -> Place:
        """Locate the value at a path. Mark its key if it is long, or its parent if it is absent."""
        from bisect import bisect_left

        from setonce._yaml.spans import Span

        span, exact = self._spans.nearest(path)
        # In flow style one line may hold other objects too, and one of them may be a Secret.
        crowded = any(self._spans.nearest(path[:depth])[0].is_flow for depth in (0, 1))
        on_one_line = span.start < span.end and self._text.find("\n", span.start, span.end) < 0
        if span.is_block or not (exact and on_one_line) or (crowded and span.children):
            first_key = next((child.key for child in span.children.values()), None)
            span = span.key or first_key or (Span(span.start, span.start + 1) if crowded else span)
        start, end = span.start - _EXCERPT_MARGIN, span.start + _EXCERPT_MARGIN
        if crowded:
            start, end = max(start, (span.key or span).start), min(end, span.end)
        before = self._text[max(start, 0) : span.start].rpartition("\n")[2]
        after = self._text[span.start : end].partition("\n")[0]
        marked = min(span.end - span.start, len(after))
        line = self._first_line + bisect_left(self._line_ends, span.start)
        return Place(self.file, line, Excerpt(before + after, len(before), len(before) + marked))

    def start(self, path: FieldPath = ()) -> Place:
        """Return the line of `place`, which for a whole document takes no second parse."""
        opening = re.match(_OPENING, self._text) if self._number == 0 and not path else None
        if opening is None:
            return self.place(path)
        return Place(self.file, self._first_line + opening[0].count("\n"), None)

    def error(self, message: str, path: FieldPath = ()) -> InputError:
        return InputError(message, self.file, self.place(path).line)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self._text)]

    @cached_property
    def _spans(self) -> Span:
        from setonce._yaml.locating import document_spans
        from setonce._yaml.spans import Span

        if self._number is not None:
            return document_spans(self._text)[self._number]
        masked = re.sub(_JSON_ONLY, _mask, self._text)
        try:
            parse_whole(masked)
        except UnreadableError:  # such as a key of over 1,024 characters
            return Span(0, 1)
        return document_spans(masked)[0]


def _mask(match: re.Match[str]) -> str:
    return match[0] if match[0] == "\\\\" else "?" * len(match[0])


class Stream:
    """A file's text, cut at its `---` lines but not yet parsed."""

    def __init__(self, text: str, file: str) -> None:
        if len(text) > limits.MAX_VALUES and max(map(text.count, ",\n")) > limits.MAX_VALUES:
            raise InputError(limits.TOO_MANY_VALUES, file)
        if "\ufeff" in text:  # files with a byte order mark, joined by cat
            text = text.replace("\n\ufeff", "\n")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if preamble := _PREAMBLE.match(text):
            text = "\n" * preamble[0].count("\n") + text[preamble.end() :]
        self.file = file
        self._json = text if _STARTS_LIKE_JSON.match(text) else None
        self.yaml_texts = [] if self._json else _cut(text)

    def documents(self, parse: Callable[[str], list[Json]] = parse_whole) -> list[Document]:
        """Parse the documents that are not empty. `parse` lets a caller skip or cache texts."""
        if self._json is None:
            return list(_yaml_documents(self.yaml_texts, self.file, parse))
        try:
            return list(_json_documents(self._json, self.file))
        except UnreadableError as not_json:
            # Like kubectl, try it as flow-style YAML before giving up.
            try:
                return list(_yaml_documents(_cut(self._json), self.file, parse))
            except InputError:
                raise _input_error(not_json, self._json, self.file, 1) from None


def split_documents(text: str, file: str) -> list[Document]:
    return Stream(text, file).documents()


def _cut(text: str) -> list[str]:
    # kubectl ends every line, which matters to a final block scalar.
    chunks = _SEPARATOR.split(text)
    if len(chunks) == 1 and text.endswith("\n"):
        return chunks  # no copy, as this may be a huge one that is about to be rejected
    first, *rest = *chunks[:-1], chunks[-1].removesuffix("\n")
    return [f"{first}\n", *(f"---{chunk}\n" for chunk in rest)]


def _json_documents(text: str, file: str) -> Iterator[Document]:
    line, counted = 1, 0
    for start, end, value in parse_json(text):
        line += text.count("\n", counted, start)
        counted = start
        yield Document(value, file, text[start:end], line, None)


def _yaml_documents(
    texts: list[str], file: str, parse: Callable[[str], list[Json]]
) -> Iterator[Document]:
    line = 1
    for position, text in enumerate(texts):
        line += texts[position - 1].count("\n") if position else 0
        try:
            values = parse(text)
        except UnreadableError as error:
            raise _input_error(error, text, file, line) from None
        for number, value in enumerate(values):
            if value is not None:
                yield Document(value, file, text, line, number)


def _input_error(error: UnreadableError, text: str, file: str, first_line: int) -> InputError:
    problem, index = str(error), min(error.index, len(text) - 1)
    if problem.startswith("not valid") or "key" in problem:
        line_end = text.find("\n", index) % (len(text) + 1)
        for pattern, cause in _USUAL_CAUSES.items():
            if found := re.search(pattern, text[:line_end], re.MULTILINE):
                problem, index = cause, found.start()
                break
    return InputError(problem, file, first_line + text.count("\n", 0, index))
