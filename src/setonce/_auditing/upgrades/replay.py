"""Replay each finding about an upgrade on a real API server."""

import itertools
import string
from collections.abc import Iterator, Sequence
from http import HTTPStatus

from setonce._auditing.replay import installable, reinstall
from setonce._auditing.results import Fault, Track, UpgradeProof
from setonce._cluster.throwaway.client import Client, Response
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import ABSENT, Object
from setonce._search.upgrades.fates import labelled, with_status_update
from setonce._search.upgrades.harms import Harm

_REFUSALS = (HTTPStatus.UNPROCESSABLE_ENTITY, HTTPStatus.NOT_FOUND)


def crds_of(proof: UpgradeProof) -> tuple[Object, Object]:
    """Return the old and the new CRD in a form that works without a conversion webhook."""
    by_webhook = proof.harm and any(
        side.converts_by_webhook for side in (proof.old, proof.harm.upgrade.new)
    )
    only = proof.harm.upgrade.version if proof.harm and by_webhook else None
    return installable(proof.old.manifest, only), installable(proof.new, only)


def upgrade_disagreements(faults: Sequence[Fault], client: Client, track: Track) -> dict[int, str]:
    """Replay the faults that are about an upgrade.

    Return, by the index of each fault, how the server disagrees, or an empty string if it agrees.
    """
    proofs = {n: f.upgrade for n, f in enumerate(faults) if f.upgrade and f.upgrade.can_replay}
    said: dict[int, str] = {}
    for batch in _batches(proofs):
        pairs = {proofs[n].old.name: crds_of(proofs[n]) for n in batch}
        # Install all CRDs first: the server delays each create for a CRD that is seconds old.
        olds = {name: reinstall(client, pairs[name][0]) for name in track([*pairs], "Installing")}
        for number, witness in batch.items():
            said[number] = _store(client, proofs[number], witness, olds[proofs[number].old.name])
        news = {name: client.upgrade_crd(pairs[name][1]) for name in pairs if olds[name].ok}
        for number in track(list(batch), "Replaying"):
            proof = proofs[number]
            said[number] = said[number] or _probe(
                client, proof, batch[number], news[proof.old.name]
            )
        for old, _ in pairs.values():
            client.delete(old)
    return said


def _batches(proofs: dict[int, UpgradeProof]) -> Iterator[dict[int, Object]]:
    """Group the witnesses, so that no group needs two different CRDs or objects with one name."""
    waiting = dict(proofs)
    while waiting:
        batch: dict[int, Object] = {}
        forms: dict[str, object] = {}
        taken: set[tuple[str, str]] = set()
        for number, proof in list(waiting.items()):
            form = id(proof.new), [v["name"] for v in crds_of(proof)[0]["spec"]["versions"]]
            if forms.setdefault(proof.old.name, form) != form:
                continue
            witness = _renamed(proof.harm, taken) if proof.harm else {}
            if witness is not None:
                batch[number] = witness
                del waiting[number]
        yield batch


def _renamed(harm: Harm, taken: set[tuple[str, str]]) -> Object | None:
    """Give the witness an unused name. Return None if renaming it changes what it proves."""
    name, crd = harm.witness["metadata"]["name"], harm.upgrade.old.name
    endings = map("".join, itertools.product(string.ascii_lowercase, repeat=2))
    names = itertools.chain([name], (name[:-2] + ending for ending in endings))
    free = next((each for each in names if (crd, each) not in taken), None)
    witness: Object = with_value(harm.witness, ("metadata", "name"), free)
    if free is None:
        return None
    if free != name:
        fate = None if "metadata" in harm.path[:1] else harm.upgrade.fate_of_manifest(witness)
        if fate is None or fate.effect != harm.fate.effect:
            return None
    taken.add((crd, free))
    return witness


def _store(client: Client, proof: UpgradeProof, witness: Object, installed: Response) -> str:
    if not installed.ok:
        return f"the API server rejects the old CRD: {installed.message}"
    if proof.harm is None:
        return ""
    has_status = proof.harm.upgrade.before.version.has_status
    answer = client.create(witness, fieldValidation="Strict")
    if answer.ok and has_status and "status" in witness:
        answer = client.replace(witness, subresource="status")
    if not answer.ok:
        return f"the old CRD rejects the witness object: {answer.message}"
    probes = _updates(client, answer.body, proof, has_status and bool(proof.harm.fate.on_status))
    stuck = next((probe for probe in probes if not probe.ok), None)
    return (
        f"the witness object cannot be updated under the old CRD either: {stuck.message}"
        if stuck
        else ""
    )


def _updates(client: Client, obj: Object, proof: UpgradeProof, status: bool) -> list[Response]:
    answers = [client.replace(labelled(obj), dryRun="All")]
    if status:
        updated = with_status_update(obj, proof.status_update)
        answers.append(client.replace(updated, subresource="status", dryRun="All"))
    return answers


def _probe(client: Client, proof: UpgradeProof, witness: Object, upgraded: Response) -> str:
    harm = proof.harm
    if harm is None:
        return "the API server accepts the new CRD" if upgraded.ok else ""
    if not upgraded.ok:
        return f"the API server rejects the new CRD: {upgraded.message}"
    upgrade = harm.upgrade
    if not upgrade.is_served and (harm.effect == "tightens" or not upgrade.is_reachable):
        collection = f"/apis/{witness['apiVersion']}/{upgrade.old.plural}"
        return f"{upgrade.version} is still served" if client.request("GET", collection).ok else ""
    address = witness | {"apiVersion": harm.fate.read["apiVersion"]}
    read = client.get(address)
    if not read.ok:
        return f"the witness object cannot be read: {read.message}"
    if harm.effect == "wedge":
        return _wedge_disagreement(client, proof, harm, read.body)
    if harm.effect == "prunes" and not harm.fate.lost_on_read:
        client.replace(labelled(read.body))
        read = client.get(address)
    if harm.effect == "prunes":
        return "" if value_at(read.body, harm.lost) is ABSENT else "the value is still there"
    if not (update := client.replace(labelled(read.body), dryRun="All")).ok:
        return f"the stored object cannot be updated either: {update.message}"
    # The server validates a new object before it checks whether the name is taken.
    created = client.create(witness, dryRun="All")
    return "" if created.status in _REFUSALS else "the witness object can still be created"


def _wedge_disagreement(client: Client, proof: UpgradeProof, harm: Harm, obj: Object) -> str:
    status = bool(harm.fate.on_status)
    refused = [answer.status in _REFUSALS for answer in _updates(client, obj, proof, status)]
    if refused[0] != bool(harm.fate.on_metadata):
        return f"a change of labels is {'rejected' if refused[0] else 'accepted'}"
    if status and not refused[1]:
        return "the status update is accepted"
    if proof.patch is None:
        return ""
    path = f"{client.path_of(obj)}/{proof.patch.subresource}".removesuffix("/")
    merge = {"Content-Type": "application/merge-patch+json"}
    patched = client.request("PATCH", path, proof.patch.body, headers=merge)
    answers = _updates(client, client.get(obj).body, proof, status) if patched.ok else [patched]
    return next(
        (f"the patch does not unblock the object: {a.message}" for a in answers if not a.ok), ""
    )
