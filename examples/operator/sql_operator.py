"""Manages database users. It never writes a spec, and never retries what cannot succeed.

Run it with `kopf run --standalone --namespace default sql_operator.py`.
"""

import base64
import os
from pathlib import Path

import kopf
from backend import Backend

import setonce
import setonce.kopf

HERE = Path(__file__).parent
USERS = "sqlusers.sql.example.com"

policy = setonce.Policy.load(HERE / "setonce.yaml", crds=HERE / "crds.yaml")
backend = Backend(os.environ.get("SQL_BACKEND", "users.db"))


@kopf.index("sqlinstances.sql.example.com")
async def instances(namespace, name, body, **_):
    return {(namespace, name): dict(body)}


@kopf.index("v1", "secrets")
async def passwords(namespace, name, body, **_):
    data = body.get("data") or {}
    return {(namespace, name, key): base64.b64decode(value) for key, value in data.items()}


@kopf.on.create(USERS)
@kopf.on.update(USERS)
@kopf.on.resume(USERS)
async def reconcile(body, spec, status, uid, namespace, patch, instances, passwords, **_):
    instance = find(instances, namespace, spec["instanceRef"]["name"])

    def create():
        stored = backend.create(uid, namespace, spec, instance["spec"]["databaseVersion"])
        patch.status["record"] = policy.record(sent=body, returned={"spec": stored})

    def compare():
        record = patch.status.get("record") or status.get("record")
        return policy.compare(body, {"spec": backend.get(uid)}, related=[instance], record=record)

    if backend.get(uid) is None:
        create()
    drift = compare()
    if drift.unlocked and not drift.conflicts:
        create()  # on the new instance
        drift = compare()

    if drift.conflicts:
        set_ready(body, patch, "False", "ImmutableFieldChanged")
    setonce.kopf.report(drift, body=body, patch=patch)  # a conflict ends the handler here

    reference = spec["passwordSecretRef"]
    backend.set_password(uid, find(passwords, namespace, reference["name"], reference["key"]))
    backend.set_connection_limit(uid, spec.get("connectionLimit"))
    set_ready(body, patch, "True", "UpToDate")


@kopf.on.event("v1", "secrets")
async def follow_password(namespace, name, passwords, **_):
    """Pass on a changed password. The reference is immutable, but the Secret is not."""
    for uid, user in backend.users_in(namespace).items():
        reference = user["passwordSecretRef"]
        if reference["name"] == name:
            for password in passwords.get((namespace, name, reference["key"]), ()):
                backend.set_password(uid, password)


@kopf.on.delete(USERS)
async def delete(uid, **_):
    backend.delete(uid)


def find(index, *key):
    for found in index.get(key, ()):
        return found
    raise kopf.TemporaryError(f"waiting for {'/'.join(key)}", delay=2)


def set_ready(body, patch, status, reason):
    condition = {"type": "Ready", "status": status, "reason": reason, "message": ""}
    setonce.kopf.set_condition(condition, body=body, patch=patch)
