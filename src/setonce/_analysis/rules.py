"""List the CEL rules of a schema, each with the path of the node that it is on."""

import msgspec

from setonce._analysis.references import parsed, uses_old_self
from setonce._cel.syntax.tree import Node
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Object
from setonce._findings import Finding, Violation


class PlacedRule(msgspec.Struct, frozen=True):
    place: FieldPath
    index: int
    declared: Object

    @property
    def source(self) -> str:
        """The rule's text on one line, for use in a message."""
        return " ".join(self.declared["rule"].split())

    @property
    def tree(self) -> Node:
        return parsed(self.declared["rule"])


def rules_of(schema: Schema) -> list[PlacedRule]:
    return [
        PlacedRule(place, index, declared)
        for place, node in schema.walk()
        for index, declared in enumerate(node.rules)
    ]


def transition_rules(schema: Schema) -> list[PlacedRule]:
    """List the rules that read `oldSelf`."""
    return [
        r for r in rules_of(schema) if "oldSelf" in r.declared["rule"] and uses_old_self(r.tree)
    ]


def rule_at(schema: Schema, place: FieldPath, index: int) -> PlacedRule:
    return PlacedRule(place, index, (schema.at(place) or UNTYPED).rules[index])


def rule_behind(error: Finding, schema: Schema) -> PlacedRule | None:
    """Return the rule of this schema that caused a violation, if one did."""
    origin = error.origin if isinstance(error, Violation) else None
    return rule_at(schema, origin.place, origin.index) if origin and not origin.policy else None
