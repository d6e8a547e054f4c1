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
    claim_spec,
    commands,
    edited,
    job,
    judged,
    stateful_set,
    widget,
    workload,
)
from tests.support.crds import crd_of, fields, frozen

RBAC = "rbac.authorization.k8s.io"


def words(result):
    return " ".join([*(step.text for step in result.remedy.steps), result.remedy.risk])


def test_a_stateful_set():
    result = judged(stateful_set(), stateful_set("db-2"), namespace="shop")
    assert commands(result) == ["kubectl delete statefulset one -n shop --cascade=orphan"]
    assert "destroys the claims" in result.remedy.risk
    renamed = judged(stateful_set(), stateful_set(serviceName="two"))
    assert commands(renamed)[1] == "kubectl rollout restart statefulset one"


def test_a_reconciling_deployer_is_paused_first():
    sides = [edited(stateful_set(serviceName=n), "metadata.namespace", "shop") for n in "ab"]
    assert "Suspend the Kustomization" in judged(*sides, deployer="flux").remedy.steps[0].text
    assert "automated sync" in judged(*sides, deployer="argocd").remedy.steps[0].text
    assert len(judged(*sides, deployer="helm").remedy.steps) == 2


def test_a_selector_with_expressions_gets_no_command_that_guesses():
    requirement = {"key": "app", "operator": "Exists"}
    for kind in ("Deployment", "DaemonSet"):
        new = edited(workload(kind), "spec.selector.matchExpressions", [requirement])
        [command] = commands(judged(workload(kind), new))
        assert command.endswith("--cascade=orphan")


def test_a_custom_resource_is_named_with_its_group():
    result = judged(widget(a="1"), widget(a="2"))
    assert commands(result) == ["kubectl delete widget.example.com one"]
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
    assert commands(judged(job(), job("app:2"), apply="replace")) == ["kubectl delete job one"]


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
    assert result["remedy"]["steps"][-1]["commands"] == commands(report.objects[0])
    assert result["remedy"]["risk"] == report.objects[0].remedy.risk


def test_a_command_names_only_a_namespace_that_was_given():
    sides = job(), job("app:2")
    written = [edited(side, "metadata.namespace", "default") for side in sides]
    for result in judged(*written), judged(*sides, namespace="default"):
        assert commands(result) == ["kubectl delete job one -n default"]
        assert "add -n" not in words(result)
    assert commands(judged(*sides, deployer="helm")) == ["kubectl delete job one"]
    assert "add -n" in words(judged(*sides, deployer="helm"))
    assert "add -n" not in words(judged(*sides))
    variable = [edited(side, "metadata.namespace", "${TEAM}") for side in sides]
    assert "each variable with its value" in words(judged(*variable, deployer="flux"))


@pytest.mark.slow
def test_a_chart_that_was_rendered_for_the_default_namespace(tmp_path, program):
    program("helm")
    for side, obj in ("old", job()), ("new", job("app:2")):
        (tmp_path / side / "templates").mkdir(parents=True)
        (tmp_path / side / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
        template = edited(obj, "metadata.namespace", "{{ .Release.Namespace }}")
        (tmp_path / side / "templates" / "job.yaml").write_text(json.dumps(template))
    for namespace, flag in (None, ""), ("shop", " -n shop"):
        sides = tmp_path / "old", tmp_path / "new"
        [result] = setonce.check(*sides, deployer="helm", namespace=namespace).objects
        assert commands(result) == [f"kubectl delete job one{flag}"]


def test_a_custom_resource_that_holds_data_is_not_deleted():
    crd = crd_of(
        fields(spec=fields(a=frozen(), disk={"x-kubernetes-preserve-unknown-fields": True}))
    )
    sides = (widget(a=value, disk=claim_spec()) for value in "12")
    result = judged(*sides, crds=crd)
    assert (commands(result), "move the data" in words(result)) == ([], True)


def test_a_manifest_that_is_too_large():
    def config(size):
        return built_in("v1", "ConfigMap", data={"key": "x" * size})

    assert "--server-side" in words(judged(config(1), config(300_000)))
    assert "ServerSideApply=true" in words(judged(None, config(300_000), deployer="argocd"))
    result = judged(config(1), config(1_100_000))
    said = " ".join([words(result), *(finding.message for finding in result.findings)])
    assert said.startswith("Correct the manifest")
    assert "server-side" not in said


def exported(obj, **rest):
    return edited(obj, "metadata.uid", "1") | rest


def test_a_patch_never_holds_a_secret():
    text = {"type": "string"}

    def remedy(a, **options):
        crd = crd_of(fields(spec=fields({"rule": "has(self.a) != has(self.b)"}, a=a, b=text)))
        return judged(exported(widget(b="1")), widget(a="hunter2"), crds=crd, **options)

    assert "hunter2" in commands(remedy(text))[0]
    secret = remedy(text | {"format": "password"})
    assert (commands(secret), "kubectl replace" in words(secret)) == ([], True)


def test_an_edit_that_a_sound_status_forbids_is_not_blamed_on_the_status():
    number = {"type": "integer"}
    rule = {"rule": "!has(self.status) || self.spec.n >= self.status.used"}
    crd = crd_of(fields(rule, spec=fields(n=number), status=fields(used=number)), status=True)
    result = judged(exported(widget(n=5), status={"used": 4}), widget(n=3), crds=crd)
    assert [finding.field for finding in result.findings] == ["spec.n"]
    assert "status" not in words(result)
