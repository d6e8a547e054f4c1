"""Find the rules of a CRD version that the server would reject for their estimated cost."""

import contextlib
from collections.abc import Iterator
from typing import Literal

import msgspec

from setonce._cel.cost.sizes import MAX_REQUEST_BYTES, least_length
from setonce._cel.environment import Environment
from setonce._cel.errors import CompileError
from setonce._cel.rules import compile_rule
from setonce._cel.schema.shapes import Shape
from setonce._cel.values import UINT_MAX
from setonce._fields.paths import EACH, FieldPath
from setonce._fields.schemas import Schema
from setonce._kube.versions import DEFAULT_MINOR

RULE_LIMIT = 10_000_000
TOTAL_LIMIT = 100_000_000

_RESULTS: dict[str, Literal["bool", "string"]] = {"rule": "bool", "messageExpression": "string"}


class RuleCost(msgspec.Struct, frozen=True):
    """The cost of one expression: the `rule` or `messageExpression`, according to `key`.

    `index` is its position among the rules on `path`. `cardinality` is how many times the server
    expects it to run on one object.
    """

    path: FieldPath
    index: int
    key: str
    each: int
    cardinality: int

    @property
    def cost(self) -> int:
        return min(self.each * self.cardinality, UINT_MAX)


class SchemaCost(msgspec.Struct, frozen=True):
    rules: tuple[RuleCost, ...]

    @property
    def total(self) -> int:
        return min(sum(rule.cost for rule in self.rules), UINT_MAX)

    @property
    def refused(self) -> list[RuleCost]:
        """The rules that are over the limit by themselves."""
        return [rule for rule in self.rules if rule.cost > RULE_LIMIT]

    @property
    def accepted(self) -> bool:
        return not self.refused and self.total <= TOTAL_LIMIT


def estimate_schema(root: Schema, minor: int = DEFAULT_MINOR) -> SchemaCost:
    """Estimate every rule that compiles. Use `compile_rule` with `new` to check the others."""
    return SchemaCost(tuple(_costs(root, (), 1, minor)))


def _costs(schema: Schema, path: FieldPath, count: int | None, minor: int) -> Iterator[RuleCost]:
    """Yield the costs. `count` is the most values at the path, or None if that is unbounded."""
    if schema.rules:
        yield from _own_costs(schema, path, count, minor)
    if schema.type == "array" or "additionalProperties" in schema.raw:
        most = schema.raw.get("maxItems" if schema.type == "array" else "maxProperties")
        count = None if count is None or most is None else count * most
    for name, child in schema.properties.items():
        yield from _costs(child, (*path, name), count, minor)
    if element := schema.items or schema.values:
        yield from _costs(element, (*path, EACH), count, minor)


def _own_costs(
    schema: Schema, path: FieldPath, count: int | None, minor: int
) -> Iterator[RuleCost]:
    if count is None:
        count = MAX_REQUEST_BYTES // (least_length(Shape(schema, Environment(minor))) + 1)
    for index, rule in enumerate(schema.rules):
        for key, result in _RESULTS.items():
            with contextlib.suppress(CompileError):
                compiled = compile_rule(
                    rule.get(key) or "",
                    schema,
                    resource_root=not path,
                    optional_old_self=bool(rule.get("optionalOldSelf")),
                    minor=minor,
                    result=result,
                )
                cardinality = count if key == "rule" else 1
                yield RuleCost(path, index, key, compiled.estimated_cost, cardinality)
