"""Build JSON values from YAML text, directly from libyaml's events. This loop is the hot path."""

from collections.abc import Iterator
from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.events import (
    AliasEvent,
    DocumentEndEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from setonce._fields.values import Json, Object
from setonce._yaml import limits
from setonce._yaml.errors import UnreadableError
from setonce._yaml.scalars import json_key, plain_scalar, tagged_scalar

MERGE_KEY = "<<"
_NO_KEY: Any = object()
_MERGING: Any = object()


def events(text: str) -> Iterator[Any]:
    return iter(CParser(text).get_event, None)


def scalar_value(event: ScalarEvent) -> Json:
    if event.tag:
        return tagged_scalar(event.value, event.tag)
    return event.value if event.style else plain_scalar(event.value)


def parse_yaml(text: str, depth: int = 0) -> list[Json]:
    """Return the value of each document. `depth` is how deeply the text itself is nested."""
    if len(text) > limits.MAX_DOCUMENT_CHARACTERS:
        raise UnreadableError(limits.TOO_LONG, 0)
    try:
        return _build(text, limits.MAX_DEPTH - depth)
    except yaml.MarkedYAMLError as error:
        raise _describe(error, text) from None
    except yaml.reader.ReaderError as error:
        index = len(text.encode()[: error.position].decode(errors="ignore"))
        raise UnreadableError(f"not valid YAML: {error.reason}", index) from None


def _describe(error: yaml.MarkedYAMLError, text: str) -> UnreadableError:
    index = error.problem_mark.index if error.problem_mark else 0
    problem = f"{error.problem} {error.context or ''}".strip()
    if text[index : index + 1] == "\t":
        problem = "a tab is used for indentation; use spaces"
    elif error.context_mark and (index >= len(text) or "simple key" in problem):
        # The parser gave up far from the cause: an open quote or bracket, or a missing colon.
        index = error.context_mark.index
    return UnreadableError(f"not valid YAML: {problem}", index)


def _build(text: str, max_depth: int) -> list[Json]:
    documents: list[Json] = []
    anchors = _Anchors(text)
    stack: list[tuple[Any, Any, str | None]] = []
    container: Any = documents
    key: Any = _NO_KEY
    event: Any = None
    try:
        for event in events(text):
            kind = type(event)
            if kind is ScalarEvent:
                value = (
                    scalar_value(event) if event.tag or event.style else plain_scalar(event.value)
                )
                anchor = event.anchor
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                stack.append((container, key, event.anchor))
                if len(stack) > max_depth:
                    raise ValueError(limits.TOO_DEEP)
                container = {} if kind is MappingStartEvent else []
                key = _NO_KEY
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value = container
                container, key, anchor = stack.pop()
            elif kind is AliasEvent:
                value = anchors.expand(event.anchor, len(stack))
                anchor = None
            else:
                if kind is DocumentEndEvent:
                    anchors.values.clear()
                continue
            if anchor:
                anchors.values[anchor] = value
            if type(container) is list:
                container.append(value)
            elif key is _NO_KEY:
                key = value if type(value) is str else json_key(value)
                if key == MERGE_KEY and kind is ScalarEvent and not event.style:
                    key = _MERGING
            else:
                if key is _MERGING:
                    _merge(container, value)
                else:
                    container[key] = value
                key = _NO_KEY
    except ValueError as error:
        raise UnreadableError(str(error), event.start_mark.index) from None
    return documents


def _merge(mapping: Object, merged: Json) -> None:
    # Unlike the YAML standard, go-yaml lets a merge override the keys before it.
    for source in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(source, dict):
            raise ValueError("<< takes a map or a list of maps")
        mapping.update(source)


class _Anchors:
    """Anchored values, shared rather than copied, with a count of what they would expand to."""

    def __init__(self, text: str) -> None:
        self.values: dict[str, Json] = {}
        self._allowance = min(len(text) * limits.MAX_ALIAS_GROWTH, limits.MAX_ALIAS_CHARACTERS)

    def expand(self, name: str, depth: int) -> Json:
        if name not in self.values:
            raise ValueError(
                "an alias has no finished anchor before it; quote a value that starts with *"
            )
        self._charge(self.values[name], depth)
        return self.values[name]

    def _charge(self, value: Json, depth: int) -> None:
        self._allowance -= 2 + (len(value) if isinstance(value, str) else 0)
        if self._allowance < 0:
            raise ValueError("aliases expand to far more than any real manifest")
        if isinstance(value, dict | list):
            if depth >= limits.MAX_DEPTH:
                raise ValueError(limits.TOO_DEEP)
            for child in [*value, *value.values()] if isinstance(value, dict) else value:
                self._charge(child, depth + 1)
