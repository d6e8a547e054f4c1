"""Check objects directly against the policy file, as if it were already enforced."""

from collections.abc import Sequence
from functools import cached_property, partial

from setonce._apiserver.admission.surroundings import Surroundings
from setonce._apiserver.answers import FORBIDDEN, INVALID, Answer, unknown, violation, with_status
from setonce._apiserver.catalog import Catalog
from setonce._apiserver.server import Request
from setonce._checking.waivers import Waivers
from setonce._deployers.data.held import HeldData
from setonce._fields.comparison import Equivalence, differences
from setonce._fields.paths import FieldPath, overlaps, value_at
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding, RuleOrigin, as_warning, origin_of
from setonce._kube.kinds import POLICY_KIND
from setonce._kube.objects import Manifest
from setonce._policy import marks
from setonce._policy.binding import bind
from setonce._policy.conditions import Condition
from setonce._policy.meaning import Breach, Context, breaches
from setonce._policy.rules import FieldRule, KindName, PolicyRules

_ANY_SPELLING = Equivalence.QUANTITIES | Equivalence.UNORDERED | Equivalence.EMPTY_IS_ABSENT


class PolicyAdmissionStep:
    """The policy file as an admission step.

    `held` lists the objects known to be in the cluster. Related objects are looked up there.
    """

    def __init__(
        self,
        policy: PolicyRules,
        waivers: Waivers,
        held: Sequence[Manifest],
        minor: int,
        namespace: str,
    ) -> None:
        self._policy = bind(policy, Catalog(minor, held, tolerated=held), partial=True)
        self.waivers = waivers
        self._generated = {
            m.name for m in held if m.kind == POLICY_KIND and marks.is_generated_policy(m.content)
        }
        self._survey = partial(Surroundings, held, minor, namespace, complete=False)

    @cached_property
    def _surroundings(self) -> Surroundings:
        return self._survey()

    def admit(self, request: Request) -> Answer:
        return _answer(self._breaches(request.old, request.new), request.new)

    def admit_without_schema(self, old: Object | None, new: Object) -> Answer:
        """Report only the violations that no default, list type or quantity format explains."""
        return _answer([b for b in self._breaches(old, new) if _is_plain(b, old, new)], new)

    def _breaches(self, old: Object | None, new: Object) -> list[Breach]:
        if not self._policy.rules_for(new):
            return []
        related = partial(self._related, new["metadata"].get("namespace", ""))
        return breaches(self._policy, old, new, Context(related=related))

    def _related(self, own: str, kind: KindName, name: str, namespace: str) -> Object | None:
        api_version = next(iter(self._policy.served.get(kind, ())), f"{kind.group}/")
        objects = self._surroundings.objects(api_version, kind.kind)
        return objects.get((namespace or own, name)) or objects.get(("", name))

    def is_own(self, finding: Finding) -> bool:
        """Return whether the finding comes from the policy file, not from the API server."""
        return finding.code in ("policy-denied", "policy-unknown", "policy-warning")

    def is_generated(self, finding: Finding) -> bool:
        """Return whether the finding comes from a rule that `enforce` generated."""
        origin = origin_of(finding)
        if origin is None or self.is_own(finding):
            return False
        return origin.policy in self._generated or marks.is_generated({"rule": origin.expression})

    def data_in(self, manifest: Manifest) -> HeldData | None:
        rules = self._policy.rules_for(manifest.content)
        rule = next((rule for rule in rules if rule.recreate == "never"), None)
        if rule is None:
            return None
        why = f" ({rule.why.removesuffix('.')})" if rule.why else ""
        return HeldData(f"the policy says that it must never be recreated{why}")

    def rules_behind(self, paths: Sequence[FieldPath], manifest: Manifest) -> list[FieldRule]:
        return [
            rule
            for rule in self._policy.rules_for(manifest.content)
            if any(overlaps(path, rule.path) for path in paths)
        ]

    def sensitive(self, manifest: Manifest) -> list[FieldPath]:
        """Return the paths of sensitive fields, and of unlocks that may contain their old value."""
        rules = [rule for rule in self._policy.rules_for(manifest.content) if rule.sensitive]
        unlocks = [r.unlock for r in rules if r.unlock and r.unlock.opens == "for-old-value"]
        return [*(rule.path for rule in rules), *(unlock.path for unlock in unlocks)]


def _answer(found: list[Breach], obj: Object) -> Answer:
    findings = [finding for breach in found if (finding := _finding(breach))]
    # CRD rules run before admission policies, so a single 422 decides the status.
    statuses = {breach.status for breach in found if breach.refuses}
    return Answer(with_status(findings, INVALID if INVALID in statuses else FORBIDDEN), obj)


def _finding(breach: Breach) -> Finding | None:
    when = _condition(breach)
    origin = RuleOrigin(when.source, policy=breach.rule.field) if when else None
    values = breach.old, breach.new
    error = violation("policy-denied", breach.path, breach.message, *values, origin=origin)
    if breach.refuses:
        return error
    if breach.rule.action == "deny" and breach.doubt:
        message = f"{breach.message} The policy may reject this: {breach.doubt}"
        return unknown("policy-unknown", message, breach.path)
    if breach.unlocked or breach.doubt:
        return None
    return as_warning(error, code="policy-warning")


def _condition(breach: Breach) -> Condition | None:
    rule = breach.rule
    return rule.unsupported.when if rule.unsupported and breach.cause != "mode" else rule.when


def _is_plain(breach: Breach, old: Object | None, new: Object) -> bool:
    when = _condition(breach)
    sides = {"object": new, "oldObject": old}
    reads = [read for read in when.reads if read.root in sides] if when else []
    if any(value_at(sides[read.root], read.path) is ABSENT for read in reads):
        return False
    return breach.cause == "unsupported" or any(
        ABSENT not in (edit.old, edit.new)
        or (isinstance(edit.path[-1], int) and not isinstance(edit.old or edit.new, dict))
        for edit in differences(breach.old, breach.new, None, _ANY_SPELLING, breach.path)
    )
