"""A transition rule for which the server refuses the whole CRD."""

from collections.abc import Iterator

from setonce._analysis.references import uses_old_self
from setonce._analysis.rules import PlacedRule, rules_of
from setonce._auditing.places import unkeyed_list
from setonce._auditing.results import Fault
from setonce._auditing.subjects import Subject
from setonce._cel.errors import CompileError
from setonce._cel.estimates import RULE_LIMIT, TOTAL_LIMIT, RuleCost, estimate_schema
from setonce._cel.rules import compile_rule
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path
from setonce._fields.schemas import UNTYPED

MEANING = "The server refuses the CRD because of a transition rule."

_HUGE = 100


def run(subject: Subject) -> Iterator[Fault]:
    """Raises InputError if it is another kind of rule that makes the CRD invalid."""
    too_dear = _over_budget(subject)
    for rule in rules_of(subject.schema):
        reason = _uncorrelated(subject, rule) or _miswritten(subject, rule)
        if reason := reason or too_dear.get((rule.place, rule.index)):
            place = format_path(rule.place) or "the root"
            message = f"the server refuses the rule on {place}: {reason}"
            fault = subject.fault("uninstallable", "error", rule.place, message, rule)
            if "oldSelf" not in rule.source and not rule.declared.get("optionalOldSelf"):
                message = f"CRD {subject.definition.name} is not valid: {message}"
                raise InputError(message, fault.finding.file, fault.finding.line)
            yield fault


def _uncorrelated(subject: Subject, rule: PlacedRule) -> str | None:
    unkeyed = unkeyed_list(subject.schema, rule.place)
    if unkeyed is None or not uses_old_self(rule.tree):
        return None
    return (
        f"oldSelf cannot be used inside {format_path(unkeyed)}, whose items have no keys; "
        "make it a list of type map, or put the rule on the list"
    )


def _miswritten(subject: Subject, rule: PlacedRule) -> str | None:
    node = subject.schema.at(rule.place) or UNTYPED
    try:
        compiled = compile_rule(
            rule.declared["rule"],
            node,
            resource_root=not rule.place or node.embedded_resource,
            optional_old_self=bool(rule.declared.get("optionalOldSelf")),
            minor=subject.cluster.minor,
            new=True,
        )
    except CompileError as error:
        return f"it does not compile: {error}"
    if rule.declared.get("optionalOldSelf") is not None and not compiled.uses_old_self:
        return "optionalOldSelf is set, but the rule does not use oldSelf"
    if "\n" in rule.declared["rule"].strip() and not (rule.declared.get("message") or "").strip():
        return "a rule of several lines needs a message"
    return None


def _over_budget(subject: Subject) -> dict[tuple[FieldPath, int], str]:
    estimate = estimate_schema(subject.schema, subject.cluster.minor)
    if estimate.refused or estimate.accepted:
        return {(cost.path, cost.index): _too_dear(cost) for cost in estimate.refused}
    dearest = max(estimate.rules, key=lambda cost: cost.cost)
    together = _times(estimate.total, TOTAL_LIMIT)
    reason = f"the schema's rules together cost {together} the budget, and none more than this"
    return {(dearest.path, dearest.index): reason}


def _too_dear(cost: RuleCost) -> str:
    what = "its estimated cost" if cost.key == "rule" else "the cost of its messageExpression"
    repeats = f", as it may run {cost.cardinality:,} times" if cost.cardinality > 1 else ""
    return f"{what} is {_times(cost.cost, RULE_LIMIT)} the budget{repeats}"


def _times(cost: int, limit: int) -> str:
    return f"over {_HUGE} times" if cost > _HUGE * limit else f"{cost / limit:.2f} times"
