"""Compile the CEL of a webhook configuration or an admission policy, as its validation does."""

from collections.abc import Collection, Iterator

from setonce._apiserver.answers import violation
from setonce._cel.errors import CompileError
from setonce._cel.expressions import Expression, compile_expression
from setonce._fields.paths import EACH, FieldPath, values_at
from setonce._fields.values import Object
from setonce._findings import Violation

_REQUEST = ("object", "oldObject", "request", "namespaceObject")
# The path of each expression, in the order in which they are compiled, and its allowed types.
_RESULTS: dict[FieldPath, tuple[str, ...]] = {
    ("webhooks", EACH, "matchConditions", EACH, "expression"): ("bool",),
    ("spec", "matchConditions", EACH, "expression"): ("bool",),
    ("spec", "variables", EACH, "expression"): (),
    ("spec", "validations", EACH, "expression"): ("bool",),
    ("spec", "validations", EACH, "messageExpression"): ("string",),
    ("spec", "auditAnnotations", EACH, "valueExpression"): ("string", "null_type"),
    ("spec", "mutations", EACH, "applyConfiguration", "expression"): ("dyn",),
    ("spec", "mutations", EACH, "jsonPatch", "expression"): ("list", "dyn"),
}


def expression_violations(new: Object, old: Object, minor: int) -> Iterator[Violation]:
    """Compile each expression. One that is already stored may use every feature of this release."""
    stored = {source for pattern in _RESULTS for _, source in values_at(old, pattern)}
    spec = new.get("spec", {})
    variables: dict[str, Expression] = {}
    for pattern, results in _RESULTS.items():
        declared = [*_REQUEST, *["params"] * ("paramKind" in spec)]
        declared += ["authorizer"] * (pattern[-1] != "messageExpression")
        composes = "variables" in spec and "matchConditions" not in pattern
        for path, source in values_at(new, pattern):
            if not source.strip():
                continue
            try:
                compiled = compile_expression(
                    source,
                    declared,
                    minor=minor,
                    new=source not in stored,
                    mutates="mutations" in spec and "matchConditions" not in pattern,
                    composed=variables if composes else None,
                )
                _require_type(compiled, results)
            except CompileError as error:
                yield violation("invalid", path, f"does not compile: {error}")
                compiled = compile_expression("dyn(0)", ())
            if "variables" in pattern:
                variables[spec["variables"][path[2]].get("name")] = compiled


def _require_type(expression: Expression, results: Collection[str]) -> None:
    if results and expression.result_type.name not in results:
        raise CompileError(f"its type is {expression.result_type}, not {' or '.join(results)}")
