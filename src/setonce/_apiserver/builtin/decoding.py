"""Decode a request's body as the server's Go types do: check it, default it and normalise it.

Null, an empty list or map, and the zero of a field that is not a pointer all become absent, so that
decoded objects compare as the server's do. Every object is decoded twice, so each field's reader is
built once, when the field is first seen.
"""

import binascii
import functools
import operator
import re
from collections.abc import Callable, Collection, Mapping
from typing import TypeAlias

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.rules import Dropped, Gate, Rules
from setonce._apiserver.builtin.schemas import POINTER
from setonce._apiserver.shapes import type_violation, unknown_field
from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath
from setonce._fields.quantities import parse_quantity
from setonce._fields.recent import Recent
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object
from setonce._findings import Finding, Violation

_Reader: TypeAlias = Callable[[Json, FieldPath, list[Finding]], Json]
"""Takes a value that is not null. Returns it decoded, or ABSENT if it is rejected."""
_Field: TypeAlias = tuple[type | None, _Reader, bool, Recent]
"""The type that needs no decoding, the reader, whether a zero is kept, and the recent results."""

_SCALARS: dict[str | None, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    None: (int, str),
}
_ZEROS: Object = {
    "string": "",
    "integer": 0,
    "number": 0,
    "boolean": False,
    "array": [],
    "object": {},
}
_ONLY_TEXT = {str}
# With this shortcut, most runs do not need to import `fractions`.
_is_whole_quantity = re.compile(r"[1-9][0-9]{0,17}(?:[mkMGTPE]|[KMGTPE]i)?").fullmatch


class Overflow(Violation, frozen=True, kw_only=True):
    """A number too large for its int32. Server-side apply truncates it instead of rejecting it."""


class Decoder:
    def __init__(
        self, minor: int, rules: Rules, named: Mapping[str, Object], in_use: Collection[str]
    ) -> None:
        """`in_use` are the gates that count as on, because the stored object has their fields."""
        self.minor = minor
        self.definitions = named
        self.in_use = in_use
        self.rules = rules
        self._structs: dict[str, _Struct] = {}

    def decode(self, body: Object, definition: str) -> tuple[Object, list[Finding]]:
        findings: list[Finding] = []
        return self.struct(definition).read(body, (), findings), findings

    def struct(self, definition: str) -> "_Struct":
        if definition not in self._structs:
            self._structs[definition] = _Struct(self, definition)
        return self._structs[definition]

    def reader(self, raw: Object) -> _Reader:
        if "$ref" in raw:
            return self.struct(raw["$ref"]).read
        schema = Schema(raw, self.definitions)
        if schema.preserves_unknown:
            return lambda value, path, findings: value
        if schema.is_quantity:
            return _read_quantity
        if element := schema.items or schema.values:
            return self._collection_reader(schema, element)
        return functools.partial(_FORMATTED.get(schema.format or "", _read_scalar), schema)

    def _collection_reader(self, schema: Schema, element: Schema) -> _Reader:
        shape, collect = (list, _read_list) if schema.items else (dict, _read_map)
        read_one = _read_resource if element.is_quantity else self.reader(element.raw)
        zero = None if element.format == "byte" else _ZEROS[element.type or "integer"]
        read = functools.partial(collect, schema, read_one, zero)
        is_text = element.type == "string" and not element.format
        return functools.partial(_read_texts, shape, read) if is_text else read


class _Struct:
    def __init__(self, decoder: Decoder, definition: str) -> None:
        self._decoder = decoder
        self._name = definition.rpartition(".")[2]
        self.schema = Schema({"$ref": definition}, decoder.definitions)
        self._properties: Object = self.schema.raw["properties"]
        self._fields: dict[str, _Field] = {}
        defaults = decoder.rules.defaults.get(self._name, {})
        self._finish = defaults if callable(defaults) else None
        self._start = {} if callable(defaults) else dict(defaults)
        # An embedded struct always exists and gets its defaults, even if the manifest omits it.
        for name, raw in self._properties.items():
            embedded = "$ref" in raw and POINTER not in raw
            if embedded and (fields := decoder.struct(raw["$ref"]).read({}, (), [])):
                self._start[name] = fields

    def read(self, given: Json, path: FieldPath, findings: list[Finding]) -> Json:
        if not isinstance(given, dict):
            return _refuse(type_violation(given, self.schema, path), findings)
        fields, known_fields = self._start.copy(), self._fields
        is_as_given = not (fields or self._finish)
        for name, value in given.items():
            field = known_fields.get(name) or self._learn(name)
            if field is None:
                findings.append(unknown_field((*path, name), self.schema))
                continue
            plain_type, read, keeps_zero, recent = field
            if type(value) is plain_type and value:
                fields[name] = value
            elif value is not None:
                if known := recent.get(id(value)):
                    decoded = known[1]
                else:
                    count = len(findings)
                    decoded = read(value, (*path, name), findings)
                    if len(findings) == count:
                        recent.keep(value, decoded)
                if decoded or (keeps_zero and decoded is not ABSENT):
                    fields[name] = decoded
                if decoded is not value:
                    is_as_given = False
        # Later steps skip a value that is the very same in the manifest and in the stored object.
        if is_as_given and len(fields) == len(given):
            return given
        return self._finish(fields) if self._finish else fields

    def _learn(self, name: str) -> _Field | None:
        raw = self._properties.get(name)
        if raw is None:
            return None
        read, plain_type = self._decoder.reader(raw), None
        keeps_zero = POINTER in raw or "x-kubernetes-preserve-unknown-fields" in raw
        keeps_zero = keeps_zero or name in self._decoder.rules.keeps_empty.get(self._name, ())
        gate = self._decoder.rules.gates.get(self._name, {}).get(name)
        if gate and gate.drops_in(self._decoder.minor) and gate.name not in self._decoder.in_use:
            read = functools.partial(_read_gated, gate, read)
        elif raw.get("type") in ("string", "boolean") and raw.get("format") not in _FORMATTED:
            plain_type = _SCALARS[raw["type"]][0]
        self._fields[name] = plain_type, read, keeps_zero, Recent()
        return self._fields[name]


def _refuse(finding: Finding, findings: list[Finding]) -> Json:
    findings.append(finding)
    return ABSENT


def _read_scalar(schema: Schema, value: Json, path: FieldPath, findings: list[Finding]) -> Json:
    if type(value) not in _SCALARS[schema.type]:
        return _refuse(type_violation(value, schema, path), findings)
    bits = 64 if schema.format == "int64" else 32
    if type(value) is int and not -(1 << bits - 1) <= value < 1 << bits - 1:
        fault = Overflow if schema.format == "int32" else Violation
        return _refuse(
            fault(code="invalid", message=f"must fit in a {bits}-bit integer", path=path), findings
        )
    return value


def _read_texts(
    shape: type, read: _Reader, given: Json, path: FieldPath, findings: list[Finding]
) -> Json:
    """Read a list or map of strings, such as labels. It nearly always needs no change."""
    parts = given.values() if isinstance(given, dict) else given
    if isinstance(given, shape) and {*map(type, parts)} == _ONLY_TEXT:
        return given
    return read(given, path, findings)


def _read_list(
    schema: Schema, read: _Reader, zero: Json, given: Json, path: FieldPath, findings: list[Finding]
) -> Json:
    if not isinstance(given, list):
        return _refuse(type_violation(given, schema, path), findings)
    items = [read(zero if v is None else v, (*path, i), findings) for i, v in enumerate(given)]
    if findings:
        return [item for item in items if item is not ABSENT]
    return given if all(map(operator.is_, items, given)) else items


def _read_map(
    schema: Schema, read: _Reader, zero: Json, given: Json, path: FieldPath, findings: list[Finding]
) -> Json:
    if not isinstance(given, dict):
        return _refuse(type_violation(given, schema, path), findings)
    entries = {k: read(zero if v is None else v, (*path, k), findings) for k, v in given.items()}
    if findings:
        return {k: v for k, v in entries.items() if v is not ABSENT}
    return given if all(map(operator.is_, entries.values(), given.values())) else entries


def _read_bytes(schema: Schema, value: Json, path: FieldPath, findings: list[Finding]) -> Json:
    if not isinstance(value, str):
        return None if value is None else _refuse(type_violation(value, schema, path), findings)
    try:
        data = binascii.a2b_base64(value.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        return _refuse(violation("invalid", path, "must be base64"), findings)
    return binascii.b2a_base64(data, newline=False).decode()


def _read_time(schema: Schema, value: Json, path: FieldPath, findings: list[Finding]) -> Json:
    if isinstance(value, str) and value.endswith("Z"):
        return value
    from datetime import UTC, datetime

    try:
        moment = datetime.fromisoformat(value).astimezone(UTC)
        return moment.isoformat("T", "microseconds" if "." in value else "seconds")[:-6] + "Z"
    except (TypeError, ValueError, OverflowError):
        problem = "must be a time, such as 2024-01-01T00:00:00Z"
        return _refuse(violation("invalid", path, problem), findings)


_FORMATTED = {"byte": _read_bytes, "date-time": _read_time}


def _read_quantity(value: Json, path: FieldPath, findings: list[Finding]) -> Json:
    """Read a quantity as text. Zero becomes the number 0, so that it can count as absent."""
    text = str(value).strip()
    if _is_whole_quantity(text):
        return text
    size = parse_quantity(text)
    if size is None:
        problem = "must be a quantity, such as 500m or 1Gi"
        return _refuse(violation("invalid", path, problem), findings)
    return text if size else 0


def _read_resource(value: Json, path: FieldPath, findings: list[Finding]) -> Json:
    """Read a quantity of a resource list, which is rounded up to thousandths."""
    if type(value) is str and _is_whole_quantity(value):
        return value
    text = _read_quantity(value, path, findings)
    if not text or _is_whole_quantity(text):
        return text
    thousandths = (parse_quantity(text) or 0) * 1000
    return text if thousandths.denominator == 1 else f"{-(-thousandths // 1)}m"


def _read_gated(
    gate: Gate, read: _Reader, value: Json, path: FieldPath, findings: list[Finding]
) -> Json:
    given = read(value, path, findings)
    left = gate.spares(given) if gate.spares and given is not ABSENT else gate.stand_in
    if given not in (ABSENT, left, "", []):
        message = f"is ignored unless the cluster turns on the feature gate {gate.name}"
        dropped = differences(given, left, path=path) if gate.spares else ()
        for place in [each.path for each in dropped] or [path]:
            findings.append(
                Dropped(
                    code="ignored-change",
                    severity="warning",
                    message=message,
                    path=place,
                    gate=gate.name,
                )
            )
    return left
