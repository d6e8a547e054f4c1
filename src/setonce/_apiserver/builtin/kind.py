"""One version of a built-in kind, as the API server handles it."""

import functools
from collections.abc import Iterator

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.apply.strategic import strategic_merge
from setonce._apiserver.builtin.decoding import Decoder, Overflow
from setonce._apiserver.builtin.registry import rules_of, validation_of
from setonce._apiserver.builtin.rules import Applied, ObjectLookup, Update
from setonce._apiserver.builtin.schemas import resources
from setonce._apiserver.builtin.validation.walk import Validator
from setonce._apiserver.kinds import Kind, with_status_apart
from setonce._fields.paths import starts_with, value_at, with_value
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding, Violation
from setonce._kube.objects import group_of


@functools.cache
def _decoder(api_version: str, kind: str, minor: int) -> Decoder:
    """Shared, so that what it has learnt of the schema serves every server and every check."""
    return Decoder(minor, rules_of(group_of(api_version), kind))


@functools.cache
def _validator(api_version: str, kind: str, minor: int) -> Validator | None:
    tables = validation_of(group_of(api_version), kind)
    definition = resources(minor)[api_version, kind].definition
    return Validator(_decoder(api_version, kind, minor), tables, definition) if tables else None


class BuiltInKind(Kind):
    def __init__(self, api_version: str, kind: str, minor: int, cluster: ObjectLookup) -> None:
        resource = resources(minor)[api_version, kind]
        self._decoder = _decoder(api_version, kind, minor)
        self._validator = _validator(api_version, kind, minor)
        self.schema = self._decoder.struct(resource.definition).schema
        self.namespaced = resource.namespaced
        self.plural = resource.plural
        self._api_version = api_version
        self._resource = resource
        self._rules = self._decoder.rules
        self._minor = minor
        self._cluster = cluster
        self._frozen = [rule for rule in self._rules.frozen if rule.holds_in(minor)]

    def _update(self, new: Object, old: Object | None) -> Update:
        return Update(new, old or {}, self._minor, self.schema, self._cluster)

    def load(self, stored: Object) -> Object:
        if stored["apiVersion"] == self._api_version:
            return stored
        # No frozen field has been renamed between versions, so what both have is enough.
        converted = self.decode({**stored, "apiVersion": self._api_version})[0]
        return converted if metadata.is_export(stored) else self.prepare(converted, None)

    def store(self, obj: Object) -> Object:
        if metadata.is_export(obj):
            obj = self.decode(obj)[0]
        for name in self._rules.empty_differs:
            entries = {key: value or "" for key, value in obj.get(name, {}).items()}
            obj = with_value(obj, (name,), entries or ABSENT)
        return obj

    def client_patched(self, previous: Object, manifest: Object, live: Object) -> Object | None:
        return strategic_merge(previous, manifest, live, self.schema)

    def decode(self, body: Object) -> tuple[Object, list[Finding]]:
        obj, findings = self._decoder.decode(body, self._resource.definition)
        findings += self._rules.unknown_fields(body) if self._rules.unknown_fields else ()
        empty: Object = {name: {} for name in self._rules.empty_differs if body.get(name) == {}}
        return {"metadata": {}, **empty, **obj}, findings

    def decode_applied(self, merged: Object) -> tuple[Object, list[Finding]]:
        obj, findings = self.decode(merged)
        overflows = [finding.path for finding in findings if isinstance(finding, Overflow)]
        for path in overflows:
            merged = with_value(merged, path, (value_at(merged, path) + 2**31) % 2**32 - 2**31)
        return self.decode(merged) if overflows else (obj, findings)

    def prepare(self, new: Object, old: Object | None, subresource: str = "") -> Object:
        if self._resource.has_status:
            new = with_status_apart(new, old, subresource)
        return self._rules.prepare(self._update(new, old)) if self._rules.prepare else new

    def validate(self, new: Object, old: Object | None, subresource: str = "") -> list[Finding]:
        update = self._update(new, old)
        frozen = self._frozen if old else ()
        findings = list({f.path: f for rule in frozen for f in rule.findings(update)}.values())
        changed = [finding.path for finding in findings if isinstance(finding, Violation)]
        checked = [finding for check in self._rules.checks for finding in check(update)]
        if subresource != "status":
            said = {finding.path for finding in checked}
            checked += (f for f in self.invalid_values(new, old) if f.path not in said)
        # A field that cannot change at all needs no second error about its new value.
        findings += (f for f in checked if not any(starts_with(f.path, p) for p in changed))
        return [*metadata.validate(new["metadata"], old and old["metadata"]), *findings]

    def invalid_values(self, new: Object, old: Object | None) -> list[Finding]:
        """What the tables in `validation` find in a decoded object."""
        return self._validator.findings(new, old) if self._validator else []

    def as_written(self, finding: Finding, manifest: Object) -> Finding:
        alias = finding.path[1:] and self._rules.written_as.get(str(finding.path[0]))
        path = (alias, *finding.path[1:]) if alias and finding.code != "immutable" else None
        is_moved = path is not None and value_at(manifest, path) is not ABSENT
        return msgspec.structs.replace(finding, path=path) if is_moved else finding

    def admit(self, new: Object, old: Object | None) -> Iterator[Finding]:
        if self._rules.admission:
            yield from self._rules.admission(self._update(new, old))

    def warnings(
        self,
        previous: Object | None,
        manifest: Object,
        new: Object,
        old: Object | None,
        replacing: bool,
    ) -> Iterator[Finding]:
        applied = Applied(self._update(new, old), manifest, previous or {}, replacing)
        for warn in self._rules.warnings:
            yield from warn(applied)
