"""Generate values for one node of a schema. Scalars are valid, but others may need repair."""

import itertools
from collections.abc import Iterator

from setonce._apiserver.custom.rules import RuleSet
from setonce._apiserver.custom.validation import schema_violations
from setonce._fields.paths import EACH, FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, canonical, identical
from setonce._kube.versions import NEWEST_MINOR
from setonce._search import scalars

_SCALARS_WANTED = 3
_MOST_ITEMS = 100
_MOST_BYTES = 8 * 1024
MAP_KEY = "key"


class Examples:
    def __init__(self, minor: int = NEWEST_MINOR) -> None:
        self.minor = minor
        self._scalars: dict[Schema, list[Json]] = {}

    def scalars(self, schema: Schema) -> list[Json]:
        """Return a few values that pass the node's keywords and rules, or all those of an enum."""
        if schema not in self._scalars:
            wanted = None if schema.raw.get("enum") else _SCALARS_WANTED
            found = itertools.islice(self._valid_scalars(schema), wanted)
            self._scalars[schema] = sorted(found, key=lambda value: value == "")
        return self._scalars[schema]

    def _valid_scalars(self, schema: Schema) -> Iterator[Json]:
        rules = RuleSet(schema, self.minor)
        seen = set()
        for value in scalars.candidates(schema):
            if (key := canonical(value)) not in seen and (value != "" or schema.raw.get("enum")):
                seen.add(key)
                refused = schema_violations(value, ABSENT, schema)
                if not refused and not (schema.rules and rules.violations(value, None)):
                    yield value

    def least(self, schema: Schema, nth: int = 0) -> Json:
        """Build a value with only the required parts. Vary `nth` to get other values, if any."""
        if _is_scalar(schema):
            choices = self.scalars(schema) or scalars.WORDS
            return choices[nth % len(choices)]
        if schema.type == "array":
            return self.resized([], schema, schema.raw.get("minItems") or 0)
        value = {"apiVersion": "v1", "kind": "ConfigMap"} if schema.embedded_resource else {}
        for name in schema.required:
            child = schema.child(name) or UNTYPED
            if name not in value:
                default = ABSENT if nth else child.default
                value[name] = self.least(child, nth) if default is ABSENT else default
        return self.resized(value, schema, max(schema.raw.get("minProperties") or 0, len(value)))

    def filled(self, schema: Schema, nth: int = 0) -> Json:
        """Build the smallest value that is not empty."""
        value = self.least(schema, nth)
        return next(self._grown(value, schema, nth), value) if value in ([], {}) else value

    def resized(self, value: Json, schema: Schema, size: int) -> Json:
        """Resize a list or a map by adding or removing entries at its end."""
        while len(value) < min(size, _MOST_ITEMS) and len(canonical(value)) < _MOST_BYTES:
            if (larger := next(self._grown(value, schema), None)) is None:
                break
            value = larger
        return value[:size] if isinstance(value, list) else dict([*value.items()][:size])

    def _grown(self, value: Json, schema: Schema, nth: int = 0) -> Iterator[Json]:
        """Yield copies of the value with one more part, starting with the simplest."""
        if isinstance(value, list):
            yield [*value, self._item(schema, nth + len(value))]
            return
        missing = [name for name in schema.properties if name not in value]
        for name in sorted(missing, key=lambda name: not _is_scalar(schema.properties[name])):
            yield {**value, name: self.filled(schema.properties[name], nth)}
        if schema.values or schema.preserves_unknown or schema.raw.get("additionalProperties"):
            key = f"{MAP_KEY}{len(value) + 1 if value else ''}"
            yield {**value, key: self.filled(schema.values or UNTYPED, nth)}

    def _item(self, schema: Schema, nth: int) -> Json:
        items = schema.items or UNTYPED
        item = self.filled(items, nth)
        for name in schema.list_map_keys:
            item = {**item, name: self.least(items.child(name) or UNTYPED, nth)}
        return item

    def others(self, value: Json, schema: Schema) -> Iterator[Json]:
        """Yield values in which one part is changed or added, and then those with one removed."""
        if not isinstance(value, dict | list) or schema.raw.get("enum"):
            yield from (other for other in self.scalars(schema) if not identical(other, value))
            return
        steps: list[Json] = [*range(len(value))] if isinstance(value, list) else [*value]
        streams = [self._others_at(value, step, schema) for step in steps]
        # Take one from each part in turn, since some parts cannot change without breaking a rule.
        for row in itertools.zip_longest(*streams, self._grown(value, schema)):
            yield from (other for other in row if other is not None)
        optional = [step for step in steps if step not in schema.required]
        yield from (with_value(value, (step,), ABSENT) for step in optional)

    def _others_at(self, value: Json, step: str | int, schema: Schema) -> Iterator[Json]:
        for other in self.others(value[step], schema.child(step) or UNTYPED):
            yield with_value(value, (step,), other)

    def reaching(self, value: Json, schema: Schema, path: FieldPath) -> Json:
        """Make sure that a path without `EACH` exists, and give new parents what they require."""
        if not path:
            return value
        step, child = path[0], schema.child(path[0]) or UNTYPED
        if isinstance(step, int):
            items = value if isinstance(value, list) else []
            value = self.resized(items, schema, max(step + 1, len(items)))
        part = value_at(value, (step,), None)
        part = self.least(child) if part is None else part
        return with_value(value, (step,), self.reaching(part, child, path[1:]))


def concrete(value: Json, schema: Schema, path: FieldPath) -> FieldPath:
    """Replace each `EACH` in the path with the first item or key, even if it does not exist yet."""
    steps: FieldPath = ()
    for step in path:
        if step is EACH:
            is_list = (schema.at(steps) or UNTYPED).type == "array"
            step = 0 if is_list else next(iter(value_at(value, steps, None) or ()), MAP_KEY)
        steps = (*steps, step)
    return steps


def _is_scalar(schema: Schema) -> bool:
    """Return whether values are chosen whole. That includes a list or a map with an enum."""
    has_parts = schema.type in ("object", "array") or schema.properties
    return not has_parts or bool(schema.raw.get("enum"))
