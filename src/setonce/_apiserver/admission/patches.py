"""Apply the result of a mutating policy's expression: an apply configuration or a JSON patch."""

import binascii

from setonce._apiserver.apply.server_side import is_granular, server_side_merge
from setonce._apiserver.apply.typed import typing_errors
from setonce._cel.errors import EvaluationError, Undecidable
from setonce._cel.values import Unavailable, View
from setonce._fields.paths import FieldPath, format_path, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, identical


def as_json(value: object) -> Json:
    """Convert a CEL value to JSON. Raise Undecidable if part of it is not in the files."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: as_json(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(as_json, value))
    if isinstance(value, bytes):
        return binascii.b2a_base64(value, newline=False).decode()
    if value is None or isinstance(value, bool | str | float):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Unavailable | View):
        raise Undecidable("its patch holds a value that is not in the files")
    raise Undecidable("its patch holds a value that setonce cannot write as JSON")


def with_configuration(obj: Object, configuration: Json, schema: Schema) -> Object:
    """Merge as server-side apply does, except that nothing is removed or replaced as a whole."""
    if not isinstance(configuration, dict):
        raise EvaluationError("an apply configuration must be an Object")
    for finding in typing_errors(configuration, schema):
        raise EvaluationError(f"{finding.field} {finding.message}")
    _require_granular(configuration, schema, ())
    return server_side_merge({}, configuration, obj, (), schema)


def _require_granular(value: Json, schema: Schema, path: FieldPath) -> None:
    if not isinstance(value, dict | list):
        return
    if not is_granular(value, schema):
        raise EvaluationError(f"{format_path(path)} is atomic, so only a JSON patch can change it")
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        _require_granular(part, schema.child(step) or UNTYPED, (*path, step))


def with_json_patch(obj: Object, operations: Json) -> Object:
    """Apply a JSON patch. If a `test` fails, the whole patch is skipped without an error."""
    if not isinstance(operations, list) or not all(isinstance(each, dict) for each in operations):
        raise EvaluationError("a JSON patch must be a list of JSONPatch")
    patched: Json = obj
    for operation in operations:
        verb, pointer, value = operation.get("op"), operation.get("path"), operation.get("value")
        if verb == "test":
            if not identical(value_at(patched, _path(patched, pointer), None), value):
                return obj
            continue
        if verb in ("move", "copy"):
            source = _existing(patched, operation.get("from"))
            value = value_at(patched, source)
            patched = with_value(patched, source, ABSENT) if verb == "move" else patched
        if verb in ("remove", "replace"):
            path = _existing(patched, pointer, may_be_new=verb == "replace")
            patched = with_value(patched, path, ABSENT if verb == "remove" else value)
        elif verb in ("add", "move", "copy"):
            patched = _added(patched, _path(patched, pointer), value)
        else:
            raise EvaluationError(f"{verb} is not an operation of a JSON patch")
    if not isinstance(patched, dict):
        raise EvaluationError("the patch leaves no object")
    return patched


def _path(obj: Json, pointer: Json) -> FieldPath:
    """Convert a JSON pointer to a path. Every step except the last must exist."""
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
        raise EvaluationError("a patch's path must start with '/'")
    path: FieldPath = ()
    for text in pointer.split("/")[1:]:
        holder, name = value_at(obj, path), text.replace("~1", "/").replace("~0", "~")
        if isinstance(holder, dict):
            path += (name,)
        elif isinstance(holder, list) and (name == "-" or (name.isdecimal() and len(name) < 10)):
            path += (len(holder) if name == "-" else int(name),)
        else:
            raise EvaluationError(f"the object has nothing that could hold {pointer}")
    return path


def _existing(obj: Json, pointer: Json, may_be_new: bool = False) -> FieldPath:
    """Return the path of an existing value. The API server also lets `replace` add a map key."""
    path = _path(obj, pointer)
    if value_at(obj, path) is ABSENT and not (may_be_new and isinstance(path[-1], str)):
        raise EvaluationError(f"the object has no {pointer}")
    return path


def _added(obj: Json, path: FieldPath, value: Json) -> Json:
    if not path or not isinstance(index := path[-1], int):
        return with_value(obj, path, value)
    items = value_at(obj, path[:-1])
    if index > len(items):
        raise EvaluationError(f"{format_path(path[:-1])} has only {len(items)} items")
    return with_value(obj, path[:-1], [*items[:index], value, *items[index:]])
