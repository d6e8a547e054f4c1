"""Edit the text of one value so that it reads as another, and keep its style.

The edits are a best effort, so the caller parses the result before trusting it.
"""

import contextlib
import difflib
import json
import os
import re

from setonce._fields.values import Json, Object, canonical, identical
from setonce._yaml.errors import UnreadableError
from setonce._yaml.spans import Span
from setonce._yaml.writing import block_lines, escaped
from setonce._yaml.yaml_values import parse_yaml

_Entries = list[tuple[int, int]]


class Splicer:
    def __init__(self, text: str, newline: str) -> None:
        """Start editing a text, which must end in a line break."""
        self._text, self._newline = text, newline
        # A dictionary, since two aliases of one anchor ask for the same splice twice.
        self._splices: dict[tuple[int, int, str], None] = {}

    def result(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self._text[position:start], text]
            position = max(position, end)
        return "".join(parts) + self._text[position:]

    def change(self, old: Json, new: Json, span: Span, in_flow: bool = False) -> None:
        if identical(old, new):
            return
        if isinstance(old, dict) and isinstance(new, dict) and old:
            self._change_map(old, new, span)
        elif isinstance(old, list) and isinstance(new, list) and old and new:
            self._change_list(old, new, span)
        elif isinstance(old, str) and isinstance(new, str):
            self._change_text(old, new, span, in_flow)
        else:
            self._replace(span, new)

    def _splice(self, start: int, end: int, text: str = "") -> None:
        self._splices[start, end, text] = None

    def _replace(self, span: Span, value: Json) -> None:
        raw = self._text[span.start : span.end]
        self._splice(span.start, span.start + len(raw.rstrip()), " " * (not raw) + _flow(value))

    def _change_map(self, old: Object, new: Object, span: Span) -> None:
        # Edit the children first, so that their edits come first if both are at one position.
        for name in old:
            if name in new:
                self.change(old[name], new[name], span.children[name], not span.is_block)
        own = {
            str(name): (child.key.start, max(child.end, child.key.end))
            for name, child in span.children.items()
            if child.key and child.key.start >= span.start
        }
        if not own:
            return
        entries, names = list(own.values()), list(own)
        for index in [index for index, name in enumerate(names) if name not in new]:
            self._remove(span, entries, index, index + 1)
        for name in [name for name in new if name not in old]:
            # Keep keys sorted, as generators do. In flow style, insert first so no comma changes.
            before = [index + 1 for index, other in enumerate(names) if other < name]
            self._insert(span, entries, max(before or [0]) * span.is_block, {name: new[name]})

    def _change_list(self, old: list[Json], new: list[Json], span: Span) -> None:
        items = [span.children[index] for index in range(len(old))]
        entries = [
            (self._text.rfind("-", 0, item.start) if span.is_block else item.start, item.end)
            for item in items
        ]
        keys = ([canonical(item) for item in side] for side in (old, new))
        matcher = difflib.SequenceMatcher(None, next(keys), next(keys), autojunk=False)
        for _, first, last, start, end in matcher.get_opcodes():
            if list(map(_form, old[first:last])) == list(map(_form, new[start:end])):
                for was, now in zip(range(first, last), new[start:end], strict=True):
                    self.change(old[was], now, items[was], not span.is_block)
            elif first < last and start < end and not span.is_block:
                text = self._in_flow(new[start:end], entries[first][0])
                self._splice(entries[first][0], entries[last - 1][1], text)
            else:
                if start < end:
                    self._insert(span, entries, first, new[start:end])
                if first < last:
                    self._remove(span, entries, first, last)

    def _insert(self, span: Span, entries: _Entries, index: int, part: Json) -> None:
        """Insert the entries of `part`, a map or a list, before the entry at the index."""
        first = entries[0][0]
        if span.is_block:
            at_top = index == 0 and self._indentation(first) is not None
            at = self._line_start(first) if at_top else self._end(entries[max(index - 1, 0)])
            margin = " " * self._column(first)
            lines = (f"{line and margin}{line}{self._newline}" for line in block_lines(part))
            self._splice(at, at, "".join(lines))
        elif index < len(entries):
            at = entries[index][0]
            self._splice(at, at, self._in_flow(part, at) + self._comma(at))
        else:
            start, end = entries[-1]
            self._splice(end, end, self._comma(start) + self._in_flow(part, start))

    def _remove(self, span: Span, entries: _Entries, first: int, last: int) -> None:
        if span.is_block:
            for entry in entries[first:last]:
                self._splice(self._line_start(entry[0]), self._end(entry))
        elif last < len(entries):
            self._splice(entries[first][0], entries[last][0])
        else:
            self._splice(entries[first - 1][1] if first else entries[0][0], entries[-1][1])

    def _in_flow(self, part: Json, beside: int) -> str:
        """Write entries without their brackets, on their own lines if their neighbour is."""
        margin = self._indentation(beside)
        if margin is None:
            return _flow(part)[1:-1]
        lines = json.dumps(part, indent=2, ensure_ascii=False).split("\n")[1:-1]
        return (self._newline + margin).join(line[2:] for line in lines)

    def _comma(self, beside: int) -> str:
        margin = self._indentation(beside)
        return ", " if margin is None else f",{self._newline}{margin}"

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _column(self, position: int) -> int:
        return position - self._line_start(position)

    def _indentation(self, position: int) -> str | None:
        """Return the white space before a position, or None if other text precedes it."""
        before = self._text[self._line_start(position) : position]
        return None if before.strip() else before

    def _end(self, entry: tuple[int, int]) -> int:
        """Return the position after an entry's last line in block style, before any comments."""
        start, known_end = entry
        end = self._text.index("\n", known_end - 1) + 1
        # An alias has the span of its anchor, so the entry may go on.
        column = self._column(start)
        own_item = "" if self._text[start] == "-" else rf"| {{{column}}}-\s"
        line = re.compile(rf"(?:[ \t]*(?:#.*)?\r?\n)*(?= {{{column + 1},}}[^\s#]{own_item}).*\n")
        while more := line.match(self._text, end):
            end = more.end()
        return end

    def _change_text(self, old: str, new: str, span: Span, in_flow: bool) -> None:
        """Keep the author's wrapping and quotes where only the end of the text changes."""
        raw = self._text[span.start : span.end]
        was, now = old.rstrip("\n"), new.rstrip("\n")
        shared = len(os.path.commonprefix([was, now]))  # noqa: RUF071 - not paths
        end = len(raw.rstrip()) - raw.startswith(("'", '"'))
        start = end - len(self._spelled(was[shared:], raw))
        added = self._spelled(now[shared:], raw)
        margin = " " * self._column(span.key.start if span.key else span.start)
        candidate = f"{margin}k: {raw[:start]}{added}{raw[end:]}"
        with contextlib.suppress(UnreadableError):
            if parse_yaml(f"{{{candidate}}}" if in_flow else candidate) == [{"k": new}]:
                self._splice(span.start + start, span.start + end, added)
                return
        self._replace(span, new)

    def _spelled(self, text: str, raw: str) -> str:
        """Return text as it must be written inside the scalar `raw`."""
        if raw.startswith('"'):
            return escaped(text)
        if raw.startswith(("|", ">")):
            margin = re.search(r"\n( *)\S", raw)
            breaks = self._newline * (2 if raw[0] == ">" else 1)
            return text.replace("\n", breaks + (margin[1] if margin else ""))
        return text.replace("'", "''") if raw.startswith("'") else text


def _form(value: Json) -> Json:
    return sorted(value) if isinstance(value, dict) else None


def _flow(value: Json) -> str:
    """Write a value as JSON, which is also YAML once a few characters are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda c: escaped(c[0]), text)
