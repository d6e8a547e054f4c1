"""ConfigMap and Secret. No message here holds any of their data."""

import binascii
import functools
from collections.abc import Iterator

from setonce._apiserver.builtin.validation.meta import named
from setonce._apiserver.builtin.validation.terms import (
    Flaw,
    TypeRules,
    TypeTables,
    each_key,
    flaw,
    missing,
)
from setonce._apiserver.builtin.validation.texts import data_key
from setonce._fields.paths import FieldPath, value_at
from setonce._fields.values import Object

_MAX_BYTES = 1024 * 1024
_ACCOUNT = "kubernetes.io/service-account.name"
_KEYS_OF_TYPES = {
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
}


def _decoded_size(encoded: str | None) -> int:
    return len((encoded or "").rstrip("=")) * 3 // 4


def _fits(sizes: dict[FieldPath, int]) -> Iterator[Flaw]:
    if (total := sum(sizes.values())) > _MAX_BYTES:
        message = f"brings the data to {total} bytes, and at most {_MAX_BYTES} are allowed in all"
        yield flaw(message, *max(sizes, key=sizes.__getitem__))


def _config_map(config: Object) -> Iterator[Flaw]:
    texts, binary = config.get("data", {}), config.get("binaryData", {})
    for key in filter(texts.__contains__, binary):
        yield flaw("cannot also be in data", "binaryData", key)
    sizes: dict[FieldPath, int] = {("data", key): len(text.encode()) for key, text in texts.items()}
    yield from _fits(sizes | {("binaryData", k): _decoded_size(v) for k, v in binary.items()})


def _is_json_object(encoded: str | None) -> bool:
    import json

    text = binascii.a2b_base64(encoded or "").decode(errors="replace")
    try:
        # Unlike Python, Go has no NaN or Infinity in JSON, and `int` rejects both.
        return isinstance(json.loads(text, parse_constant=int), dict | None)
    except (ValueError, RecursionError):
        return False


def _secret(secret: Object) -> Iterator[Flaw]:
    data, kind = secret.get("data", {}), secret["type"]
    why = f"in a Secret of type {kind}"
    yield from _fits({("data", key): _decoded_size(value) for key, value in data.items()})
    for key in _KEYS_OF_TYPES.get(kind, ()):
        if key not in data or (key == "ssh-privatekey" and not data[key]):
            yield missing("data", key, why=why)
        elif key.startswith(".docker") and not _is_json_object(data[key]):
            yield flaw("must hold a JSON object", "data", key)
    if kind == "kubernetes.io/basic-auth" and data.keys().isdisjoint(["username", "password"]):
        yield missing("data", "username", why=f"{why}, unless it has a password")
    path = ("metadata", "annotations", _ACCOUNT)
    if kind == "kubernetes.io/service-account-token" and not value_at(secret, path):
        yield missing(*path, why=why)


_keys = each_key(functools.lru_cache(maxsize=4096)(data_key))

CONFIGURATION_TYPES: TypeTables = {
    "ConfigMap": TypeRules(_config_map, metadata=named(), data=_keys, binaryData=_keys),
    "Secret": TypeRules(_secret, metadata=named(), data=_keys),
    "ServiceAccount": TypeRules(metadata=named()),
}
