"""Real CRDs on a real server. SETONCE_EVERY_CRD=1 installs them all, not one in sixteen."""

import os
import random
from collections import Counter

import pytest

from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.server import Server
from setonce._cluster.throwaway.client import wait_until
from setonce._errors import InputError
from setonce._fields.paths import EACH, format_path, with_value
from setonce._kube.edited_file import EditedFile
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest
from setonce._search.builder import Builder
from setonce._sources.files import Reader
from tests.support.enforcing import compiled, minor_of


def crds_in(folder):
    return [manifest for manifest in Reader().read(folder).manifests if is_crd(manifest)]


def sampled_fields(definition):
    schema = definition.storage_version.schema

    def can_be_named(path):
        parents = [schema.at(path[:n]) for n, step in enumerate(path) if step is EACH]
        return all(parent.values or parent.list_type == "map" for parent in parents)

    paths = [p for p, _ in schema.walk() if p[:1] == ("spec",) and p[1:] and can_be_named(p)]
    # Most paths are deep ones, so favour the shallow, whose subtrees are the hard cases.
    rng = random.Random(definition.name)
    return sorted(paths, key=lambda path: rng.random() * 4 ** len(path))[:5]


def test_the_server_installs_sampled_fields_of_real_crds(client, reference):
    minor, counts, refused = minor_of(client), Counter(), []
    for manifest in crds_in(reference / "crds")[
        :: 1 if os.environ.get("SETONCE_EVERY_CRD") else 16
    ]:
        definition = Definition(manifest)
        fields = {format_path(path): "immutable" for path in sampled_fields(definition)}
        policy = {"version": 1, "kinds": {f"{definition.kind}.{definition.group}": fields}}
        plan = None
        while plan is None:
            try:
                plan = compiled(policy, [manifest.content], minor)
            except InputError as error:
                assert minor < 30, str(error)  # noqa: PT017
                del fields[next(field for field in fields if f" {field}:" in error.message)]
                counts["fields that need an admission policy"] += 1
        answers = [client.create(obj, dryRun="All") for obj in (*plan.crds, *plan.admission)]
        failures = [a.message[:400] for a in answers if a.status not in (201, 409)]
        if failures and not client.create(manifest.content, dryRun="All").ok:
            counts["CRDs that this server refuses as released"] += 1
            continue
        refused += failures
        EditedFile(manifest.document.file).change(manifest, plan.crds[0])
        counts.update(["CRDs", *(f"{c.engine}{', strict' * c.strict}" for c in plan.choices)])
    print(f"1.{minor}", dict(counts))
    assert refused == []
    assert counts["crd"] > counts["CRDs"]


@pytest.fixture
def real(client, reference, enforced):
    """Enforces fields on a real CRD, and gives a valid object of each kind named."""

    def put(project, kinds, *others, **rest):
        names = [*kinds, *others]
        found = {
            f"{(d := Definition(m)).kind}.{d.group}": d
            for m in crds_in(reference / "crds" / project)
        }
        crds = [found[name].manifest.content for name in names]
        assert all(client.install_crd(crd).ok for crd in crds)
        enforced(kinds, crds, **rest)
        server = Server([Manifest(crd) for crd in crds], 34)
        return [
            Builder(server, f"{d.group}/{d.storage_version.name}", d.kind).base()
            for d in map(found.get, names)
        ]

    return put


def with_spec(obj, name="enforced", **fields):
    return with_value(obj, ("metadata", "name"), name) | {"spec": obj.get("spec", {}) | fields}


def test_load_test_resources_are_frozen_by_value(client, real):
    [base] = real("k6-operator", {"PrivateLoadZone.k6.io": {"spec.resources": "immutable"}})
    assert client.create(with_spec(base, resources={"limits": {"cpu": 1, "memory": "1Gi"}})).ok
    same = {"limits": {"cpu": "1000m", "memory": "1024Mi"}, "requests": {}, "claims": []}
    assert client.replace(with_spec(base, resources=same)).ok
    for other in [{}, {"limits": {"cpu": 2, "memory": "1Gi"}}, same | {"claims": [{"name": "a"}]}]:
        assert client.replace(with_spec(base, resources=other)).status == 422


def test_a_database_moves_only_under_its_unlock(client, real):
    field = {"mode": "set-once", "unlock": "move", "recreate": "never"}
    kinds = {"Heat.heat.openstack.org": {"spec.databaseInstance": field}}
    [base] = real("heat-operator", kinds, unlocks={"move": {"annotation": "a.b/move"}})
    assert client.create(with_spec(base, databaseInstance="one")).ok
    moved = with_spec(base, databaseInstance="two")
    assert client.replace(moved).status == 403
    assert client.replace(with_value(moved, ("metadata", "annotations"), {"a.b/move": "one"})).ok


def test_only_a_postgresql_user_is_refused_a_host(client, real):
    instances = "SQLInstance.sql.cnrm.cloud.google.com"
    unsupported = {
        "related": {"kind": instances, "name": "spec.instanceRef.name"},
        "when": "related.spec.databaseVersion.startsWith('POSTGRES')",
    }
    fields = {"spec.host": {"mode": "immutable", "unsupported": unsupported}}
    user, instance = real(
        "config-connector", {"SQLUser.sql.cnrm.cloud.google.com": fields}, instances
    )
    for name, version in [("my", "MYSQL_8_0"), ("pg", "POSTGRES_16")]:
        assert client.create(with_spec(instance, name, databaseVersion=version)).ok

    def create(on, **fields):
        return client.create(
            with_spec(user, instanceRef={"name": on}, **fields), dryRun="All"
        ).status

    wait_until(lambda: create("pg", host="%") == 403, "the parameters")
    assert (create("pg"), create("my", host="%")) == (201, 201)
