"""One version of a built-in kind, as the API server handles it."""

import functools
from collections.abc import Iterable, Iterator

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import rejects
from setonce._apiserver.apply.strategic import strategic_merge
from setonce._apiserver.builtin.decoding import Decoder, Overflow
from setonce._apiserver.builtin.registry import rules_of, validation_of
from setonce._apiserver.builtin.rules import Applied, Dropped, ObjectLookup, Update
from setonce._apiserver.builtin.schemas import ReleaseSchemas, shipped
from setonce._apiserver.builtin.validation.walk import Validator
from setonce._apiserver.kinds import Kind, with_status_apart
from setonce._fields.paths import starts_with, value_at, with_value
from setonce._fields.values import ABSENT, Object, may_exceed_32_bits
from setonce._findings import Finding, Violation
from setonce._kube.objects import group_of


@functools.cache
def _readers(
    api_version: str, kind: str, minor: int, schemas: ReleaseSchemas, in_use: frozenset[str]
) -> tuple[Decoder, Validator | None]:
    """Build a kind's decoder and validator. All servers share them, and so share their caches."""
    group, definition = group_of(api_version), schemas.resources[api_version, kind].definition
    decoder = Decoder(minor, rules_of(group, kind), schemas.definitions, in_use)
    tables = validation_of(group, kind)
    return decoder, Validator(decoder, tables, definition) if tables and kind in tables else None


class BuiltInKind(Kind):
    def __init__(
        self,
        api_version: str,
        kind: str,
        minor: int,
        cluster: ObjectLookup,
        schemas: ReleaseSchemas | None = None,
    ) -> None:
        schemas = schemas or shipped(minor)
        resource = schemas.resources[api_version, kind]
        self._readers = functools.partial(_readers, api_version, kind, minor, schemas)
        self._decoder, self._validator = self._readers(frozenset())
        self.schema = self._decoder.struct(resource.definition).schema
        self.namespaced = resource.namespaced
        self.plural = resource.plural
        self._api_version = api_version
        self._resource = resource
        self._rules = self._decoder.rules
        self._minor = minor
        self._cluster = cluster
        differs = minor <= (self._rules.empty_differs_until or minor)
        self._empty_differs = self._rules.empty_differs if differs else ()
        self._frozen = [rule for rule in self._rules.frozen if rule.holds_in(minor)]

    def _update(self, new: Object, old: Object | None) -> Update:
        return Update(new, old or {}, self._minor, self.schema, self._cluster)

    def load(self, stored: Object) -> Object:
        if stored["apiVersion"] == self._api_version:
            return stored
        # No immutable field has been renamed between versions, so the shared fields are enough.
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
        patched = strategic_merge(previous, manifest, live, self.schema)
        return patched and self._cut_down(patched)

    def decode(self, body: Object) -> tuple[Object, list[Finding]]:
        obj, findings = self._decoder.decode(body, self._resource.definition)
        findings += self._rules.unknown_fields(body) if self._rules.unknown_fields else ()
        decoded: Object = {"metadata": {}}
        for name in self._empty_differs:
            if body.get(name) == {}:
                decoded[name] = {}
        return decoded | obj, findings

    def decode_applied(self, merged: Object) -> tuple[Object, list[Finding]]:
        obj, findings = self.decode(merged)
        return self.decode(self._cut_down(merged)) if rejects(findings) else (obj, findings)

    def _cut_down(self, merged: Object) -> Object:
        """Keep the low 32 bits of each int32, as a merge or a patch does since it bypasses JSON."""
        for finding in self.decode(merged)[1] if may_exceed_32_bits(merged) else ():
            if isinstance(finding, Overflow):
                number = (value_at(merged, finding.path) + 2**31) % 2**32 - 2**31
                merged = with_value(merged, finding.path, number)
        return merged

    def given_stored(self, stored: Object) -> "BuiltInKind":
        import copy

        findings = self.decode({**stored, "apiVersion": self._api_version})[1]
        kind = copy.copy(self)
        in_use = frozenset(each.gate for each in findings if isinstance(each, Dropped))
        kind._decoder, kind._validator = self._readers(in_use)
        return kind

    def prepare(self, new: Object, old: Object | None, subresource: str = "") -> Object:
        if self._resource.has_status:
            new = with_status_apart(new, old, subresource)
        return self._rules.prepare(self._update(new, old)) if self._rules.prepare else new

    def validate(self, new: Object, old: Object | None, subresource: str = "") -> list[Finding]:
        update = self._update(new, old)
        frozen = self._frozen if old else ()
        findings = list({f.path: f for rule in frozen for f in rule.findings(update)}.values())
        checked = [finding for check in self._rules.checks for finding in check(update)]
        if subresource != "status" and (invalid := self.invalid_values(new, old)):
            said = {finding.path for finding in checked}
            checked += (f for f in invalid if f.path not in said)
        if checked:
            # A field that cannot change at all needs no second error about its new value.
            changed = [finding.path for finding in findings if isinstance(finding, Violation)]
            findings += (f for f in checked if not any(starts_with(f.path, p) for p in changed))
        return [*metadata.validate(new["metadata"], old and old["metadata"]), *findings]

    def invalid_values(self, new: Object, old: Object | None) -> list[Finding]:
        """Run the tables in `validation` over a decoded object."""
        return self._validator.findings(new, old) if self._validator else []

    def as_written(self, finding: Finding, manifest: Object) -> Finding:
        alias = finding.path[1:] and self._rules.written_as.get(str(finding.path[0]))
        path = (alias, *finding.path[1:]) if alias and finding.code != "immutable" else None
        is_moved = path is not None and value_at(manifest, path) is not ABSENT
        return msgspec.structs.replace(finding, path=path) if is_moved else finding

    def admit(self, new: Object, old: Object | None) -> Iterable[Finding]:
        return self._rules.admission(self._update(new, old)) if self._rules.admission else ()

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
