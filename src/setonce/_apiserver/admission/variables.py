"""Build `object`, `oldObject`, `request` and `namespaceObject`, and mark their unknown parts."""

from collections.abc import Iterator

from setonce._apiserver.admission.attempts import Attempt
from setonce._apiserver.admission.serializing import serialized
from setonce._apiserver.admission.surroundings import NAME_LABEL, Surroundings, not_in_the_files
from setonce._apiserver.custom.kind import CustomKind
from setonce._apiserver.kinds import Kind
from setonce._apiserver.metadata import is_export
from setonce._cel.budget import Meter
from setonce._cel.errors import Undecidable
from setonce._cel.values import Unavailable, Value, View
from setonce._fields.paths import parse_path, value_at
from setonce._fields.values import Object, identical, without

USER = Unavailable("it needs the requesting user")
_SET_BY_THE_SERVER = {
    name: Unavailable(not_in_the_files(f"metadata.{name}"))
    for name in ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
}
_ALLOCATED = {
    name: Unavailable(not_in_the_files(f"spec.{name}"))
    for name in ("clusterIP", "clusterIPs", "ipFamilies")
}
_STATUS = Unavailable(not_in_the_files("the status of the live object"))
_GENERATED_NAME = Unavailable(not_in_the_files("the generated name"))
_KEPT_IN_A_SCALE = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


class Partial(View):
    """A map in which only some entries are known. For any other key, even `has` is undecidable."""

    type_name = "map"

    def __init__(self, known: Object, reason: str) -> None:
        self.raw = known
        self._reason = reason

    def find(self, key: Value) -> Value:
        if type(key) is str and key in self.raw:
            return self.raw[key]
        raise Undecidable(self._reason)

    def __iter__(self) -> Iterator[Value]:
        raise Undecidable(self._reason)

    def __len__(self) -> int:
        raise Undecidable(self._reason)

    def equals(self, other: Value, meter: Meter) -> bool:
        raise Undecidable(self._reason)


def request_variables(attempt: Attempt, version: str, cluster: Surroundings) -> dict[str, object]:
    """Return the variables as a policy that matched `version` sees them."""
    return {
        "object": _as_matched(_new(attempt, cluster), attempt, version),
        "oldObject": _as_matched(_old(attempt, cluster), attempt, version),
        "request": _request(attempt, version),
        "namespaceObject": _namespace(attempt, cluster),
        "authorizer": USER,
    }


def as_live(obj: Object, kind: Kind | None, cluster: Surroundings) -> Object:
    """Return a stored object, marking as unknown what the server and controllers add to it."""
    live = _as_written(obj, kind) | {"metadata": _SET_BY_THE_SERVER | obj["metadata"]}
    if cluster.complete or is_export(obj) or not (kind and _keeps_status(kind)):
        return live
    return live | {"status": _STATUS}


def _as_written(obj: Object, kind: Kind | None) -> Object:
    if kind is None or isinstance(kind, CustomKind):
        return obj
    written: Object = serialized(obj, kind.schema)
    if obj["kind"] == "Service" and written["spec"].get("type") != "ExternalName":
        return written | {"spec": _ALLOCATED | written["spec"]}
    return written


def _keeps_status(kind: Kind) -> bool:
    if isinstance(kind, CustomKind):
        return kind.version.has_status
    return "status" in kind.schema.properties


def _old(attempt: Attempt, cluster: Surroundings) -> Object | None:
    return attempt.old and as_live(attempt.old, attempt.kind, cluster)


def _new(attempt: Attempt, cluster: Surroundings) -> Object | None:
    new = attempt.new
    if new is None:
        return None
    metadata = _SET_BY_THE_SERVER | without(new["metadata"], "managedFields")
    metadata["generation"] = _generation(new, attempt.old, attempt.kind)
    if attempt.old is None:
        metadata = without(metadata, "resourceVersion") | {"name": attempt.name or _GENERATED_NAME}
    elif attempt.subresource != "status":
        return as_live(new, attempt.kind, cluster) | {"metadata": metadata}
    return _as_written(new, attempt.kind) | {"metadata": metadata}


def _generation(new: Object, old: Object | None, kind: Kind) -> object:
    """Return the new generation. It is unknown for built-in kinds, whose rules for it vary."""
    before = 0 if old is None else old["metadata"].get("generation")
    if before is None or not isinstance(kind, CustomKind):
        return _SET_BY_THE_SERVER["generation"]
    uncounted = ["metadata", *["status"] * kind.version.has_status]
    return before + (not identical(without(new, *uncounted), without(old or {}, *uncounted)))


def _as_matched(obj: Object | None, attempt: Attempt, version: str) -> object:
    if obj is None:
        return None
    kind = attempt.kind
    if kind.namespaced:
        obj = {**obj, "metadata": obj["metadata"] | {"namespace": attempt.namespace}}
    if attempt.subresource == "scale":
        return _scale(obj, kind)
    if version == attempt.version:
        return obj
    converted = {**obj, "apiVersion": attempt.api_version(version)}
    if isinstance(kind, CustomKind) and not kind.definition.converts_by_webhook:
        return converted
    unchanged = {name: converted[name] for name in ("apiVersion", "kind", "metadata")}
    return Partial(unchanged, not_in_the_files(f"the object converted to {version}"))


def _scale(obj: Object, kind: Kind) -> Object:
    declared = kind.version.scale if isinstance(kind, CustomKind) else None
    replicas = value_at(
        obj, parse_path(declared.spec_replicas_path if declared else "spec.replicas")
    )
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {k: value for k, value in obj["metadata"].items() if k in _KEPT_IN_A_SCALE},
        "spec": {"replicas": replicas} if replicas else {},
        "status": {"replicas": _STATUS, "selector": _STATUS},
    }


def _request(attempt: Attempt, version: str) -> Object:
    def kind(version: str) -> Object:
        if attempt.subresource == "scale":
            return {"group": "autoscaling", "version": "v1", "kind": "Scale"}
        return {"group": attempt.group, "version": version, "kind": attempt.kind_name}

    def resource(version: str) -> Object:
        return {"group": attempt.group, "version": version, "resource": attempt.kind.plural}

    left_out_if_empty = {
        "name": attempt.name or _GENERATED_NAME,
        "namespace": attempt.namespace,
        "subResource": attempt.subresource,
        "requestSubResource": attempt.subresource,
    }
    return {name: value for name, value in left_out_if_empty.items() if value} | {
        "operation": attempt.operation,
        "kind": kind(version),
        "resource": resource(version),
        "requestKind": kind(attempt.version),
        "requestResource": resource(attempt.version),
        "dryRun": False,
        "userInfo": USER,
        "options": Unavailable(not_in_the_files("the options of the request")),
    }


def _namespace(attempt: Attempt, cluster: Surroundings) -> object:
    name = attempt.namespace
    if not name or attempt.is_namespace:
        return None
    if found := cluster.namespace(name):
        metadata = without(
            _SET_BY_THE_SERVER | found["metadata"], "managedFields", "ownerReferences"
        )
        active = {"spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}}
        return {key: found.get(key) or value for key, value in active.items()} | {
            "metadata": metadata
        }
    reason = not_in_the_files(f"Namespace {name}")
    metadata_view = Partial({"name": name, "labels": Partial({NAME_LABEL: name}, reason)}, reason)
    return {"metadata": metadata_view, "spec": Unavailable(reason), "status": Unavailable(reason)}
