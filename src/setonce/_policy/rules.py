"""A loaded policy, with its names resolved, its paths parsed and its line numbers kept."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from setonce._apiserver.kinds import Kind
from setonce._errors import InputError
from setonce._fields.comparison import Equivalence
from setonce._fields.paths import FieldPath, format_path, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import Object
from setonce._findings import Finding, Severity
from setonce._kube.objects import group_of
from setonce._policy.check_format import CheckEntry
from setonce._policy.file_format import Engine, Mode, Opens, PolicyAction, Recreate
from setonce._yaml.documents import Document

if TYPE_CHECKING:
    from setonce._policy.conditions import Condition

DEFAULT_EQUIVALENCE = (
    Equivalence.LIST_TYPES | Equivalence.SCHEMA_QUANTITIES | Equivalence.EMPTY_IS_ABSENT
)
EMPTINESS = Equivalence.EMPTY_IS_ABSENT | Equivalence.ZERO_IS_ABSENT


class KindName(NamedTuple):
    group: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind

    @classmethod
    def parse(cls, text: str) -> KindName:
        kind, _, group = text.partition(".")
        return cls(group, kind)

    @classmethod
    def of(cls, obj: Object) -> KindName:
        return cls(group_of(str(obj.get("apiVersion", ""))), str(obj.get("kind", "")))


class Origin(msgspec.Struct, frozen=True):
    """A position in the policy file."""

    document: Document
    path: FieldPath

    @property
    def file(self) -> str:
        return self.document.file

    @property
    def line(self) -> int:
        return self.document.place(self.path).line

    def error(self, message: str, *keys: str) -> InputError:
        return self.document.error(message, (*self.path, *keys))

    def finding(self, code: str, severity: Severity, message: str, path: FieldPath = ()) -> Finding:
        place = self.document.place(self.path)
        return Finding(
            code=code,
            severity=severity,
            message=message,
            path=path,
            file=place.file,
            line=place.line,
            excerpt=place.excerpt,
        )


class Unlock(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    path: FieldPath
    """The path of the unlock's annotation or field in an object."""
    annotation: str | None
    opens: Opens
    verb: str | None
    origin: Origin


class Related(msgspec.Struct, frozen=True):
    kind: KindName
    name_path: FieldPath
    namespace_path: FieldPath | None = None
    namespaces: tuple[str, ...] = ()
    """The namespaces that an admission policy searches, besides the object's own."""

    @property
    def paths(self) -> list[FieldPath]:
        """The fields that identify the related object."""
        return [self.name_path, *filter(None, [self.namespace_path])]

    def namespace_in(self, obj: Object) -> str:
        """Return the namespace that the reference names, or "" for the object's own."""
        named = value_at(obj, self.namespace_path) if self.namespace_path else ""
        return named if isinstance(named, str) else ""


class Unsupported(msgspec.Struct, frozen=True):
    when: Condition
    related: Related | None
    why: str


class FieldRule(msgspec.Struct, frozen=True, kw_only=True):
    """The rule for one field of one kind. `mode` is None if the field is only `unsupported`."""

    kind: KindName
    path: FieldPath
    mode: Mode | None
    when: Condition | None
    unlock: Unlock | None
    action: PolicyAction
    recreate: Recreate
    engine: Engine
    unsupported: Unsupported | None
    equivalence: Equivalence
    why: str
    sensitive: bool
    origin: Origin

    @property
    def field(self) -> str:
        return format_path(self.path)


class Waiver(msgspec.Struct, frozen=True, kw_only=True):
    kind: KindName
    name: str
    namespace: str | None
    path: FieldPath
    reason: str
    expires: datetime.date | None
    origin: Origin


class AuditWaiver(msgspec.Struct, frozen=True, kw_only=True):
    crd: str
    check: str
    path: FieldPath
    reason: str
    expires: datetime.date | None
    origin: Origin


class PolicyRules(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    file: str
    text: str
    kinds: Mapping[KindName, tuple[FieldRule, ...]]
    unlocks: Mapping[str, Unlock]
    waivers: tuple[Waiver, ...]
    engine: Engine = "auto"
    audit_waivers: tuple[AuditWaiver, ...] = ()
    check: CheckEntry = msgspec.field(default_factory=CheckEntry)
    served: Mapping[KindName, Mapping[str, Kind]] = {}
    """Set by `bind`: each kind that the policy names, including related kinds, by apiVersion. The
    storage version comes first.
    """

    @property
    def rules(self) -> list[FieldRule]:
        return [rule for rules in self.kinds.values() for rule in rules]

    def rules_for(self, obj: Object) -> tuple[FieldRule, ...]:
        return self.kinds.get(KindName.of(obj), ())

    def schema_of(self, obj: Object) -> Schema | None:
        kind = self.served.get(KindName.of(obj), {}).get(obj.get("apiVersion", ""))
        return kind.schema if kind else None
