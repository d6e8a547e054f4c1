"""The schema and the update that probes look at, and the model's answer to a probe.

A probe is a rule on `spec`. One that ends in `// optional` has `optionalOldSelf`.
"""

import re

from setonce._cel.budget import Budget
from setonce._cel.errors import CompileError, CostExceeded, EvaluationError
from setonce._cel.expressions import Unavailable, compile_expression
from setonce._cel.rules import compile_rule
from setonce._fields.schemas import Schema


def text(**more):
    return {"type": "string", "maxLength": 40, **more}


def array(items, list_type="atomic", keys=None):
    schema = {"type": "array", "maxItems": 8, "items": items, "x-kubernetes-list-type": list_type}
    return schema | ({"x-kubernetes-list-map-keys": keys} if keys else {})


def record(properties, **more):
    return {"type": "object", "properties": properties, **more}


def mapping(values, most=8):
    return {"type": "object", "maxProperties": most, "additionalProperties": values}


def keyed(*keys):
    item = record({**{key: text() for key in keys}, "v": INTEGER}, required=list(keys))
    return array(item, "map", list(keys))


INTEGER = {"type": "integer"}
OPEN = {"x-kubernetes-preserve-unknown-fields": True}
AB = [{"k": "a", "v": 1}, {"k": "b", "v": 2}]
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"a": "1"}}}
SAME = object()

# Name: schema, old value, new value.
FIELDS = {
    "i": (INTEGER, 2, 3),
    "zero": (INTEGER, 0, SAME),
    "n": ({"type": "number"}, 1.5, 2),
    "b": ({"type": "boolean"}, False, True),
    "s": (text(), "hello", "héllo wörld"),
    "empty": (text(), "", SAME),
    "choice": ({"type": "string", "enum": ["A", "Longer"]}, "A", "Longer"),
    "unbounded": ({"type": "string"}, "x", SAME),
    "port": ({"x-kubernetes-int-or-string": True}, 80, "http"),
    "bound": ({"x-kubernetes-int-or-string": True, "maxLength": 10}, "1Gi", 5),
    "bytes": (text(format="byte"), "YQ==", "aGk="),
    "slashed": (text(format="byte"), "+/+/", SAME),
    "date": (text(format="date"), "2024-02-29", "2024-03-01"),
    "time": (text(format="date-time"), "2024-01-01T12:00:00Z", "2024-01-01T13:00:00+01:00"),
    "span": (text(format="duration"), "1d", "24h0m0s"),
    "a-b": (INTEGER, 1, SAME),
    "a.b/c__d": (INTEGER, 1, SAME),
    "namespace": (text(), "ns", SAME),
    "nothing": (text(nullable=True), None, SAME),
    "ints": (array(INTEGER), [1, 2], [1, 2, 3]),
    "words": (array(text()), ["a", "b"], ["b", "a"]),
    "none": (array(text()), [], SAME),
    "holes": (array(text(nullable=True)), ["a", None], SAME),
    "spans": (array(text(format="duration")), ["1h"], ["60m"]),
    "grid": (array(array(INTEGER)), [[1], [2, 3]], SAME),
    "items": (array(record({"k": text(), "v": INTEGER})), AB, AB[::-1]),
    "set": (array(text(), "set"), ["a", "b"], ["b", "a"]),
    "intSet": (array(INTEGER, "set"), [1, 2], [2, 3]),
    "numberSet": (array({"type": "number"}, "set"), [1, 2.5], SAME),
    "dateSet": (array(text(format="date"), "set"), ["2024-01-01"], SAME),
    "objectSet": (
        array(record({"v": INTEGER}, **{"x-kubernetes-map-type": "atomic"}), "set"),
        [{"v": 1}],
        SAME,
    ),
    "keyed": (keyed("k"), AB, AB[::-1]),
    "edited": (keyed("k"), AB, [{"k": "b", "v": 9}, {"k": "c", "v": 3}]),
    "escaped": (keyed("namespace"), [{"namespace": "a"}, {"namespace": "b"}], SAME),
    "map": (mapping(text()), {"a": "1"}, {"a": "1", "x-y": "2"}),
    "sparse": (mapping(text(nullable=True)), {"a": None}, SAME),
    "object": (record({"x": INTEGER, "y": text(), "a-b": INTEGER}), {"x": 1, "a-b": 2}, SAME),
    "holder": (record({"x": text(nullable=True)}), {"x": None}, SAME),
    "moved": (record({"x": text(nullable=True), "y": text()}), {"y": "a"}, {"x": None}),
    "renamed": ({"type": "object", **OPEN}, {"a": 1}, {"z": 1}),
    "changed": ({"type": "object", **OPEN}, {"a": 1}, {"a": True}),
    "untyped": (OPEN, [1], SAME),
    "pod": (
        {"type": "object", "x-kubernetes-embedded-resource": True, **OPEN},
        POD,
        POD | {"metadata": {"name": "p", "labels": {"a": "2"}}},
    ),
}
ABSENT_FIELDS = {"gone": record({"x": INTEGER}), "lost": text(), "probe": INTEGER}

SPEC = record({name: field[0] for name, field in FIELDS.items()} | ABSENT_FIELDS)
OLD = {name: old for name, (_, old, _) in FIELDS.items()}
NEW = {name: old if new is SAME else new for name, (_, old, new) in FIELDS.items()}


def is_optional(probe):
    return probe.endswith("// optional")


def as_policy(probe):
    """The same expression for an admission policy."""
    old = "optional.of(oldObject.spec)" if is_optional(probe) else "oldObject.spec"
    return re.sub(r"\bself\b", "object.spec", re.sub(r"\boldSelf\b", old, probe))


def compile_probe(probe, minor=34, spec=SPEC, **options):
    return compile_rule(
        probe, Schema(spec), optional_old_self=is_optional(probe), minor=minor, **options
    )


def _outcome(evaluate):
    try:
        return "true" if evaluate() is True else "false"
    except CompileError:
        return "invalid"
    except CostExceeded:
        return "limit"
    except EvaluationError:
        return "error"


def rule_answer(probe, minor=34):
    return _outcome(lambda: compile_probe(probe, minor, new=True).evaluate(NEW, OLD, Budget()))


def policy_answer(probe, minor=34):
    def evaluate():
        variables = {"object": {"spec": NEW}, "oldObject": {"spec": OLD}}
        variables |= {"request": {"dryRun": True, "userInfo": Unavailable("who asks")}}
        variables |= {"authorizer": Unavailable("what they may do"), "namespaceObject": None}
        expression = compile_expression(as_policy(probe), variables, minor=minor, new=True)
        if expression.result_type.name != "bool":
            raise CompileError("must evaluate to bool")
        return expression.evaluate(variables, Budget())

    return _outcome(evaluate)
