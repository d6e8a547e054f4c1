"""The format of version 1 of the policy file. The JSON Schema is generated from these types."""

import datetime
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from setonce._policy.check_format import CheckEntry

Mode: TypeAlias = Literal["immutable", "set-once", "append-only", "fixed-keys", "grow-only"]
Engine: TypeAlias = Literal["auto", "crd", "crd-only", "admission-policy", "webhook"]
PolicyAction: TypeAlias = Literal["deny", "warn"]
Recreate: TypeAlias = Literal["allow", "never"]
Opens: TypeAlias = Literal["for-old-value", "while-set"]
Compare: TypeAlias = Literal[
    "exact", "quantity", "case-insensitive", "unordered", "zero-is-absent", "duration", "time"
]
AuditCheck: TypeAlias = Literal[
    "bypass",
    "wedge",
    "unenforced",
    "respelling",
    "uninstallable",
    "number-range",
    "upgrade-refused",
    "upgrade-wedge",
    "upgrade-prunes",
    "upgrade-tightens",
    "any",
]

DEFAULT_NAME = "setonce"
_Text: TypeAlias = Annotated[str, Meta(min_length=1)]
_Why: TypeAlias = Annotated[str, Meta(max_length=4000)]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    pass


class UnlockEntry(_Entry):
    """An annotation or a field that a user sets to allow a change."""

    annotation: Annotated[_Text, Meta(description="The annotation to set.")] | None = None
    field: Annotated[_Text, Meta(description="The field to set.")] | None = None
    opens: Annotated[
        Opens, Meta(description="With for-old-value, it must hold the value being replaced.")
    ] = "for-old-value"
    verb: Annotated[_Text, Meta(description="An RBAC verb that the user also needs.")] | None = None


class RelatedEntry(_Entry):
    """Another object, whose name is in a field of this one."""

    kind: Annotated[_Text, Meta(description="Kind.group")]
    name: Annotated[_Text, Meta(description="The field that holds its name.")]
    namespace: (
        Annotated[
            _Text,
            Meta(description="The field that holds its namespace. Default: the same namespace."),
        ]
        | None
    ) = None
    namespaces: Annotated[
        list[_Text], Meta(description="The other namespaces that an admission policy looks in.")
    ] = []


class UnsupportedEntry(_Entry):
    """While `when` is true, setting the field is rejected, even on create."""

    when: Annotated[_Text, Meta(description="A CEL condition on object and related.")]
    related: RelatedEntry | None = None
    why: _Why | None = None


class FieldEntry(_Entry):
    """The rule for one field. It needs a mode, `unsupported`, or both."""

    mode: Mode | None = None
    when: Annotated[_Text, Meta(description="A CEL condition on object and oldObject.")] | None = (
        None
    )
    unlock: Annotated[_Text, Meta(description="The name of an entry in unlocks.")] | None = None
    action: Annotated[PolicyAction, Meta(description="warn allows the change, with a warning.")] = (
        "deny"
    )
    recreate: Annotated[
        Recreate, Meta(description="allow returns 422. never returns 403, so nothing is deleted.")
    ] = "allow"
    engine: Engine | None = None
    unsupported: UnsupportedEntry | None = None
    compare: Annotated[
        list[Compare], Meta(description="Which ways to write a value count as equal.")
    ] = []
    why: Annotated[_Why, Meta(description="A reason to show in every message.")] | None = None
    sensitive: Annotated[bool, Meta(description="Never show the field's values.")] = False


class WaiverEntry(_Entry):
    """A finding of `check` that is known to be harmless."""

    kind: Annotated[_Text, Meta(description="Kind.group")]
    name: _Text
    reason: _Text
    field: (
        Annotated[_Text, Meta(description="The field to waive. Default: the whole object.")] | None
    ) = None
    namespace: _Text | None = None
    expires: Annotated[datetime.date, Meta(description="The last day it applies.")] | None = None


class AuditWaiverEntry(_Entry):
    """A finding of `audit` that is accepted for now."""

    crd: Annotated[_Text, Meta(description="The CRD's name, such as widgets.example.com.")]
    check: AuditCheck
    reason: _Text
    field: (
        Annotated[
            _Text, Meta(description="The field to waive, with all fields below it. Default: any.")
        ]
        | None
    ) = None
    expires: Annotated[datetime.date, Meta(description="The last day it applies.")] | None = None


class AuditEntry(_Entry):
    """Settings for setonce audit."""

    waivers: list[AuditWaiverEntry] | None = None


class PolicyFile(_Entry):
    """A policy says which fields of which Kubernetes kinds may not change."""

    version: Literal[1]
    name: Annotated[_Text, Meta(description="Prefix of the generated objects' names.")] = (
        DEFAULT_NAME
    )
    engine: Annotated[Engine, Meta(description="The default engine for all fields.")] = "auto"
    unlocks: dict[str, UnlockEntry] | None = None
    kinds: (
        Annotated[
            dict[str, dict[str, Mode | FieldEntry] | None],
            Meta(description="The rules, by Kind.group and then by field path."),
        ]
        | None
    ) = None
    waivers: list[WaiverEntry] | None = None
    check: CheckEntry | None = None
    audit: AuditEntry | None = None


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    encoded = msgspec.json.encode(schema | msgspec.json.schema(PolicyFile))
    return f"{msgspec.json.format(encoded).decode()}\n"
