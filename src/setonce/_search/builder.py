"""Build valid objects of one kind, from its schema or from a sample."""

import itertools
from collections.abc import Iterator, Sequence

import msgspec

from setonce._analysis.references import parsed
from setonce._analysis.rules import PlacedRule
from setonce._apiserver.answers import Answer, rejects
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.server import Server
from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath, value_at, with_value
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import ABSENT, Json, Object, canonical, identical
from setonce._kube.versions import DEFAULT_MINOR
from setonce._search.examples import Examples, concrete
from setonce._search.repair import Repairer
from setonce._search.steering import Keeps, steered

BUILD_TRIES = 300
"""The most requests to the model for building one object."""
EDIT_TRIES = 40
"""The most requests to the model for repairing an object after one edit."""
VALUES_TRIED = 12
_FAILING_TRIED = 4


class Held(msgspec.Struct, frozen=True):
    """A valid object, and the path of the requested field in it."""

    obj: Object
    path: FieldPath
    """A concrete path, without `EACH`."""

    @property
    def value(self) -> Json:
        return value_at(self.obj, self.path)


class Builder:
    """Builds objects as a client would send them, without defaults.

    A method returns None if it finds no suitable object.
    """

    def __init__(
        self,
        server: Server,
        api_version: str,
        kind: str,
        sample: Object | None = None,
        minor: int = DEFAULT_MINOR,
    ) -> None:
        """Raises NoAnswerError for a kind that the server does not know."""
        self.server = server
        self.kind = server.catalog.kind(api_version, kind)
        custom = self.kind.version if isinstance(self.kind, CustomKind) else None
        self.schema: Schema = custom.schema if custom else self.kind.schema
        self.has_status = bool(custom and custom.has_status)
        self.minor = minor
        self.examples = Examples(minor)
        self._repairer = Repairer(self.schema, self.examples)
        place = {"namespace": "default"} if self.kind.namespaced else {}
        identity = {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": "example"} | place,
        }
        self._identity: Object = identity
        self._sample = sample
        self._reached: dict[FieldPath, Object | None] = {}
        self._answers: dict[bytes, Answer] = {}

    def send(self, current: Object | None, obj: Object) -> Answer:
        """Create or replace an object, and then send its status if that needs a second request."""
        key = canonical([current, obj])
        if key not in self._answers:
            self._answers[key] = _send(self.server, current, obj)
        return self._answers[key]

    def after(self, steps: Sequence[Object]) -> Object | None:
        """Send the steps and return the resulting object, if the model surely accepts each one."""
        current = None
        for step in steps:
            answer = self.send(current, step)
            if answer.verdict != "accepted":
                return None
            current = answer.obj
        return current

    def base(self) -> Object | None:
        """Return the sample or the smallest valid object, with a `spec` if the kind has one."""
        return self._reaching(())

    def holding(self, path: FieldPath) -> Held | None:
        """Build an object with a value at the path, non-empty if possible. `EACH` is allowed."""
        place = concrete(self.base(), self.schema, path)
        obj = self._reaching(place)
        if obj is None:
            return None
        if value_at(obj, place) in ([], {}):
            full = self.examples.filled(self.schema.at(place) or UNTYPED)
            fuller = self.repaired(with_value(obj, place, full), lambda o: bool(value_at(o, place)))
            obj = fuller or obj
        return Held(obj, place)

    def changed(self, held: Held) -> Iterator[Object]:
        """Yield objects in which the field has another value.

        Those that need no other change come first.
        """
        others = self.examples.others(held.value, self.schema.at(held.path) or UNTYPED)
        invalid = []
        for value in itertools.islice(others, VALUES_TRIED):
            obj = with_value(held.obj, held.path, value)
            if rejects(self.send(None, obj).findings):
                invalid.append(obj)
            else:
                yield obj

        def differs(obj: Object) -> bool:
            now = value_at(obj, held.path)
            return bool(now) and not identical(now, held.value)

        for obj in invalid:
            if isinstance(value := value_at(obj, held.path), dict | list):
                yield from filter(None, [self.repaired(obj, differs, tries=EDIT_TRIES)])
            else:
                yield from filter(None, [self.setting(obj, held.path, value)])

    def setting(
        self, obj: Object, path: FieldPath, value: Json, after: Object | None = None
    ) -> Object | None:
        """Build the object with exactly this value, or `ABSENT`, at a path without `EACH`.

        The result is valid as a new object or, if `after` is given, as an update of that stored
        object.
        """
        if value is not ABSENT:
            obj = self.examples.reaching(obj, self.schema, path)
        edited = with_value(obj, path, value)
        # Dropping an item moves the next one into its place.
        wanted = value_at(edited, path)
        return self.repaired(
            edited, lambda o: identical(value_at(o, path), wanted), after, EDIT_TRIES
        )

    def steered(
        self, obj: Object, place: FieldPath, rule: str, outcome: bool, keeps: Keeps
    ) -> Iterator[Object]:
        """Yield valid edits for which the CEL rule at `place` is likely to return `outcome`."""
        for edit in steered(obj, self.schema, self.examples, keeps, (place, parsed(rule)), outcome):
            if valid := self.repaired(edit, _keeping(obj, edit, keeps), tries=EDIT_TRIES):
                yield valid

    def failing(self, held: Held, rule: PlacedRule) -> Iterator[Object]:
        """Yield a few valid edits that keep the field, and on which the rule is likely false."""

        def has_field(obj: Object) -> bool:
            return value_at(obj, held.path, None) is not None

        place = held.path[: len(rule.place)]
        edits = self.steered(held.obj, place, rule.declared["rule"], False, has_field)
        return itertools.islice(edits, _FAILING_TRIED)

    def repaired(
        self, obj: Object, keeps: Keeps, after: Object | None = None, tries: int = BUILD_TRIES
    ) -> Object | None:
        """Find a valid object that is close to this one, and for which `keeps` is true."""

        def usable(edited: Object) -> bool:
            name = value_at(edited, ("metadata", "name"))
            same_kind = all(
                edited.get(key) == self._identity[key] for key in ("apiVersion", "kind")
            )
            same_object = name == after["metadata"]["name"] if after else isinstance(name, str)
            return same_kind and same_object and keeps(edited)

        return self._repairer.repaired(obj, lambda o: self.send(after, o), usable, tries)

    def _reaching(self, path: FieldPath) -> Object | None:
        """Build an object with the field from its parent's object, so siblings share repairs."""
        if path not in self._reached:
            self._reached[path] = self._grown(path) if path else self._first()
        return self._reached[path]

    def _grown(self, path: FieldPath) -> Object | None:
        start = self._reaching(path[:-1])
        if start is None or value_at(start, path, None) is not None:
            return start
        obj = self.examples.reaching(start, self.schema, path)
        return self.repaired(obj, lambda edited: value_at(edited, path, None) is not None)

    def _first(self) -> Object | None:
        if self._sample:
            metadata = self._identity["metadata"] | self._sample.get("metadata", {})
            sample = self._sample | self._identity | {"metadata": metadata}
            return self.repaired(sample, lambda _: True)
        least = self._identity | self.examples.least(self.schema) | self._identity
        if "spec" in self.schema.properties:
            obj = self.examples.reaching(least, self.schema, ("spec",))
            if found := self.repaired(obj, lambda edited: "spec" in edited):
                return found
        return self.repaired(least, lambda _: True)


def _keeping(obj: Object, edit: Object, keeps: Keeps) -> Keeps:
    """Extend `keeps` so that a repair cannot simply undo the edit."""
    made = list(differences(obj, edit))

    def kept(repaired: Object) -> bool:
        for change in made:
            now = value_at(repaired, change.path)
            if now is ABSENT if isinstance(change.new, dict | list) else now != change.new:
                return False
        return keeps(repaired)

    return kept


def _send(server: Server, current: Object | None, obj: Object) -> Answer:
    answer = server.put(current, obj)
    if rejects(answer.findings) or not writes_status(server, obj):
        return answer
    if identical(obj.get("status"), answer.obj.get("status")):
        return answer
    second = server.put(answer.obj, obj, "status")
    return msgspec.structs.replace(second, findings=answer.findings + second.findings)


def writes_status(server: Server, obj: Object) -> bool:
    """Return whether the object has a status that only the status subresource can set."""
    kind = server.catalog.kind(obj["apiVersion"], obj["kind"])
    return "status" in obj and isinstance(kind, CustomKind) and kind.version.has_status
