"""The types and helpers with which each kind's table is written."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import msgspec

from setonce._apiserver.answers import unknown, violation
from setonce._apiserver.metadata import is_export
from setonce._fields.comparison import Difference, Equivalence, differences
from setonce._fields.paths import FieldPath, parse_path, starts_with, value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT, Json, Object, identical
from setonce._findings import Finding

ObjectLookup: TypeAlias = Callable[[str, str], Mapping[str, Object]]
"""The objects of one group and kind that are known to be in the cluster, by name."""


class Update(msgspec.Struct, frozen=True):
    """The new and the old object, decoded: well typed, defaulted, and without empty values."""

    new: Object
    old: Object
    """Empty for a create."""
    minor: int
    schema: Schema
    cluster: ObjectLookup

    @property
    def spec(self) -> Object:
        spec: Object = self.new.get("spec", {})
        return spec

    @property
    def old_spec(self) -> Object:
        spec: Object = self.old.get("spec", {})
        return spec

    @property
    def knows_live_state(self) -> bool:
        """Tell whether the old object is an export, which has its status and allocated values."""
        return bool(self.old) and is_export(self.old)

    def changes(self, path: FieldPath) -> list[Difference]:
        old, new = value_at(self.old, path), value_at(self.new, path)
        if old is new or identical(old, new):
            return []
        schema = self.schema.at(path)
        if schema and schema.values and old and not new:
            new = {}
        elif schema and schema.values and new and not old:
            old = {}
        return list(differences(old, new, schema, Equivalence.SCHEMA_QUANTITIES, path))


class Applied(msgspec.Struct, frozen=True):
    """An accepted request, with the manifests as they were written."""

    update: Update
    manifest: Object
    previous: Object
    """The previous manifest. Empty if there is none, or if it is not known."""
    replacing: bool


class If(msgspec.Struct, frozen=True):
    """The change is accepted on a condition that the files cannot confirm."""

    condition: str

    def finding(self, path: FieldPath) -> Finding:
        return unknown("live-state", f"is accepted if {self.condition}", path)


Allowance: TypeAlias = Callable[[Update], bool | If]
Check: TypeAlias = Callable[[Update], Iterable[Finding]]
Defaults: TypeAlias = Mapping[str, Object | Callable[[Object], Object]]
"""By the name of a Go type: values for absent fields, or a function of the decoded fields."""


class Gate(msgspec.Struct, frozen=True):
    """A feature gate, assumed to have its default. While it is off, its field is dropped."""

    name: str
    on_since: int | None = None
    dropped_since: int = 0
    """Before this release the server kept the field although the gate was off."""
    stand_in: Json = ABSENT
    """The value that replaces it. A zero lets the parent's defaults drop related fields too."""
    spares: Callable[[Json], Json] | None = None
    """Returns the rest of the value, if only a part of it is dropped."""

    def drops_in(self, minor: int) -> bool:
        return self.dropped_since <= minor and (self.on_since is None or minor < self.on_since)


Gates: TypeAlias = Mapping[str, Mapping[str, Gate]]
"""By the name of a Go type, and then of its field."""


def paths(*texts: str) -> list[FieldPath]:
    return [parse_path(text) for text in texts]


class Frozen:
    """A field that cannot change.

    `condition` ends that sentence. `once` names a top-level field that must be true in the old
    object. `unless` allows a change, `but` names the mutable parts of the field, and `by` finds the
    violations itself. `since` and `until` are releases, both included.
    """

    def __init__(
        self,
        path: str,
        condition: str = "",
        *,
        once: str = "",
        unless: Allowance | None = None,
        but: Sequence[FieldPath] | Callable[[Update], Sequence[FieldPath]] = (),
        by: Check | None = None,
        since: int = 0,
        until: int | None = None,
    ) -> None:
        self.path = parse_path(path)
        self.condition = condition
        self._once = once
        self._unless = unless
        self._but = but
        self._by = by
        self._since = since
        self._until = until

    def holds_in(self, minor: int) -> bool:
        return self._since <= minor <= (self._until or minor)

    def findings(self, update: Update) -> Iterable[Finding]:
        if self._by:
            return self._by(update)
        if self._once and not update.old.get(self._once):
            return ()
        changes = update.changes(self.path)
        return self._findings_on(changes, update) if changes else ()

    def _findings_on(self, changes: list[Difference], update: Update) -> Iterator[Finding]:
        if self._but:
            free = self._but(update) if callable(self._but) else self._but
            changes = [change for change in changes if not _is_free(change, free)]
        allowed = not changes or (self._unless is not None and self._unless(update))
        if isinstance(allowed, If):
            yield allowed.finding(self.path)
        elif not allowed:
            message = "cannot change" if self._but else f"cannot change {self.condition}".rstrip()
            for change in changes:
                yield violation("immutable", change.path, message, change.old, change.new)


def _is_free(change: Difference, free: Sequence[FieldPath]) -> bool:
    if any(starts_with(change.path, path) for path in free):
        return True
    if not any(starts_with(change.path, path[: len(change.path)]) for path in free):
        return False
    # A parent of mutable fields was added or removed. That is allowed if it holds nothing else.
    whole = change.new if change.old is ABSENT else change.old
    parts = differences(whole, type(whole)(), path=change.path)
    return all(_is_free(part, free) for part in parts)


def set_once(path: str) -> Frozen:
    steps = parse_path(path)
    return Frozen(path, "once it is set", unless=lambda u: value_at(u.old, steps) is ABSENT)


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults, immutable fields and checks of one kind."""

    frozen: Sequence[Frozen] = ()
    defaults: Defaults = {}
    gates: Gates = {}
    prepare: Callable[[Update], Object] | None = None
    """Returns the new object after the server has generated, carried over or cleared fields."""
    checks: Sequence[Check] = ()
    """The validation that needs the stored object or the cluster. The rest is in `validation`."""
    admission: Check | None = None
    warnings: Sequence[Callable[[Applied], Iterable[Finding]]] = ()
    unknown_fields: Callable[[Object], Iterable[Finding]] | None = None
    """Finds unknown fields in the parts of a body that the schemas leave untyped."""
    keeps_empty: Mapping[str, Sequence[str]] = {}
    """By the name of a Go type: further fields whose zero is not the same as absent."""
    written_as: Mapping[str, str] = {}
    """Top-level maps whose entries a manifest may give under another name."""
    empty_differs: Sequence[str] = ()
    """Top-level maps that the server compares exactly, though storage turns `{}` into absent
    and null bytes into empty ones."""
    empty_differs_until: int | None = None


class Dropped(Finding, frozen=True, kw_only=True):
    """The warning about a field whose feature gate is off."""

    gate: str


def ignored(path: FieldPath, message: str, old: Json = None) -> Finding:
    return Finding(code="ignored-change", severity="warning", message=message, path=path, old=old)


def trap(path: FieldPath, message: str) -> Finding:
    return Finding(code="upgrade-trap", severity="warning", message=message, path=path)
