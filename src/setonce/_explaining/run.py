"""Collect a kind's immutable fields from the policy, its CRD and the API server's own rules."""

from collections.abc import Iterator, Sequence

from setonce._apiserver.builtin.registry import frozen_fields
from setonce._apiserver.builtin.served import served_kinds
from setonce._apiserver.catalog import Catalog
from setonce._explaining.crd_rules import (
    crd_restrictions,
    described_restrictions,
    generated_restrictions,
)
from setonce._explaining.results import Explanation, Restriction
from setonce._explaining.targets import ExplainedTarget, KnownKind, find_field, find_target
from setonce._fields.paths import EACH, FieldPath, starts_with, value_at
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._policy import wording
from setonce._policy.binding import bind, misspelt_kinds
from setonce._policy.rules import FieldRule, KindName, PolicyRules


class Explainer:
    def __init__(
        self, manifests: Sequence[Manifest], policy: PolicyRules | None, minor: int
    ) -> None:
        self._minor, self._manifests = minor, manifests
        self._catalog = Catalog(minor, manifests)
        bound = policy and bind(policy, self._catalog, partial=True)
        self._rules = bound.kinds if bound else {}
        self._misspelt = dict(misspelt_kinds(bound, self._catalog)) if bound else {}
        known = [
            *map(KnownKind, self._rules),
            *_built_in_kinds(minor),
            *(_custom_kind(crd) for crd in manifests if is_crd(crd)),
        ]
        self._known = list({kind.name: kind for kind in known}.values())

    def explain(self, text: str) -> Explanation:
        target = find_target(text, self._known)
        name = target.kind.name
        if name in self._misspelt:
            raise self._misspelt[name]
        schemas = [
            self._catalog.kind(api_version, name.kind).schema
            for api_version in self._catalog.served_versions(*name)
            if target.version in (None, api_version.rpartition("/")[2])
        ]
        path = find_field(target, schemas)
        found = [each for each in self._restrictions(target) if _touches(each.path, path)]
        notes = () if schemas else (f"{name} may have rules of its own; pass its CRD with --crds",)
        return Explanation(
            kind=name,
            path=path,
            restrictions=tuple(sorted(found, key=lambda each: _in_reading_order(each.path))),
            notes=notes,
        )

    def _restrictions(self, target: ExplainedTarget) -> Iterator[Restriction]:
        name = target.kind.name
        rules = self._rules.get(name, ())
        enforced = [*map(_of_policy, rules)]
        if definition := self._catalog.definition(*name):
            enforced += crd_restrictions(definition, target.version, with_promises=not rules)
        yield from enforced
        if definition:
            by_policy = [each.path for each in enforced if each.source.startswith("policy")]
            for each in generated_restrictions(definition, target.version):
                # The rule's fieldPath can stop short of its field, since it cannot enter a list.
                if not any(starts_with(path, each.path) for path in by_policy):
                    yield each
            for each in described_restrictions(definition, target.version, self._manifests):
                if not any(starts_with(each.path, path) for path in by_policy):
                    yield each
            return
        for frozen in frozen_fields(*name, self._minor):
            text = " ".join(filter(None, ["This field cannot change", frozen.condition]))
            yield Restriction(
                path=frozen.path, text=f"{text}.", source=f"Kubernetes 1.{self._minor}"
            )


def _of_policy(rule: FieldRule) -> Restriction:
    # If the rule has an unlock, `promise` already mentions it.
    is_final = rule.mode and rule.action == "deny" and not rule.unlock
    way_out = f" {wording.way_out(rule)}." if is_final else ""
    return Restriction(path=rule.path, text=wording.promise(rule) + way_out, source="policy")


def _built_in_kinds(minor: int) -> Iterator[KnownKind]:
    for served in served_kinds(minor):
        aliases = (served.plural, *served.short_names)
        yield KnownKind(KindName(served.group, served.kind), aliases, tuple(served.versions))


def _custom_kind(crd: Manifest) -> KnownKind:
    """Read a CRD's names leniently, so that a broken CRD only fails questions about its kind."""

    def listed(*path: str) -> list[object]:
        value = value_at(crd.content, ("spec", *path), None)
        return value if isinstance(value, list) else [value] if value else []

    aliases = [
        name for key in ("plural", "singular", "shortNames") for name in listed("names", key)
    ]
    versions = [value_at(v, ("name",)) for v in listed("versions") if value_at(v, ("served",))]
    return KnownKind(KindName(*defined_kind(crd)), (*map(str, aliases),), (*map(str, versions),))


def _touches(left: FieldPath, right: FieldPath) -> bool:
    """Return whether one path is inside the other. `[*]` in either matches any key."""
    return all(a == b or EACH in (a, b) for a, b in zip(left, right, strict=False))


def _in_reading_order(path: FieldPath) -> list[str]:
    return [str(step) for step in path]
