"""Change objects in a file by splicing its text, so that all else stays byte for byte."""

import codecs
import json
import os
from pathlib import Path

from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Json, Object, identical
from setonce._kube.objects import Manifest
from setonce._system.text import read_text
from setonce._yaml.spans import document_spans
from setonce._yaml.splices import Splicer
from setonce._yaml.yaml_values import UnreadableError, parse_yaml

_CANNOT = "cannot be edited in place, as it is written with shared anchors or in a rare style"


class EditedFile:
    """A file's text with changes made. Nothing is written; see `saving.write_all`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._text = read_text(path)
        self._original = Path(path).read_bytes()

    def change(self, manifest: Manifest, content: Object) -> None:
        """Raises InputError, and changes nothing, unless the result reads back as `content`."""
        if identical(manifest.content, content):
            return
        newline = "\r\n" if "\r\n" in self._text else "\n"
        # kubectl ends the last line too, which matters to a final block scalar.
        padding = "" if self._text.endswith("\n") else newline
        try:
            edited = _spliced(self._text + padding, newline, manifest, content)
        except UnreadableError:
            edited = None
        if edited is None:
            raise manifest.error(f"{manifest.kind} {manifest.name} {_CANNOT}")
        self._text = edited.removesuffix(padding)

    def data(self) -> bytes:
        """In the encoding that it had, with its byte-order mark if it had one."""
        if self._original.startswith(codecs.BOM_UTF16_BE):
            return codecs.BOM_UTF16_BE + self._text.encode("utf-16-be")
        return self._text.encode(json.detect_encoding(self._original))


def _spliced(text: str, newline: str, manifest: Manifest, content: Object) -> str | None:
    splicer, found = Splicer(text, newline), False
    expected: list[Json] = parse_yaml(text)
    for number, span in enumerate(document_spans(text)):
        if value_at(expected[number], manifest.root) == manifest.content:
            splicer.change(manifest.content, content, span.nearest(manifest.root)[0])
            expected[number], found = with_value(expected[number], manifest.root, content), True
    edited = splicer.result()
    return edited if found and identical(parse_yaml(edited), expected) else None
