"""What the flux command can only tell with an API server: merged values, and what it sends."""

import itertools
import subprocess
import uuid

import pytest
import yaml

from setonce._kube.objects import Manifest
from setonce._sources.discovery.flux.values import values_of
from tests.gitops.support import deployment, fate, flux, kustomization, obj, release, settings
from tests.inputs.support import write


@pytest.fixture(scope="module")
def real_flux(plane, kubectl, program):
    exported = subprocess.run(
        [program("flux"), "install", "--export"], capture_output=True, check=True
    )
    kinds = "CustomResourceDefinition", "Namespace"
    needed = [it for it in yaml.safe_load_all(exported.stdout) if it and it["kind"] in kinds]
    assert (
        kubectl("apply", "--server-side", "-f-", stdin=yaml.safe_dump_all(needed)).returncode == 0
    )
    kubectl("wait", "--for=condition=Established", "crd", "-lapp.kubernetes.io/part-of=flux")

    def run(*arguments):
        command = [program("flux"), "--kubeconfig", plane.kubeconfig, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.fixture
def namespace(kubectl):
    name = f"flux-{uuid.uuid4().hex[:8]}"
    kubectl("create", "namespace", name)
    return name


class OnlyThese:
    def __init__(self, text):
        self._objects = {it["metadata"]["name"]: Manifest(it) for it in yaml.safe_load_all(text)}

    def find(self, name):
        return self._objects.get(name.name)


def test_values(real_flux, kubectl, namespace):
    held = settings(
        "files", namespace, **{"values.yaml": "a: {b: 1, c: [1]}\nd: x", "e": "a: {c: [2]}"}
    )
    held += settings("single", namespace, "Secret", n="5", q="'5'", t="true", l="{x,y}")
    assert kubectl("apply", "-f-", stdin=held).returncode == 0
    whole = [
        {"kind": "ConfigMap", "name": "files", "valuesKey": key} for key in ("values.yaml", "e")
    ]
    single = [
        {"kind": "Secret", "name": "single", "valuesKey": key, "targetPath": path}
        for key, path in (("n", "a.b"), ("q", "d"), ("t", "f.g\\.h"), ("l", "i.j"))
    ]
    orders = [*itertools.permutations([whole[0], single[0], single[1]], 2), *zip(single), whole]
    inline = {"a": {"b": "inline"}, "d": "inline", "f": {"k": 1}}
    for entries in map(list, orders):
        declared = release(interval="1m", valuesFrom=entries, values=inline).replace(
            "shop", namespace
        )
        assert kubectl("apply", "-f-", stdin=declared).returncode == 0
        theirs = real_flux("debug", "helmrelease", "db", "-n", namespace, "--show-values")
        ours = values_of(OnlyThese(held), yaml.safe_load(declared)["spec"], namespace)
        assert ours.known == yaml.safe_load(theirs.stdout), entries


def frozen(**data):
    return obj("v1", "Secret", "web", "shop", immutable=True, stringData=data)


ROLE = obj("rbac.authorization.k8s.io/v1", "Role", "web", "shop", rules=[])
UPDATES = {
    "unknown field": (deployment(), deployment(Replicas=2)),
    "wrong type": (deployment(), deployment(replicas="2")),
    "wrong type beside an unknown field": (deployment(), deployment(replicas="2", other=1)),
    "unknown field in a Role": (ROLE, ROLE + "other: 1\n"),
    "selector": (deployment(), deployment("other")),
    "empty scalar": (deployment(), deployment(strategy={"type": ""})),
    "string data stays": (frozen(a="x"), frozen(a="x") + "type: Opaque\n"),
    "string data grows": (frozen(a="x"), frozen(a="x", b="y")),
}


@pytest.mark.parametrize("name", UPDATES)
def test_what_is_sent(real_flux, kubectl, namespace, change, name):
    old, new = (text.replace("shop", namespace) for text in UPDATES[name])
    declared = kustomization("apps")
    assert kubectl("apply", "-f-", stdin=declared).returncode == 0
    applied = kubectl(
        "apply", "--server-side", "--field-manager=kustomize-controller", "-f-", stdin=old
    )
    assert applied.returncode == 0
    report = change(flux({"apps/web.yaml": old}), {"apps/web.yaml": new})
    write({"../copy/web.yaml": new})
    theirs = real_flux("diff", "kustomization", "apps", "--path=../copy", "--progress-bar=false")
    assert fate(report, "web") == (
        "rejected fails" if theirs.returncode == 2 else "accepted applied"
    ), theirs.stderr
