"""A schema's CEL rules, each with the place where it stands."""

from collections.abc import Iterator

import msgspec

from setonce._analysis.references import parsed, uses_old_self
from setonce._cel.syntax.tree import Node
from setonce._fields.paths import FieldPath
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Object
from setonce._findings import Finding


class PlacedRule(msgspec.Struct, frozen=True):
    place: FieldPath
    index: int
    declared: Object

    @property
    def source(self) -> str:
        """On one line, for a message."""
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
    """The rules that read `oldSelf`."""
    return [
        r for r in rules_of(schema) if "oldSelf" in r.declared["rule"] and uses_old_self(r.tree)
    ]


def rules_behind(error: Finding, schema: Schema) -> Iterator[PlacedRule]:
    """The rules that can have given an error, which `fieldPath` may have placed below them."""
    for length in range(len(error.path), -1, -1):
        place = error.path[:length]
        for index, declared in enumerate((schema.at(place) or UNTYPED).rules):
            rule = PlacedRule(place, index, declared)
            if (place == error.path or declared.get("fieldPath")) and _words(rule, error):
                yield rule


def _words(rule: PlacedRule, error: Finding) -> bool:
    if error.code == "rule-error":
        return f"`{rule.source}`" in error.message
    wording = (rule.declared.get("message") or "").strip() or rule.source
    return error.message.endswith(wording) or bool(rule.declared.get("messageExpression"))
