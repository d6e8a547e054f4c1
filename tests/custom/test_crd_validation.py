"""`check` rejects a CRD that the API server rejects."""

import pytest

import setonce
from setonce._apiserver.server import Server
from setonce._kube.kinds import is_crd
from setonce._sources.files import Reader
from tests.support.crds import crd_of, fields, frozen, object_of

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
COSTLY = {"rule": "self.a.all(x, self.a.all(y, x.contains(y)))"}
VALID = fields(a=TEXT)
# Each `spec`, and the end of the path at which it is rejected.
SPECS = {
    "valid": (fields({"rule": "self.a == oldSelf.a"}, a=TEXT), None),
    "bounded": (fields(COSTLY, a=TEXTS | {"maxItems": 5, "items": TEXT | {"maxLength": 9}}), None),
    "untyped": (fields(a=TEXT, b={"description": "b"}), "properties.b"),
    "itemless": (fields(a={"type": "array"}), "properties.a"),
    "pattern": (fields(a=TEXT | {"pattern": "(?=a)"}), "properties.a.pattern"),
    "default": (fields(a=TEXT | {"default": 1}), "properties.a.default"),
    "keyless": (fields(a=TEXTS | {"x-kubernetes-list-type": "map"}), "properties.a"),
    "misspelt": (fields({"rule": "self.b == oldSelf.b"}, a=TEXT), "[0].rule"),
    "unkeyed": (fields(a={"type": "array", "maxItems": 2, "items": frozen("integer")}), "[0].rule"),
    "costly": (fields(COSTLY, a=TEXTS), "[0].rule"),
}


def crd(spec, **options):
    return crd_of(fields(spec=spec), **options)


def verdicts(old, new):
    return {result.kind: result.verdict for result in setonce.check(old, new).objects}


@pytest.mark.parametrize("name", SPECS)
def test_a_create_and_an_update(name):
    spec, place = SPECS[name]
    server = Server()
    for current in (None, server.put(None, crd(VALID)).obj):
        found = server.put(current, crd(spec)).violations
        assert [each.field.endswith(place) for each in found] == [True] * bool(place)
    assert setonce.check([crd(VALID)], [crd(spec)]).ok == (place is None)


@pytest.mark.parametrize("name", SPECS)
def test_the_real_server_agrees(client, name):
    spec, place = SPECS[name]
    answer = client.create(crd(spec, group="validity.example.com"), dryRun="All")
    assert answer.ok == (place is None), answer.message


def test_a_name_that_does_not_match():
    assert Server().put(None, crd(VALID) | {"metadata": {"name": "a.example.com"}}).violations


def test_an_update_may_keep_what_is_stored():
    costly, untyped = SPECS["costly"][0], SPECS["untyped"][0]
    renamed = {"kind": "Widget", "plural": "widgets", "shortNames": ["w"]}
    assert setonce.check([crd(costly)], [crd(costly, names=renamed)]).ok
    assert not setonce.check([crd(costly)], [crd(costly | {"description": "new"})]).ok
    described = untyped | {"description": "new"}
    assert not setonce.check([crd(untyped)], [crd(described)]).ok
    assert setonce.check(*([crd(s, preserveUnknownFields=True)] for s in (untyped, described))).ok


@pytest.mark.parametrize("fault", ["storage", "keyword"])
def test_a_malformed_crd_beside_an_object_of_its_kind(fault):
    broken = crd(fields(a={"type": "text"}) if fault == "keyword" else VALID)
    broken["spec"]["versions"][0]["storage"] = fault != "storage"
    found = verdicts([crd(VALID), object_of({"a": "1"})], [broken, object_of({"a": "2"})])
    assert found["CustomResourceDefinition"] == "rejected"
    assert found["Widget"] != "rejected"


def test_no_released_crd_is_rejected(reference):
    crds = [m for m in Reader().read(reference / "crds").manifests if is_crd(m)]
    assert len(crds) > 200
    assert [m.name for m in crds if Server().put(None, m.content).violations] == []
