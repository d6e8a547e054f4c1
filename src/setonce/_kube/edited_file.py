"""Change objects in a file by splicing its text, so that the rest stays the same byte for byte."""

import codecs
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.values import Json, Object, identical
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest
from setonce._system.text import read_text
from setonce._yaml.errors import UnreadableError
from setonce._yaml.locating import document_spans
from setonce._yaml.splices import Splicer
from setonce._yaml.yaml_values import parse_yaml

_CANNOT = (
    "cannot be edited in place, as it is written with shared anchors, with a template in its "
    "schema, or in a rare style"
)
_VERSIONS = ("spec", "versions")
_IDENTITY = (("spec", "group"), ("spec", "names", "plural"))
_ACTION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_HIDDEN = re.compile(r"#?setonce-action-([0-9]+)-")


class EditedFile:
    """A file's text with edits applied in memory. `saving.write_all` writes the result."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._text = read_text(path)
        self._original = Path(path).read_bytes()
        self.is_changed = False

    def change(self, manifest: Manifest, content: Object) -> None:
        """Replace an object with `content`.

        Raises InputError, and changes nothing, unless the edited text parses back to `content`.
        """
        if identical(manifest.content, content):
            return
        if self._edit(manifest.root, manifest.content, content, lambda _: True):
            return
        # A rendered chart differs from its template, but the schemas are often the same.
        if not (is_crd(manifest) and self.change_versions(manifest, content)):
            raise manifest.error(f"{manifest.kind} {manifest.name} {_CANNOT}")

    def change_versions(self, crd: Manifest, content: Object) -> bool:
        """Apply the versions in `content` to each copy of the CRD, even in a chart template."""

        def is_copy(document: Json) -> bool:
            return all(value_at(document, at) == value_at(content, at) for at in _IDENTITY)

        was, now = (value_at(side, _VERSIONS) for side in (crd.content, content))
        actions: list[str] = []

        def hide(action: re.Match[str]) -> str:
            actions.append(action[0])
            line_start = self._text.rfind("\n", 0, action.start()) + 1
            is_whole_line = not self._text[line_start : action.start()].strip()
            return f"{'#' * is_whole_line}setonce-action-{len(actions) - 1}-"

        if self._edit(_VERSIONS, was, now, is_copy):
            return True
        self._text = _ACTION.sub(hide, self._text)
        try:
            return bool(actions) and self._edit(_VERSIONS, was, now, is_copy)
        finally:
            self._text = _HIDDEN.sub(lambda hidden: actions[int(hidden[1])], self._text)

    def _edit(
        self, root: FieldPath, old: Json, new: Json, is_meant: Callable[[Json], bool]
    ) -> bool:
        newline = "\r\n" if "\r\n" in self._text else "\n"
        # kubectl also adds a final newline, which affects a block scalar at the end.
        padding = "" if self._text.endswith("\n") else newline
        splicer, found = Splicer(self._text + padding, newline), False
        try:
            expected: list[Json] = parse_yaml(self._text + padding)
            for number, span in enumerate(document_spans(self._text + padding)):
                if value_at(expected[number], root) == old and is_meant(expected[number]):
                    splicer.change(old, new, span.nearest(root)[0])
                    expected[number], found = with_value(expected[number], root, new), True
            edited = splicer.result()
            if not (found and identical(parse_yaml(edited), expected)):
                return False
        except UnreadableError:
            return False
        self._text, self.is_changed = edited.removesuffix(padding), True
        return True

    def data(self) -> bytes:
        """Encode the text as the original was, with a byte-order mark if it had one."""
        if self._original.startswith(codecs.BOM_UTF16_BE):
            return codecs.BOM_UTF16_BE + self._text.encode("utf-16-be")
        return self._text.encode(json.detect_encoding(self._original))
