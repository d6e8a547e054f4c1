"""Read from `metadata.managedFields` which manager owns which fields of an export."""

import msgspec

from setonce._apiserver.apply.server_side import PartlyOwned, is_granular
from setonce._fields.schemas import UNTYPED, Schema
from setonce._fields.values import Json, Object

_DEPLOYERS = ("kubectl", "kustomize-controller", "helm-controller", "argocd-controller", "helm")
# Deployers take over this manager's fields when they first apply server-side.
_CLIENT_SIDE = "kubectl-client-side-apply"


def split_ownership(
    live: Object, schema: Schema, manager: str | None
) -> tuple[Object, list[Object]] | None:
    """Return the fields of an export that the deployer owns, and those of each other manager.

    Return None if the export has no managed fields. Without a `manager`, any well-known deployer
    counts as the deployer.
    """
    entries = live["metadata"].get("managedFields")
    entries = [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
    if not entries:
        return None
    ours = _our_entries([entry for entry in entries if not entry.get("subresource")], manager)
    fields: Object = {}
    for entry in ours:
        fields = _union(fields, entry.get("fieldsV1"))
    others = [_extract(live, e.get("fieldsV1"), schema) for e in entries if e not in ours]
    return _extract(live, fields, schema), others


def _our_entries(entries: list[Object], manager: str | None) -> list[Object]:
    appliers = [entry for entry in entries if entry.get("operation") == "Apply"]
    wanted = [manager] if manager else _DEPLOYERS
    ours = [entry for entry in appliers if entry.get("manager") in wanted][:1]
    ours += [entry for entry in entries if entry.get("manager") == _CLIENT_SIDE]
    by_a_deployer = any(str(entry.get("manager")).startswith(_DEPLOYERS) for entry in entries)
    return ours if by_a_deployer else appliers[:1]


def _union(left: Json, right: Json) -> Object:
    known = _as_fields(left)
    return known | {
        key: _union(known.get(key), fields) for key, fields in _as_fields(right).items()
    }


def _as_fields(fields: Json) -> Object:
    return fields if isinstance(fields, dict) else {}


def _extract(value: Json, fields: Json, schema: Schema) -> Json:
    if not is_granular(value, schema):
        return value
    fields = _as_fields(fields)
    if isinstance(value, list):
        return _extract_items(value, fields, schema) or None
    part = PartlyOwned() if fields and "." not in fields else {}
    for name, child in value.items():
        if f"f:{name}" in fields:
            part[name] = _extract(child, fields[f"f:{name}"], schema.child(name) or UNTYPED)
    return part


def _extract_items(items: list[Json], fields: Object, schema: Schema) -> list[Json]:
    by_key = {}
    for step, inner in fields.items():
        try:
            by_key[schema.item_key(msgspec.json.decode(step[2:]))] = inner
        except (msgspec.MsgspecError, RecursionError):  # the "." entry, which is the list itself
            continue
    parts = []
    for item in items:
        if (key := schema.item_key(item)) in by_key:
            part = _extract(item, by_key[key], schema.items or UNTYPED)
            if part is not item and isinstance(item, dict):
                part.update((name, item[name]) for name in schema.list_map_keys if name in item)
            parts.append(part)
    return parts
