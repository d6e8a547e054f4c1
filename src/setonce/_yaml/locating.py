"""Find each value's position in a text. This is done only to show or edit something."""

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

from setonce._yaml.scalars import json_key
from setonce._yaml.spans import Span
from setonce._yaml.yaml_values import MERGE_KEY, events, scalar_value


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
