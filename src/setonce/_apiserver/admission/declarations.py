"""The types of admission policies and bindings, with the API server's defaults."""

from typing import Literal, TypeVar

import msgspec

from setonce._fields.paths import format_path, parse_path
from setonce._fields.values import Json
from setonce._kube.objects import Manifest


class _Declared(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Requirement(_Declared, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()


class Selector(_Declared, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class ResourceRule(_Declared, frozen=True):
    operations: tuple[Literal["*", "CREATE", "UPDATE", "DELETE", "CONNECT"], ...]
    api_groups: tuple[str, ...]
    api_versions: tuple[str, ...]
    resources: tuple[str, ...]
    resource_names: tuple[str, ...] = ()
    scope: Literal["*", "Namespaced", "Cluster"] = "*"


class MatchResources(_Declared, frozen=True):
    resource_rules: tuple[ResourceRule, ...] = ()
    exclude_resource_rules: tuple[ResourceRule, ...] = ()
    match_policy: Literal["Equivalent", "Exact"] = "Equivalent"
    namespace_selector: Selector = msgspec.field(default_factory=Selector)
    object_selector: Selector = msgspec.field(default_factory=Selector)


class NamedExpression(_Declared, frozen=True):
    name: str
    expression: str


class Validation(_Declared, frozen=True):
    expression: str
    message: str = ""
    message_expression: str = ""
    reason: Literal["Invalid", "Forbidden", "RequestEntityTooLarge"] = "Invalid"


class AuditAnnotation(_Declared, frozen=True):
    key: str
    value_expression: str


class ParamKind(_Declared, frozen=True):
    api_version: str
    kind: str


class PolicySpec(_Declared, frozen=True):
    match_constraints: MatchResources
    param_kind: ParamKind | None = None
    match_conditions: tuple[NamedExpression, ...] = ()
    variables: tuple[NamedExpression, ...] = ()
    validations: tuple[Validation, ...] = ()
    audit_annotations: tuple[AuditAnnotation, ...] = ()
    failure_policy: Literal["Fail", "Ignore"] = "Fail"

    def __post_init__(self) -> None:
        if not self.match_constraints.resource_rules:
            raise ValueError("matchConstraints needs resourceRules")


class ParamRef(_Declared, frozen=True):
    name: str = ""
    namespace: str = ""
    selector: Selector | None = None
    parameter_not_found_action: Literal["Allow", "Deny"] = "Deny"

    def __post_init__(self) -> None:
        if bool(self.name) == (self.selector is not None):
            raise ValueError("needs either a name or a selector")


class BindingSpec(_Declared, frozen=True):
    policy_name: str
    validation_actions: tuple[Literal["Deny", "Warn", "Audit"], ...]
    param_ref: ParamRef | None = None
    match_resources: MatchResources = msgspec.field(default_factory=MatchResources)

    def __post_init__(self) -> None:
        if {"Deny", "Warn"} <= set(self.validation_actions):
            raise ValueError("validationActions cannot hold both Deny and Warn")


class PatchExpression(_Declared, frozen=True):
    expression: str


class Mutation(_Declared, frozen=True):
    apply_configuration: PatchExpression | None = None
    json_patch: PatchExpression | None = None

    @property
    def expression(self) -> str:
        patch = self.json_patch or self.apply_configuration
        return patch.expression if patch else ""


class MutatingPolicySpec(PolicySpec, frozen=True):
    mutations: tuple[Mutation, ...] = ()
    reinvocation_policy: Literal["Never", "IfNeeded"] = "Never"


class MutatingBindingSpec(_Declared, frozen=True):
    policy_name: str
    param_ref: ParamRef | None = None
    match_resources: MatchResources = msgspec.field(default_factory=MatchResources)


_Spec = TypeVar("_Spec", bound=_Declared)


def read_spec(manifest: Manifest, shape: type[_Spec]) -> _Spec:
    """Decode a policy's or binding's spec. Raise InputError, with the line, if it is invalid."""
    try:
        return msgspec.convert(_without_nulls(manifest.content.get("spec")), shape)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        # msgspec writes `[...]` for a map's key.
        path = parse_path("spec" + where.removesuffix("`").partition("[...]")[0])
        message = f"{manifest.kind} {manifest.name} is not valid: {format_path(path)}: {problem}"
        raise manifest.error(message, path) from None


def _without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
