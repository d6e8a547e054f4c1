"""Choose the engine for each field: the first that is exact, unless the policy names one."""

from collections.abc import Collection

import msgspec

from setonce._apiserver.custom.kind import CustomKind
from setonce._cel.estimates import TOTAL_LIMIT, estimate_schema
from setonce._enforcement import admission
from setonce._enforcement.crd_rules import CrdRule, crd_rule, efforts
from setonce._enforcement.expressions.equality import Approximation, Effort
from setonce._enforcement.expressions.references import InexpressibleError
from setonce._enforcement.plan import Choice
from setonce._enforcement.targets import FieldCheck, ServedField
from setonce._enforcement.validations import field_checks
from setonce._errors import InputError
from setonce._fields.paths import format_path, overlaps
from setonce._fields.schemas import Schema
from setonce._policy.binding import schema_at
from setonce._policy.marks import unmarked
from setonce._policy.rules import FieldRule, KindName, PolicyRules

_ONLY_CRD = "engine: crd-only allows only CRD rules"
_PINNED = "set in the policy"


class Compiled(msgspec.Struct, frozen=True):
    """The CRD rules or admission checks for one field, by apiVersion."""

    crd_rules: dict[str, CrdRule] = {}
    checks: dict[str, list[FieldCheck]] = {}
    approximations: list[Approximation] = []


class Chooser:
    """Chooses engines, and tracks the cost budget that the fields of a CRD version share."""

    def __init__(self, policy: PolicyRules, minor: int, barred: Collection[str] = ()) -> None:
        """`barred` are CEL rules that would reject every update of some stored object."""
        self._policy, self._minor = policy, minor
        self._spent: dict[tuple[KindName, str], int] = {}
        self._barred = barred

    def choose(self, rule: FieldRule) -> tuple[Choice, Compiled]:
        if rule.engine == "webhook":
            return Choice(rule, "webhook", _PINNED), Compiled()
        exact = self._as_crd(rule, efforts(rule.path)[0])
        if isinstance(exact, Compiled) and not exact.approximations:
            if rule.engine != "admission-policy":
                return self._take_crd(rule, exact, "a CRD rule is exact and fits the cost budget")
            shortfall = _PINNED
        else:
            shortfall = exact if isinstance(exact, str) else _inexact(exact)
        in_policy = _ONLY_CRD if rule.engine == "crd-only" else self._as_admission_policy(rule)
        if rule.engine != "crd" and isinstance(in_policy, Compiled):
            reason = shortfall if rule.engine == "auto" else _PINNED
            strict = bool(in_policy.approximations)
            return Choice(rule, "admission-policy", reason, strict), in_policy
        in_crd = exact
        for effort in efforts(rule.path)[1:]:
            in_crd = self._as_crd(rule, effort) if isinstance(in_crd, str) else in_crd
        if rule.engine == "admission-policy" or isinstance(in_crd, str):
            raise _cannot(rule, in_crd, in_policy)
        # If the only inexact comparison is of nested empty values, a warning is enough.
        if _is_grave(in_crd) and isinstance(in_policy, Compiled) and not _is_grave(in_policy):
            raise _cannot(rule, shortfall, in_policy, ", or engine: crd-only to compare strictly")
        return self._take_crd(rule, in_crd, str(in_policy))

    def _take_crd(self, rule: FieldRule, found: Compiled, reason: str) -> tuple[Choice, Compiled]:
        for version, each in found.crd_rules.items():
            self._spent[rule.kind, version] += each.cost
        reason = _PINNED if rule.engine in ("crd", "crd-only") else reason
        return Choice(rule, "crd", reason, bool(found.approximations)), found

    def _versions(self, rule: FieldRule) -> list[str]:
        served = self._policy.served[rule.kind]
        return [name for name, kind in served.items() if schema_at(kind.schema, rule.path)]

    def _as_crd(self, rule: FieldRule, effort: Effort) -> Compiled | str:
        """Return the field's CRD rules, or the reason why it cannot have any."""
        if obstacle := _crd_obstacle(rule, self._policy.kinds[rule.kind]):
            return obstacle
        rules, served, versions = {}, self._policy.served[rule.kind], self._versions(rule)
        for version in versions:
            kind = served[version]
            if not isinstance(kind, CustomKind):
                return "a built-in kind has no CRD"
            if kind.definition.converts_by_webhook and len(versions) < len(served):
                return "a CRD rule would miss a version that has the field under another name"
            try:
                rules[version] = crd_rule(rule, kind.version.schema, self._minor, effort)
            except InexpressibleError as error:
                return str(error)
            if rules[version].content["rule"] in self._barred:
                return "a CRD rule would reject every update of some stored objects"
            if (rule.kind, version) not in self._spent:
                own = Schema(unmarked(kind.version.schema.raw))
                self._spent[rule.kind, version] = estimate_schema(own, self._minor).total
            if self._spent[rule.kind, version] + rules[version].cost > TOTAL_LIMIT:
                return "the CRD's other rules have used up its cost budget"
        return Compiled(rules, {}, [each for r in rules.values() for each in r.approximations])

    def _as_admission_policy(self, rule: FieldRule) -> Compiled | str:
        if self._minor < admission.SINCE:
            return f"Kubernetes 1.{self._minor} has no admission policies"
        try:
            found = {
                version: field_checks(rule, ServedField(self._policy, rule, version, self._minor))
                for version in self._versions(rule)
            }
        except InexpressibleError as error:
            return str(error)
        checks = {version: each.checks for version, each in found.items()}
        return Compiled({}, checks, [a for each in found.values() for a in each.approximations])


def _crd_obstacle(rule: FieldRule, siblings: tuple[FieldRule, ...]) -> str | None:
    unlock = rule.unlock
    reads = [read.path for read in rule.when.reads] if rule.when else []
    paths = [rule.path, *reads, *([unlock.path] if unlock else [])]
    obstacles = {
        "a CRD rule cannot warn": rule.action == "warn",
        "recreate: never needs a 403, but a CRD rule returns 422": rule.recreate == "never",
        "unsupported needs a 403, but a CRD rule returns 422": rule.unsupported,
        "a CRD rule would return 422 before an overlapping field could return its 403": any(
            overlaps(rule.path, other.path) and other.action == "deny"
            for other in siblings
            if other.recreate == "never" or other.unsupported
        ),
        "a CRD rule cannot check an RBAC verb": unlock and unlock.verb,
        "a CRD rule cannot read annotations or labels": any(
            path[:1] == ("metadata",) and path[1:] != ("name",) for path in paths
        ),
    }
    return next((obstacle for obstacle, applies in obstacles.items() if applies), None)


def _inexact(found: Compiled) -> str:
    return f"a CRD rule cannot compare {format_path(found.approximations[0].path)} exactly"


def _is_grave(found: Compiled) -> bool:
    return any(each.grave for each in found.approximations)


def _cannot(
    rule: FieldRule, in_crd: Compiled | str, in_policy: Compiled | str, or_else: str = ""
) -> InputError:
    outcomes = {"crd": in_crd, "crd-only": in_crd, "admission-policy": in_policy}
    able = [name for name, outcome in outcomes.items() if isinstance(outcome, Compiled)]
    advice = f"use engine: {able[0] if able else 'webhook'}{or_else}"
    if rule.engine == "crd-only":
        advice = (
            "remove the field from the policy, or give it another engine and ship the result "
            "separately"
        )
    if rule.engine == "auto":
        problem = (
            f"neither a CRD rule nor an admission policy can enforce {rule.field}: {in_crd}; "
            f"{in_policy}"
        )
    else:
        problem = f"engine: {rule.engine} cannot enforce {rule.field}: {outcomes[rule.engine]}"
    return rule.origin.error(f"{problem}; {advice}", "engine")
