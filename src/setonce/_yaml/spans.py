"""The positions of a document's values in its text."""

from __future__ import annotations

import msgspec

from setonce._fields.paths import FieldPath, PathStep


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
