"""Find the Services that request a node port or cluster IP that another Service has.

The conflicts become an extra step of the API server model. Blame, waivers and force then treat such
a rejection like any other.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from setonce._apiserver.answers import Answer, unknown, violation
from setonce._apiserver.server import Request
from setonce._checking.assemble import ClusterChange
from setonce._checking.changes import ObjectChange
from setonce._checking.judge.model import ClusterModel
from setonce._checking.judge.questions import Question
from setonce._checking.pair import Pairing
from setonce._deployers.base import annotation
from setonce._fields.paths import EACH, FieldPath, value_at, values_at
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._kube.objects import Manifest
from setonce._sources.units import Unit

_NODE_PORTS: list[FieldPath] = [
    ("spec", "ports", EACH, "nodePort"),
    ("spec", "healthCheckNodePort"),
]
_ADDRESSES: list[FieldPath] = [("spec", "clusterIP"), ("spec", "clusterIPs", EACH)]


class _Sending(NamedTuple):
    """How a deployer applies the Services of one unit."""

    by_name: bool
    """Whether it sorts them by name, instead of keeping the written or rendered order."""
    handover: Literal["in order", "never", "race"]
    """Whether a Service can get a value that an earlier Service releases in the same deploy."""


_AS_WRITTEN = _Sending(False, "in order")
_SENDING = {
    "Flux": _Sending(True, "never"),  # It tries every object in a dry run before it applies any.
    "Argo CD": _Sending(True, "race"),  # It applies a wave's objects of one kind side by side.
}


class _Service(NamedTuple):
    name: tuple[str, str]
    unit: Unit
    change: ObjectChange
    turn: tuple[int, tuple[str, str] | int]
    had: set[Hashable]
    wants: set[Hashable]


class _Conflict(NamedTuple):
    certainty: Literal["certain", "open", "possible"]
    message: str


def with_allocations(
    model: ClusterModel, cluster: ClusterChange, pairings: Sequence[Pairing], namespace: str
) -> ClusterModel:
    services = list(_services(cluster, pairings, namespace))
    claimants = defaultdict(list)
    for service in services:
        for claim in service.had | service.wants:
            claimants[claim].append(service)
    conflicts: dict[tuple[tuple[str, str], Hashable], _Conflict] = {}
    stuck: set[tuple[str, str]] = set()  # A Service that is rejected gives up nothing.
    for service in services:
        for claim in service.wants - service.had:
            others = (other for other in claimants[claim] if other.name != service.name)
            found = (_conflict(model, cluster, claim, service, o, o.name in stuck) for o in others)
            if conflict := min(filter(None, found), default=None):
                conflicts[service.name, claim] = conflict
                stuck.update([service.name] if conflict.certainty == "certain" else [])
    if not conflicts:
        return model

    def allocate(request: Request) -> Answer:
        service = request.new
        claims = _claims(service) if _is_service(service) else {}
        name = service["metadata"].get("namespace", ""), service["metadata"].get("name", "")
        found = [
            _finding(conflicts[name, c], at) for c, at in claims.items() if (name, c) in conflicts
        ]
        return Answer(found, service)

    return msgspec.structs.replace(model, after=model.after.with_step(allocate))


def _is_service(obj: Object) -> bool:
    return bool(obj["kind"] == "Service" and obj["apiVersion"] == "v1")


def _claims(service: Object) -> dict[Hashable, FieldPath]:
    """Return each node port and cluster IP with the first path that sets it, ignoring variables."""
    kind = value_at(service, ("spec", "type"))
    ports = _NODE_PORTS if kind in ("NodePort", "LoadBalancer") else []
    addresses = [path for path in _ADDRESSES if value_at(service, path[:2])]
    claims: dict[Hashable, FieldPath] = {}
    for pattern in [*ports, *addresses] if kind != "ExternalName" else []:
        for path, value in values_at(service, pattern):
            if pattern in ports and type(value) is int and value:
                claims.setdefault(value, path)
            elif pattern not in ports and isinstance(value, str) and value not in ("", "None"):
                from setonce._apiserver.builtin.validation.addresses import parse_address

                if address := parse_address(value):
                    claims.setdefault(address, path)
    return claims


def _services(
    cluster: ClusterChange, pairings: Sequence[Pairing], namespace: str
) -> Iterator[_Service]:
    changes = [(pairing.unit, pairing.change) for pairing in pairings]
    changes += [
        (rendered.unit, ObjectChange(manifest, manifest, rendered.unit.deployer))
        for rendered in cluster.new
        if rendered.unchanged
        for manifest in rendered.manifests
    ]
    for position, (unit, change) in enumerate(changes):
        subject = change.subject
        if _is_service(subject.content) and subject.name:
            had, wants = (set(_claims(m.content)) if m else set() for m in (change.old, change.new))
            if not (had or wants):
                continue
            name = subject.namespace or namespace, subject.name
            by_name = _SENDING.get(change.deployer.name, _AS_WRITTEN).by_name
            turn = _wave(change, subject), name if by_name else position
            yield _Service(name, unit, change, turn, had, wants)


def _wave(change: ObjectChange, manifest: Manifest) -> int:
    text = annotation(manifest.content, "argocd.argoproj.io/sync-wave")
    has_waves = change.deployer.name == "Argo CD"
    return int(text) if has_waves and re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0


def _conflict(
    model: ClusterModel,
    cluster: ClusterChange,
    claim: Hashable,
    service: _Service,
    other: _Service,
    is_stuck: bool,
) -> _Conflict | None:
    holder = f"Service {'/'.join(other.name)}"
    together = service.unit.key == other.unit.key
    if not together and cluster.name is None:
        stays = claim in other.wants
        message = (
            f"is also requested by {holder} in {other.unit.id}, so they cannot share a cluster"
        )
        return _Conflict("possible", message) if stays else None
    if any(not reason.path for each in (service, other) for reason in each.change.subject.unknowns):
        return _Conflict("open", f"conflicts with {holder} if both Services are deployed")
    if claim not in other.had:
        comes_first = other.turn < service.turn if together else other.name < service.name
        taken = _Conflict(
            "certain", f"is also requested by {holder}; give each Service a different value"
        )
        return taken if comes_first else None
    if is_stuck or not _gives_up(model, other.change, claim):
        return _Conflict(
            "certain", f"is already allocated to {holder}; give each Service a different value"
        )
    late = (
        f"is still allocated to {holder} when this Service is applied; release it in an earlier "
        "deploy"
    )
    race = _Conflict("open", f"is accepted only if {holder} has released it first")
    handover = _SENDING.get(service.change.deployer.name, _AS_WRITTEN).handover
    if not together or (
        handover == "race" and (not other.change.new or other.turn[0] == service.turn[0])
    ):
        return race
    is_free = other.change.new and handover != "never" and other.turn < service.turn
    return None if is_free else _Conflict("certain", late)


def _gives_up(model: ClusterModel, change: ObjectChange, claim: Hashable) -> bool:
    """Return whether the change releases the port or address.

    The API server keeps an allocated value when a manifest only stops setting it.
    """
    old, new, deployer = change.old, change.new, change.deployer
    assert old is not None
    if new is None:
        return deployer.prunes(old.content)
    plan = deployer.plan(old.content, new.content)
    answer = Question(model, old, new, plan.applier).send()
    if plan.action in ("recreate", "create", "delete") or answer.violations:
        return claim not in _claims(new.content)
    return claim not in _claims(answer.obj)


def _finding(conflict: _Conflict, path: FieldPath) -> Finding:
    if conflict.certainty == "certain":
        return violation("already-allocated", path, conflict.message)
    if conflict.certainty == "open":
        return unknown("allocation-order", conflict.message, path)
    return Finding(
        code="already-allocated", severity="warning", message=conflict.message, path=path
    )
