"""The ways of applying a manifest, and the writes that the client itself works out."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import msgspec

from setonce._apiserver.answers import (
    INVALID,
    Answer,
)
from setonce._apiserver.apply.last_applied import as_recorded, read_last_applied, with_last_applied
from setonce._apiserver.apply.merge_patch import without_nulls
from setonce._apiserver.kinds import Kind
from setonce._apiserver.writes import Endpoint
from setonce._fields.schemas import Schema
from setonce._fields.values import Object
from setonce._findings import Finding

Method: TypeAlias = Literal["client", "server", "replace"]


class Applier(msgspec.Struct, frozen=True):
    """How manifests are sent."""

    method: Method
    records_last_applied: bool = True
    """Whether a client-side apply keeps the manifest in an annotation, as kubectl does."""
    strict_fields: bool = True
    """Whether an unknown field in a patch or a PUT is rejected, or only dropped with a warning."""
    manager: str | None = None
    """The field manager of a server-side apply."""


class Stored(msgspec.Struct, frozen=True):
    """An object that is already in the cluster."""

    obj: Object
    manifest: Object | None = None
    """The manifest that it was created from. None for an export, which records that itself."""
    schema: Schema | None = None
    """The schema under which it was written."""
    minor: int | None = None
    """The release that wrote it."""
    doubts: Sequence[Finding] = ()
    """Unknowns that say why a mutating policy may have stored something else."""

    def is_decoded(self, kind: Kind, manifest: Object) -> bool:
        """Tell whether `obj` is already as `kind` would decode it in the manifest's version."""
        return (
            self.manifest is not None
            and self.schema is not None
            and self.obj["apiVersion"] == self.manifest["apiVersion"] == manifest["apiVersion"]
            and self.schema.raw == kind.schema.raw
        )

    def previous_manifest(self) -> Object | None:
        return self.manifest or read_last_applied(self.obj)


def send(target: Endpoint, stored: Stored | None, manifest: Object, applier: Applier) -> Answer:
    """Send a manifest with a client-side apply or a replace."""
    if stored is None or target.live is None:
        return target.write(as_created(manifest, applier), applier.strict_fields)
    if applier.method == "replace":
        return target.write(manifest, applier.strict_fields)
    previous = stored.previous_manifest() or {}
    if applier.records_last_applied:
        previous = as_recorded(previous) if stored.manifest else previous
        manifest = with_last_applied(manifest)
    patched = target.kind.client_patched(previous, manifest, target.live)
    if patched is None:
        return Answer([], target.live)
    return target.write(patched, applier.strict_fields, INVALID)


def as_created(manifest: Object, applier: Applier) -> Object:
    """Return the body of the request that first creates the object."""
    if applier.method != "client" or not applier.records_last_applied:
        return manifest
    # kubectl drops nulls on a create, to match what its patches do.
    body: Object = without_nulls(with_last_applied(manifest))
    return body
