"""The policy file of one check, which applies to every overlay and chart."""

import contextlib
from collections.abc import Iterator, Sequence

from setonce._checking.judge.policy_check import PolicyAdmissionStep
from setonce._checking.results import ObjectReport
from setonce._checking.waivers import Waivers
from setonce._errors import InputError
from setonce._fields.paths import starts_with
from setonce._fields.spelling import did_you_mean
from setonce._kube.objects import Manifest, group_of
from setonce._policy.loading import parse_policy
from setonce._policy.rules import FieldRule, KindName, PolicyRules

_SLIP = 0.8


def freezing_rules(policy: PolicyRules) -> list[FieldRule]:
    return [rule for rule in policy.rules if rule.mode and rule.action == "deny"]


class PolicyInUse:
    def __init__(self, policy: PolicyRules, previous: str | None) -> None:
        self._policy = policy
        self._waivers = Waivers(self._policy.waivers)
        self.versions: tuple[PolicyRules, PolicyRules] | None = None
        """The old and the new policy, if the file has changed."""
        if previous is not None and previous != self._policy.text:
            # A file that did not load enforced nothing, and fixing it must not fail the check.
            with contextlib.suppress(InputError):
                self.versions = parse_policy(previous, policy.file), self._policy

    def policing(self, held: Sequence[Manifest], minor: int, namespace: str) -> PolicyAdmissionStep:
        return PolicyAdmissionStep(self._policy, self._waivers, held, minor, namespace)

    def notes(self, results: Sequence[ObjectReport]) -> Iterator[str]:
        if self.versions:
            old, new = self.versions
            yield from self._only_in(new, old, "restricts")
            yield from self._only_in(old, new, "lifts the restriction on")
        yield from self._misnamed_kinds(results)
        yield from self._waivers.notes(results)

    def _only_in(self, policy: PolicyRules, other: PolicyRules, verb: str) -> Iterator[str]:
        others = freezing_rules(other)
        for rule in freezing_rules(policy):
            if not any(o.kind == rule.kind and starts_with(rule.path, o.path) for o in others):
                yield f"{policy.file}: this change {verb} {rule.field} of {rule.kind}"

    def _misnamed_kinds(self, results: Sequence[ObjectReport]) -> Iterator[str]:
        """Yield a note for each kind in the policy that looks like a typo.

        A kind without objects is no error here, so a typo would silently allow every change.
        """
        seen = {KindName(group_of(result.api_version), result.kind) for result in results}
        unnamed = sorted(seen - self._policy.kinds.keys())
        for name in sorted(self._policy.kinds.keys() - seen):
            for meant in [other for other in unnamed if _is_a_slip(name, other)][:1]:
                yield f"{self._policy.file}: no object is a {name}; did you mean {meant}?"


def _is_a_slip(written: KindName, meant: KindName) -> bool:
    same_group = written.group in ("", meant.group) or did_you_mean(
        written.group, [meant.group], _SLIP
    )
    return bool(same_group and did_you_mean(written.kind, [meant.kind], _SLIP))
