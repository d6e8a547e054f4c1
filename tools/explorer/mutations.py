"""Random edits to a manifest, of the sorts that people and templates make."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.quantities import parse_quantity
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object
from tools.explorer import doubtful

_Node = tuple[FieldPath, Json, Schema]
_ZEROS: Object = {"string": "", "integer": 0, "boolean": False, "array": [], "object": {}}
_EDITABLE_METADATA = ("labels", "annotations", "finalizers")
_TEXTS = ("extra", "other", "example.com/extra", "/extra", "192.0.2.7")
_DEEPEST_INVENTION = 4


def _nodes(value: Json, schema: Schema, path: FieldPath = ()) -> Iterator[_Node]:
    yield path, value, schema
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nodes(part, schema.child(step) or UNTYPED, (*path, step))


def _is_editable(path: FieldPath) -> bool:
    """Anything but what identifies the object, or is the server's to set."""
    if path[:1] == ("metadata",):
        return len(path) > 1 and path[1] in _EDITABLE_METADATA
    return bool(path) and path[0] not in ("apiVersion", "kind")


def _field_name(path: FieldPath) -> str:
    return next(step for step in reversed(path) if isinstance(step, str))


def _is_crd_schema(path: FieldPath, value: Json) -> bool:
    is_place = path[-1:] in (("openAPIV3Schema",), ("items",)) or path[-2:-1] == ("properties",)
    return is_place and "openAPIV3Schema" in path and isinstance(value, dict)


class Mutator:
    def __init__(self, random: Random, schema: Schema) -> None:
        self._random = random
        self._schema = schema

    def mutated(self, obj: Object, stored: Object) -> Object:
        """One edit. `stored` is what the server made of a manifest like this one."""
        nodes = list(_nodes(obj, self._schema))
        present = [node for node in nodes if _is_editable(node[0])]
        missing = [
            ((*path, name), ABSENT, child)
            for path, value, schema in nodes
            if isinstance(value, dict)
            for name, child in schema.properties.items()
            if name not in value and _is_editable((*path, name))
        ]
        defaults = [
            (change.path, change.new, UNTYPED)
            for change in differences(obj, stored)
            if change.old is ABSENT and _is_editable(change.path)
        ]
        lists = [node for node in present if isinstance(node[1], list) and node[1]]
        choices = [
            ([node for node in present if not isinstance(node[1], dict | list)], self._changed),
            ([node for node in present if node[2].is_quantity], self._respelled),
            (present, lambda value, schema: ABSENT),
            (present, self._blank),
            (lists, lambda value, schema: value[::-1]),
            (lists, self._extended),
            ([node for node in present if node[2].values], self._with_entry),
            (missing, lambda value, schema: self._invented(schema)),
            (missing, lambda value, schema: self._invented(schema)),
            (missing, self._blank),
            (defaults, lambda value, schema: value),
        ]
        candidates, edit = self._random.choice([choice for choice in choices if choice[0]])
        path, value, schema = self._random.choice(candidates)
        return with_value(obj, path, edit(value, schema))

    def with_doubtful_value(self, obj: Object) -> Object:
        """One edit that the server may well reject, in a field that is there or a new one."""
        choose = self._random.choice
        nodes = [n for n in _nodes(obj, self._schema) if _is_editable(n[0]) or n[0] == ()]
        schemas = [path for path, value, _ in nodes if _is_crd_schema(path, value)]
        if schemas and self._random.random() < 0.7:
            keyword = choose(list(doubtful.KEYWORDS))
            return with_value(obj, (*choose(schemas), keyword), choose(doubtful.KEYWORDS[keyword]))
        if self._random.random() < 0.03:
            key = choose(list(doubtful.ANNOTATIONS))
            holders = [path for path, _, schema in nodes if "metadata" in schema.properties]
            path = (*choose(holders), "metadata", "annotations", key)
            return with_value(obj, path, choose(doubtful.ANNOTATIONS[key]))
        # A place is drawn by the name of its field, so that long lists do not crowd others out.
        places = defaultdict(list)
        adding = self._random.random() < 0.5
        for path, value, schema in nodes:
            if not adding and path and (schema.values or not isinstance(value, dict | list)):
                places[_field_name(path)].append((path, schema))
            for name, child in (
                schema.properties.items() if adding and isinstance(value, dict) else ()
            ):
                if name not in value and _is_editable((*path, name)) and name != "status":
                    places[name].append(((*path, name), child))
        if not places:
            return obj
        path, schema = choose(choose(list(places.values())))
        own = [value for _, value, _ in nodes if isinstance(value, str)]
        value = self._doubtful(_field_name(path), schema, own or ["a"])
        if schema.values and isinstance(entries := value_at(obj, path), dict):
            value = entries | value
        return with_value(obj, path, value)

    def _doubtful(self, name: str, schema: Schema, own: list[str], depth: int = 0) -> Json:
        choose, chance = self._random.choice, self._random.random()
        if schema.items:
            return [
                self._doubtful(name, schema.items, own, depth) for _ in range(choose([1, 1, 2]))
            ]
        if schema.values:
            [(key, value)] = self._invented(schema).items()
            if chance < 0.5:
                return {choose(doubtful.TEXTS): value}
            return {key: self._doubtful(name, schema.values, own, depth)}
        if schema.properties:
            field = choose(list(schema.properties))
            if depth == _DEEPEST_INVENTION or field in ("metadata", "status"):
                return self._invented(schema)
            value = self._doubtful(field, schema.properties[field], own, depth + 1)
            return self._invented(schema) | {field: value}
        if schema.is_quantity:
            return choose(doubtful.QUANTITIES)
        if schema.type == "integer" or (schema.int_or_string and chance < 0.5):
            return choose(doubtful.NUMBERS)
        if schema.type == "boolean" or schema.format or ("enum" in schema.raw and chance < 0.7):
            return self._invented(schema)
        if name in doubtful.BY_FIELD and chance < 0.6:
            return choose(doubtful.BY_FIELD[name])
        return choose(own if chance > 0.85 else doubtful.TEXTS)

    def _blank(self, value: Json, schema: Schema) -> Json:
        return self._random.choice([None, _ZEROS.get(schema.type or "integer")])

    def _changed(self, value: Json, schema: Schema) -> Json:
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return value + self._random.choice([-1, 1])
        is_free_text = isinstance(value, str) and not schema.format and "enum" not in schema.raw
        return f"{value}2" if is_free_text else self._invented(schema)

    def _respelled(self, value: Json, schema: Schema) -> Json:
        size = parse_quantity(value) or 0
        number = int(size) if size == int(size) else float(size)
        return self._random.choice([number, f"{int(size * 1000)}m", f"{int(size * 10**6) - 1}u"])

    def _extended(self, items: list[Json], schema: Schema) -> Json:
        added = self._random.choice([items[0], self._invented(schema.items or UNTYPED)])
        return self._random.choice([[*items, added], [added, *items]])

    def _with_entry(self, entries: Json, schema: Schema) -> Json:
        return (entries or {}) | self._invented(schema)

    def _invented(self, schema: Schema, depth: int = 0) -> Json:
        choose = self._random.choice
        if "enum" in schema.raw:
            return choose(schema.raw["enum"])
        if schema.is_quantity:
            return choose(["1Gi", "2Gi", "512Mi", 1, "250m"])
        if schema.items:
            return [self._invented(schema.items, depth + 1)]
        if schema.values:
            key = "memory" if schema.values.is_quantity else "extra"
            return {key: self._invented(schema.values, depth + 1)}
        if schema.properties:
            optional = [choose(list(schema.properties))] * (depth < _DEEPEST_INVENTION)
            names = [*schema.required, *optional]
            return {name: self._invented(schema.properties[name], depth + 1) for name in names}
        if schema.type == "string":
            formatted = {"date-time": "2024-01-01T00:00:00Z", "byte": choose(["eA==", "eQ=="])}
            return formatted.get(schema.format or "") or choose(_TEXTS[:1] * 3 + _TEXTS)
        return choose([True, False]) if schema.type == "boolean" else choose([1, 2, 20, 3600])
