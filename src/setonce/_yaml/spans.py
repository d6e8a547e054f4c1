"""Find each value's position in a text. This is done only to show or edit something."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
from yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    MappingStartEvent,
    NodeEvent,
    ScalarEvent,
)

from setonce._fields.paths import FieldPath, PathStep
from setonce._yaml.scalars import json_key
from setonce._yaml.yaml_values import MERGE_KEY, events, scalar_value


class Span(msgspec.Struct):
    """A value's position in the text. An aliased or merged value has that of its anchor."""

    start: int
    end: int
    children: dict[PathStep, Span] = {}
    key: Span | None = None
    is_block: bool = False

    @property
    def is_flow(self) -> bool:
        return bool(self.children) and not self.is_block

    def nearest(self, path: FieldPath) -> tuple[Span, bool]:
        """Return the span at a path or else of its closest parent, and whether the path exists."""
        span = self
        for step in path:
            if step not in span.children:
                return span, False
            span = span.children[step]
        return span, True


def document_spans(text: str) -> list[Span]:
    """Return one span for each document of a text that is known to parse."""
    stream = events(text)
    return [_span(event, stream, {}) for event in stream if isinstance(event, NodeEvent)]


def _span(event: Any, stream: Iterator[Any], anchors: dict[str, Span]) -> Span:
    if isinstance(event, AliasEvent):
        return msgspec.structs.replace(anchors[str(event.anchor)], key=None)
    span = Span(event.start_mark.index, event.end_mark.index)
    if not isinstance(event, ScalarEvent):
        span.is_block = not event.flow_style
        while not isinstance(inner := next(stream), CollectionEndEvent):
            if isinstance(event, MappingStartEvent):
                last = _add_entry(span, inner, stream, anchors)
            else:
                last = span.children[len(span.children)] = _span(inner, stream, anchors)
            span.end = max(span.end, last.end)
        if not span.is_block:
            span.end = inner.end_mark.index  # type: ignore[union-attr]
    if event.anchor:
        anchors[event.anchor] = span
    return span


def _add_entry(mapping: Span, event: Any, stream: Iterator[Any], anchors: dict[str, Span]) -> Span:
    key = _span(event, stream, anchors)
    value = _span(next(stream), stream, anchors)
    value.key = key
    if not isinstance(event, ScalarEvent):
        return value
    if event.value == MERGE_KEY and not event.style:
        for source in reversed(value.children.values()) if 0 in value.children else [value]:
            mapping.children.update(source.children)
    else:
        mapping.children[json_key(scalar_value(event))] = value
    return value
