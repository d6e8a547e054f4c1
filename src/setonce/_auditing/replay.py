"""Replay each proof on a real API server."""

import http
from collections.abc import Iterator, Sequence

from setonce._apiserver.custom.definitions import Definition
from setonce._auditing.results import Fault, Proof, Track
from setonce._cluster.throwaway.client import Client, Response, wait_until
from setonce._fields.values import Object, without
from setonce._kube.objects import Manifest


def disagreements(faults: Sequence[Fault], client: Client, track: Track) -> dict[int, str]:
    """Replay the faults that are not about an upgrade.

    Return, by the index of each fault, how the server disagrees, or an empty string if it agrees.
    """
    said: dict[int, str] = {}
    for batch in _batches(faults):
        crds = {faults[n].definition.name: crd_for(faults[n]) for n in batch}
        # Install all CRDs first: the server delays each create for a CRD that is seconds old.
        installed = {name: reinstall(client, crds[name]) for name in track([*crds], "Installing")}
        for number in track(batch, "Replaying"):
            fault = faults[number]
            said[number] = _disagreement(client, fault, installed[fault.definition.name])
    return said


def crd_for(fault: Fault) -> Object:
    """Return the CRD to replay a fault on.

    No conversion webhook is running, so a CRD that needs one keeps only the fault's version.
    """
    definition = fault.definition
    only = fault.versions[0] if definition.converts_by_webhook else None
    return installable(definition.manifest, only)


def installable(manifest: Manifest, only: str | None) -> Object:
    """Remove what a cluster adds to a CRD. If `only` names a version, remove the other versions."""
    crd = manifest.content
    metadata = {
        key: crd["metadata"][key] for key in ("name", "annotations") if key in crd["metadata"]
    }
    crd = without(crd, "status") | {"metadata": metadata}
    if only is None:
        return crd
    versions = crd["spec"]["versions"]
    alone = [v | {"storage": True} for v in versions if v["name"] == only]
    if not alone or not alone[0].get("served"):
        return crd
    return crd | {"spec": without(crd["spec"], "conversion") | {"versions": alone}}


def _batches(faults: Sequence[Fault]) -> Iterator[list[int]]:
    """Group the faults' indexes, so that no group needs two different CRDs with the same name."""
    waiting = [number for number, fault in enumerate(faults) if fault.can_replay]
    while waiting:
        chosen: dict[str, tuple[Definition, str | None]] = {}
        batch: list[int] = []
        later: list[int] = []
        for number in waiting:
            definition, version = faults[number].definition, faults[number].versions[0]
            form = definition, version if definition.converts_by_webhook else None
            (batch if chosen.setdefault(definition.name, form) == form else later).append(number)
        yield batch
        waiting = later


def reinstall(client: Client, crd: Object) -> Response:
    if client.delete(crd).ok:
        wait_until(lambda: not client.get(crd).ok, f"CRD {crd['metadata']['name']} to go")
    return client.install_crd(crd)


def _disagreement(client: Client, fault: Fault, installed: Response) -> str:
    if fault.proof is None:
        return "the API server accepts the CRD" if installed.ok else ""
    if not installed.ok:
        return f"the API server rejects the CRD: {installed.message}"
    try:
        return proof_disagreement(client, fault.proof)
    finally:
        client.delete(fault.proof.steps[0])


def proof_disagreement(client: Client, proof: Proof) -> str:
    """Replay a proof and return how the server disagrees, if it does. The object is not deleted."""
    first, *middle, last = proof.steps
    answer = client.create(first)
    if answer.ok and proof.writes_status:
        answer = client.replace(first, subresource="status")
    if not answer.ok:
        return f"step 1 is rejected: {answer.message}"
    if proof.shows != "accepted":
        direct = _update(client, last, proof, dryRun="All")
        if direct.status != http.HTTPStatus.UNPROCESSABLE_ENTITY:
            return f"the last step is not rejected as invalid after step 1 {direct.message}".strip()
    for number, step in enumerate([] if proof.shows == "refused" else [*middle, last], 2):
        if not (answer := _update(client, step, proof)).ok:
            return f"step {number} is rejected: {answer.message}"
    return ""


def _update(client: Client, obj: Object, proof: Proof, **query: str) -> Response:
    answer = client.replace(obj, subresource="", **query)
    if answer.ok and proof.writes_status:
        return client.replace(obj, subresource="status", **query)
    return answer
