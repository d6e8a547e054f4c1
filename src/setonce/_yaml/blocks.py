"""Parse each distinct block of YAML once.

The two revisions of a manifest differ in a few lines, and manifests repeat their labels, probes and
resources. So a document is cut into blocks by its indentation, and a block that was seen before
gives the very same value, which later stages recognise.

Only the simplest values are read here: one line of plain or quoted text, a list of words in
brackets, and literal text after `|`. libyaml reads every other block by itself. A wrong cut, such
as one inside a quoted string, leaves a block that libyaml rejects. Then it reads the whole document
instead, and so it reports every error.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable

from setonce._fields.values import Json, Object
from setonce._yaml.errors import UnreadableError
from setonce._yaml.scalars import json_key, plain_scalar

# Each level keeps a copy of its text, which costs too much memory for a large CRD.
_LARGEST_DOCUMENT = 32_000
_CHARACTERS_TO_REMEMBER = 4_000_000
_DEEPEST_INDENT = 60

_KEY = r"\w[\w./-]{0,500}+"
# A colon before a space would start a map, and a hash after one would start a comment.
_PLAIN = r"(?:--|[\w/])[!-9;-~]*+(?>(?::| ++(?!#))[!-9;-~]++)*+"
_WORD = r"""(?:\w[\w./-]*+|"[\w./*-]*+")"""
_SIMPLE = rf"""({_PLAIN}|\{{}}|"[ !#-\[\]-~]*+"|'[ -&(-~]*+'|\[(?>{_WORD}(?:, |(?=])))*+])\Z"""
_LITERAL = r"(?a)([\w./-]++): \|(-?)(\n ++)([!-~][ -~]*+(?>\3[ -~]*+|\n)*+)\Z"
_COMMENTS = r"(?> *+(?:#[ -~]*+)?\n)*+"
_opening = re.compile(rf"(?:---\n)?{_COMMENTS}(?={_KEY}:\s)", re.ASCII).match
_starts_with_key = re.compile(rf"{_KEY}:[ \n]", re.ASCII).match
_entry = re.compile(
    rf"({_KEY}):(?: {_SIMPLE}|\n{_COMMENTS}( *+)(?:(- )|(?={_KEY}:[ \n])))", re.ASCII
).match
_OTHER_LINE_BREAK = "[\x85\u2028\u2029\ufeff]"


class BlockParser:
    """A parser with the same results as `parse_yaml`, which shares the values of equal blocks."""

    def __init__(self) -> None:
        self._entries: dict[int, dict[str, tuple[str, Json]]] = defaultdict(dict)
        self._items: dict[int, dict[str, Json]] = defaultdict(dict)
        self._characters = 0

    def parse(self, text: str) -> list[Json]:
        """Return the value of each document in the text."""
        opening = _opening(text) if len(text) <= _LARGEST_DOCUMENT else None
        has_odd_lines = "\r" in text or (not text.isascii() and re.search(_OTHER_LINE_BREAK, text))
        if has_odd_lines or not (opening and text.endswith("\n")):
            return parse_whole(text)
        self._characters += len(text)
        if self._characters > _CHARACTERS_TO_REMEMBER:
            self._characters = 0
            self._entries.clear()
            self._items.clear()
        try:
            return [self._mapping(text[opening.end() : -1], 0)]
        except (UnreadableError, ValueError):  # also if a block holds more than one value
            return parse_whole(text)

    def _mapping(self, text: str, indent: int) -> Object:
        """Parse a map. Its text starts at the first key and has no final line break."""
        known, mapping = self._entries[indent], {}
        for block in _entry_splitter(indent)(text):
            entry = known.get(block)
            if entry is None:
                entry = known[block] = self._new_entry(block, indent)
            mapping[entry[0]] = entry[1]
        return mapping

    def _new_entry(self, text: str, indent: int) -> tuple[str, Json]:
        if match := _entry(text):
            name, simple, spaces, dash = match.groups()
            key = _key(name)
            if spaces is None:
                return key, _value_of(simple)
            inner = len(spaces)
            if dash and indent <= inner <= _DEEPEST_INDENT:
                return key, self._sequence(text[match.end() :], inner)
            if not dash and indent < inner <= _DEEPEST_INDENT:
                return key, self._mapping(text[match.end() :], inner)
        elif _starts_with_key(text) and (match := re.match(_LITERAL, text)):
            name, strips, margin, lines = match.groups()
            if len(margin) > indent + 1:
                value = lines.replace(margin, "\n").rstrip("\n")
                return _key(name), value if strips else f"{value}\n"
        if not (text[0].isalnum() or text[0] in "\"'/$_"):
            raise ValueError("the key may be a merge key, an alias or the end of the document")
        (entry,) = _parsed_alone(text, indent, dict).items()
        return tuple(entry)

    def _sequence(self, text: str, indent: int) -> list[Json]:
        """Parse a list. Its text starts after the first dash."""
        known, items = self._items[indent], []
        for block in text.split(f"\n{' ' * indent}- "):
            if block not in known:
                known[block] = self._new_item(block, indent)
            items.append(known[block])
        return items

    def _new_item(self, text: str, indent: int) -> Json:
        if _starts_with_key(text):
            return self._mapping(text, indent + 2)
        # A simple item is written like a simple value, and a second pattern is slow to compile.
        if (match := _entry(f"item: {text}")) and match[2]:
            return _value_of(text)
        (item,) = _parsed_alone(f"- {text}", indent, list)
        return item


@functools.lru_cache(maxsize=8192)
def _key(name: str) -> str:
    return json_key(plain_scalar(name))


def _value_of(simple: str) -> Json:
    first = simple[0]
    if first not in "\"'[{":
        return plain_scalar(simple)
    if first == "[":
        return [_value_of(word) for word in simple[1:-1].split(", ") if word]
    return {} if first == "{" else simple[1:-1]


def parse_whole(text: str, depth: int = 0) -> list[Json]:
    """Parse a text with libyaml. PyYAML is slow to import, and simple manifests do not need it."""
    from setonce._yaml.yaml_values import parse_yaml

    return parse_yaml(text, depth)


@functools.cache
def _entry_splitter(indent: int) -> Callable[[str], list[str]]:
    # A dash at the key's own indent starts an item of the list that the key holds.
    return re.compile(f"\n{' ' * indent}(?=[^ \n#-])").split


def _parsed_alone(text: str, indent: int, shape: type) -> Json:
    if "&" in text and "*" in text:
        raise ValueError("the limit on aliases applies to the whole document")
    # At most a map and a list start in each column.
    (value,) = parse_whole(f"{' ' * indent}{text}\n", depth=2 * indent + 2)
    if type(value) is not shape:
        raise ValueError("the block was cut in the wrong place")
    return value
