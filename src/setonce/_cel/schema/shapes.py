"""A schema as CEL sees it: the static type of each node, and how its JSON becomes a value."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from setonce._cel import formats, types
from setonce._cel.environment import Environment
from setonce._cel.errors import EvaluationError
from setonce._cel.schema.views import KeyedList, SetList, TypedList, TypedMap, Untyped
from setonce._cel.syntax.names import RESERVED, escape, unescape
from setonce._cel.types import Type
from setonce._cel.values import Duration, Invalid, Value
from setonce._fields.schemas import Schema
from setonce._fields.values import Json

_TEXT = {"type": "string"}
_IDENTITY = Schema(
    {
        "properties": {
            "apiVersion": _TEXT,
            "kind": _TEXT,
            "metadata": {"type": "object", "properties": {"name": _TEXT, "generateName": _TEXT}},
        }
    }
)
_NAMES_BOUND_SINCE = 37
_SCALARS = {
    "string": (types.STRING, str),
    "boolean": (types.BOOL, bool),
    "integer": (types.INT, int),
    "number": (types.DOUBLE, float),
}
_LISTS = {"set": SetList, "map": KeyedList}


def _parse_duration(text: str) -> Duration | None:
    nanos = formats.parse_schema_duration(text)
    return None if nanos is None else Duration(nanos)


_FORMATS: dict[str | None, tuple[Type, Callable[[str], Value]]] = {
    "byte": (types.BYTES, formats.parse_bytes),
    "date": (types.TIMESTAMP, formats.parse_date),
    "date-time": (types.TIMESTAMP, formats.parse_date_time),
    "duration": (types.DURATION, _parse_duration),
}


class Shape:
    def __init__(self, schema: Schema, environment: Environment, resource: bool = False) -> None:
        self.schema = schema
        self.environment = environment
        self.resource = resource or schema.embedded_resource
        self.is_object = self.resource or bool(schema.raw.get("properties"))
        self._format = _FORMATS.get(schema.format) if schema.type == "string" else None
        scalar = None if self._format else _SCALARS.get(schema.type or "")
        self._unchanged = scalar[1] if scalar else None
        self._children: dict[str, Shape | None] = {}

    @cached_property
    def properties(self) -> dict[str, Schema]:
        """The visible properties. A resource always has its type and name, but no more metadata."""
        own = self.schema.properties
        if self.resource and not all(self.schema.at(path) for path, _ in _IDENTITY.walk()):
            return own | (
                _IDENTITY.properties
                if self.environment.minor < _NAMES_BOUND_SINCE
                else self._bounded_identity()
            )
        return own

    def _bounded_identity(self) -> dict[str, Schema]:
        names = {}
        for name, most in ("name", 253), ("generateName", 252):
            own = self.schema.at(("metadata", name))
            names[name] = _TEXT | {
                "maxLength": min(own.raw.get("maxLength", most) if own else most, most)
            }
        return _IDENTITY.properties | {"metadata": Schema({"type": "object", "properties": names})}

    @cached_property
    def element(self) -> Shape | None:
        """The shape of a list's items or of a map's values."""
        schema = self.schema.items or self.schema.values
        return Shape(schema, self.environment) if schema else None

    def child(self, key: str) -> Shape | None:
        """Return the shape of the value under a JSON key."""
        if not self.is_object:
            return self.element
        if key not in self._children:
            if key not in self.properties:
                return None
            self._children[key] = Shape(self.properties[key], self.environment)
        return self._children[key]

    def field(self, name: str) -> Shape | None:
        """Return the shape of a property by its escaped name, if it has a type."""
        key = unescape(name)
        child = self.child(key) if key and self.is_object and escape(key) == name else None
        return child if child and child.type else None

    @cached_property
    def type(self) -> Type | None:
        """The CEL type, or None if a rule cannot access the value."""
        schema = self.schema
        if schema.int_or_string:
            return types.DYN
        if schema.type == "object" and schema.values is None:
            return Type("object", (), self._field_type)
        if schema.type in ("object", "array"):
            inner = self.element.type if self.element else None
            if schema.type == "array":
                return inner and types.list_of(inner)
            return inner and types.map_of(types.STRING, inner)
        scalar = self._format or _SCALARS.get(schema.type or "")
        return scalar[0] if scalar else None

    def _field_type(self, name: str) -> Type | None:
        if name in RESERVED and self.environment.level >= 31:
            name = f"__{name}__"
        child = self.field(name)
        return child.type if child else None

    def wrap(self, raw: Json) -> Value:
        kind, schema = type(raw), self.schema
        if kind is self._unchanged:
            return raw
        if kind is dict and schema.type == "object":
            return TypedMap(raw, self)
        if kind is list and schema.type == "array" and self.element:
            return _LISTS.get(schema.list_type, TypedList)(raw, self, self.element)
        if raw is None:
            if schema.nullable:
                return None
            raise EvaluationError("invalid data, got null for schema with nullable=false")
        return self._convert(raw)

    def bind(self, raw: Json) -> Value:
        """Convert JSON for a variable. An old value may not fit a schema that has since changed."""
        try:
            return self.wrap(raw)
        except EvaluationError as error:
            return Invalid(str(error))

    def _convert(self, raw: Json) -> Value:
        kind, schema = type(raw), self.schema
        if kind is str and self._format:
            if (value := self._format[1](raw)) is None:
                raise EvaluationError(f"invalid {schema.format} formatted string")
            return value
        if kind is int and schema.type == "number":
            return float(raw)
        if schema.int_or_string or schema.type == "integer":
            # Clients send 1.0 as 1.
            if kind is int or (kind is float and raw.is_integer()):
                return int(raw)
            if kind is str and schema.int_or_string:
                return raw
        elif schema.type is None:
            return Untyped(raw)
        raise EvaluationError(f"invalid data, expected {schema.type or 'an integer or a string'}")
