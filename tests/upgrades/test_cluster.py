"""`setonce audit --cluster` against the objects that a real server stores."""

import json

from setonce._cluster.live import PAGE_SIZE
from setonce._yaml.writing import to_yaml
from tests.support.cli import setonce
from tests.support.crds import object_of
from tests.upgrades.cases import TEXT, WHEN_A, WHOLE, A, crd, root, rules, struct


def audit(plane, new, output="json"):
    flags = "--cluster", "--kubeconfig", plane.kubeconfig, "-o", output
    done = setonce("audit", *flags, "-", stdin=to_yaml(new))
    return done.returncode, json.loads(done.stdout) if output == "json" else done.stdout


def objects(report):
    return {(f["check"], f["severity"]): f.get("objects") for f in report["findings"]}


def test_the_affected_objects_are_named(client, plane):
    group = "census.example.com"
    old = crd(struct(a=WHOLE, b=WHOLE), group=group)
    new = crd(root(A, rules(WHEN_A + "self.spec.a < 10")), group=group)
    client.install_crd(old)
    for number in range(PAGE_SIZE + 1):
        assert client.create(object_of({"a": 1}, f"fine-{number}", group=group)).ok
    status, report = audit(plane, new)
    spared = {("upgrade-wedge", "warning"): [], ("upgrade-prunes", "warning"): []}
    assert (status, objects(report)) == (0, spared)

    # These sort after the first page, and two of them share a name.
    for namespace in "default", "kube-public":
        client.create(object_of({"a": 50}, "large", group=group, namespace=namespace))
    client.create(object_of({"b": 1}, "old-style", group=group))
    status, report = audit(plane, new)
    assert status == 1
    assert objects(report) == {
        ("upgrade-wedge", "error"): ["default/large", "kube-public/large"],
        ("upgrade-prunes", "error"): ["default/old-style"],
    }
    assert f"stored objects checked: {PAGE_SIZE + 4}" in report["notes"][0]
    assert client.get(old).body["metadata"]["generation"] == 1
    client.delete(old)


def test_a_stored_object_shows_what_the_search_cannot_find(client, plane):
    group = "rare.example.com"
    spec = struct(a=TEXT, note=TEXT, key=TEXT | {"format": "password"})
    client.install_crd(crd(spec, group=group))
    client.create(object_of({"a": "zq9", "note": "private", "key": "hunter2"}, group=group))

    def rejecting(name):
        is_rare = f"self.spec.{name}.upperAscii() in ['ZQ' + '9', 'HUN' + 'TER2']"
        test = f"!has(self.spec) || !has(self.spec.{name}) || !({is_rare})"
        sized = {key: node | {"maxLength": 64} for key, node in spec["properties"].items()}
        return crd(root(struct(**sized), rules(test)), group=group)

    [wedge] = [f for f in audit(plane, rejecting("a"))[1]["findings"] if f["severity"] == "error"]
    assert (wedge["objects"], wedge["witness"]["spec"]) == (["default/one"], {"a": "zq9"})
    status, report = audit(plane, rejecting("key"))
    assert (status, objects(report)["upgrade-wedge", "error"]) == (1, ["default/one"])
    assert "hunter2" not in json.dumps(report) + audit(plane, rejecting("key"), "text")[1]
    client.delete(crd(spec, group=group))


def test_the_cluster_remembers_an_earlier_stored_version(client, plane):
    group = "history.example.com"
    client.install_crd(crd(A, A, storage=1, group=group))
    client.install_crd(crd(A, A, unserved=[1], group=group))
    status, report = audit(plane, crd(A, group=group))
    assert (status, list(objects(report))) == (1, [("upgrade-refused", "error")])
    client.delete(crd(A, group=group))
