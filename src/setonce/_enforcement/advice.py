"""Warn about the cases in which a policy does not do what its author probably expects."""

from collections.abc import Iterator

from setonce._apiserver.custom.kind import CustomKind
from setonce._cel.errors import CompileError
from setonce._cel.syntax.names import unescape
from setonce._enforcement.expressions.equality import Approximation
from setonce._enforcement.plan import Choice
from setonce._fields.comparison import Equivalence, is_unset
from setonce._fields.paths import EACH, FieldPath, format_path, overlaps, starts_with
from setonce._fields.schemas import UNTYPED, Schema
from setonce._findings import Finding
from setonce._policy.binding import schema_at
from setonce._policy.conditions import Condition
from setonce._policy.marks import is_generated
from setonce._policy.rules import FieldRule, PolicyRules

_MOST_NAMED = 3
_FIXED_BY_THE_SERVER = [("metadata", name) for name in ("name", "namespace", "uid")]
_FIXED_BY_THE_SERVER += [("metadata", "creationTimestamp")]


def warnings(
    policy: PolicyRules, choice: Choice, approximations: list[Approximation]
) -> list[Finding]:
    rule = choice.rule
    found = {
        "strict-comparison": _strict_comparison(rule, approximations),
        "free-condition": _free_conditions(policy, rule),
        "own-rule-first": _own_rules(policy, rule),
        "missing-in-version": _missing_versions(policy, rule),
        "unsupported-default": _unsupported_default(policy, rule),
        "undeclared-field": _undeclared(policy, rule),
        "status-never-set": _status_never_set(policy, rule),
        "may-not-be-a-size": _may_not_be_a_size(policy, rule),
        "all-annotations": _all_annotations(rule),
        "secret-in-unlock": _secret_in_unlock(rule),
        "related-namespace": _related_namespace(policy, choice),
    }
    return [
        rule.origin.finding(code, "warning", message, rule.path)
        for code, messages in found.items()
        for message in dict.fromkeys(messages)
    ]


def _strict_comparison(rule: FieldRule, approximations: list[Approximation]) -> Iterator[str]:
    worst_first = sorted(approximations, key=lambda each: (not each.grave, len(each.path)))
    paths = list(dict.fromkeys(format_path(each.path) for each in worst_first))
    if not paths:
        return
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    grave = any(each.grave for each in approximations)
    effect = (
        "writing the same value in another way" if grave else "removing an empty value inside it"
    )
    where = "" if paths == [rule.field] else f" at {', '.join(paths[:_MOST_NAMED])}{more}"
    looser = any(each.looser for each in approximations)
    also = (
        "; it may also accept a reordered list, a null, or a time written in another way"
        if looser
        else ""
    )
    yield (
        f"{rule.field} is compared strictly{where}, with the API server's own ==, so {effect} may "
        f"be rejected{also}"
    )


def _free_conditions(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    guarded = [other.path for other in policy.kinds[rule.kind] if other.mode]
    for read in rule.when.reads if rule.when else ():
        is_free = not any(starts_with(read.path, path) for path in guarded + _FIXED_BY_THE_SERVER)
        if read.steps and read.root and is_free and not _guarded_by_author(policy, rule, read.path):
            how = "an earlier update" if read.root == "oldObject" else "the same update"
            yield (
                f"the when condition of {rule.field} depends on {format_path(read.path)}, which "
                f"is mutable, so changing that field in {how} turns the rule off; give it a mode "
                "too, unless this is the intended way to unlock"
            )


def _own_rules(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    if rule.recreate == "never" or rule.unsupported:
        effect = "and returns 422, so a deployer with force on would still recreate the object"
    elif rule.unlock or rule.action == "warn":
        effect = "so it may reject a change that the policy allows"
    else:
        return
    if _guarded_by_author(policy, rule, rule.path):
        yield f"the CRD's own rule on {rule.field} runs first, {effect}; remove that rule"


def _guarded_by_author(policy: PolicyRules, rule: FieldRule, path: FieldPath) -> bool:
    kinds = policy.served[rule.kind].values()
    schemas = [kind.version.schema for kind in kinds if isinstance(kind, CustomKind)]
    return any(overlaps(read, path) for schema in schemas for read in _old_values(schema, path))


def _old_values(schema: Schema, near: FieldPath, at: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the old fields that the CRD's own rules read, for rules on, above or below `near`."""
    for written in schema.rules:
        if "oldSelf" in written["rule"] and not is_generated(written):
            yield from _read_by(written["rule"], at, near)
    children: list[tuple[FieldPath, Schema | None]] = [
        ((*at, name), child) for name, child in schema.properties.items()
    ]
    for path, child in [*children, ((*at, EACH), schema.items or schema.values)]:
        if child and overlaps(path, near):
            yield from _old_values(child, near, path)


def _read_by(source: str, at: FieldPath, near: FieldPath) -> Iterator[FieldPath]:
    try:
        reads = Condition(source, ("self", "oldSelf")).reads
    except CompileError:
        return
    for read in reads:
        path = (*at, *(unescape(s) or s if isinstance(s, str) else s for s in read.path))
        if read.root == "oldSelf" and not (read.tests_presence and len(path) < len(near)):
            yield path


def _missing_versions(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    for name, kind in policy.served[rule.kind].items():
        converted = not isinstance(kind, CustomKind) or kind.definition.converts_by_webhook
        if not converted and schema_at(kind.schema, rule.path) is None:
            yield (
                f"{name} has no {rule.field} and there is no conversion webhook, so an update "
                "through that version erases the field, and no rule can stop it"
            )


def _unsupported_default(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    for kind in policy.served[rule.kind].values() if rule.unsupported else ():
        field = kind.schema.at(rule.path)
        if field and not is_unset(field.default, rule.equivalence):
            yield (
                f"{rule.field} has a default, so the unsupported rule also rejects an object that "
                "leaves it out"
            )


def _related_namespace(policy: PolicyRules, choice: Choice) -> Iterator[str]:
    rule = choice.rule
    related = rule.unsupported.related if rule.unsupported else None
    if related is None or not any(kind.namespaced for kind in policy.served[related.kind].values()):
        return
    sibling = (*related.name_path[:-1], "namespace")
    kinds = policy.served[rule.kind].values()
    has_sibling = len(sibling) > 2 and any(kind.schema.at(sibling) for kind in kinds)
    if related.namespace_path and choice.engine != "webhook":
        own = ["its own namespace"] * any(kind.namespaced for kind in kinds)
        covered = ", ".join([*own, *related.namespaces]) or "no namespace"
        yield (
            f"{rule.field} is only checked if the related {related.kind.kind} is in {covered}, "
            "because an admission policy cannot search every namespace; list more namespaces "
            "under related.namespaces, or use engine: webhook"
        )
    elif not related.namespace_path and has_sibling:
        yield (
            f"{rule.field} is checked against the {related.kind.kind} in the object's own "
            f"namespace, and {format_path(sibling)} is ignored; set related.namespace to that "
            "field"
        )


def _undeclared(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    roots = [kind.schema for kind in policy.served[rule.kind].values()]
    if all(schema_at(root, rule.path) in (UNTYPED, None) for root in roots):
        yield f"the schema does not declare {rule.field}, so its spelling could not be checked"


def _status_never_set(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    kinds = policy.served[rule.kind].values()
    starts_empty = any(isinstance(kind, CustomKind) and kind.version.has_status for kind in kinds)
    freezes_absence = rule.mode in ("immutable", "fixed-keys") and EACH not in rule.path
    if starts_empty and freezes_absence and rule.path[0] == "status" and not rule.when:
        other = "set-once" if rule.mode == "immutable" else "append-only"
        yield (
            f"an object is created without its status, so {rule.mode} keeps {rule.field} from "
            f"ever being set; did you mean {other}?"
        )


def _may_not_be_a_size(policy: PolicyRules, rule: FieldRule) -> Iterator[str]:
    if rule.mode != "grow-only" or Equivalence.QUANTITIES in rule.equivalence:
        return
    fields = (schema_at(kind.schema, rule.path) for kind in policy.served[rule.kind].values())
    if any(field and field.int_or_string and not field.is_quantity for field in fields):
        yield (
            f"{rule.field} can hold text that is not a quantity, such as 50%, and grow-only "
            "allows any change from such a value; if it holds only quantities, add compare: "
            "[quantity]"
        )


def _all_annotations(rule: FieldRule) -> Iterator[str]:
    if rule.path == ("metadata", "annotations") and rule.mode not in (None, "fixed-keys"):
        yield (
            f"{rule.field} includes kubectl's copy of the manifest, so every client-side apply "
            "that changes anything will be rejected; name individual annotations instead"
        )


def _secret_in_unlock(rule: FieldRule) -> Iterator[str]:
    unlock = rule.unlock
    if rule.sensitive and unlock and unlock.annotation and unlock.opens == "for-old-value":
        yield (
            f"{rule.field} is sensitive, but the unlock {unlock.name} needs its old value in an "
            "annotation, which tools show as plain text; set opens: while-set on the unlock"
        )
