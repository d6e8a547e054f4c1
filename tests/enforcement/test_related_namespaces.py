"""A reference into another namespace is judged by the object that it names, and by no other."""

import json

import pytest

import setonce
from setonce._cluster.throwaway.client import wait_until
from setonce._errors import InputError
from setonce._fields.paths import with_value
from tests.support.crds import fields, object_of
from tests.support.enforcing import compiled, crd
from tests.support.webhook import serving

GROUP, TEXT = "across.example.com", {"type": "string"}
CRDS = [
    crd("Instance", GROUP, {"engine": TEXT}),
    crd("User", GROUP, {"host": TEXT, "ref": fields(name=TEXT, namespace=TEXT)}),
]
# Every instance is called db, so only the namespace tells them apart.
ENGINES = {"default": "postgres", "kube-public": "mysql", "kube-system": "postgres"}
ENGINES |= {"kube-node-lease": "postgres"}
INSTANCES = [
    object_of({"engine": engine}, "db", "Instance", GROUP, namespace=namespace)
    for namespace, engine in ENGINES.items()
]
SUPPORTED = {None: False, "": False, "kube-public": True, "kube-system": False}


def kinds(**related):
    named = {"kind": f"Instance.{GROUP}", "name": "spec.ref.name"} | related
    unsupported = {"related": named, "when": "related.spec.engine == 'postgres'"}
    return {f"User.{GROUP}": {"spec.host": {"unsupported": unsupported}}}


def user(namespace):
    ref = {"name": "db"} | ({} if namespace is None else {"namespace": namespace})
    return object_of({"host": "%", "ref": ref}, "user", "User", GROUP, namespace="default")


FOLLOWING = kinds(namespace="spec.ref.namespace", namespaces=["kube-public", "kube-system"])


def test_an_admission_policy_covers_the_listed_namespaces(client, enforced):
    plan = enforced(FOLLOWING, CRDS)
    assert ["kube-public, kube-system" in warning.message for warning in plan.warnings] == [True]
    assert all(client.create(instance).ok for instance in INSTANCES)

    def accepted():
        return {at: client.create(user(at), dryRun="All").ok for at in SUPPORTED}

    wait_until(lambda: accepted() == SUPPORTED, "the policy to see the instances")
    assert client.create(user("kube-node-lease"), dryRun="All").ok


def test_the_webhook_follows_it_anywhere(client, plane, tmp_path):
    def moved(value):
        return json.loads(json.dumps(value).replace(GROUP, f"webhook.{GROUP}"))

    assert all(client.install_crd(each).ok for each in moved(CRDS))
    assert all(client.create(each).ok for each in moved(INSTANCES))
    policy = json.dumps({"version": 1, "engine": "webhook", "kinds": moved(FOLLOWING)})
    expected = SUPPORTED | {"kube-node-lease": False, "..": True}
    with serving(plane, tmp_path, policy, "across"):
        wait_until(lambda: not client.create(moved(user(None)), dryRun="All").ok, "the webhook")
        assert {at: client.create(moved(user(at)), dryRun="All").ok for at in expected} == expected


@pytest.mark.parametrize("namespace", [*SUPPORTED, "kube-node-lease"])
def test_check_and_the_controller_library_follow_it_anywhere(namespace, tmp_path):
    file = tmp_path / "setonce.yaml"
    file.write_text(json.dumps({"version": 1, "kinds": FOLLOWING}))
    report = setonce.check(INSTANCES, [*INSTANCES, user(namespace)], crds=CRDS, policy=file)
    assert report.ok == SUPPORTED.get(namespace, False)
    frozen = with_value(FOLLOWING, (f"User.{GROUP}", "spec.host", "mode"), "immutable")
    file.write_text(json.dumps({"version": 1, "kinds": frozen}))
    policy = setonce.Policy.load(file, crds=CRDS)
    bare = user(namespace) | {"spec": {"ref": user(namespace)["spec"]["ref"]}}
    drift = policy.compare(user(namespace), bare, related=INSTANCES)
    assert bool(drift.conflicts) == report.ok


def test_a_namespace_that_the_policy_overlooks_gets_a_warning():
    [warning] = compiled({"version": 1, "kinds": kinds()}, CRDS).warnings
    assert "spec.ref.namespace is ignored" in warning.message
    with pytest.raises(InputError, match=r"also needs related\.namespace"):
        compiled({"version": 1, "kinds": kinds(namespaces=["a"])}, CRDS)
