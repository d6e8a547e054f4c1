"""Under `--cluster`, what Flux or Argo CD has deployed and the files no longer hold is pruned."""

import json
import uuid

import pytest
import yaml

from tests.inputs.support import CLAIM, commit, frozen_config, write

FLUX = "kustomize.toolkit.fluxcd.io"


def marked(text, name, **metadata):
    obj = yaml.safe_load(text)
    return obj | {"metadata": {"name": name, **metadata}}


@pytest.fixture
def namespace(client, plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    name = f"prune-{uuid.uuid4().hex[:8]}"
    assert client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).ok
    return name


@pytest.fixture
def send(kubectl, namespace):
    def run(*objects, verb="apply"):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        done = kubectl(verb, "-n", namespace, "-f", "-", stdin=json.dumps(listed))
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def removed(check, namespace):
    def run(*arguments):
        checked = check("--cluster", "-n", namespace, *arguments)
        gone = {o["name"]: o["data_loss"] for o in checked.objects if o["outcome"] == "deleted"}
        return gone, any("add --prune" in note for note in checked.notes)

    return run


def define(client, group, kind, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    assert client.install_crd(crd | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}).ok


def test_flux_inventory(repository, client, send, removed, namespace):
    define(client, FLUX, "Kustomization", "v1")
    ours, theirs = ({f"{FLUX}/name": n, f"{FLUX}/namespace": namespace} for n in ("apps", "other"))
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": namespace},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
            "persistentVolumeReclaimPolicy": "Retain",
        },
    }
    retained = marked(CLAIM, "retained", labels=ours)
    retained["spec"]["volumeName"] = namespace
    objects = [
        marked(frozen_config("a"), "settings", labels=ours),
        marked(CLAIM, "data", labels=ours),
        marked(CLAIM, "taken", labels=theirs),
        marked(CLAIM, "kept", labels=ours, annotations={f"{FLUX}/prune": "disabled"}),
        retained,
    ]
    entries = [
        {"id": f"{namespace}_{o['metadata']['name']}__{o['kind']}", "v": "v1"} for o in objects
    ]
    kustomization = {
        "apiVersion": f"{FLUX}/v1",
        "kind": "Kustomization",
        "metadata": {"name": "apps"},
        "spec": {"path": "./apps", "prune": True},
        "status": {"inventory": {"entries": entries}},
    }
    send(*objects, volume, kustomization, marked(CLAIM, "unlisted", labels=ours))
    commit({"apps/web/settings.yaml": frozen_config("a")})
    pruned = {"data": True, "retained": False}
    assert removed("apps", "--deployer=flux") == (pruned, False)
    assert removed("apps/web", "--deployer=flux") == ({}, True)
    assert removed("apps/web", "--deployer=flux", "--prune") == (pruned, False)
    assert removed("apps") == ({}, False)
    send(kustomization | {"spec": {"path": "./apps", "prune": False}})
    assert removed("apps", "--deployer=flux") == ({}, False)


@pytest.mark.parametrize("tracking", ["annotation", "label"])
def test_argo_cd_tracking(client, send, removed, namespace, tracking):
    def tracked(text, name, application=namespace, as_name=None):
        if tracking == "label":
            return marked(text, name, labels={"app.kubernetes.io/instance": application})
        mark = f"{application}:/{yaml.safe_load(text)['kind']}:{namespace}/{as_name or name}"
        return marked(text, name, annotations={"argocd.argoproj.io/tracking-id": mark})

    send(
        tracked(frozen_config("a"), "settings"),
        tracked(CLAIM, "data"),
        tracked(CLAIM, "theirs", "other"),
    )
    send(tracked(CLAIM, "copied", as_name="data"), verb="create")
    write({"apps/settings.yaml": frozen_config("a")})
    assert removed("apps", "--deployer=argocd") == ({"data": True}, False)
    assert removed("apps/settings.yaml", "--deployer=argocd") == ({}, True)
    assert removed("apps", "--deployer=argocd", "--no-prune") == ({}, False)


def test_argo_cd_application_names_its_folder(repository, client, send, removed, namespace):
    define(client, "argoproj.io", "Application", "v1alpha1")
    objects = [marked(frozen_config("a"), "settings"), marked(CLAIM, "data")]
    for obj in objects:
        mark = f"{namespace}_shop:/{obj['kind']}:{namespace}/{obj['metadata']['name']}"
        obj["metadata"]["annotations"] = {"argocd.argoproj.io/tracking-id": mark}
    send(*objects)
    commit({"apps/settings.yaml": frozen_config("a")})
    assert removed("apps", "--deployer=argocd") == ({}, True)
    claim = {
        "version": "v1",
        "kind": "PersistentVolumeClaim",
        "namespace": namespace,
        "name": "data",
    }
    application = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "shop"},
    }
    send(application | {"spec": {"source": {"path": "apps"}}, "status": {"resources": [claim]}})
    assert removed("apps", "--deployer=argocd") == ({"data": True}, False)
