"""Ask the model what happens to one object when its CRD is replaced."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec

from setonce._analysis.references import mentions, parsed
from setonce._apiserver.answers import NOT_FOUND, Answer, NoAnswerError, violation
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.custom.pruning import prune
from setonce._apiserver.custom.rules import RuleSet
from setonce._apiserver.custom.validation import schema_violations
from setonce._apiserver.writes import Endpoint
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, identical, without
from setonce._findings import Violation
from setonce._search.builder import EDIT_TRIES
from setonce._search.examples import Examples
from setonce._search.repair import Repairer

Effect: TypeAlias = Literal["wedge", "prunes", "tightens"]
"""The effects of an upgrade, from the most severe to the least."""

_STATUS_FIELDS_TRIED = 3
_PROBE = ("metadata", "labels", "setonce-probe")


class Fate(msgspec.Struct, frozen=True, kw_only=True):
    """What the new CRD does to an object that worked under the old one."""

    read: Object
    """The object as a client gets it after the upgrade."""
    on_metadata: list[Violation] = []
    on_status: list[Violation] = []
    status_update: Object = {}
    """The keys that the status update adds."""
    lost: list[FieldPath] = []
    lost_on_read: bool = False
    """If false, the values are lost only when the object is next written."""
    on_create: list[Violation] = []
    unknown: str = ""
    """The reason why a request could not be checked, if there is one."""

    @property
    def stuck(self) -> list[Violation]:
        return self.on_metadata + self.on_status

    @property
    def effect(self) -> Effect | None:
        if self.stuck:
            return "wedge"
        return "prunes" if self.lost else "tightens" if self.on_create else None


class Upgrade:
    """Two releases of a CRD, as seen by a client of one version that the old release serves."""

    def __init__(self, old: Definition, new: Definition, version: str, minor: int) -> None:
        self.old, self.new, self.version, self.minor = old, new, version, minor
        served = [each for each in new.versions.values() if each.served]
        kept = [each for each in served if each.name == version]
        self.is_served = bool(kept)
        self.before = CustomKind(old, old.versions[version], minor)
        self.after = CustomKind(new, (kept or served or [new.storage_version])[0], minor)
        """The same version under the new CRD or, if it is no longer served, the first served one.
        """
        self.is_reachable = bool(served)
        self.examples = Examples(minor)
        self._at_other_minors: dict[int, Upgrade] = {minor: self}

    def at(self, minor: int) -> "Upgrade":
        if minor not in self._at_other_minors:
            other = Upgrade(self.old, self.new, self.version, minor)
            other._status_updates = self._status_updates
            self._at_other_minors[minor] = other
        return self._at_other_minors[minor]

    def stored(self, manifest: Object) -> Object | None:
        """Return the object as the old CRD stores it, if it surely accepts it and its status."""
        identity = manifest.get("apiVersion"), manifest.get("kind")
        is_named = isinstance(value_at(manifest, ("metadata", "name")), str)
        if identity != (f"{self.old.group}/{self.version}", self.old.kind) or not is_named:
            return None
        answer = write(self.before, None, manifest)
        if answer.verdict == "accepted" and "status" in manifest and self.before.version.has_status:
            answer = write(self.before, answer.obj, manifest, "status")
        return answer.obj if answer.verdict == "accepted" else None

    def fate_of_manifest(self, manifest: Object) -> Fate | None:
        stored = self.stored(manifest)
        fate = self.fate(stored) if stored else None
        if fate is None:
            return None
        if not self.is_served:
            return msgspec.structs.replace(fate, on_create=[self._not_served])
        created = write(self.after, None, manifest, strict=False)
        unknown = fate.unknown or _why_unknown(created)
        return msgspec.structs.replace(fate, on_create=created.violations, unknown=unknown)

    def fate(self, stored: Object) -> Fate | None:
        """Find what happens to a stored object. Return None if the old CRD wedged it too."""
        in_storage = self.before.store(stored)
        before = self.before.load(in_storage)
        if write(self.before, before, labelled(before)).violations:
            return None
        if not self.is_reachable:
            return Fate(read=before, on_metadata=[self._not_served])
        try:
            read = self.after.load(in_storage)
        except NoAnswerError as stop:
            return Fate(read=before, unknown=stop.finding.message)
        update = self._status_update(before)
        if update is None and "status" in before:
            return None
        answer = write(self.after, read, labelled(read), strict=False)
        on_status = [] if update is None else self._status_refusal(read, update)
        lost = lost_paths(before, read)
        return Fate(
            read=read,
            on_metadata=answer.violations,
            on_status=on_status,
            status_update=update or {},
            lost=lost or self._lost_in_storage(before, read),
            lost_on_read=bool(lost),
            unknown=_why_unknown(answer),
        )

    def refusals_of(self, obj: Object, status_update: Object) -> list[Violation]:
        """List the violations that still block updates of an object written under the new CRD."""
        read = self.after.load(self.after.store(obj))
        on_metadata = write(self.after, read, labelled(read), strict=False).violations
        return on_metadata + self._status_refusal(read, status_update)

    def takes_empty_status_update(self, manifest: Object) -> bool:
        """Return whether both releases accept a status update that adds nothing."""
        stored = self.stored(manifest)
        assert stored is not None
        in_storage = self.before.store(stored)
        kinds = [kind for kind in (self.before, self.after) if kind.version.has_status]
        return not any(_write_status(k, k.load(in_storage), {}).violations for k in kinds)

    @cached_property
    def _not_served(self) -> Violation:
        message = f"{self.version} is not served"
        return violation("version-not-served", ("apiVersion",), message, status=NOT_FOUND)

    def _lost_in_storage(self, before: Object, read: Object) -> list[FieldPath]:
        storage = self.new.storage_version
        if self.new.converts_by_webhook or storage is self.after.version:
            return []
        return lost_paths(before, prune(read, storage.schema)[0])

    def _status_update(self, before: Object) -> Object | None:
        """Find status keys to add that the old CRD accepts, leaving the stored keys unchanged."""
        status = value_at(before, ("status",), None)
        for update in self._status_updates:
            added = without(update, *status) if isinstance(status, dict) else update
            if not self.before.version.has_status:
                return added
            if not _write_status(self.before, before, added).violations:
                return added
        return None

    @cached_property
    def _status_updates(self) -> list[Object]:
        """The status updates to try, starting with those that the new status schema accepts."""
        schemas = [
            kind.version.schema.properties.get("status") or UNTYPED
            for kind in (self.after, self.before)
            if kind.version.has_status
        ]
        return [*(update for schema in schemas for update in self._valid_statuses(schema)), {}]

    def _valid_statuses(self, schema: Schema) -> Iterator[Object]:
        if schema.type != "object":
            return
        least, rules = self.examples.least(schema), RuleSet(schema, self.minor)
        old = self.before.version.schema.properties.get("status") or UNTYPED
        # Prefer fields that both releases have, since a controller keeps writing those.
        names = sorted(
            schema.properties,
            key=lambda n: (
                n not in old.properties,
                schema.properties[n].type in ("object", "array"),
            ),
        )
        fuller = (
            least | {name: self.examples.filled(schema.properties[name])}
            for name in names[:_STATUS_FIELDS_TRIED]
        )

        def judge(status: Object) -> Answer:
            return Answer(
                schema_violations(status, ABSENT, schema) + rules.violations(status, None), status
            )

        repairer = Repairer(schema, self.examples)
        for status in itertools.chain(fuller, [least]):
            valid = repairer.repaired(status, judge, lambda s: isinstance(s, dict), EDIT_TRIES)
            if valid is not None:
                yield valid

    def _status_refusal(self, read: Object, update: Object) -> list[Violation]:
        """List the violations that block status updates, or none if another status would pass."""
        if not self.after.version.has_status:
            return []
        refusal = _write_status(self.after, read, update).violations
        inside = [each for each in refusal if place_of(each)[:1] == ("status",)]
        if inside:
            # The controller can avoid errors in the values that the update itself adds.
            unchanged = _write_status(self.after, read, {}).violations if "status" in read else []
            kept = {place_of(each) for each in unchanged}
            refusal = [each for each in refusal if each not in inside or place_of(each) in kept]
        if any(map(_depends_on_status, refusal)) and self._takes_some_status(read, update):
            return []
        return refusal

    def _takes_some_status(self, read: Object, update: Object) -> bool:
        stored = value_at(read, ("status",), None) or {}

        def only_adds_status(obj: Object) -> bool:
            status = obj.get("status")
            return (
                isinstance(status, dict)
                and len(status) > len(stored)
                and all(identical(status.get(key, ABSENT), stored[key]) for key in stored)
                and without(obj, "status") == without(read, "status")
            )

        def judge(obj: Object) -> Answer:
            return write(self.after, read, obj, "status", strict=False)

        start = read | {"status": stored | update}
        repairer = Repairer(self.after.version.schema, self.examples)
        return bool(
            repairer.repaired(start, judge, lambda o: o is start or only_adds_status(o), EDIT_TRIES)
        )


def write(
    kind: CustomKind, live: Object | None, obj: Object, subresource: str = "", strict: bool = True
) -> Answer:
    return Endpoint(kind, live, (), subresource).write(obj, strict)


def labelled(obj: Object) -> Object:
    touched: Object = with_value(obj, _PROBE, "no" if value_at(obj, _PROBE) == "yes" else "yes")
    return touched


def with_status_update(obj: Object, update: Object) -> Object:
    status = obj.get("status")
    return obj | {"status": (status if isinstance(status, dict) else {}) | update}


def place_of(error: Violation) -> FieldPath:
    """Return the path that the rule ran on, which `fieldPath` may hide, or the error's path."""
    return error.origin.place if error.origin else error.path


def lost_paths(before: Object, after: Object) -> list[FieldPath]:
    return list(_lost(without(before, "metadata", "apiVersion"), after, ()))


def _lost(before: Json, after: Json, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from _lost(value, after[key], (*path, key)) if key in after else [(*path, key)]
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip(before, after, strict=False)):
            yield from _lost(*pair, (*path, index))


def _write_status(kind: CustomKind, live: Object, update: Object) -> Answer:
    return write(kind, live, with_status_update(live, update), "status", strict=False)


def _depends_on_status(error: Violation) -> bool:
    if error.origin is None or error.origin.place:
        return place_of(error)[:1] == ("status",)
    named = mentions(parsed(error.origin.expression), {"self": ()})
    return any(mention.path[:1] == ("status",) for mention in named)


def _why_unknown(answer: Answer) -> str:
    return next((unknown.message for unknown in answer.unknowns), "")
