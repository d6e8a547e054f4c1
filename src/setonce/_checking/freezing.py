"""Report fields that a changed CRD, admission policy or policy file restricts or releases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from setonce._analysis.guards import Guard
from setonce._analysis.upgrades import ResourceGuard, guards_in, resource_name, uncovered
from setonce._apiserver.catalog import Catalog
from setonce._checking.judge.model import ClusterModel
from setonce._checking.policy_file import freezing_rules
from setonce._deployers import argocd, flux
from setonce._fields.paths import FieldPath, format_path, starts_with
from setonce._findings import Finding, remark
from setonce._kube.kinds import CRD_KIND
from setonce._kube.objects import Manifest
from setonce._policy.rules import PolicyRules


class Freezes:
    """Compares the rules that limit field changes in the old and the new revision.

    `changed` has the old and new manifest of each changed CRD, admission policy and binding.
    `policies` has the old and the new policy file, if that file changed.
    """

    def __init__(
        self,
        changed: Sequence[tuple[Manifest | None, Manifest | None]],
        before: Sequence[Manifest],
        after: Sequence[Manifest],
        cluster: ClusterModel,
        policies: tuple[PolicyRules, PolicyRules] | None,
    ) -> None:
        self._cluster = cluster
        self._changed = {(side.kind, side.name) for pair in changed for side in pair if side}
        only_crds = all(kind == CRD_KIND for kind, _ in self._changed)
        crd_names = {name for _, name in self._changed} if only_crds else None
        self._was = guards_in(before, crd_names)
        self._now = guards_in(after, crd_names)
        self._on_holders: defaultdict[tuple[str, str], dict[Finding, None]] = defaultdict(dict)
        for side, policy in zip((self._was, self._now), policies or (), strict=False):
            side.extend(_guards_of_policy(policy, cluster.after.catalog))
        for guard in uncovered(self._now, self._was):
            self._say(
                guard, "field-frozen", "restricts", "a rule now limits how the field can change"
            )
        for guard in uncovered(self._was, self._now):
            path = guard.guard.path
            left = [each.guard.path for each in self._now if each.resource == guard.resource]
            rest = [below for below in left if len(below) > len(path) and starts_with(below, path)]
            but = f", except {_listed(rest)}" if rest else ""
            self._say(
                guard,
                "field-freed",
                "lifts the restriction on",
                f"the field can now be updated in place{but}",
            )

    def _say(self, guard: ResourceGuard, code: str, verb: str, consequence: str) -> None:
        message = (
            f"this change {verb} {format_path(guard.guard.path)} of {guard.resource}: {consequence}"
        )
        for holder in [holder for holder in guard.holders if holder in self._changed][:1]:
            self._on_holders[holder][remark(code, "warning", message)] = None

    def remarks(self, old: Manifest | None, new: Manifest | None) -> list[Finding]:
        shown = new or old
        assert shown is not None
        if found := self._on_holders.get((shown.kind, shown.name)):
            return sorted(found, key=lambda finding: finding.message)
        if new and (flux.asks_for_force(new.content) or argocd.asks_for_force(new.content)):
            return self._on_force(new)
        return []

    def _on_force(self, new: Manifest) -> list[Finding]:
        kind = self._cluster.kind_of(new)
        if kind is None:
            return []
        resource = resource_name(kind.plural, new.group)
        was, now = (
            [guard for guard in side if guard.resource == resource and _triggers_force(guard)]
            for side in (self._was, self._now)
        )
        idle = [each.guard.path for each in uncovered(was, now)]
        if not idle:
            return []
        message = f"a change to {_listed(idle)} no longer makes force recreate this object"
        if not now and not self._cluster.is_built_in(new):
            message += ", and no immutable field is left to trigger its force annotation"
        return [remark("idle-force", "warning", message)]


def _guards_of_policy(policy: PolicyRules, catalog: Catalog) -> Iterator[ResourceGuard]:
    for rule in freezing_rules(policy):
        for api_version in catalog.served_versions(*rule.kind)[:1]:
            name = resource_name(catalog.kind(api_version, rule.kind.kind).plural, rule.kind.group)
            yield ResourceGuard(name, Guard(rule.path), answers_invalid=rule.recreate == "allow")


def _triggers_force(guard: ResourceGuard) -> bool:
    return guard.answers_invalid or flux.reads_as_immutable(guard.message)


def _listed(paths: Iterable[FieldPath]) -> str:
    return ", ".join(sorted(set(map(format_path, paths))))
