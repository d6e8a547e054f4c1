"""Decode a policy's text into its types, or report the wrong line and suggest a correction."""

import contextlib
import datetime
from collections.abc import Collection, Iterator
from typing import get_args

import msgspec
import msgspec.inspect as shapes
import yaml

from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import Json, to_json
from setonce._policy.file_format import FieldEntry, Mode, PolicyFile
from setonce._yaml.documents import Document, split_documents
from setonce._yaml.yaml_values import MERGE_KEY, events

_MOST_LISTED = 12
_Problem = tuple[FieldPath, str]


def decode(text: str, file: str) -> tuple[PolicyFile, Document]:
    documents = split_documents(text, file)
    if not documents:
        raise InputError("the policy is empty; start it with version: 1", file, 1)
    if len(documents) > 1:
        raise documents[1].error(
            "a policy is one YAML document; merge this document into the first"
        )
    _refuse_repeated_keys(text, file)
    document = documents[0]
    try:
        return msgspec.convert(document.value, PolicyFile), document
    except msgspec.ValidationError as error:
        problems = _problems(document.value, shapes.type_info(PolicyFile), ())
        path, problem = next(problems, ((), str(error)))
        raise document.error(problem, path) from None


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a clause that suggests the nearest valid name, or lists them all if they are few."""
    if nearest := did_you_mean(name, known):
        return nearest
    if 0 < len(known) <= _MOST_LISTED:
        return f"; choose from {', '.join(known)}"
    return did_you_mean(name, known, cutoff=0)


def _refuse_repeated_keys(text: str, file: str) -> None:
    """Reject a repeated key. YAML parsers keep the last one, which would silently drop a rule."""
    keys: list[dict[str, int] | None] = [None]
    counts = [0]
    # JSON may contain characters that libyaml rejects.
    with contextlib.suppress(yaml.YAMLError):
        for event in events(text):
            seen = keys[-1]
            if type(event) is yaml.ScalarEvent and seen is not None and counts[-1] % 2 == 0:
                assert event.start_mark
                line = event.start_mark.line + 1
                if event.value in seen and event.value != MERGE_KEY:
                    message = f"{event.value} is already given on line {seen[event.value]}"
                    raise InputError(message, file, line)
                seen[event.value] = line
            counts[-1] += isinstance(event, yaml.NodeEvent)
            if isinstance(event, yaml.CollectionStartEvent):
                keys.append({} if isinstance(event, yaml.MappingStartEvent) else None)
                counts.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                keys.pop()
                counts.pop()


def _problems(value: Json, shape: shapes.Type, path: FieldPath) -> Iterator[_Problem]:
    match shape:
        case shapes.Metadata():
            yield from _problems(value, shape.type, path)
        case shapes.UnionType() if not (value is None and shape.includes_none):
            options = [option for option in shape.types if option != shapes.NoneType()]
            yield from _problems(value, options[-1 if isinstance(value, dict) else 0], path)
        case shapes.StructType() if isinstance(value, dict):
            yield from _key_problems(value, shape, path)
        case shapes.DictType() if isinstance(value, dict):
            for key, child in value.items():
                yield from _problems(child, shape.value_type, (*path, key))
        case shapes.ListType() if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _problems(item, shape.item_type, (*path, index))
        case _:
            if expected := _expectation(value, shape):
                subject = format_path(path[-2:]) if isinstance(path and path[-1], int) else ""
                yield path, f"{subject or (path[-1] if path else 'a policy')} {expected}"


def _key_problems(value: Json, shape: shapes.StructType, path: FieldPath) -> Iterator[_Problem]:
    fields = {field.encode_name: field for field in shape.fields}
    if not path and value.get("version", 1) != 1:
        version = to_json(value["version"])
        yield ("version",), f"version {version} is not known; this release reads version: 1"
    for key, child in value.items():
        if key in fields:
            yield from _problems(child, fields[key].type, (*path, key))
        elif shape.cls is FieldEntry and not did_you_mean(key, fields) and _is_rule(child):
            yield (*path, key), f"unknown key {key}; write a nested field as {path[-1]}.{key}"
        else:
            yield (*path, key), f"unknown key {key}{suggestion(key, fields)}"
    for name, field in fields.items():
        if field.required and name not in value:
            yield path, "version: 1 is missing" if name == "version" else f"{name} is missing"


def _is_rule(value: Json) -> bool:
    return isinstance(value, dict) or value in get_args(Mode)


def _expectation(value: Json, shape: shapes.Type) -> str | None:
    match shape:
        case shapes.LiteralType() if value not in shape.values:
            known = [str(option) for option in shape.values]
            return f"cannot be {to_json(value)}{suggestion(str(value), known)}"
        case shapes.StructType() | shapes.DictType():
            return "must be a map"
        case shapes.ListType():
            return f"must be a list, as in [{value if isinstance(value, str) else 'a, b'}]"
        case shapes.BoolType() if not isinstance(value, bool):
            return "must be true or false"
        case shapes.StrType() if not isinstance(value, str):
            return "must be text; quote it"
        case shapes.StrType() if shape.min_length and not value:
            return "must not be empty"
        case shapes.StrType() if shape.max_length and len(value) > shape.max_length:
            return f"must be at most {shape.max_length} characters"
        case shapes.DateType():
            return None if _is_date(value) else "must be a date, as in 2030-01-31"
    return None


def _is_date(value: Json) -> bool:
    try:
        return bool(msgspec.convert(value, datetime.date))
    except msgspec.ValidationError:
        return False
