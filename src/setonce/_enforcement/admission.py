"""Group the checks of fields into ValidatingAdmissionPolicies, each with its bindings.

The fields of a kind share one admission policy if they can. Removing a field then needs only a new
apply. It also lets a 403 come before a 422, whereas separate policies run in no fixed order.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from setonce._cel.syntax.literals import string_literal
from setonce._enforcement.expressions.logic import choice
from setonce._enforcement.targets import FieldCheck, Refusal
from setonce._fields.values import Object
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, POLICY_KIND
from setonce._policy.file_format import PolicyAction
from setonce._policy.marks import CREATED_BY
from setonce._policy.rules import KindName, PolicyRules
from setonce._policy.subresources import subresources_writing

_API_VERSION = f"{ADMISSION_GROUP}/v1"
SINCE = 30
_LONGEST_NAME = 253


class _Audience(NamedTuple):
    """The settings that checks must have in common to share an admission policy."""

    kind: KindName
    versions: tuple[str, ...]
    exact: bool
    action: PolicyAction
    on_scale: bool
    parameters: tuple[str, str] | None
    namespaces: tuple[str, ...]
    """The namespaces to search for parameters, besides the namespace of the request."""


def admission_objects(
    policy: PolicyRules, fields: Iterable[Mapping[str, list[FieldCheck]]]
) -> list[Object]:
    """Return the policies and bindings. `fields` holds each field's checks by apiVersion."""
    grouped: defaultdict[_Audience, list[FieldCheck]] = defaultdict(list)
    for by_version in fields:
        for audience, check in _audiences(by_version):
            grouped[audience].append(check)
    objects = []
    for audience, checks in grouped.items():
        labels = {
            CREATED_BY: "setonce",
            "app.kubernetes.io/part-of": policy.name,
        }
        name = _name(policy, audience)
        bindings = [
            (BINDING_KIND, _binding_name(name, at), _binding_spec(name, audience, at))
            for at in _namespaces(policy, audience, checks)
        ]
        for kind, called, spec in (
            (POLICY_KIND, name, _policy_spec(policy, audience, checks)),
            *bindings,
        ):
            metadata = {"name": called, "labels": labels}
            objects.append(
                {"apiVersion": _API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
            )
    return objects


def _audiences(
    by_version: Mapping[str, list[FieldCheck]],
) -> Iterator[tuple[_Audience, FieldCheck]]:
    """Pair each check with its audience.

    Versions whose schemas differ get separate expressions, and must not run each other's.
    """
    variants: list[tuple[list[FieldCheck], list[str]]] = []
    for api_version, checks in by_version.items():
        known = next((versions for code, versions in variants if code == checks), None)
        if known is None:
            variants.append((checks, known := []))
        known.append(api_version.rpartition("/")[2])
    for checks, versions in variants:
        for check in checks:
            rule, exact = check.rule, len(variants) > 1
            parts = tuple(versions), exact, rule.action, check.on_scale, check.parameters
            related = rule.unsupported.related if check.parameters and rule.unsupported else None
            yield _Audience(rule.kind, *parts, related.namespaces if related else ()), check


def _namespaces(policy: PolicyRules, audience: _Audience, checks: list[FieldCheck]) -> list[str]:
    """Return the namespace of each binding. An empty one means the namespace of the request."""
    is_namespaced = any(kind.namespaced for kind in policy.served[audience.kind].values())
    related = [c.rule.unsupported.related for c in checks if c.parameters and c.rule.unsupported]
    # The API server fails a request if the binding has no namespace to search.
    has_own = is_namespaced or not any(each and each.namespace_path for each in related)
    return [*[""] * has_own, *audience.namespaces]


def _binding_name(policy_name: str, namespace: str) -> str:
    return _shortened(f"{namespace}.{policy_name}".removeprefix("."))


def _name(policy: PolicyRules, audience: _Audience) -> str:
    served = policy.served[audience.kind]
    parts = [policy.name]
    if audience.exact or len(audience.versions) < len(served):
        parts += [*audience.versions, *(["only"] if audience.exact else [])]
    parts += ["warn"] if audience.action == "warn" else []
    parts += ["scale"] if audience.on_scale else []
    prefix = "-".join(parts)
    if audience.parameters:
        group = audience.parameters[0].rpartition("/")[0]
        by = KindName("" if group == audience.kind.group else group, audience.parameters[1])
        prefix += f"-by-{str(by).lower()}"
    if audience.namespaces:
        prefix += f"-{zlib.crc32(' '.join(audience.namespaces).encode()):08x}"
    return _shortened(
        f"{prefix}.{_plural(policy, audience)}.{audience.kind.group}".removesuffix(".")
    )


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9].rstrip('.-')}-{zlib.crc32(name.encode()):08x}"


def _plural(policy: PolicyRules, audience: _Audience) -> str:
    return next(iter(policy.served[audience.kind].values())).plural


def _policy_spec(policy: PolicyRules, audience: _Audience, checks: list[FieldCheck]) -> Object:
    lenient = audience.action == "warn" or all(check.fails_open for check in checks)
    spec: Object = {"failurePolicy": "Ignore" if lenient else "Fail"}
    if audience.parameters:
        spec["paramKind"] = dict(zip(("apiVersion", "kind"), audience.parameters, strict=True))
    resource_rule = {
        "apiGroups": [audience.kind.group],
        "apiVersions": list(audience.versions),
        "operations": ["CREATE", "UPDATE"] if any(c.on_create for c in checks) else ["UPDATE"],
        "resources": _resources(policy, audience, checks),
        "scope": "*",
    }
    # Server-side apply treats this map as one value. If its defaults were left out, every apply
    # would be a change.
    spec["matchConstraints"] = {
        "matchPolicy": "Exact" if audience.exact else "Equivalent",
        "namespaceSelector": {},
        "objectSelector": {},
        "resourceRules": [resource_rule],
    }
    spec["variables"] = [
        {"name": name, "expression": str(expression)}
        for check in checks
        for name, expression in check.variables.items()
    ]
    validations = [validation for check in checks for validation in check.validations]
    spec["validations"] = [
        _validation(*each) for each in sorted(validations, key=lambda each: not each[1].forbidden)
    ]
    records = [_record(check) for check in checks if check.record]
    return spec | ({"auditAnnotations": records} if records else {})


def _resources(policy: PolicyRules, audience: _Audience, checks: list[FieldCheck]) -> list[str]:
    plural, paths = _plural(policy, audience), [check.rule.path for check in checks]
    if audience.on_scale:
        return [f"{plural}/scale"]
    kinds = policy.served[audience.kind].values()
    names = {name for kind in kinds for name in subresources_writing(paths, audience.kind, kind)}
    return [plural, *(f"{plural}/{name}" for name in sorted(names))]


def _validation(expression: str, refusal: Refusal) -> Object:
    content = {"expression": str(expression), "message": refusal.message}
    if refusal.message_expression:
        content["messageExpression"] = refusal.message_expression
    return content | {"reason": "Forbidden" if refusal.forbidden else "Invalid"}


def _record(check: FieldCheck) -> Object:
    assert check.record
    assert check.rule.unlock
    said = string_literal(f"{check.rule.field} changed under the unlock {check.rule.unlock.name}")
    return {"key": list(check.variables)[-1], "valueExpression": choice(check.record, said, "''")}


def _binding_spec(name: str, audience: _Audience, namespace: str) -> Object:
    actions = ["Warn", "Audit"] if audience.action == "warn" else ["Deny"]
    spec: Object = {"policyName": name, "validationActions": actions}
    if audience.parameters:
        spec["paramRef"] = {"selector": {}, "parameterNotFoundAction": "Allow"}
        spec["paramRef"] |= {"namespace": namespace} if namespace else {}
    return spec
