"""What a stored object is forgiven after its CRD changed, on the main resource and on /status."""

import pytest

from setonce._apiserver.server import Server
from setonce._kube.objects import Manifest
from setonce._kube.versions import kube_version
from tests.support.crds import crd_of, fields, object_of

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
PORTS = {"type": "array", "items": fields(name=TEXT, port=NUMBER)}
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
SPEC = {"size": NUMBER, "template": OPEN, "ports": PORTS}
STATUS = {"phase": TEXT, "count": NUMBER}
STORED = {"size": -1, "template": {"a": 1}, "ports": [{"port": 1}]}
SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.count"}


def root(spec=None, status=None, **keywords):
    parts = {"spec": fields(**SPEC | (spec or {})), "status": fields(**STATUS | (status or {}))}
    return fields(**parts, extra=TEXT) | keywords


# The new schema, and whether these pass: a label, a status from 1.33, and a status before that.
CASES = {
    "keyword-in-spec": (root({"size": NUMBER | {"minimum": 0}}), True, True, True),
    "rule-in-spec": (
        root({"size": NUMBER | {"x-kubernetes-validations": [{"rule": "self > 0"}]}}),
        *(True, True, False),
    ),
    "keyword-in-status": (root(status={"count": NUMBER | {"minimum": 5}}), True, True, False),
    "required-on-root": (root(required=["extra"]), False, True, True),
    "embedded": (
        root({"template": OPEN | {"x-kubernetes-embedded-resource": True}}),
        *(False, True, True),
    ),
    "item-without-key": (
        root({"ports": PORTS | KEYED | {"items": PORTS["items"] | {"required": ["name"]}}}),
        *(False, True, True),
    ),
    "scale": (root(), False, True, True),
}


def upgrade(name):
    group = f"{name}.ratcheting.example.com"
    old, new = (crd_of(schema, group=group, status=True) for schema in (root(), CASES[name][0]))
    if name == "scale":
        new["spec"]["versions"][0]["subresources"]["scale"] = SCALE
    stored = object_of(STORED, group=group) | {"status": {"count": 1}}
    labelled = stored | {"metadata": {"name": "one", "labels": {"a": "b"}}}
    return old, new, stored, labelled, stored | {"status": {"count": 1, "phase": "Ready"}}


def expected(name, minor):
    _, label, status, status_before = CASES[name]
    return label, status if minor >= 33 else status_before


@pytest.mark.parametrize("minor", [30, 32, 33, 34])
@pytest.mark.parametrize("name", CASES)
def test_the_model(name, minor):
    _, new, stored, labelled, with_status = upgrade(name)
    server = Server([Manifest(new)], minor)
    answers = server.put(stored, labelled), server.put(stored, with_status, "status")
    assert tuple(answer.verdict == "accepted" for answer in answers) == expected(name, minor)


def test_the_server(client):
    minor = kube_version(client.request("GET", "/version").body["gitVersion"]).asked
    for name in CASES:
        assert client.install_crd(upgrade(name)[0]).ok
    for name in CASES:
        _, new, stored, labelled, with_status = upgrade(name)
        assert client.create(stored).ok
        assert client.replace(stored, subresource="status").ok
        assert client.upgrade_crd(new).ok
        label = client.replace(labelled, dryRun="All")
        status = client.replace(with_status, subresource="status", dryRun="All")
        assert (label.ok, status.ok) == expected(name, minor), name
        client.delete(new)
