"""Generated schemas, rules and updates: the model must say and store what the real server does.

SETONCE_SEEDS=100:200 runs other seeds. A failure prints cases in the form of `recorded.yaml`.
"""

import json
import os
import random

import pytest

import setonce
from setonce._apiserver.server import Applier, Server
from setonce._kube.objects import Manifest
from tests.custom.generator import Generator
from tests.support.crds import crd_of, object_of
from tests.support.real_apply import send

SEEDS = range(*map(int, os.environ.get("SETONCE_SEEDS", "0:8").split(":")))
METHODS = ["client", "server", "replace"]
OBJECTS_PER_METHOD = 30


class Scenario:
    """A CRD that the real server has taken, and perhaps a later release of it."""

    def __init__(self, seed, client):
        self.generator = Generator(random.Random(seed))
        self.identity = {"kind": "Sample", "group": f"seed{seed}.example.com"}
        self.has_status = self.generator.chance(0.5)
        self.client = client
        self.schemas = self.installed(self.first_release, client.install_crd)

    def first_release(self):
        schema = self.generator.root()
        return [schema, self.generator.tightened(schema)]

    def installed(self, make_schemas, install):
        # The server refuses some, mostly for the cost of a rule.
        for _ in range(50):
            schemas = make_schemas()
            self.crd = crd_of(*schemas, status=self.has_status, **self.identity)
            if (answer := install(self.crd)).ok:
                return schemas
        pytest.fail(answer.message)

    def upgrade(self):
        self.schemas = self.installed(
            lambda: [self.generator.tightened(schema) for schema in self.schemas],
            self.client.upgrade_crd,
        )

    def manifest(self, name):
        version = "v2" if self.generator.chance(0.15) else "v1"
        base = object_of({}, name, version=version, namespace="default", **self.identity)
        return base | self.generator.value(self.schemas[0], nulls=0)

    def edited(self, manifest):
        chance = self.generator.chance
        body = {key: manifest[key] for key in ("spec", "status") if key in manifest}
        for _ in range(self.generator.random.choice([0, 1, 1, 1, 2, 3])):
            edit = self.generator.edited(body, self.schemas[0])
            body = edit if isinstance(edit, dict) else body
        head = {key: manifest[key] for key in ("apiVersion", "kind", "metadata")}
        if chance(0.1):
            head["apiVersion"] = f"{self.identity['group']}/v{1 + chance(0.5)}"
        if chance(0.2):
            head["metadata"] = head["metadata"] | {"labels": {"a": "b c" if chance(0.1) else "b"}}
        return head | body

    def exports(self):
        path = f"/apis/{self.identity['group']}/v1/namespaces/default/samples"
        return {name_of(item): item for item in self.client.request("GET", path).body["items"]}


def name_of(obj):
    return obj["metadata"]["name"]


def body_of(obj):
    return {key: value for key, value in obj.items() if key != "metadata"}


def verdict_of(old_side, new, crd, method):
    report = setonce.check(old_side, new, crds=crd, apply=method)
    return next(result for result in report.objects if result.kind == "Sample")


def stored_by_model(old_crd, crd, old, new, method):
    applier, after = Applier(method), Server([Manifest(crd)])
    answer = after.apply(Server([Manifest(old_crd)]).existing(old, applier), new, applier)
    written = after.catalog.kind(new["apiVersion"], "Sample").store(answer.obj)
    return after.catalog.kind(written["apiVersion"], "Sample").load(written)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_model_agrees_with_the_server(seed, client, kubectl, record_property):
    scenario = Scenario(seed, client)
    old_crd, existing, disagreements = scenario.crd, {}, []

    def compare(result, accepted, said, **case):
        if (result.verdict in ("accepted", "created")) != accepted or result.verdict == "unknown":
            # Some errors of server-side apply name no object.
            lines = [line[-600:] for line in said.splitlines()]
            ours = [line for line in lines if f'"{result.name}"' in line]
            case["server_said"] = ours or [line for line in lines if " is invalid" not in line]
            case["model_said"] = [f"{f.field} {f.message}" for f in result.findings]
            disagreements.append(case | {"accepted": accepted})

    for method in METHODS:
        manifests = [scenario.manifest(f"{method}-{n}") for n in range(OBJECTS_PER_METHOD)]
        created, said = send(kubectl, method, manifests, create=True)
        existing[method] = [m for m in manifests if name_of(m) in created]
        for new in manifests:
            result = verdict_of([], new, old_crd, method)
            compare(result, name_of(new) in created, said, apply=method, new=new)
    exports = scenario.exports()
    if seed % 2:
        scenario.upgrade()

    verdicts = []
    for method, olds in existing.items():
        news = [scenario.edited(old) for old in olds]
        accepted, said = send(kubectl, method, news)
        stored = scenario.exports()
        for manifest, new in zip(olds, news, strict=True):
            name = name_of(new)
            verdicts.append(name in accepted)
            # An export with no managed fields does not say who owns what.
            telling = method != "server" or "managedFields" in exports[name]["metadata"]
            for old in [manifest, exports[name]] if telling else [manifest]:
                case = {"apply": method, "old": old, "new": new}
                result = verdict_of([old_crd, old], new, scenario.crd, method)
                compare(result, name in accepted, said, **case)
            if name in accepted and result.verdict == "accepted":
                expected = stored_by_model(old_crd, scenario.crd, manifest, new, method)
                if body_of(expected) != body_of(stored[name]):
                    stores = {"model": body_of(expected), "server": body_of(stored[name])}
                    disagreements.append(case | {"old": manifest, "stores": stores})

    client.delete(scenario.crd)
    record_property("updates", len(verdicts))
    record_property("rejected", verdicts.count(False))
    assert not disagreements, "\n".join(map(json.dumps, [*disagreements[:4], scenario.schemas]))
