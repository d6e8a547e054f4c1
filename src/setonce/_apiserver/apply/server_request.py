"""Turn a manifest and the stored object into the write that a server-side apply makes."""

from collections.abc import Sequence

import msgspec

from setonce._apiserver.answers import BAD_REQUEST, INTERNAL_ERROR, Answer, unknown, violation
from setonce._apiserver.apply.last_applied import read_last_applied
from setonce._apiserver.apply.methods import Applier, Stored
from setonce._apiserver.apply.server_side import server_side_merge
from setonce._apiserver.apply.typed import typing_errors
from setonce._apiserver.kinds import Kind
from setonce._apiserver.writes import Endpoint
from setonce._fields.paths import value_at
from setonce._fields.schemas import Schema
from setonce._fields.values import Object, without
from setonce._findings import Finding


def send_server_side(
    target: Endpoint, stored: Stored | None, manifest: Object, applier: Applier
) -> Answer:
    if manifest["metadata"].get("managedFields"):
        problem = "must be left out of a manifest that is applied server-side"
        finding = violation("invalid", ("metadata", "managedFields"), problem, status=BAD_REQUEST)
        return Answer([finding], manifest)
    kind, live = target.kind, target.live or {}
    mistyped = typing_errors(manifest, kind.schema)
    if stored and not mistyped and not stored.is_decoded(kind, manifest):
        mistyped = _outgrown(live, stored, kind.schema)
        mistyped = mistyped or _unconvertible(manifest, live, stored, kind)

    def owning(previous: Object, others: Sequence[Object] = ()) -> Answer:
        merged = server_side_merge(previous, manifest, live, others, kind.schema)
        if merged is live and not mistyped:  # the server does not default it again either
            return target.write_decoded(live, [], INTERNAL_ERROR)
        new, refused = kind.decode(merged) if mistyped else kind.decode_applied(merged)
        return target.write_decoded(new, mistyped or refused, INTERNAL_ERROR)

    if stored is None or stored.manifest is not None:
        return owning((stored and stored.manifest) or {})

    from setonce._apiserver.apply.managed_fields import split_ownership

    if ownership := split_ownership(live, kind.schema, applier.manager):
        return owning(*ownership)
    if previous := read_last_applied(live):
        return owning(previous)
    return _whoever_owns(owning({}), owning(without(live, "metadata", "status")))


def _outgrown(live: Object, stored: Stored, schema: Schema) -> list[Finding]:
    """Report stored values whose type has changed. They stop the merge, even if it fixes them."""
    if stored.schema is None or not (faults := typing_errors(live, schema)):
        return []
    # Errors under the old schema too mean that the old manifest was never applied as written.
    known = {finding.path for finding in typing_errors(stored.manifest or live, stored.schema)}
    return [
        msgspec.structs.replace(finding, message=f"the stored value {finding.message}")
        for finding in faults
        if finding.code == "invalid" and finding.path not in known
    ]


def _unconvertible(manifest: Object, live: Object, stored: Stored, kind: Kind) -> list[Finding]:
    """Check the merged object against each API version in which a manager has written it."""
    managed = stored.obj["metadata"].get("managedFields")
    writers = [stored.manifest, *(managed if isinstance(managed, list) else ())]
    return [
        msgspec.structs.replace(
            finding,
            message=f"{finding.message} in {version}, to which server-side apply converts it",
        )
        for version in dict.fromkeys(str(value_at(w, ("apiVersion",))) for w in writers)
        if (schema := kind.schema_of_twin(version))
        for finding in typing_errors(server_side_merge({}, manifest, live, (), kind.schema), schema)
    ]


def _whoever_owns(keeping: Answer, dropping: Answer) -> Answer:
    """Combine the answers for keeping and for dropping the fields that the manifest leaves out.

    This is for an export that does not say who owns those fields.
    """
    if keeping.verdict == dropping.verdict:
        return keeping
    reason = (
        "the result depends on who owns the fields that the manifest leaves out; "
        "export with --show-managed-fields"
    )
    at_fault = next(f for a in (dropping, keeping) for f in (*a.violations, *a.unknowns))
    return Answer([unknown("unknown-owner", reason, at_fault.path)], keeping.obj)
