"""Read a value that may be absent without causing an error, in each engine's dialect.

A CRD rule is typed by the schema. It needs chains of `has()`, because `.?` is rejected for its
cost. An admission policy sees plain JSON, in which null is a value and names are not escaped.
"""

from __future__ import annotations

import abc
from collections.abc import Callable
from functools import partial

from setonce._cel.syntax.literals import string_literal
from setonce._cel.syntax.names import escape
from setonce._enforcement.expressions.logic import (
    FALSE,
    TRUE,
    all_of,
    choice,
    equal,
    for_all,
    negated,
)
from setonce._fields.paths import EACH, FieldPath, format_path
from setonce._fields.schemas import UNTYPED, Schema
from setonce._policy.conditions import select


class InexpressibleError(Exception):
    """An engine cannot express a rule. The message is a clause that gives the user the reason."""


def is_open(schema: Schema) -> bool:
    """Tell whether an object may have fields that its schema does not declare."""
    keeps = schema.preserves_unknown or schema.raw.get("additionalProperties") is True
    return schema.type == "object" and schema.values is None and keeps


def is_untyped(schema: Schema) -> bool:
    return schema.type is None and not schema.int_or_string


def element_of(schema: Schema) -> Schema:
    """Return the schema of a list's items or a map's values."""
    if schema.items and schema.items.type == "object" and schema.preserves_unknown:
        return schema.nested({**schema.items.raw, "x-kubernetes-preserve-unknown-fields": True})
    return schema.items or schema.values or UNTYPED


class Reference(abc.ABC):
    schema: Schema
    path: FieldPath
    exists: str
    """A condition that is true if the value is present, or is a null that this engine can see."""
    present: str
    """A condition that is true if the value is present and not null."""
    value: str
    """The expression for the value. It is safe only if `present` is true."""

    @abc.abstractmethod
    def field(self, name: str) -> Reference:
        """Refer to a property, or to a map's value by a literal key."""

    @abc.abstractmethod
    def entry(self, key: str, schema: Schema | None = None) -> Reference:
        """Refer to a map's value by a computed key."""

    @abc.abstractmethod
    def own_entry(self, key: str) -> Reference:
        """Refer to a map's value by a computed key that is known to be in the map."""

    @abc.abstractmethod
    def item(self, expression: str) -> Reference:
        """Refer to the item of this list that `expression` evaluates to."""

    @abc.abstractmethod
    def or_else(self, fallback: str) -> str:
        """Return an expression for the value, or for the fallback if it is absent or null."""

    @abc.abstractmethod
    def identical(self, other: Reference) -> str:
        """Compare with the engine's own `==`. An absent value equals only another absent one."""

    @property
    def dynamic(self) -> str:
        """The expression for the value, for a function whose overload is chosen at run time."""
        return self.value

    def at(self, path: FieldPath) -> Reference:
        reference = self
        for step in path:
            reference = reference.field(str(step))
        return reference


class Missing(Reference):
    """A value inside an item that has been removed."""

    exists = present = FALSE
    value = "null"

    def __init__(self, schema: Schema, path: FieldPath = ()) -> None:
        self.schema, self.path = schema, path

    def field(self, name: str) -> Reference:
        return Missing(self.schema.child(name) or UNTYPED, (*self.path, name))

    def entry(self, key: str, schema: Schema | None = None) -> Reference:
        return Missing(schema or element_of(self.schema), (*self.path, EACH))

    def own_entry(self, key: str) -> Reference:
        return self.entry(key)

    def item(self, expression: str) -> Reference:
        return self.entry(expression)

    def or_else(self, fallback: str) -> str:
        return fallback

    def identical(self, other: Reference) -> str:
        return negated(other.exists)


class RuleReference(Reference):
    """A value in a CRD rule, where `has()` is false for null."""

    def __init__(self, value: str, schema: Schema, path: FieldPath = (), guard: str = TRUE) -> None:
        self.value, self.schema, self.path = value, schema, path
        self.exists = self.present = guard

    def field(self, name: str) -> Reference:
        path = (*self.path, name)
        if self.schema.values:
            return self._element(
                f"{self.value}[{string_literal(name)}]", string_literal(name), path
            )
        child, spelled = self.schema.properties.get(name), escape(name)
        if child is None or is_untyped(child):
            raise InexpressibleError(
                f"a CRD rule cannot read {format_path(path)}, which has no type"
            )
        if spelled is None:
            raise InexpressibleError(
                f"a CRD rule cannot refer to {format_path(path)}, because CEL cannot escape its "
                "name"
            )
        value = f"{self.value}.{spelled}"
        return RuleReference(value, child, path, all_of(self.present, f"has({value})"))

    def entry(self, key: str, schema: Schema | None = None) -> Reference:
        return self._element(f"{self.value}[{key}]", key, (*self.path, EACH))

    def own_entry(self, key: str) -> Reference:
        return self.item(f"{self.value}[{key}]")

    def item(self, expression: str) -> Reference:
        return self._element(expression, None, (*self.path, EACH))

    def _element(self, value: str, key: str | None, path: FieldPath) -> Reference:
        schema = element_of(self.schema)
        if schema.nullable or is_untyped(schema):
            where = format_path(self.path)
            raise InexpressibleError(f"a CRD rule cannot read the null or untyped parts of {where}")
        guard = TRUE if key is None else all_of(self.present, f"{key} in {self.value}")
        return RuleReference(value, schema, path, guard)

    def or_else(self, fallback: str) -> str:
        return choice(self.present, self.value, fallback)

    def identical(self, other: Reference) -> str:
        if isinstance(other, Missing):
            return other.identical(self)
        same = all_of(other.present, equal(self.value, other.value))
        return choice(self.present, same, negated(other.present))


class PolicyReference(Reference):
    """A value in an admission policy. `source` is a CEL optional, unless `certain` is true."""

    def __init__(
        self,
        source: str,
        schema: Schema,
        path: FieldPath = (),
        *,
        certain: bool = False,
        built_in: bool = False,
    ) -> None:
        self.schema, self.path = schema, path
        self._source, self._certain, self._built_in = source, certain, built_in
        self._nullable = bool(path) and may_be_null(schema, built_in and not certain)
        self.value = source if certain else f"{source}.value()"
        self.exists = self.present = TRUE if certain else f"{source}.hasValue()"
        if self._nullable:
            self.present = negated(equal(source if certain else f"{source}.orValue(null)", "null"))

    def _child(self, source: str, schema: Schema, step: str | None, certain: bool) -> Reference:
        path = (*self.path, EACH if step is None else step)
        return PolicyReference(source, schema, path, certain=certain, built_in=self._built_in)

    def field(self, name: str) -> Reference:
        schema = self.schema.child(name) or UNTYPED
        source = select(self._source, name, None if self._certain else self.schema)
        return self._child(source, schema, name, certain=False)

    def entry(self, key: str, schema: Schema | None = None) -> Reference:
        schema = schema or element_of(self.schema)
        return self._child(f"{self._source}[?{key}]", schema, None, certain=False)

    def own_entry(self, key: str) -> Reference:
        return self.entry(key)

    def item(self, expression: str) -> Reference:
        return self._child(expression, element_of(self.schema), None, certain=True)

    def named(self, name: str) -> tuple[Reference, Callable[[str], str]]:
        """Return this list or object as a variable, and a function that binds the variable.

        The variable is empty if the value is absent.
        """
        if self.present == TRUE and self._source.isidentifier():
            return self, lambda condition: condition
        schema = self.schema.nested({**self.schema.raw, "nullable": False})
        variable = PolicyReference(name, schema, self.path, certain=True, built_in=self._built_in)
        value = self.or_else("[]" if schema.type == "array" else "{}")
        return variable, partial(for_all, f"[dyn({value})]", name)

    def or_else(self, fallback: str) -> str:
        if self._nullable or self._certain:
            return choice(self.present, self.dynamic, fallback)
        return f"{self._source}.orValue({fallback})"

    def identical(self, other: Reference) -> str:
        if not isinstance(other, PolicyReference):
            return other.identical(self)
        if self._certain == other._certain:
            return equal(self._source, other._source)
        return equal(
            *(f"optional.of({r._source})" if r._certain else r._source for r in (self, other))
        )

    @property
    def dynamic(self) -> str:
        # Without `dyn`, the type checker picks one overload from the first use that it sees.
        return f"dyn({self.value})"


def may_be_null(schema: Schema, built_in: bool) -> bool:
    """Tell whether a value can be null.

    Built-in kinds come from Go, which writes a nil list, map, pointer or time as null.
    """
    from_go = built_in and (schema.type in ("array", "object") or schema.format == "date-time")
    return schema.nullable or is_untyped(schema) or from_go


class Names:
    """Names the variables of nested macros. Equal code gets equal names, so it can be shared."""

    def __init__(self) -> None:
        self.depth = 0

    def __enter__(self) -> str:
        self.depth += 1
        return "" if self.depth == 1 else str(self.depth)

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
