"""One version of a custom resource, as the API server handles it."""

from collections.abc import Iterator
from functools import cached_property

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import NoAnswerError, rejects, unknown, violation
from setonce._apiserver.apply.merge_patch import three_way_merge
from setonce._apiserver.custom import structure
from setonce._apiserver.custom.correlation import STATUS_RATCHETS_SINCE
from setonce._apiserver.custom.defaulting import with_defaults
from setonce._apiserver.custom.definitions import Definition, Version
from setonce._apiserver.custom.pruning import prune
from setonce._apiserver.custom.rules import RuleSet
from setonce._apiserver.custom.validation import schema_violations
from setonce._apiserver.kinds import Kind, with_status_apart
from setonce._fields import names
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding

RANGES_SINCE = 36
"""From this minor version on, a number must fit its `format`."""
_LONGEST_PREFIX = 58


class CustomKind(Kind):
    def __init__(self, definition: Definition, version: Version, minor: int) -> None:
        self.definition = definition
        self.version = version
        self.schema = version.full_schema
        self.namespaced = definition.namespaced
        self.plural = definition.plural
        self._minor = minor

    @cached_property
    def _rules(self) -> RuleSet:
        return RuleSet(self.version.schema, self._minor)

    def load(self, stored: Object) -> Object:
        stored_as = stored["apiVersion"].rpartition("/")[2]
        if stored_as != self.version.name and self.definition.converts_by_webhook:
            message = f"a conversion webhook turns {stored_as} into {self.version.name}"
            raise NoAnswerError(unknown("conversion-webhook", message, ("apiVersion",)))
        # Defaults are those of the stored version, whichever version is asked for.
        version = self.definition.versions.get(stored_as, self.definition.storage_version)
        obj: Object = with_defaults(prune(stored, version.schema)[0], version.schema)
        return obj if stored_as == self.version.name else self._converted(obj, self.version)

    def store(self, obj: Object) -> Object:
        # A conversion webhook must round-trip an object without loss, so conversion is skipped.
        storage = self.definition.storage_version
        if self.definition.converts_by_webhook or self.version is storage:
            return obj
        return self._converted(obj, storage)

    def _converted(self, obj: Object, version: Version) -> Object:
        api_version = f"{self.definition.group}/{version.name}"
        return prune({**obj, "apiVersion": api_version}, version.schema)[0]

    def schema_of_twin(self, api_version: str) -> Schema | None:
        twin = self.definition.versions.get(api_version.rpartition("/")[2])
        if twin is None or twin is self.version or self.definition.converts_by_webhook:
            return None
        return twin.full_schema if twin.served else None

    def client_patched(self, previous: Object, manifest: Object, live: Object) -> Object | None:
        return three_way_merge(previous, manifest, live)

    def decode(self, body: Object) -> tuple[Object, list[Finding]]:
        pruned, refused = prune(body, self.version.schema)
        return with_defaults(pruned, self.version.schema), refused

    def decode_applied(self, merged: Object) -> tuple[Object, list[Finding]]:
        # Nothing is pruned before validation here, so a null that other methods drop is rejected.
        return with_defaults(merged, self.version.schema), []

    def prepare(self, new: Object, old: Object | None, subresource: str = "") -> Object:
        return with_status_apart(new, old, subresource) if self.version.has_status else new

    def validate(self, new: Object, old: Object | None, subresource: str = "") -> list[Finding]:
        found = list(self._structural_violations(new, old, subresource))
        # The server skips its rules for a malformed object. We run them, to report everything at
        # once, but drop evaluation errors, which the first error may have caused.
        malformed = rejects(found)
        by_rules = self._rules.violations(new, old, self._ratchets(subresource))
        return found + [f for f in by_rules if not (malformed and f.code == "rule-error")]

    def _ratchets(self, subresource: str) -> bool:
        return subresource != "status" or self._minor >= STATUS_RATCHETS_SINCE

    def _structural_violations(
        self, new: Object, old: Object | None, subresource: str
    ) -> Iterator[Finding]:
        schema = self.version.schema
        if old is None:
            yield from _name_violations(new["metadata"])
        yield from metadata.validate(new["metadata"], old and old["metadata"])
        if subresource != "status":
            yield from schema_violations(new, ABSENT if old is None else old, schema)
        elif "status" in new and (of_status := schema.properties.get("status")):
            # The status is validated by itself, so the root's keywords do not apply.
            was = old.get("status", ABSENT) if old and self._ratchets(subresource) else ABSENT
            for finding in schema_violations(new["status"], was, of_status):
                yield msgspec.structs.replace(finding, path=("status", *finding.path))
        if self._minor >= RANGES_SINCE:
            from setonce._apiserver.custom.number_formats import range_violations

            for finding in range_violations(new, ABSENT if old is None else old, schema):
                if subresource != "status" or finding.path[:1] == ("status",):
                    yield finding
        if self.version.scale:
            yield from structure.scale_violations(new, self.version.scale, subresource)
        yield from structure.violations(new, old, schema, subresource)


def _name_violations(meta: Object) -> Iterator[Finding]:
    """Validate the name. A generateName may end in a dash, since the server adds a suffix to it."""
    field = "name" if meta.get("name") else "generateName"
    name = meta.get("name") or f"{meta.get(field, '')}"[:_LONGEST_PREFIX] + "x"
    for problem in names.dns1123_subdomain(name):
        yield violation("invalid", ("metadata", field), problem)
