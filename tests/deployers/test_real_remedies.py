"""The printed commands, run as printed where kube-controller-manager is at work."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import background, control_plane
from tests.deployers.objects import built_in, claim, claim_spec, edited, stateful_set, workload
from tests.support.cli import setonce

pytestmark = pytest.mark.server
CONTROLLERS = "statefulset,deployment,replicaset,garbagecollector,pvc-protection"


class Namespace:
    def __init__(self, name, client, environment, folder):
        self.name, self.client, self.environment, self.folder = name, client, environment, folder
        assert client.create(built_in("v1", "Namespace", name)).ok

    def placed(self, obj):
        return edited(obj, "metadata.namespace", self.name)

    def deploy(self, obj):
        return self.client.apply(self.placed(obj)).ok

    def items(self, resource, root="/api/v1"):
        listing = self.client.request("GET", f"{root}/namespaces/{self.name}/{resource}")
        return listing.body["items"]

    def uids(self, resource):
        return {i["metadata"]["uid"] for i in self.items(resource) if not going(i)}

    def owners(self, resource, root="/api/v1"):
        """The uid of each item's owner, or None."""
        references = (i["metadata"].get("ownerReferences") for i in self.items(resource, root))
        return [owners[0]["uid"] if owners else None for owners in references]

    def uid_of(self, obj):
        return self.client.get(self.placed(obj)).body["metadata"]["uid"]

    def printed(self, old, new, *flags):
        """The commands in the text report, for an update that the server does refuse."""
        assert not self.deploy(new)
        for side, obj in ("old", old), ("new", new):
            (self.folder / f"{side}.json").write_text(json.dumps(obj, indent=1))
        arguments = "old.json", "new.json", "-n", self.name, "--apply", "server", *flags
        done = setonce("check", *arguments, cwd=self.folder)
        assert done.returncode == 1
        return [line for line in done.stdout.splitlines() if line.startswith("    kubectl ")]

    def run(self, *lines):
        assert lines
        for line in lines:
            subprocess.run(line, shell=True, check=True, env=self.environment, cwd=self.folder)


def going(item):
    return "deletionTimestamp" in item["metadata"]


@pytest.fixture(scope="module")
def controlled(program):
    """A plane of its own: controllers would upset the tests that share the other."""
    manager = program("kube-controller-manager")
    program("kube-apiserver")
    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        flags = [f"--kubeconfig={plane.kubeconfig}", f"--controllers={CONTROLLERS}"]
        flags += ["--leader-elect=false", "--secure-port=0"]
        with background([manager, *flags], plane.folder / "controllers.log"):
            path = os.pathsep.join([str(Path(program("kubectl")).parent), os.environ["PATH"]])
            own = {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache")}
            yield client, os.environ | own | {"PATH": path}


@pytest.fixture
def here(controlled, request, tmp_path):
    name = request.node.name.replace("_", "-")[:63].strip("-")
    return Namespace(name, *controlled, tmp_path)


def running(here, obj, claims=0):
    assert here.deploy(obj)
    wait_until(lambda: len(here.uids("pods")) == 2, "the pods")
    owned = [here.uid_of(obj)] * claims
    wait_until(lambda: here.owners("persistentvolumeclaims") == owned, "the claims")
    return here.uids("pods"), here.uids("persistentvolumeclaims")


def adopted(here, obj):
    uid = here.uid_of(obj)
    for resource in ("pods", "persistentvolumeclaims"):
        wait_until(lambda of=resource: here.owners(of) == [uid, uid], f"adoption of {resource}")
    return here.uids("pods"), here.uids("persistentvolumeclaims")


def test_a_stateful_set_keeps_its_pods_and_claims(here):
    old, new = stateful_set("db-1"), stateful_set("db-2")
    before = running(here, old, claims=2)
    here.run(*here.printed(old, new, "--deployer", "flux", "--force"))
    assert here.deploy(new)
    assert adopted(here, new) == before


def test_deleting_as_flux_does_destroys_the_claims(here):
    running(here, stateful_set(), claims=2)
    assert here.client.delete(here.placed(stateful_set()), propagationPolicy="Background").ok
    wait_until(lambda: not here.items("persistentvolumeclaims"), "the claims to go")
    assert not here.uids("pods")


def test_a_stateful_set_with_a_new_selector(here):
    old, new = stateful_set(), stateful_set(labels={"app": "two", "tier": "db"})
    _, claims = running(here, old, claims=2)
    here.run(*here.printed(old, new))
    assert here.deploy(new)
    wait_until(lambda: set(here.owners("pods")) == {here.uid_of(new)}, "adoption")
    assert here.uids("persistentvolumeclaims") == claims


def test_a_deployment_with_a_label_added_to_its_selector(here):
    old = workload("Deployment", replicas=2)
    new = workload("Deployment", {"app": "one", "tier": "web"}, replicas=2)
    pods, _ = running(here, old)
    orphan, clear_up = here.printed(old, new)
    here.run(orphan)
    assert here.deploy(new)
    wait_until(lambda: len(here.uids("pods")) == 4, "the new pods beside the old")
    new_pods = here.uids("pods") - pods
    here.run(clear_up)
    wait_until(lambda: here.uids("pods") == new_pods, "only the new pods")
    assert here.owners("replicasets", "/apis/apps/v1") == [here.uid_of(new)]


def test_a_deployment_with_a_label_removed_from_its_selector(here):
    old = workload("Deployment", {"app": "one", "version": "1"}, replicas=2)
    new = workload("Deployment", replicas=2)
    running(here, old)
    here.run(*here.printed(old, new))
    assert here.deploy(new)
    owned = [here.uid_of(new)] * 2
    wait_until(lambda: here.owners("replicasets", "/apis/apps/v1") == owned, "adoption")


def test_a_switch_to_the_recreate_strategy(here):
    old = workload("Deployment", replicas=2)
    new = edited(old, "spec.strategy.type", "Recreate")
    pods, _ = running(here, old)
    here.run(*here.printed(old, new))
    assert here.deploy(new)
    assert here.uids("pods") == pods


def test_a_claims_volume_is_retained(here):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": claim_spec()["accessModes"]}
    spec |= {"hostPath": {"path": "/tmp/data"}, "persistentVolumeReclaimPolicy": "Delete"}
    volume = built_in("v1", "PersistentVolume", "disk", spec=spec)
    old, new = (edited(claim(name), "spec.volumeName", "disk") for name in ("slow", "fast"))
    assert here.client.create(volume).ok
    assert here.deploy(old)
    here.run(*here.printed(old, new))
    assert here.client.get(volume).body["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
