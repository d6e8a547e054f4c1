"""Read off a transition rule which field it guards, and which changes it refuses outright.

The rule is evaluated over stand-in values for one field, with all other fields unknown. What is
refused even so is refused always; anything else is left to the rule's own text.
"""

import operator
from typing import Literal, TypeAlias

from setonce._analysis.guards import SIDES, compared_field
from setonce._analysis.references import constant_of, field_of, mentions, scoped_nodes, tested_field
from setonce._cel.syntax.tree import Call, Node
from setonce._fields.paths import EACH, FieldPath, starts_with
from setonce._fields.values import ABSENT, Json

Transition: TypeAlias = Literal["grow", "shrink", "remove", "add", "fill"]

_CHANGES: dict[Transition, tuple[Json, Json]] = {
    "grow": ("a", "b"),
    "shrink": ("b", "a"),
    "remove": ("a", ABSENT),
    "add": (ABSENT, "a"),
    "fill": ("", "a"),
}
_RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def guarded_fields(rule: Node) -> list[FieldPath]:
    """Below the rule's node: those compared with their old selves, or else named on both sides."""
    nodes = [node for node, _ in scoped_nodes(rule, SIDES)]
    compared = [p for p in map(compared_field, nodes) if p is not None and EACH not in p]
    named = [mention.path for mention in mentions(rule, SIDES) if EACH not in mention.path]
    twice = [path[1:] for path in named if path[0] == "self" and ("oldSelf", *path[1:]) in named]
    deepest = [p for p in twice if not any(q != p and starts_with(q, p) for q in twice)]
    return list(dict.fromkeys(compared or deepest)) or [()]


def verdicts(rule: Node, field: FieldPath) -> dict[Transition, bool | None]:
    """Whether the rule allows each change of the field; None if that depends on more."""
    return {
        change: _Supposing(field, old, new).truth(rule)
        for change, (old, new) in _CHANGES.items()
        # A rule does not run where its own node is missing.
        if field or ABSENT not in (old, new)
    }


class _Supposing:
    def __init__(self, field: FieldPath, old: Json, new: Json) -> None:
        self._field = field
        self._values = {("oldSelf", *field): old, ("self", *field): new}

    def truth(self, node: Node) -> bool | None:
        if isinstance(constant := constant_of(node), bool):
            return constant
        if tested := tested_field(node, SIDES):
            if tested in self._values:
                return self._values[tested] is not ABSENT
            return starts_with(self._field, tested[1:]) or None
        if not isinstance(node, Call):
            return None
        if node.function in _RELATIONS:
            return self._relation(node)
        parts = list(map(self.truth, node.arguments))
        match node.function, parts:
            case "!", [bool(inner)]:
                return not inner
            case "&&" | "||", _:
                decisive = node.function == "||"
                return decisive if decisive in parts else None if None in parts else not decisive
            case "?:", [condition, then, otherwise] if condition is not None or then == otherwise:
                return then if condition else otherwise
        return None

    def _relation(self, call: Call) -> bool | None:
        holds = _RELATIONS[call.function]
        left, right = (self._operand(argument) for argument in call.arguments)
        if left is None or right is None:
            return None
        if ABSENT in (left, right):
            return call.function == "!="
        return bool(holds(left, right)) if type(left) is type(right) else None

    def _operand(self, node: Node) -> Json:
        path = field_of(node, SIDES)
        if path is not None:
            return self._values.get(path)
        return "" if constant_of(node) == "" else self.truth(node)
