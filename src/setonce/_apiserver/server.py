"""The model's front door: what one API server answers to a create or an update.

It keeps no objects, so a caller can try any number of updates from the same state.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import (
    BAD_REQUEST,
    FORBIDDEN,
    INTERNAL_ERROR,
    INVALID,
    Answer,
    NoAnswerError,
    doubt,
    rejects,
    violation,
)
from setonce._apiserver.apply.last_applied import (
    as_recorded,
    read_last_applied,
    with_last_applied,
)
from setonce._apiserver.apply.server_side import server_side_merge
from setonce._apiserver.apply.typed import typing_errors
from setonce._apiserver.catalog import Catalog
from setonce._apiserver.kinds import Kind
from setonce._apiserver.versions import NEWEST_MINOR
from setonce._fields.values import Object, without
from setonce._findings import Finding
from setonce._manifests.objects import Manifest

Method: TypeAlias = Literal["client", "server", "replace"]


class Applier(msgspec.Struct, frozen=True):
    """How manifests are sent."""

    method: Method
    records_last_applied: bool = True
    """Whether a client-side apply keeps the manifest in an annotation, as kubectl does."""
    manager: str | None = None
    """The field manager of a server-side apply."""


class Stored(msgspec.Struct, frozen=True):
    """An object that exists."""

    object: Object
    manifest: Object | None = None
    """What it was made from. None for an export, which holds its own history."""


class Request(msgspec.Struct, frozen=True):
    """What admission is shown: an object that passed validation."""

    kind: Kind
    new: Object
    old: Object | None
    subresource: str = ""


Admission: TypeAlias = Callable[[Request], Answer]


class Server:
    def __init__(
        self,
        manifests: Iterable[Manifest] = (),
        minor: int = NEWEST_MINOR,
        admission: Sequence[Admission] = (),
    ) -> None:
        """`manifests` is what the cluster is known to hold, CRDs above all."""
        self.catalog = Catalog(minor, manifests)
        self._admission = admission

    def existing(self, obj: Object, applier: Applier) -> Stored:
        """What an export, or a manifest that was applied earlier, stands for in storage."""
        manifest = None if metadata.is_export(obj) else obj
        try:
            kind = self._kind_of(obj)
        except NoAnswerError:
            return Stored(obj, manifest)
        if manifest is None:
            return Stored(kind.store(obj))
        created = metadata.carry_over(kind.decode(_as_created(manifest, applier))[0], None)
        return Stored(kind.store(kind.prepare(created, None)), manifest)

    def apply(self, stored: Stored | None, manifest: Object, applier: Applier) -> Answer:
        """Send a manifest as a deployer does. Without `stored` the object is created."""
        try:
            kind = self._kind_of(manifest)
            live = None if stored is None else kind.load(stored.object)
            if applier.method == "server":
                return self._apply_server_side(kind, stored, live, manifest, applier)
            if stored is None or live is None:
                return self._write(kind, _as_created(manifest, applier), None)
            if applier.method == "client":
                return self._apply_client_side(kind, stored, live, manifest, applier)
            return self._write(kind, manifest, live)
        except NoAnswerError as stop:
            return Answer([stop.finding], manifest, stop.status)

    def put(self, current: Object | None, obj: Object, subresource: str = "") -> Answer:
        """A plain PUT over the object of an earlier answer, or a POST if there is none."""
        try:
            kind = self._kind_of(obj)
            live = current and kind.load(self._kind_of(current).store(current))
            return self._write(kind, obj, live, subresource)
        except NoAnswerError as stop:
            return Answer([stop.finding], obj, stop.status)

    def _kind_of(self, obj: Object) -> Kind:
        return self.catalog.kind(obj["apiVersion"], obj["kind"])

    def _apply_client_side(
        self, kind: Kind, stored: Stored, live: Object, manifest: Object, applier: Applier
    ) -> Answer:
        previous = stored.manifest or read_last_applied(live) or {}
        if applier.records_last_applied:
            previous = as_recorded(previous) if stored.manifest else previous
            manifest = with_last_applied(manifest)
        patched = kind.client_patched(previous, manifest, live)
        if patched is None:
            return Answer([], live)
        return self._write(kind, patched, live, strictness_status=INVALID)

    def _apply_server_side(
        self,
        kind: Kind,
        stored: Stored | None,
        live: Object | None,
        manifest: Object,
        applier: Applier,
    ) -> Answer:
        if manifest["metadata"].get("managedFields"):
            problem = "must be left out of a manifest that is applied server-side"
            return Answer(
                [violation("invalid", ("metadata", "managedFields"), problem)],
                manifest,
                BAD_REQUEST,
                FORBIDDEN,
            )
        mistyped = list(typing_errors(manifest, kind.schema))

        def owning(previous: Object, others: Sequence[Object] = ()) -> Answer:
            merged = server_side_merge(previous, manifest, live or {}, others, kind.schema)
            new = kind.decode(merged)[0] if mistyped else kind.decode_applied(merged)
            return self._admit(kind, new, live, mistyped, INTERNAL_ERROR)

        if stored is None or live is None:
            return owning({})
        if stored.manifest is not None:
            return owning(stored.manifest)
        return _judge_export(owning, live, kind, applier)

    def _write(
        self,
        kind: Kind,
        body: Object,
        live: Object | None,
        subresource: str = "",
        strictness_status: int = BAD_REQUEST,
    ) -> Answer:
        new, refused = kind.decode(body)
        return self._admit(kind, new, live, refused, strictness_status, subresource)

    def _admit(
        self,
        kind: Kind,
        new: Object,
        old: Object | None,
        refused: list[Finding],
        refused_status: int,
        subresource: str = "",
    ) -> Answer:
        """Validation goes on after an early refusal, so that one run shows every fault."""
        new = kind.prepare(metadata.carry_over(new, old), old, subresource)
        known = {finding.path for finding in refused}
        findings = refused + [
            f for f in kind.validate(new, old, subresource) if f.path not in known
        ]
        status = refused_status if refused else INVALID
        for admit in (_built_in_admission, *self._admission):
            answer = admit(Request(kind, new, old, subresource))
            if not rejects(findings):
                status = answer.refusal_status
            findings += answer.findings
        return Answer(findings, new, status)


def _built_in_admission(request: Request) -> Answer:
    return Answer(list(request.kind.admit(request.new, request.old)), request.new, FORBIDDEN)


def _as_created(manifest: Object, applier: Applier) -> Object:
    recorded = applier.method == "client" and applier.records_last_applied
    return with_last_applied(manifest) if recorded else manifest


def _judge_export(
    owning: Callable[..., Answer], live: Object, kind: Kind, applier: Applier
) -> Answer:
    from setonce._apiserver.apply.managed_fields import split_ownership

    if ownership := split_ownership(live, kind.schema, applier.manager):
        return owning(*ownership)
    if previous := read_last_applied(live):
        return owning(previous)
    keeping, dropping = owning({}), owning(without(live, "metadata", "status"))
    if keeping.verdict == dropping.verdict:
        return keeping
    reason = (
        "the verdict hangs on who owns the fields that the manifest leaves out; "
        "export with --show-managed-fields"
    )
    at_fault = next(iter(dropping.findings + keeping.findings))
    return Answer([doubt("unknown-owner", reason, at_fault.path)], keeping.object)
