"""Corners of the server's behaviour, as data. They run offline, and again on a real server."""

from pathlib import Path

import pytest

import setonce
from setonce._yaml.documents import split_documents
from tests.support.crds import crd_of, fields, object_of
from tests.support.real_apply import send

METHODS = ["client", "server", "replace"]
[DOCUMENT] = split_documents((Path(__file__).parent / "recorded.yaml").read_text(), "recorded.yaml")
CASES = DOCUMENT.value["cases"]
FORMATS = DOCUMENT.value["formats"]


def crd_for(schema, name):
    return crd_of(fields(spec={"type": "object"} | schema), group=f"{name}.example.com")


def manifest(case, side, name, method):
    return object_of(case[side], method, group=f"{name}.example.com")


@pytest.mark.parametrize("name", CASES)
def test_the_model(name):
    case = CASES[name]
    before, after = crd_for(case["schema"], name), crd_for(case.get("then", case["schema"]), name)
    verdicts = {}
    for method in METHODS:
        old, new = (manifest(case, side, name, method) for side in ("old", "new"))
        verdicts[method] = (
            setonce.check([before, old], new, crds=after, apply=method).objects[0].verdict
        )
    assert verdicts == {m: "rejected" if m in case["rejected"] else "accepted" for m in METHODS}


def test_the_server(client, kubectl):
    for name, case in CASES.items():
        assert client.install_crd(crd_for(case["schema"], name)).message == ""

    def refused(side, method):
        manifests = [
            manifest(case, side, name, method) | {"metadata": {"name": f"{name}.{method}"}}
            for name, case in CASES.items()
        ]
        taken, _ = send(kubectl, method, manifests, create=side == "old")
        return {name for name in CASES if f"{name}.{method}" not in taken}

    assert [refused("old", method) for method in METHODS] == [set()] * 3
    for name, case in CASES.items():
        if "then" in case:
            assert client.upgrade_crd(crd_for(case["then"], name)).message == ""
    for method in METHODS:
        assert refused("new", method) == {
            n for n, case in CASES.items() if method in case["rejected"]
        }
    for name, case in CASES.items():
        client.delete(crd_for(case["schema"], name))


FORMATS_CRD = crd_for(
    {"properties": {n: {"type": "string", "format": n} for n in FORMATS}}, "formats"
)


def misjudged_formats(accepts):
    return [
        (name, text)
        for name, (good, bad) in FORMATS.items()
        for text in good + bad
        if accepts(object_of({name: text}, group="formats.example.com")) != (text in good)
    ]


def test_formats_in_the_model():
    assert misjudged_formats(lambda obj: setonce.check([], obj, crds=FORMATS_CRD).ok) == []


def test_formats_on_the_server(client):
    client.install_crd(FORMATS_CRD)
    assert misjudged_formats(lambda obj: client.create(obj, dryRun="All").ok) == []


def test_a_server_side_apply_that_changes_nothing_adds_no_default(client):
    plain = fields(spec=fields(a={"type": "string"}))
    defaulted = fields(spec=fields({"rule": "!has(self.a)"}, a={"type": "string", "default": "d"}))
    crd = crd_of(plain, defaulted, group="no-op.example.com")
    old, new = (object_of({}, group="no-op.example.com", version=v) for v in ("v1", "v2"))
    client.install_crd(crd)
    assert (client.apply(old).ok, client.apply(new).ok, client.replace(new).ok) == (
        True,
        True,
        False,
    )
    assert [setonce.check(old, new, crds=crd, apply=way).ok for way in METHODS[1:]] == [True, False]


@pytest.mark.parametrize(("prefix", "valid"), [("run-", True), ("a" * 70, True), ("Run-", False)])
def test_a_generated_name(client, prefix, valid):
    crd = crd_for({}, "generated")
    obj = object_of({}, group="generated.example.com") | {"metadata": {"generateName": prefix}}
    client.install_crd(crd)
    assert client.create(obj, dryRun="All").ok == setonce.check([], obj, crds=crd).ok == valid


def test_server_side_apply_converts_a_new_field_to_the_former_version(client):
    text, group = {"type": "string"}, "twins.example.com"
    crd = crd_of(fields(spec=fields(a=text)), fields(spec=fields(a=text, b=text)), group=group)
    old, new = object_of({"a": "x"}, group=group), object_of({"b": "x"}, group=group, version="v2")
    client.install_crd(crd)
    export = client.apply(old).body
    assert "last applied version" in client.apply(new).message
    for side in old, export:
        [finding] = setonce.check(side, new, crds=crd, apply="server").objects[0].findings
        assert (finding.code, finding.field) == ("unknown-field", "spec.b")
