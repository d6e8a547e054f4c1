"""The examples, run as their pages say, against a real server."""

import shutil
import subprocess
from pathlib import Path

import pytest

from setonce._cluster.throwaway.client import wait_until
from tests.support.cli import setonce
from tests.support.enforcing import await_policies

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, client, kubectl):
    """Installs an example and creates its object. Gives its folder and a way to patch."""

    def install(name, sample):
        folder = shutil.copytree(EXAMPLES / name, tmp_path / name)
        printed = setonce("enforce", "--crds", "crds", cwd=folder).stdout
        assert kubectl("apply", "--server-side", "-f-", stdin=printed).returncode == 0
        await_policies(client)
        wait_until(lambda: kubectl("apply", "-f", folder / sample).returncode == 0, "the CRD")
        return folder, lambda patch: kubectl(
            "patch", "-f", folder / sample, "--type=merge", "-p", patch
        )

    return install


def test_storage_secret(example, kubectl):
    _, patch = example("storage-secret", "archive.yaml")
    for change in ["spec: {bucketSecret: other}", "spec: {bucketSecret: null}", "spec: null"]:
        assert "stays in the first bucket" in patch(change).stderr
    assert patch("spec: {retentionDays: 90}").returncode == 0
    explained = " ".join(
        kubectl(
            "explain", "archives.spec.bucketSecret", "--api-version=storage.example.com/v1"
        ).stdout.split()
    )
    assert "cannot be changed or removed once set" in explained


def test_load_test(example, kubectl):
    folder, patch = example("load-test", "zone.yaml")
    larger = "spec: {resources: {limits: {memory: 2Gi}}}"
    assert patch("spec: {resources: {limits: {cpu: 1000m, memory: 1024Mi}}}").returncode == 0
    assert "spec.resources is immutable" in patch(larger).stderr
    setonce("enforce", "--crds", "crds", "--write", cwd=folder)
    shutil.copy(folder / "relaxed.yaml", folder / "setonce.yaml")
    said = setonce("enforce", "--crds", "crds", "--write", cwd=folder).stdout
    for command in [line.split() for line in said.split("\n") if "kubectl" in line]:
        assert kubectl(*command[1:]).returncode == 0
    assert kubectl("apply", "--server-side", "-f", folder / "crds").returncode == 0
    wait_until(lambda: patch(larger).returncode == 0, "the policy to go")
    assert "spec.region is immutable" in patch("spec: {region: us-east}").stderr


def test_database_migration(example):
    _, patch = example("database-migration", "orchestrator.yaml")
    refused = patch("spec: {databaseInstance: own}").stderr
    assert 'stacks.example.com/database-migration to the old value, "shared"' in refused
    assert "Forbidden" in refused
    patch("metadata: {annotations: {stacks.example.com/database-migration: shared}}")
    assert patch("spec: {databaseInstance: own}").returncode == 0
    assert patch("spec: {databaseInstance: third}").returncode == 1


def test_a_helm_upgrade_brings_new_rules_and_removes_dropped_ones(tmp_path, plane, client, program):
    folder = shutil.copytree(EXAMPLES / "helm-operator", tmp_path / "operator")
    options = ["enforce", "--crds", "chart/files/crds", "--out", "chart/files/admission.yaml"]
    assert setonce(*options, "--check", cwd=folder).returncode == 0
    policy = (folder / "setonce.yaml").read_text().replace("be merged.", "be {{ merged }}.")
    queue = {"apiVersion": "messaging.example.com/v1", "kind": "Queue", "metadata": {"name": "a"}}

    def helm(*arguments):
        command = [program("helm"), *arguments, "--kubeconfig", plane.kubeconfig]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def release(text):
        (folder / "setonce.yaml").write_text(text)
        assert setonce(*options, "--write", cwd=folder).returncode == 0
        helm("upgrade", "--install", "queue-operator", "chart")

    def answers():
        changes = [{"spec": {"partitions": 1}}, {"spec": {"broker": "b"}}]
        return [client.patch(queue, change, dryRun="All") for change in changes]

    release("version: 1\n")
    assert client.create(queue | {"spec": {"broker": "a", "partitions": 2}}).ok
    release(policy)
    wait_until(lambda: [answer.status for answer in answers()] == [422, 403], "the rules")
    assert "cannot be {{ merged }}." in answers()[0].message
    release("version: 1\n")
    wait_until(lambda: all(answer.ok for answer in answers()), "the rules to go")
    helm("uninstall", "queue-operator")
    assert client.get(queue).ok
