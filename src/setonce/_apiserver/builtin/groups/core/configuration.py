"""ConfigMap and Secret."""

import binascii
from collections.abc import Iterator

from setonce._apiserver.builtin.rules import Applied, Frozen, Rules, ignored
from setonce._fields.paths import value_at
from setonce._fields.values import Object, without
from setonce._findings import Finding


def _once_immutable(path: str) -> Frozen:
    return Frozen(path, "once immutable is true", once="immutable")


def _secret(secret: Object) -> Object:
    written = {
        key: binascii.b2a_base64(text.encode(), newline=False).decode()
        for key, text in secret.get("stringData", {}).items()
    }
    data = {"data": secret.get("data", {}) | written} if written else {}
    return {"type": "Opaque"} | without(secret, "stringData") | data


def _keys_left_behind(applied: Applied) -> Iterator[Finding]:
    before = applied.previous.get("stringData")
    for key in before if isinstance(before, dict) else ():
        wanted = any(
            value_at(applied.manifest, (f, key), None) is not None for f in ("data", "stringData")
        )
        if not wanted and key in applied.update.new.get("data", ()):
            message = "stays in the Secret, because the server had moved it to data"
            yield ignored(("stringData", key), message)


KINDS = {
    "ConfigMap": Rules(
        frozen=[_once_immutable(path) for path in ("data", "binaryData", "immutable")],
        empty_differs=["binaryData"],
    ),
    "Secret": Rules(
        frozen=[Frozen("type"), _once_immutable("data"), _once_immutable("immutable")],
        defaults={"Secret": _secret},
        warnings=[_keys_left_behind],
        written_as={"data": "stringData"},
        empty_differs=["data"],
    ),
}
