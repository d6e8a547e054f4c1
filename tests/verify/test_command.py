"""`setonce verify` as users run it. Each run that gets that far starts a server of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from setonce._cluster.throwaway.client import wait_until
from tests.support.cli import setonce
from tests.support.snapshots import assert_snapshot

HERE = Path(__file__).parent
BUILT_IN = """\
version: 1
kinds:
  CronJob.batch: {spec.schedule: immutable, spec.timeZone: immutable}
  Deployment.apps:
    spec.replicas: grow-only
    metadata.annotations.owner: set-once
    spec.template.spec.containers[*].resources: immutable
  Secret: {data: append-only, type: immutable}
  APIService.apiregistration.k8s.io: {spec.group: immutable}
"""
POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example"}]}
SECRET = {"apiVersion": "v1", "kind": "Secret", "data": {"password": "aHVudGVyMg=="}}


def cron_job(schedule):
    spec = {"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": POD}}}}
    metadata = {"name": "nightly", "namespace": "shop", "uid": "1", "resourceVersion": "7"}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec}


@pytest.fixture
def binaries(program):
    program("etcd")
    program("kube-apiserver")


@pytest.mark.server
def test_every_mode_and_key_is_proved_without_reading_a_kubeconfig(binaries, tmp_path):
    (tmp_path / "config").write_text("{ this would not parse")
    env = {"KUBECONFIG": str(tmp_path / "config")}
    result = setonce("verify", "--crds", "crds.yaml", "--strict", cwd=HERE, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    assert_snapshot(result.stdout.rpartition(" on kube-apiserver")[0] + "\n", HERE / "report.txt")


@pytest.mark.server
def test_built_in_kinds_and_samples(binaries, tmp_path):
    samples = [cron_job("@daily"), cron_job("@hourly"), SECRET | {"metadata": {"name": "db"}}]
    (tmp_path / "samples.yaml").write_text("\n---\n".join(map(json.dumps, samples)))
    (tmp_path / "setonce.yaml").write_text(BUILT_IN)
    result = setonce("verify", "--samples", "samples.yaml", "-o", "json", cwd=tmp_path)
    fields = {field["field"]: field for field in json.loads(result.stdout)["fields"]}
    outcomes = {
        (name, check["check"]): check["outcome"]
        for name, field in fields.items()
        for check in field["checks"]
    }
    assert outcomes["spec.schedule", "change"] == "refused"
    assert outcomes["spec.replicas", "change through /scale"] == "refused"
    assert outcomes["metadata.annotations.owner", "change through /status"] == "refused"
    resources = "spec.template.spec.containers[*].resources"
    assert outcomes[resources, "change"] == "refused"
    assert outcomes[resources, "add an item to spec.template.spec.containers"] == "accepted"
    assert outcomes["data", "add an entry"] == "accepted"
    assert outcomes["type", "change"] == "closed"
    # Only the server knows what a time zone is, and an API service would make it call out.
    assert fields["spec.timeZone"]["state"] == fields["spec.group"]["state"] == "unproved"
    assert result.returncode == 1
    assert SECRET["data"]["password"] not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (
            "kinds: {Stack.verify.example.com: {spec.databse: set-once}}",
            "did you mean spec.database",
        ),
        ("kinds: {}", "the policy names no field"),
        ("kinds: {Stack.verify.example.com: {spec.database: set-once}}", "cannot find etcd"),
    ],
)
def test_a_bad_policy_is_reported_before_the_programs_are_looked_for(policy, message, tmp_path):
    (tmp_path / "setonce.yaml").write_text(f"version: 1\n{policy}\n")
    env = {"PATH": str(tmp_path), "KUBEBUILDER_ASSETS": ""}
    result = setonce("verify", "--crds", HERE / "crds.yaml", cwd=tmp_path, env=env)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.server
def test_a_cancelled_run_leaves_nothing_behind(binaries, tmp_path):
    command = [sys.executable, "-m", "setonce", "verify", "--crds", "crds.yaml"]
    with subprocess.Popen(command, cwd=HERE, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        wait_until(lambda: list(tmp_path.glob("*/certs")), "the control plane")
        process.terminate()
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []
