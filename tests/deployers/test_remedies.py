"""Which remedy is given, and that what it prints stays text."""

import json
import shlex
import subprocess

import pytest

import setonce
from setonce._reports.check import json as json_report
from setonce._reports.check import text as text_report
from tests.deployers.objects import (
    CRD,
    FORCED,
    built_in,
    claim,
    commands,
    edited,
    job,
    judged,
    stateful_set,
    widget,
    workload,
)

RBAC = "rbac.authorization.k8s.io"


def words(result):
    return " ".join([*(step.text for step in result.remedy.steps), result.remedy.risk])


def test_a_stateful_set():
    result = judged(stateful_set(), stateful_set("db-2"), namespace="shop")
    assert commands(result) == ["kubectl delete statefulset one -n shop --cascade=orphan"]
    assert "destroys the claims" in result.remedy.risk
    renamed = judged(stateful_set(), stateful_set(serviceName="two"))
    assert commands(renamed)[1] == "kubectl rollout restart statefulset one -n default"


def test_a_reconciling_deployer_is_paused_first():
    sides = stateful_set(), stateful_set("db-2")
    assert "Suspend the Kustomization" in judged(*sides, deployer="flux").remedy.steps[0].text
    assert "automated sync" in judged(*sides, deployer="argocd").remedy.steps[0].text
    assert len(judged(*sides, deployer="helm").remedy.steps) == 1


def test_a_selector_with_expressions_gets_no_command_that_guesses():
    requirement = {"key": "app", "operator": "Exists"}
    for kind in ("Deployment", "DaemonSet"):
        new = edited(workload(kind), "spec.selector.matchExpressions", [requirement])
        [command] = commands(judged(workload(kind), new))
        assert command.endswith("--cascade=orphan")


def test_a_custom_resource_is_named_with_its_group():
    result = judged(widget(a="1"), widget(a="2"))
    assert commands(result) == ["kubectl delete widget.example.com one -n default"]
    assert commands(judged(widget(a="1"), widget(FORCED, a="2"), deployer="flux")) == []


def test_what_holds_data_is_never_deleted_by_a_remedy():
    results = judged(claim(), claim("fast")), judged(CRD, edited(CRD, "spec.scope", "Cluster"))
    for result in results:
        assert commands(result)
        assert not any("delete" in command for command in commands(result))


def test_a_claim_that_may_not_grow():
    storage_class = built_in("storage.k8s.io/v1", "StorageClass", "slow", provisioner="a.io/b")
    grown = edited(claim(), "spec.resources.requests.storage", "2Gi")
    assert "allowVolumeExpansion" in words(judged(claim(), grown, beside=[storage_class]))


def test_an_invalid_manifest_is_not_helped_by_deleting():
    result = judged(widget(a="1"), widget(a="2", b="too long"))
    assert (commands(result), words(result).startswith("Correct the manifest")) == ([], True)


def test_where_only_the_way_of_sending_is_at_fault():
    assert "client-side kubectl apply" in words(judged(job(), job(), apply="replace"))
    assert commands(judged(job(), job("app:2"), apply="replace")) == [
        "kubectl delete job one -n default"
    ]


def binding(name, role):
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return built_in(f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=reference)


@pytest.mark.parametrize(
    "name",
    ["system:a b", "it's", '"$(echo x)"', "`echo x`; echo y", "a\nb", "*", "--all", "\x1b[2J"],
)
def test_a_name_stays_one_operand(name):
    report = setonce.check(binding(name, "view"), binding(name, "edit"))
    [command] = commands(report.objects[0])
    script = f'kubectl() {{ printf "%s\\0" "$@"; }}; {command}'
    passed = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
    ends_options = ["--"] if name.startswith("-") else []
    assert passed.split("\0")[:-1] == ["delete", *ends_options, "clusterrolebinding", name]
    [line] = [line for line in text_report.render(report).splitlines() if "kubectl" in line]
    assert len(shlex.split(line)) == 4 + len(ends_options)
    assert "\x1b[2J" not in line


def test_the_json_report():
    report = setonce.check(stateful_set(), stateful_set("db-2"), deployer="flux", force=True)
    [result] = json.loads(json_report.render(report))["objects"]
    assert (result["outcome"], result["data_loss"]) == ("recreated", True)
    assert result["remedy"]["steps"][1]["commands"] == commands(report.objects[0])
    assert result["remedy"]["risk"] == report.objects[0].remedy.risk
