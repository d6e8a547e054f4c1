"""Work out which values a schema allows, and where an engine's own `==` is already exact."""

import msgspec

from setonce._cel import regexes
from setonce._cel.errors import EvaluationError
from setonce._cel.syntax.names import escape, unescape
from setonce._enforcement.expressions.references import element_of, is_open, is_untyped
from setonce._fields.comparison import Equivalence, reads_as
from setonce._fields.schemas import Schema
from setonce._policy.modes import ignores_order

_BY_SCHEMA = Equivalence.LIST_TYPES | Equivalence.SCHEMA_QUANTITIES
_ZEROS = {"integer": "0", "number": "0.0", "boolean": "false"}
_TIMES = ("date-time", "duration")
# Only built-in schemas are recursive. Below this depth, `==` is assumed not to be exact.
_DEEPEST = 16


class Dialect(msgspec.Struct, frozen=True):
    in_crd: bool
    minor: int
    built_in: bool = False


class Traits(msgspec.Struct, frozen=True):
    rules: Equivalence
    dialect: Dialect
    times_by_value: bool = False
    """Whether it is acceptable that a CRD rule treats `1h` and `60m` as equal."""

    @property
    def empty_is_absent(self) -> bool:
        return Equivalence.EMPTY_IS_ABSENT in self.rules

    def zeros(self, schema: Schema) -> list[str]:
        """Return the scalars that count as absent, as CEL literals."""
        zeros = []
        typed_text = self.dialect.in_crd and schema.format in (*_TIMES, "date")
        if self.empty_is_absent and schema.type in ("string", None) and not typed_text:
            zeros.append("b''" if self.dialect.in_crd and schema.format == "byte" else "''")
        if Equivalence.ZERO_IS_ABSENT in self.rules:
            zeros += [_ZEROS[schema.type]] if schema.type in _ZEROS else []
            zeros += ["0"] if schema.type is None else []
            zeros += ["false"] if is_untyped(schema) else []
        return zeros

    def by_value(self, schema: Schema) -> bool:
        asked = Equivalence.QUANTITIES in self.rules
        marked = Equivalence.SCHEMA_QUANTITIES in self.rules and schema.is_quantity
        return (asked or marked) and schema.type in ("string", None)

    def folds_case(self, schema: Schema) -> bool:
        return Equivalence.CASE_INSENSITIVE in self.rules and schema.type in ("string", None)

    def is_retyped(self, schema: Schema) -> bool:
        """Tell whether a CRD rule compares this value as a time, but the policy as text."""
        by_value = self.times_by_value or self.clock_readings(schema)
        return self.dialect.in_crd and schema.format in _TIMES and not by_value

    def clock_readings(self, schema: Schema) -> list[Equivalence]:
        """Return the ways in which the policy parses this text: as a duration or a time."""
        ways = Equivalence.DURATIONS, Equivalence.TIMES
        return [way for way in ways if reads_as(way, schema, self.rules)]

    def must_parse(self, schema: Schema) -> list[Equivalence]:
        """Return the readings that the expression must parse. A CRD rule parses a format itself."""
        return [] if self.dialect.in_crd and schema.format else self.clock_readings(schema)

    def is_looser(self, schema: Schema) -> bool:
        """Tell whether this engine's `==` misses a difference that the policy counts."""
        return self.dialect.in_crd and any(
            self.is_retyped(node)
            or (node.list_type != "atomic" and not ignores_order(node, self.rules))
            for _, node in schema.walk()
        )

    def can_be_blank(self, schema: Schema) -> bool:
        """Tell whether a valid value that is present can count as absent."""
        if self.empty_is_absent and (schema.nullable or is_untyped(schema)):
            return True
        if schema.type == "array":
            return self.empty_is_absent and not schema.raw.get("minItems")
        if schema.type == "object":
            required = [schema.child(name) for name in schema.required if not self.dialect.built_in]
            return self.empty_is_absent and all(self.can_be_blank(c) for c in required if c)
        return any(zero != "''" or _allows_empty_text(schema) for zero in self.zeros(schema))

    def is_native(self, schema: Schema, depth: int = 0) -> bool:
        """Tell whether `==` agrees with the policy for any two values that are present."""
        if depth > _DEEPEST or (self.dialect.in_crd and own_defect(schema)):
            return False
        if is_untyped(schema) or is_open(schema):
            if self.dialect.in_crd or self.rules & ~_BY_SCHEMA:
                return False
        elif schema.type == "array":
            return self._is_native_list(schema, depth)
        elif schema.type != "object":
            respelled = self.by_value(schema) or self.folds_case(schema) or self.is_retyped(schema)
            return not (respelled or self.must_parse(schema)) and len(self.zeros(schema)) < 2
        if schema.values and not self._is_native_part(schema.values, depth, always_there=False):
            return False
        return all(
            self._is_native_part(child, depth, self._always_there(schema, name))
            for name, child in schema.properties.items()
        )

    def _always_there(self, schema: Schema, name: str) -> bool:
        return not self.dialect.built_in and (name in schema.required or name in schema.defaults)

    def _is_native_part(self, part: Schema, depth: int, always_there: bool) -> bool:
        if part.nullable and (self.dialect.in_crd or self.empty_is_absent):
            return False
        return (always_there or not self.can_be_blank(part)) and self.is_native(part, depth + 1)

    def _is_native_list(self, schema: Schema, depth: int) -> bool:
        engine_ignores_order = self.dialect.in_crd and schema.list_type != "atomic"
        if ignores_order(schema, self.rules) != engine_ignores_order:
            return False
        return self._is_native_part(element_of(schema), depth, always_there=True)

    def defect(self, schema: Schema) -> str | None:
        """Return the reason, if any, why this engine's `==` cannot be used on such a value."""
        nodes = schema.walk() if self.dialect.in_crd else ()
        return next(filter(None, (own_defect(node) for _, node in nodes)), None)

    def has_distinct_items(self, schema: Schema) -> bool:
        """Tell whether no two items of a list can count as equal."""
        if self.dialect.built_in or schema.list_type == "atomic":
            return False
        items = element_of(schema)
        keys = [items.child(key) for key in schema.list_map_keys] or [items]
        lenient = msgspec.structs.replace(self, times_by_value=True)
        return all(key and not key.nullable and lenient.is_native(key) for key in keys)


def own_defect(schema: Schema) -> str | None:
    """Return what is wrong with a CRD rule's `==` on this node, ignoring the nodes below it."""
    element, properties = schema.items or schema.values, schema.properties
    if schema.preserves_unknown or schema.embedded_resource or is_open(schema):
        return "a CRD rule does not notice when an unknown field is renamed"
    if any(escape(name) is None or unescape(name) != name for name in properties):
        return "a CRD rule ignores a field whose name CEL cannot escape"
    if any(child.nullable for child in properties.values()) or (element and element.nullable):
        return "a CRD rule compares values that contain null incorrectly"
    if any(escape(key) != key for key in schema.list_map_keys):
        return "a CRD rule cannot match the items of a list whose key needs escaping"
    if schema.list_type == "set" and element:
        converted = element.type == "number" or element.format in (*_TIMES, "date", "byte")
        if converted or element.type in ("object", "array"):
            return "a CRD rule cannot compare sets of this item type correctly"
    return None


def _allows_empty_text(schema: Schema) -> bool:
    raw = schema.raw
    if raw.get("minLength") or "" not in (raw.get("enum") or [""]) or schema.format in _TIMES:
        return False
    try:
        return not raw.get("pattern") or regexes.search(raw["pattern"], "")
    except EvaluationError:
        return True
