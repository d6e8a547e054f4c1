"""Predicted outcomes against real runs of kubectl and Helm. A new uid shows a recreation."""

import json
import os
import subprocess

import pytest

import setonce
from setonce._cluster.throwaway.client import wait_until
from tests.deployers.objects import (
    BYSTANDER,
    SPEC,
    admission_policy,
    built_in,
    claim,
    edited,
    sealed,
    volume,
)
from tests.support.crds import crd_of, fields, object_of

GROUP = "deployers.example.com"
CRD = crd_of(fields(spec=SPEC), group=GROUP)
POLICY = admission_policy(
    "object.?spec.?n == oldObject.?spec.?n", group=GROUP, reason="Forbidden", message="is immutable"
)
HOOK, DELETE = "helm.sh/hook", "helm.sh/hook-delete-policy"


def observed(before, after, succeeded):
    """What became of an object, given the server's answers to a GET before and after."""
    if not succeeded:
        return "fails"
    if not after.ok:
        return "deleted" if before.ok else "transient"
    if before.body["metadata"].get("uid") != after.body["metadata"]["uid"]:
        return "recreated"
    return "skipped" if before.body == after.body else "applied"


@pytest.fixture(scope="module")
def widgets(client):
    assert client.install_crd(CRD).ok
    probe = object_of({"n": 1}, "probe", group=GROUP)
    assert all(client.create(obj).ok for obj in (*POLICY, probe))
    changed = edited(probe, "spec.n", 2)
    wait_until(lambda: not client.replace(changed, dryRun="All").ok, "the admission policy")


@pytest.mark.usefixtures("widgets")
@pytest.mark.parametrize("verb", ["apply", "replace"])
def test_kubectl_with_force(client, kubectl, verb):
    edits = {"free": "b", "frozen": "a", "unknown": "typo"}
    old = {"a": "1", "b": "1", "n": 1}
    specs = {name: old | {key: "2"} for name, key in edits.items()}
    specs |= {"invalid": old | {"b": "too long"}, "forbidden": old | {"n": 2}}
    seen = set()
    for name, spec in specs.items():
        was, now = (object_of(side, f"{verb}-{name}", group=GROUP) for side in (old, spec))
        assert kubectl("apply", "-f", "-", stdin=json.dumps(was)).returncode == 0
        before = client.get(was)
        done = kubectl(verb, "--force", "-f", "-", stdin=json.dumps(now))
        after = client.get(was)
        method = "client" if verb == "apply" else verb
        result = setonce.check([was, *POLICY], [now], crds=CRD, apply=method, force=True).objects[0]
        assert result.outcome == observed(before, after, done.returncode == 0), name
        told = " ".join(f.message for f in result.findings if f.code == "recreate-fails")
        if result.outcome == "fails":
            assert ("leaves the old one deleted" in told) == (not after.ok), name
            restored = observed(before, after, True) == "recreated"
            assert ("restores the old one" in told) == restored, name
        seen.add(result.outcome)
    assert seen >= {"recreated", "fails"}


HOLD = ["example.com/hold"]
HELD = edited(sealed("1", name="forced-held"), "metadata.finalizers", HOLD)
FORCED = crd_of(fields(spec=SPEC), kind="Forced", group=GROUP)
# An object, and an edit that the API server rejects.
FINALIZED = {
    "claim": (claim(name="forced"), "spec.storageClassName", "fast"),
    "crd": (FORCED, "spec.scope", "Cluster"),
    "volume": (volume("Retain", "forced"), "spec.hostPath.path", "/tmp/other"),
    "own-finalizer": (HELD, "data.key", "2"),
    "none": (sealed("1", name="forced"), "data.key", "2"),
}


@pytest.mark.parametrize("kind", FINALIZED)
def test_kubectl_with_force_and_a_finalizer(client, kubectl, kind):
    """A controller that removed the finalizer would race with kubectl, so none runs here."""
    old, field, value = FINALIZED[kind]
    new = edited(old, field, value)
    assert kubectl("apply", "-f", "-", stdin=json.dumps(old)).returncode == 0
    held = object_of({}, kind="Forced", group=GROUP, finalizers=HOLD) if kind == "crd" else old
    if kind == "crd":
        # The API server removes this finalizer itself, as soon as the CRD has no objects left.
        assert client.create(held).ok
    before = client.get(old)
    done = kubectl("apply", "--force", "-f", "-", stdin=json.dumps(new))
    [result] = setonce.check(old, new, force=True).objects
    assert result.outcome == observed(before, client.get(old), done.returncode == 0)
    assert result.outcome == ("recreated" if kind == "none" else "fails")
    assert ("deletionTimestamp" in client.get(old).body["metadata"]) == (kind != "none")
    assert client.patch(held, {"metadata": {"finalizers": None}}).ok


def hook(events, policy=None):
    return {HOOK: events} | ({DELETE: policy} if policy else {})


def unsealed(value, annotations=None):
    return built_in("v1", "ConfigMap", "one", annotations, data={"key": value})


RUNS = "pre-install,pre-upgrade"
KEEP = {"helm.sh/resource-policy": "keep"}
UPGRADES = {
    "frozen": (sealed("1"), sealed("2")),
    "forced": (sealed("1"), sealed("2")),
    "unknown-field": (unsealed("1"), unsealed("2") | {"typo": 1}),
    "hook": (sealed("1", hook(RUNS)), sealed("2", hook(RUNS))),
    "hook-transient": tuple(sealed(v, hook(RUNS, "hook-succeeded")) for v in "12"),
    "hook-stays-frozen": tuple(sealed(v, hook(RUNS, "hook-failed")) for v in "12"),
    "hook-stays-free": tuple(unsealed(v, hook(RUNS, "hook-failed")) for v in "12"),
    "hook-newly-transient": (sealed("1", hook(RUNS)), sealed("2", hook(RUNS, "hook-succeeded"))),
    "hook-install-only": tuple(sealed(v, hook("pre-install")) for v in "12"),
    "hook-removed": (sealed("1", hook(RUNS)), None),
    "becomes-hook": (sealed("1"), sealed("1", hook(RUNS))),
    "was-hook": (sealed("1", hook(RUNS)), sealed("1")),
    "removed": (sealed("1"), None),
    "removed-kept": (sealed("1", KEEP), None),
}


@pytest.mark.parametrize("deployer", ["helm", "helm3"])
@pytest.mark.parametrize("case", UPGRADES)
def test_helm_upgrade(plane, client, program, tmp_path, deployer, case):
    name = f"{deployer}-{case}"
    anchor = edited(BYSTANDER, "metadata.name", f"{name}-anchor")
    old, new = ([edited(o, "metadata.name", name)] if o else [] for o in UPGRADES[case])
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
    homes = {f"HELM_{home}_HOME": str(tmp_path / ".home") for home in ("CACHE", "CONFIG", "DATA")}

    def helm(verb, objects, *flags):
        documents = "\n---\n".join(map(json.dumps, [*objects, anchor]))
        (tmp_path / "templates" / "all.yaml").write_text(documents)
        command = [program(deployer), verb, name, tmp_path, "--kubeconfig", plane.kubeconfig]
        return subprocess.run([*command, *flags], capture_output=True, env=os.environ | homes)

    force = case == "forced"
    flags = {"helm": ["--force-replace", "--server-side=false"], "helm3": ["--force"]}[deployer]
    assert helm("install", old).returncode == 0
    before = client.get(old[0])
    done = helm("upgrade", new, *(flags if force else []))
    real = observed(before, client.get(old[0]), done.returncode == 0)
    report = setonce.check([*old, anchor], [*new, anchor], deployer=deployer, force=force)
    [result] = [result for result in report.objects if result.name == name]
    assert result.outcome == real.replace("transient", "recreated"), done.stderr
    assert report.ok == (done.returncode == 0)
