"""Which fields the rules of CRDs and admission policies compare with their old values."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from setonce._analysis.references import Mention, field_of, mentions, parsed
from setonce._apiserver.admission.declarations import BindingSpec, PolicySpec, read_spec
from setonce._apiserver.catalog import Catalog
from setonce._apiserver.custom.definitions import Definition
from setonce._checking.policy_file import freezing_rules
from setonce._deployers.flux import reads_as_immutable
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, overlaps, starts_with
from setonce._fields.values import canonical
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, POLICY_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._policy.rules import PolicyRules

_POLICY_SCOPE: dict[str, FieldPath] = {
    "object": ("new",),
    "oldObject": ("old",),
    "variables": ("variables",),
}


class ResourceGuard(msgspec.Struct, frozen=True):
    resource: str
    """As in `widgets.example.com`."""
    path: FieldPath
    cues_force: bool
    """Whether a refusal can make a deployer with force on delete the object."""
    holders: tuple[tuple[str, str], ...]
    """The kinds and names of the objects that make up the guard."""


def resource_name(plural: str, group: str) -> str:
    return f"{plural}.{group}".removesuffix(".")


def guards_in(manifests: Iterable[Manifest], crd_names: set[str] | None) -> list[ResourceGuard]:
    """Of two manifests for one object the later counts. `crd_names` limits the CRDs to read."""
    latest = {(m.kind, m.name): m for m in manifests if is_crd(m) or m.group == ADMISSION_GROUP}
    found: list[ResourceGuard] = []
    for (kind, name), manifest in latest.items():
        # One that no server would take guards nothing; its own verdict says why.
        with contextlib.suppress(InputError):
            if is_crd(manifest) and (crd_names is None or name in crd_names):
                found += _of_crd(manifest)
            elif kind == BINDING_KIND:
                found += _of_binding(manifest, latest)
    return found


def guards_of_policy(policy: PolicyRules, catalog: Catalog) -> Iterator[ResourceGuard]:
    for rule in freezing_rules(policy):
        for api_version in catalog.served_versions(*rule.kind)[:1]:
            plural = catalog.kind(api_version, rule.kind.kind).plural
            yield ResourceGuard(
                resource_name(plural, rule.kind.group), rule.path, rule.recreate == "allow", ()
            )


def _of_crd(crd: Manifest) -> Iterator[ResourceGuard]:
    if b"oldSelf" not in canonical(crd.content):
        return
    for version in Definition(crd).versions.values():
        for at, schema in version.schema.walk() if version.served else ():
            scope: dict[str, FieldPath] = {"self": ("new", *at), "oldSelf": ("old", *at)}
            for rule in schema.rules:
                for path in _compared(mentions(parsed(rule["rule"]), scope)):
                    yield ResourceGuard(crd.name, path, True, ((crd.kind, crd.name),))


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
    variables: dict[str, tuple[FieldPath | None, list[Mention]]] = {}
    for variable in policy.variables:
        is_field = field_of(parsed(variable.expression), _POLICY_SCOPE) is not None
        read = _resolved(variable.expression, variables)
        variables[variable.name] = (read[0].path if is_field and len(read) == 1 else None), read
    for validation in policy.validations:
        cues = validation.reason == "Invalid" or reads_as_immutable(validation.message)
        for path in _compared(_resolved(validation.expression, variables)):
            yield from (ResourceGuard(resource, path, cues, holders) for resource in resources)


def _resolved(
    source: str, variables: Mapping[str, tuple[FieldPath | None, list[Mention]]]
) -> list[Mention]:
    """A variable stands for the field that it is, or else for all that it reads."""
    found: list[Mention] = []
    for mention in mentions(parsed(source), _POLICY_SCOPE):
        if mention.path[0] != "variables":
            found.append(mention)
        elif len(mention.path) > 1 and (name := str(mention.path[1])) in variables:
            field, read = variables[name]
            found += [Mention((*field, *mention.path[2:]), mention.reads_value)] if field else read
    return list(dict.fromkeys(found))


def _compared(read: list[Mention]) -> set[FieldPath]:
    """What is read on both sides, leaving out tests for a parent and an unlock's annotation."""
    old = [m for m in read if m.path[0] == "old" and m.path[1:3] != ("metadata", "annotations")]
    new = [m.path[1:] for m in read if m.path[0] == "new"]
    return {
        m.path[1:]
        for m in old
        if m.path[1:] and any(overlaps(m.path[1:], path) for path in new)
        if not any(_makes_redundant(other, m) for other in old if other.path != m.path)
    }


def _makes_redundant(other: Mention, mention: Mention) -> bool:
    if other.reads_value and other.path[1:] and starts_with(mention.path, other.path):
        return True
    return not mention.reads_value and starts_with(other.path, mention.path)
