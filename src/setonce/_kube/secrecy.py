"""Keep secret values out of findings and of printed objects, and so out of every report."""

import binascii
from collections.abc import Iterator, Sequence

import msgspec

from setonce._fields.paths import FieldPath, overlaps, starts_with, value_at, with_value
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object, canonical, to_json
from setonce._findings import Finding
from setonce._kube.objects import LAST_APPLIED
from setonce._kube.shared_secrets import (
    HIDDEN,
    SHORTEST_SECRET,
    Mask,
    SharedSecrets,
    is_secret,
    plain_mask,
)

_OPEN_IN_A_SECRET = (("type",), ("immutable",), ("apiVersion",))
_LAST_APPLIED: FieldPath = ("metadata", "annotations", LAST_APPLIED)
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


def without_secrets(
    obj: Object,
    shared: SharedSecrets,
    schema: Schema | None = None,
    sensitive: Sequence[FieldPath] = (),
    mask: Mask = plain_mask,
) -> Object:
    """Return a copy that can be printed. Build `shared` once, from all the manifests of the run."""
    shown: Object = shared.hidden_in(obj, mask) if shared else obj
    for path in _secret_paths(obj, schema, sensitive):
        shown = with_value(shown, path, mask(to_json(value_at(obj, path))))
    if value_at(obj, _LAST_APPLIED):  # a copy of the whole object as it once was
        shown = with_value(shown, _LAST_APPLIED, HIDDEN)
    for path in _IDENTITY:
        shown = with_value(shown, path, value_at(obj, path))
    return shown


def _secret_paths(
    obj: Object, schema: Schema | None, sensitive: Sequence[FieldPath]
) -> Iterator[FieldPath]:
    """Yield the secret paths: a Secret's contents, `format: password` fields and `sensitive`."""
    if is_secret(obj):
        sensitive = [(key,) for key in obj if key not in ("kind", "metadata")]
        sensitive = [path for path in sensitive if path not in _OPEN_IN_A_SECRET]

    def may_be_misspelt(parent: Schema | None, path: FieldPath, step: str | int) -> bool:
        """Return whether this is an unknown field next to one that contains a secret."""
        if not (parent and parent.properties) or parent.child(step):
            return False
        is_above = any(starts_with(path, secret[: len(path)]) for secret in sensitive)
        return is_above or b'"format":"password"' in canonical(parent.raw)

    def walk(
        value: Json, node: Schema | None, path: FieldPath, hidden: bool
    ) -> Iterator[FieldPath]:
        hidden = hidden or any(starts_with(path, secret) for secret in sensitive)
        hidden = hidden or (node is not None and node.format == "password")
        if isinstance(value, dict | list):
            for step, part in value.items() if isinstance(value, dict) else enumerate(value):
                is_hidden = hidden or may_be_misspelt(node, path, step)
                yield from walk(part, node and node.child(step), (*path, step), is_hidden)
        elif hidden:
            yield path

    return walk(obj, schema, (), hidden=False)


class Secrecy:
    """Hides an object's own secrets in the findings about it."""

    def __init__(
        self, versions: list[Object], schema: Schema | None, sensitive: Sequence[FieldPath] = ()
    ) -> None:
        self._is_secret = is_secret(versions[0])
        self._paths: list[FieldPath] = []
        self._texts: set[str] = set()
        self._messages: dict[str, str] = {}
        for obj in versions:
            for path in _secret_paths(obj, schema, sensitive):
                text = str(value_at(obj, path))
                self._paths += [path, _LAST_APPLIED]
                self._texts |= {text, to_json(text)[1:-1]}
                if path[0] == "stringData":  # which a policy sees under `data`
                    self._texts.add(binascii.b2a_base64(text.encode(), newline=False).decode())

    def scrub(self, finding: Finding) -> Finding:
        if not (self._is_secret or self._paths):
            return finding
        # Drop the excerpt too, since any line could contain a secret in flow style or JSON.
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
                clean = clean.replace(text, HIDDEN) if len(text) >= SHORTEST_SECRET else clean
            self._messages[message] = clean
        return self._messages[message]
