"""Flux decodes an object of a built-in kind into its Go type, and encodes it again to send it."""

import base64

from setonce._apiserver.builtin.schemas import POINTER
from setonce._fields.schemas import Schema
from setonce._fields.values import Json, Object, without
from setonce._kube.kinds import CRD_GROUP
from setonce._kube.objects import group_of

_SENT_AS_WRITTEN = ("Role", "ClusterRole", "APIService")
_TYPES: dict[str | None, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class _UndecodableError(Exception):
    """The object does not fit its Go type, so Flux sends it unchanged."""


def normalised(obj: Object, schema: Schema | None) -> Object:
    """Return the object as Flux sends it. `schema` is None unless the kind is built in."""
    if group_of(obj["apiVersion"]) == CRD_GROUP:
        return obj
    obj = without(obj, "status") if "status" in obj else obj
    if schema is None or obj["kind"] in _SENT_AS_WRITTEN:
        return obj
    try:
        decoded: Object = _decoded(obj, schema)
    except _UndecodableError:
        return obj
    return _with_encoded_data(decoded) if obj["kind"] == "Secret" else decoded


def _decoded(value: Json, schema: Schema) -> Json:
    if value is None or schema.preserves_unknown or schema.is_quantity or schema.int_or_string:
        return value
    if type(value) not in _TYPES.get(schema.type, (type(value),)):
        raise _UndecodableError
    if isinstance(value, list) and schema.items:
        return [_decoded(item, schema.items) for item in value]
    if isinstance(value, dict) and schema.values:
        return {key: _decoded(item, schema.values) for key, item in value.items()}
    if not (isinstance(value, dict) and schema.properties):
        return value
    fields = schema.properties
    known = {key: _decoded(item, fields[key]) for key, item in value.items() if key in fields}
    return {
        key: item
        for key, item in known.items()
        if item is not None
        and (item or item == {} or POINTER in fields[key].raw or key in schema.required)
    }


def _with_encoded_data(secret: Object) -> Object:
    """Move stringData to data, as Flux does because the API server tracks no owner for its keys."""
    written = secret.get("stringData", {})
    # Placeholders are not encoded, so that they can still be recognised.
    unknown = {key: it for key, it in written.items() if it and ("ENC[" in it or "${" in it)}
    encoded = {
        key: base64.b64encode((text or "").encode(errors="replace")).decode()
        for key, text in written.items()
        if key not in unknown
    }
    if not encoded:
        return secret
    sent = without(secret, "stringData") | {"data": secret.get("data", {}) | encoded}
    return sent | {"stringData": unknown} if unknown else sent
