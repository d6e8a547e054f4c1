"""One view of an OpenAPI v3 schema, for CRDs and built-in kinds alike.

Children are wrapped on first use: a large CRD costs only what an object touches, and
built-in schemas may refer to themselves.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property

from setonce._fields.paths import EACH, FieldPath, PathStep
from setonce._fields.recent import Recent
from setonce._fields.values import ABSENT, Json, Object, canonical

# How controller-gen marks a resource.Quantity.
_QUANTITY_SUFFIXES = "[KMGTPE]i)|[numkMGTPE]"
_PLAIN_TYPES: dict[str | None, type] = {"string": str, "integer": int, "boolean": bool}


class Schema:
    """One node of a schema. Common keywords are attributes, and the others stay in `raw`."""

    def __init__(self, raw: Object, definitions: Mapping[str, Object] | None = None) -> None:
        if definitions is not None and "$ref" in raw:
            raw = {**definitions[raw["$ref"]], **raw}
        self.raw = raw
        self._definitions = definitions
        self.type: str | None = raw.get("type") or None
        self.plain_type = _PLAIN_TYPES.get(self.type) if isinstance(self.type, str) else None
        self.format: str | None = raw.get("format")
        self.nullable: bool = raw.get("nullable", False)
        self.default: Json = ABSENT if raw.get("default") is None else raw["default"]
        self.required: list[str] = raw.get("required") or []
        self.list_type: str = raw.get("x-kubernetes-list-type") or "atomic"
        self.list_map_keys: list[str] = raw.get("x-kubernetes-list-map-keys") or []
        self.atomic_map: bool = raw.get("x-kubernetes-map-type") == "atomic"
        self.int_or_string: bool = raw.get("x-kubernetes-int-or-string", False)
        self.embedded_resource: bool = raw.get("x-kubernetes-embedded-resource", False)
        self.preserves_unknown: bool = raw.get("x-kubernetes-preserve-unknown-fields", False)
        self.rules: list[Object] = raw.get("x-kubernetes-validations") or []

    @cached_property
    def properties(self) -> dict[str, Schema]:
        return {name: self.nested(raw) for name, raw in (self.raw.get("properties") or {}).items()}

    @cached_property
    def defaults(self) -> Object:
        """Return the default of each property that has one."""
        return {n: p.default for n, p in self.properties.items() if p.default is not ABSENT}

    @cached_property
    def items(self) -> Schema | None:
        raw = self.raw.get("items")
        return self.nested(raw) if isinstance(raw, dict) else None

    @cached_property
    def values(self) -> Schema | None:
        """Return the schema of a map's values, if `additionalProperties` gives one."""
        raw = self.raw.get("additionalProperties")
        return self.nested(raw) if isinstance(raw, dict) else None

    @cached_property
    def well_typed(self) -> Recent:
        """Return the recent values in which server-side apply found no wrong type."""
        return Recent()

    @cached_property
    def merged_as_is(self) -> Recent:
        """Return the recent applied lists that changed nothing, each with the live list."""
        return Recent()

    @cached_property
    def is_quantity(self) -> bool:
        return self.format == "quantity" or _QUANTITY_SUFFIXES in (self.raw.get("pattern") or "")

    def nested(self, raw: Object) -> Schema:
        """Wrap a schema found inside this one, such as a branch of `oneOf`."""
        return Schema(raw, self._definitions)

    def child(self, step: PathStep) -> Schema | None:
        if isinstance(step, str):
            return self.properties.get(step) or self.values
        return self.items or (self.values if step is EACH else None)

    def at(self, path: FieldPath) -> Schema | None:
        schema: Schema | None = self
        for step in path:
            schema = schema and schema.child(step)
        return schema

    def walk(self, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Schema]]:
        """Yield this node and all below it, parents first. A recursive schema never ends."""
        yield path, self
        for name, child in self.properties.items():
            yield from child.walk((*path, name))
        if element := self.items or self.values:
            yield from element.walk((*path, EACH))

    def item_key(self, item: Json) -> Hashable:
        """Return what identifies an item of this list: its defaulted keys, or else its value."""
        if self.list_type != "map" or not isinstance(item, dict):
            return _hashable(item)
        if len(self.list_map_keys) == 1 and type(key := item.get(self.list_map_keys[0])) is str:
            return (key,)
        parts = []
        for name, default in self._key_defaults:
            part = item.get(name, default)
            parts.append(part if type(part) is str else canonical(part))
        return tuple(parts)

    @cached_property
    def _key_defaults(self) -> list[tuple[str, Json]]:
        keys = {name: self.at((EACH, name)) for name in self.list_map_keys}
        return [(name, key.raw.get("default") if key else None) for name, key in keys.items()]


def _hashable(value: Json) -> Hashable:
    return value if type(value) is str else canonical(value)


UNTYPED = Schema({"x-kubernetes-preserve-unknown-fields": True})
"""The schema for a value that has none."""
