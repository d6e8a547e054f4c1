"""Compare the guards of two revisions, to find the fields that become immutable or mutable."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from setonce._analysis.guards import Guard, guards_by, guards_of
from setonce._analysis.rules import PlacedRule
from setonce._apiserver.admission.declarations import BindingSpec, PolicySpec, read_spec
from setonce._apiserver.custom.definitions import Definition
from setonce._errors import InputError
from setonce._fields.paths import starts_with
from setonce._fields.values import canonical
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, POLICY_KIND, is_crd
from setonce._kube.objects import Manifest

_VARIABLE = re.compile(r"\bvariables\.(\w+)")
_LONGEST_EXPRESSION = 100_000


class ResourceGuard(msgspec.Struct, frozen=True):
    """A guard on a resource, such as `widgets.example.com`."""

    resource: str
    guard: Guard
    holders: tuple[tuple[str, str], ...] = ()
    """The kinds and names of the objects that make up the guard."""
    answers_invalid: bool = True
    """Whether the API server's rejection has the reason Invalid."""
    message: str = ""
    """The message with which an admission policy rejects the change."""


def resource_name(plural: str, group: str) -> str:
    return f"{plural}.{group}".removesuffix(".")


def guards_in(manifests: Iterable[Manifest], crd_names: set[str] | None) -> list[ResourceGuard]:
    """List the guards in the CRDs and admission policies. `crd_names` limits the CRDs to read.

    If two manifests define the same object, the later one is used.
    """
    latest = {(m.kind, m.name): m for m in manifests if is_crd(m) or m.group == ADMISSION_GROUP}
    found: list[ResourceGuard] = []
    for (kind, name), manifest in latest.items():
        # An invalid object guards nothing. Its own verdict reports the error.
        with contextlib.suppress(InputError):
            if is_crd(manifest) and (crd_names is None or name in crd_names):
                found += _of_crd(manifest)
            elif kind == BINDING_KIND:
                found += _of_binding(manifest, latest)
    return [each for each in found if _holds_a_field(each.guard)]


def uncovered(these: Iterable[ResourceGuard], by: Sequence[ResourceGuard]) -> list[ResourceGuard]:
    """List the guards in `these` that reject a change which no guard in `by` can reject."""
    return [
        each
        for each in these
        if not _is_covered(each.guard, [o.guard for o in by if o.resource == each.resource])
    ]


def _is_covered(guard: Guard, others: list[Guard]) -> bool:
    above = [other for other in others if starts_with(guard.path, other.path)]
    if not guard.limits_value:
        return any(other.limits_value or len(other.path) == len(guard.path) for other in above)
    # A guard with no rules comes from a policy file, and we do not know which changes it allows.
    limits = [other for other in above if other.limits_value]
    return bool(limits) and all(
        any(not other.rules or change in other.refuses | other.condition for other in limits)
        for change in guard.refuses & {"grow", "shrink"}
    )


def _holds_a_field(guard: Guard) -> bool:
    """Leave out ratchets, which allow any valid value, and the annotation that unlocks a field."""
    is_field = bool(guard.path) and guard.path[:2] != ("metadata", "annotations")
    return is_field and (guard.limits_value or guard.basis == "presence")


def _of_crd(crd: Manifest) -> Iterator[ResourceGuard]:
    if b"oldSelf" not in canonical(crd.content):
        return
    for version in Definition(crd).versions.values():
        for guard in guards_of(version.schema) if version.served else ():
            if version.schema.at(guard.path):
                yield ResourceGuard(crd.name, guard, ((crd.kind, crd.name),))


def _of_binding(
    binding: Manifest, latest: Mapping[tuple[str, str], Manifest]
) -> Iterator[ResourceGuard]:
    bound = read_spec(binding, BindingSpec)
    holders = (POLICY_KIND, bound.policy_name), (BINDING_KIND, binding.name)
    if "Deny" not in bound.validation_actions or holders[0] not in latest:
        return
    policy = read_spec(latest[holders[0]], PolicySpec)
    resources = [
        resource_name(plural, group)
        for rule in policy.match_constraints.resource_rules
        if {"UPDATE", "*"}.intersection(rule.operations)
        for group in rule.api_groups
        for plural in rule.resources
        if "/" not in plural
    ]
    variables: dict[str, str] = {}
    for variable in policy.variables:
        variables[variable.name] = _inlined(variable.expression, variables)
    for index, check in enumerate(policy.validations):
        rule = PlacedRule((), index, {"rule": _inlined(check.expression, variables)})
        for guard in guards_by(rule):
            for name in resources:
                yield ResourceGuard(name, guard, holders, check.reason == "Invalid", check.message)


def _inlined(source: str, variables: Mapping[str, str]) -> str:
    """Replace each variable with its expression, unless the text would be too long to parse."""
    added = sum(len(variables.get(name, "")) for name in _VARIABLE.findall(source))
    if added > _LONGEST_EXPRESSION:
        return source
    # The line break ends a comment that the variable's expression may end with.
    return _VARIABLE.sub(lambda use: f"({variables.get(use[1], use[0])}\n)", source)
