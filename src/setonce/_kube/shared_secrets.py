"""Find the values of Secrets wherever else they appear: in other objects and in messages."""

import binascii
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeAlias
from urllib.parse import quote

from setonce._fields.values import Json, Object, to_json
from setonce._kube.objects import Manifest

HIDDEN = "(hidden)"
Mask: TypeAlias = Callable[[str], str]
"""Returns the text to show in place of a secret."""

# Shorter text would also be hidden in unrelated values.
SHORTEST_SECRET = 4
_SHORTEST_INSIDE_A_WORD = 8
_NO_SECRETS = frozenset(["true", "false", "null", "none"])
# A value may be a whole file. These patterns find its credentials and skip other settings.
_CREDENTIALS = (
    r"(?:pass|pwd|secret|token|key|auth|credential)[\w.-]{0,40}+[\"']?[ \t]*+[:=][ \t]*+"
    r"""(?:"([^"\n]++)|'([^'\n]++)|([^\s,;&{}]++))""",
    r"://[^\s/:@]*+:([^\s/@]++)@",
    r"(?<![\w+/-])([\w+/-]{32,}+=*+)",
)
_VALUE = r"""(?m): +["']?([^\s"',{}\[\]]{6,})"""


def is_secret(obj: Object) -> bool:
    return (obj["apiVersion"], obj["kind"]) == ("v1", "Secret")


def plain_mask(_: str) -> str:
    return HIDDEN


class SharedSecrets:
    """The values of all the Secrets among some manifests."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._objects = [manifest.content for manifest in manifests]
        self._secrets = list(filter(is_secret, self._objects))

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def hidden_in(self, value: Json, mask: Mask = plain_mask) -> Json:
        """Return a copy of a JSON value in which each secret value is masked."""
        if isinstance(value, dict):
            return {key: self.hidden_in(child, mask) for key, child in value.items()}
        if isinstance(value, list):
            return [self.hidden_in(item, mask) for item in value]
        if isinstance(value, str):
            return self.struck_out(value, mask)
        return mask(str(value)) if str(value) in self._texts else value

    def struck_out(self, text: str, mask: Mask = plain_mask) -> str:
        parts, end = [], 0
        for start, stop in self._places(text) if self._texts else ():
            if stop > end:  # secrets that overlap are hidden as one
                parts += [text[end:start], mask(text[start:stop])] if start >= end else []
                end = stop
        return "".join([*parts, text[end:]])

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        lengths = self._lengths_by_start
        for start in range(len(text) - SHORTEST_SECRET + 1):
            for length in lengths.get(text[start : start + SHORTEST_SECRET], ()):
                stop = start + length
                in_a_word = text[start - 1 : start].isalnum() or text[stop : stop + 1].isalnum()
                may_match = length >= _SHORTEST_INSIDE_A_WORD or not in_a_word
                if may_match and text[start:stop] in self._texts:
                    yield start, stop
                    break

    @cached_property
    def _lengths_by_start(self) -> dict[str, list[int]]:
        """Index the secrets by their first characters, so that more of them take no more time."""
        found: dict[str, set[int]] = {}
        for text in self._texts:
            found.setdefault(text[:SHORTEST_SECRET], set()).add(len(text))
        return {start: sorted(lengths, reverse=True) for start, lengths in found.items()}

    @cached_property
    def _texts(self) -> set[str]:
        held = {text for secret in self._secrets for text in _held_by(secret)}
        # Reports print names anyway, and a database often has the same name as its namespace.
        names = {
            str(o["metadata"].get(key)) for o in self._objects for key in ("name", "namespace")
        }
        public = {*names, *(word for name in names for word in re.split(r"[.-]", name))}
        return {
            spelling
            for text in held - public
            if len(text.strip()) >= SHORTEST_SECRET and text.lower() not in _NO_SECRETS
            for spelling in _spellings(text)
        }


def _held_by(secret: Object) -> Iterator[str]:
    for field in "data", "stringData":
        values = secret.get(field)
        for key, value in values.items() if isinstance(values, dict) else ():
            text = _decoded(str(value)) if field == "data" else str(value)
            yield from (text, text.strip())
            if key.endswith(
                (".yaml", ".yml")
            ):  # the values of a chart, which it may print anywhere
                yield from re.findall(_VALUE, text)
            for pattern in _CREDENTIALS:
                yield from (
                    "".join(m.groups("")) for m in re.finditer(pattern, text, re.IGNORECASE)
                )


def _decoded(data: str) -> str:
    """Decode base64. Return the text unchanged if it is not base64, or encodes binary data."""
    with contextlib.suppress(ValueError):
        return binascii.a2b_base64("".join(data.split()), strict_mode=True).decode()
    return data


def _spellings(text: str) -> tuple[str, ...]:
    encoded = binascii.b2a_base64(text.encode(), newline=False).decode()
    return text, encoded, quote(text, safe=""), to_json(text)[1:-1]
