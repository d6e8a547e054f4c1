"""Keep secret values out of findings, and so out of every report."""

import binascii
from collections.abc import Sequence

import msgspec

from setonce._fields.paths import FieldPath, overlaps, starts_with
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object
from setonce._findings import Finding
from setonce._kube.objects import LAST_APPLIED

_HIDDEN = "(hidden)"
_OPEN_IN_A_SECRET = (("type",), ("immutable",), ("apiVersion",))
# Shorter text would be struck out of words that have nothing to do with it.
_SHORTEST_STRUCK_OUT = 4


class Secrecy:
    """Secret are a Secret's contents, fields of `format: password`, and the `sensitive` paths."""

    def __init__(
        self, versions: list[Object], schema: Schema | None, sensitive: Sequence[FieldPath] = ()
    ) -> None:
        self._is_secret = versions[0]["kind"] == "Secret" and versions[0]["apiVersion"] == "v1"
        self._sensitive = [("data",), ("stringData",)] if self._is_secret else sensitive
        self._paths: list[FieldPath] = []
        self._texts: set[str] = set()
        self._messages: dict[str, str] = {}
        for obj in versions:
            self._collect(obj, schema, (), hidden=False)

    def _collect(self, value: Json, schema: Schema | None, path: FieldPath, hidden: bool) -> None:
        hidden = hidden or any(starts_with(path, secret) for secret in self._sensitive)
        hidden = hidden or (schema is not None and schema.format == "password")
        if isinstance(value, dict | list):
            for step, part in value.items() if isinstance(value, dict) else enumerate(value):
                self._collect(part, schema and schema.child(step), (*path, step), hidden)
        elif hidden:
            self._paths += [path, ("metadata", "annotations", LAST_APPLIED)]
            self._texts.add(str(value))
            if path[0] == "stringData":  # which a policy sees under `data`
                self._texts.add(binascii.b2a_base64(str(value).encode(), newline=False).decode())

    def scrub(self, finding: Finding) -> Finding:
        if not (self._is_secret or self._paths):
            return finding
        # Any line could hold a secret too, in flow style or JSON.
        finding = msgspec.structs.replace(
            finding, message=self._struck_out(finding.message), excerpt=None
        )
        is_hidden = self.hides(finding.path)
        return msgspec.structs.replace(finding, old=None, new=None) if is_hidden else finding

    def hides(self, path: FieldPath) -> bool:
        if self._is_secret:
            return path not in _OPEN_IN_A_SECRET
        return any(overlaps(path, secret) for secret in self._paths)

    def _struck_out(self, message: str) -> str:
        if message not in self._messages:
            quoted = [text for text in self._texts if text in message]
            clean = message
            for text in sorted(quoted, key=len, reverse=True):
                clean = clean.replace(text, _HIDDEN) if len(text) >= _SHORTEST_STRUCK_OUT else clean
            self._messages[message] = clean
        return self._messages[message]
