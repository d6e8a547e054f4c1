"""Releases after 1.34. No server of theirs can be installed, so recorded verdicts are replayed.

In `newer.jsonl`, `basis` says whether a server gave a verdict or it was read from the source.
"""

import json
from pathlib import Path

import pytest

import setonce
from setonce._apiserver.builtin import openapi
from setonce._apiserver.builtin.schemas import POINTER, definitions
from setonce._cel.budget import Budget
from setonce._cel.rules import compile_rule
from setonce._fields.schemas import Schema
from setonce._fields.values import ABSENT
from setonce._kube.versions import NEWEST_MINOR
from tests.builtin.objects import found, judge, manifest
from tests.support import cli
from tests.support.crds import crd_of, fields, object_of
from tools.explorer.cases import read_cases

CASES = read_cases(Path(__file__).with_name("newer.jsonl"))
POD = "spec.template.spec"
BEYOND = f"1.{NEWEST_MINOR + 1}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_the_model_agrees(case):
    assert case.judged().verdict == case.verdict


def test_the_reference_set(reference):
    wrong = []
    for case in map(json.loads, (reference / "cases" / "newer.jsonl").read_text().splitlines()):
        options = {"apply": case["apply"], "kubernetes_version": case["kubernetes"]}
        options |= {"stored_by": "1.34"} if "stored_by" in case else {}
        options |= {"crds": reference / "crds" / case["crd"]} if "crd" in case else {}
        verdict = judge(case["old"], case["new"], **options).verdict
        if verdict not in (case["verdict"], case.get("may_be_unknown") and "unknown"):
            wrong.append(case["id"])
    assert wrong == []


def suspended(cpu):
    edits = {"spec.suspend": True, f"{POD}.containers[0].resources.limits.cpu": cpu}
    return manifest("Job", edits)


def aliased(address):
    return manifest("Deployment", {f"{POD}.hostAliases": [{"ip": address, "hostnames": ["db"]}]})


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (suspended(1), suspended(2), "rejected"),
        (aliased("192.0.2.7"), aliased("192.0.2.07"), "accepted"),
    ],
)
def test_without_a_version_a_later_verdict_is_a_warning(old, new, verdict):
    result = judge(old, new)
    [warning] = [finding for finding in result.findings if finding.code == "later-release"]
    assert (result.verdict, warning.severity) == (verdict, "warning")
    assert "1.36" in warning.message
    assert "--kubernetes-version" in warning.message
    assert "later-release" not in dict(found(judge(old, new, kubernetes_version="1.34")))
    assert judge(old, new, kubernetes_version="1.36").verdict != verdict


def test_no_warning_where_all_releases_agree():
    assert judge(aliased("192.0.2.7"), aliased("192.0.2.8")).findings == ()


SORTED = {"type": "array", "maxItems": 5, "items": {"type": "integer"}}
SORTED |= {"x-kubernetes-validations": [{"rule": "self == self.sort()"}]}
SHARED = "device.allowMultipleAllocations"
EXTERNAL = {"metric": {"name": "queue"}, "target": {"type": "Value", "value": 1}}
TO_ZERO = {"spec.minReplicas": 0, "spec.metrics": [{"type": "External", "external": EXTERNAL}]}


@pytest.mark.parametrize(
    "new",
    [
        manifest("Deployment", {f"{POD}.schedulingGroup.podGroupName": "a"}),
        manifest("HorizontalPodAutoscaler", TO_ZERO),
        crd_of(fields(spec=SORTED)),
        manifest("DeviceClass", {"spec.selectors[0].cel.expression": SHARED}),
    ],
    ids=["field", "gate", "function", "selector"],
)
def test_without_a_version_what_only_a_later_release_has_is_unknown(new):
    verdicts = [judge(None, new, kubernetes_version=v).verdict for v in (None, "1.34", "1.37")]
    assert verdicts == ["unknown", "rejected", "created"]


def test_on_a_release_beyond_ours_a_strange_field_is_unknown_but_a_bad_value_is_not():
    strange, bad = (
        manifest("Deployment", {f"spec.{name}": -1}) for name in ("unheard", "replicas")
    )
    assert [judge(None, strange, kubernetes_version=v).verdict for v in (None, "1.37", BEYOND)] == [
        "rejected",
        "rejected",
        "unknown",
    ]
    assert judge(None, bad, kubernetes_version=BEYOND).verdict == "rejected"


def test_such_a_cluster_s_own_schema_settles_it(plane, tmp_path):
    for name, status in ("minReadySeconds", 0), ("unheard", 1):
        (tmp_path / "new.json").write_text(json.dumps(manifest("Deployment", {f"spec.{name}": 1})))
        flags = ["--kubeconfig", plane.kubeconfig, "--kubernetes-version", BEYOND]
        done = cli.setonce("check", "--cluster", tmp_path / "new.json", *flags)
        assert (done.returncode, "is not a field" in done.stdout) == (status, bool(status)), (
            done.stderr
        )


def test_a_later_schema_keeps_what_is_known_of_its_fields():
    name = "apps.v1.DeploymentSpec"
    served = {"replicas": {"type": "integer", "format": "int32"}, "extra": {"type": "boolean"}}
    [spec] = openapi.following(definitions(34), {name: {"properties": served}}).values()
    assert {field: raw.get(POINTER) for field, raw in spec["properties"].items()} == {
        "replicas": True,
        "extra": True,
    }


def test_an_unchanged_job_can_fail_after_an_upgrade():
    job = manifest("Job", {f"{POD}.hostnameOverride": "db"})
    assert judge(job, job, kubernetes_version="1.36").verdict == "accepted"
    result = judge(job, job, kubernetes_version="1.36", stored_by="1.34")
    assert found(result) == [("immutable", f"{POD}.hostnameOverride")]


def test_1_34_drops_an_init_container_s_strange_restart_policy():
    init = {"name": "init", "image": "init:1"}
    old, new = (
        manifest("Pod", {"spec.initContainers": [init | more]})
        for more in ({}, {"restartPolicy": "extra"})
    )
    verdicts = [judge(old, new, kubernetes_version=f"1.{m}").verdict for m in (33, 34, 35)]
    assert verdicts == ["rejected", "accepted", "rejected"]


INT32 = {"type": "integer", "format": "int32"}


@pytest.mark.parametrize(("schema", "value"), [(INT32, 2**31), (INT32 | {"maximum": 2**32 - 1}, 2)])
def test_the_range_of_int32_holds_from_1_36(schema, value):
    crd, old, new = (
        crd_of(fields(spec=fields(n=schema))),
        object_of({"n": 1}),
        object_of({"n": value}),
    )
    assert [judge(old, new, crds=crd, kubernetes_version=v).verdict for v in ("1.35", "1.36")] == [
        "accepted",
        "rejected",
    ]
    assert (
        judge(new, new, crds=crd, kubernetes_version="1.36", apply="replace").verdict == "accepted"
    )
    assert found(judge(old, new, crds=crd)) == [("later-release", "spec.n")]


def test_audit_finds_a_bound_beyond_int32(tmp_path):
    for most, version, status in (2**31 - 1, "1.36", 0), (2**31, "1.34", 0), (2**31, "1.36", 1):
        crd = crd_of(fields(spec=fields(n=INT32 | {"maximum": most})))
        (tmp_path / "crd.json").write_text(json.dumps(crd))
        done = cli.setonce("audit", tmp_path / "crd.json", "--kubernetes-version", version)
        assert (done.returncode, "number-range" in done.stdout) == (status, most == 2**31)


@pytest.mark.parametrize(("minor", "is_equal"), [(36, True), (37, False)])
def test_a_set_is_unequal_to_a_list_with_duplicates_from_1_37(minor, is_equal):
    schema = Schema({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"})
    for source, wanted in (
        ("self == ['a', 'a']", is_equal),
        ("self + ['b', 'c'] == ['c', 'b', 'a']", True),
    ):
        assert (
            compile_rule(source, schema, minor=minor).evaluate(["a", "b"], ABSENT, Budget())
            is wanted
        )


def test_a_name_is_taken_to_be_short_from_1_37():
    crd = crd_of(fields({"rule": "self.metadata.name.contains(self.metadata.name)"}))
    assert [setonce.check([], crd, kubernetes_version=v).ok for v in ("1.36", "1.37")] == [
        False,
        True,
    ]
