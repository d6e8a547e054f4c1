"""`--cluster`, against a real server and with accounts that may only read."""

import json
import socket
import uuid
from pathlib import Path

import msgspec
import pytest

from setonce import InputError
from setonce._cluster import live as cluster
from setonce._cluster.throwaway.client import wait_until
from tests.inputs.support import (
    CLAIM,
    chart,
    deployment,
    frozen_config,
    widget,
    widget_crd,
    write,
)
from tests.support.cli import setonce

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io/v1"


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


@pytest.fixture
def namespace(client):
    name = f"live-{uuid.uuid4().hex[:8]}"
    assert client.create(named("v1", "Namespace", name)).ok
    return name


@pytest.fixture
def apply(kubectl, namespace):
    def run(*manifests, flags=()):
        text = "\n---\n".join(m if isinstance(m, str) else json.dumps(m) for m in manifests)
        return kubectl("apply", "-n", namespace, "-f", "-", *flags, stdin=f"---\n{text}")

    return run


@pytest.fixture
def account(plane, kubectl, apply, namespace, tmp_path):
    """Makes an account, and gives the flags that check as it, in the test's namespace."""

    def make(verbs=("get", "list"), groups=("*",)):
        rule = {"apiGroups": groups, "resources": ["*"], "verbs": verbs}
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": namespace},
            "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}],
        }
        made = apply(
            named("v1", "ServiceAccount", "reader"),
            named(f"{RBAC}/v1", "ClusterRole", namespace, rules=[rule]),
            named(f"{RBAC}/v1", "ClusterRoleBinding", namespace, **binding),
        )
        assert made.returncode == 0, made.stderr
        file = tmp_path / "reader"
        plane.write_kubeconfig(
            file, kubectl("create", "token", "reader", "-n", namespace).stdout.strip()
        )
        config = json.loads(file.read_text())
        context = config["contexts"][0]["context"] | {"namespace": namespace}
        config["contexts"].append({"name": "reader", "context": context})
        file.write_text(json.dumps(config))
        return "--cluster", "--kubeconfig", file, "--context", "reader"

    return make


def test_read_only_account(check, account, apply, kubectl, namespace):
    reader = account()
    apply(deployment(), deployment(name="same"), deployment(name="not-in-the-files"))
    files = {"web": deployment("shop"), "same": deployment(name="same"), "new": frozen_config("a")}
    write({f"{name}.yaml": text for name, text in files.items()})
    checked = check(*reader, ".", "--deployer", "flux")
    assert checked.verdicts == {"settings": "created", "same": "accepted", "web": "rejected"}
    assert (checked.status, checked.places, checked.notes) == (1, ["web.yaml:8"], [])
    assert '"web" is invalid' in apply(files["web"]).stderr
    as_reader = "--as", f"system:serviceaccount:{namespace}:reader"
    dry_run = apply(files["web"], flags=["--dry-run=server", *as_reader])
    assert "cannot patch" in dry_run.stderr


def test_forbidden_kind_is_unknown(check, account, apply):
    reader = account(groups=["apps"])
    apply(deployment(), frozen_config("a"))
    write({"web.yaml": deployment(image="web:2"), "settings.yaml": frozen_config("b")})
    checked = check(*reader, ".")
    assert (checked.verdicts, checked.status) == ({"settings": "unknown", "web": "accepted"}, 0)
    assert [f["code"] for f in checked.findings if "forbidden" in f["message"]] == [
        "unreadable-object"
    ]
    assert any("ValidatingAdmissionPolicy" in note for note in checked.notes)
    assert check(*reader, ".", "--strict").status == 1


@pytest.mark.parametrize("verb", ["get", "list"])
def test_either_verb_will_do_and_lists_are_paged(check, account, apply, monkeypatch, verb):
    monkeypatch.setattr(cluster, "PAGE_SIZE", 4)
    names = [f"c{number}" for number in range(25)]
    reader = account(verbs=[verb])
    apply(deployment(), *(frozen_config("a", name) for name in names))
    write({f"{name}.yaml": frozen_config("b", name) for name in names})
    write({"web.yaml": deployment("shop")})
    assert check(*reader, ".").verdicts == dict.fromkeys([*names, "web"], "rejected")


def test_managed_fields_decide_what_an_apply_removes(check, account, apply):
    """A key that the manifest drops is removed only if no other manager owns it."""
    reader = account()
    owned = frozen_config("a") + "  other: b\n"
    apply(owned, flags=["--server-side"])
    write({"settings.yaml": frozen_config("a")})
    assert check(*reader, ".", "--apply", "server").verdicts == {"settings": "rejected"}
    apply(owned, flags=["--server-side", "--field-manager=someone-else"])
    assert check(*reader, ".", "--apply", "server").verdicts == {"settings": "accepted"}
    assert apply(frozen_config("a"), flags=["--server-side"]).returncode == 0


def test_crd_comes_from_the_cluster(check, account, apply, client, namespace):
    group = f"{namespace}.example.com"
    reader = account()
    write({"one.yaml": widget(group, "m")})
    assert check(*reader, ".").verdicts == {"one": "unknown"}
    write({"crds/crd.yaml": widget_crd(group)})
    assert set(check(*reader, ".").verdicts.values()) == {"created"}
    assert client.install_crd(widget_crd(group)).ok
    wait_until(lambda: apply(widget(group, "s")).returncode == 0, "the widget")
    assert check(*reader, "one.yaml").verdicts == {"one": "rejected"}


def test_kind_without_a_namespace_is_paired_though_its_crd_is_forbidden(
    check, account, client, namespace
):
    group = f"{namespace}.example.com"
    crd = widget_crd(group)
    assert client.install_crd(crd | {"spec": crd["spec"] | {"scope": "Cluster"}}).ok
    assert client.create(widget(group, "s")).ok
    write({"one.yaml": widget(group, "m") | {"metadata": {"name": "one", "namespace": "any"}}})
    assert [o["verdict"] for o in check(*account(groups=[group]), ".").objects] == ["unknown"]


def test_admission_policy_with_its_parameter_and_namespace(
    check, account, apply, kubectl, namespace
):
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["deployments"]}
    image = "object.spec.template.spec.containers[0].image"
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule | {"operations": ["UPDATE"]}]},
        "validations": [{"expression": f"{image} != params.data.key"}],
    }
    binding = {
        "policyName": namespace,
        "validationActions": ["Deny"],
        "paramRef": {"name": "settings", "parameterNotFoundAction": "Deny"},
        "matchResources": {"namespaceSelector": {"matchLabels": {"guarded": namespace}}},
    }
    rules = (
        named(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=policy),
        named(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=binding),
    )
    reader = account()
    apply(deployment(), frozen_config("web:2"), *rules)
    try:
        write({"web.yaml": deployment(image="web:2")})
        assert check(*reader, ".").verdicts == {"web": "accepted"}
        kubectl("label", "namespace", namespace, f"guarded={namespace}")
        assert check(*reader, ".").verdicts == {"web": "rejected"}
        banned, flags = deployment(image="web:2"), ["--dry-run=server"]
        wait_until(lambda: "failed expression" in apply(banned, flags=flags).stderr, "the policy")
        write({"web.yaml": deployment(image="web:3")})
        assert check(*reader, ".").verdicts == {"web": "accepted"}
    finally:
        kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", namespace)


@pytest.mark.parametrize("expands", [True, False])
def test_storage_class_decides_whether_a_claim_grows(
    check, account, apply, kubectl, namespace, expands
):
    reader = account()
    settings = {"provisioner": "example.com/disk", "allowVolumeExpansion": expands}
    claim = f"{CLAIM}  storageClassName: {namespace}\n"
    apply(named("storage.k8s.io/v1", "StorageClass", namespace, **settings), claim)
    bound = "--subresource=status", "--type=merge", '--patch={"status": {"phase": "Bound"}}'
    kubectl("patch", "pvc", "data", "-n", namespace, *bound)
    write({"claim.yaml": claim.replace("1Gi", "2Gi")})
    assert check(*reader, ".").verdicts == {"data": "accepted" if expands else "rejected"}
    assert check(*account(groups=[""]), ".").verdicts == {"data": "unknown"}
    assert (apply(Path("claim.yaml").read_text()).returncode == 0) == expands


def test_related_object_of_a_policy_file(check, account, apply):
    reader = account()
    unsupported = {
        "related": {"kind": "ConfigMap", "name": "spec.template.spec.serviceAccountName"},
        "when": "related.data.key == 'a'",
    }
    rules = {"Deployment.apps": {"spec.paused": {"unsupported": unsupported}}}
    paused = deployment() + "      serviceAccountName: settings\n  paused: true\n"
    write({"setonce.yaml": {"version": 1, "kinds": rules}, "web.yaml": paused})
    apply(frozen_config("a"))
    assert check(*reader, "web.yaml").verdicts == {"web": "rejected"}


def test_chart_is_rendered_for_the_clusters_own_apis(check, account, client, on_path, namespace):
    on_path("helm")
    group = f"{namespace}.example.com"
    assert client.install_crd(widget_crd(group)).ok
    condition = f'{{{{ if .Capabilities.APIVersions.Has "{group}/v1" }}}}'
    chart("shop", {"web.yaml": f"{condition}\n{deployment()}{{{{ end }}}}"})
    assert check(*account(), "shop").verdicts == {"shop:web": "created"}


def test_folders_for_different_clusters_are_refused(check, account):
    write({"prod/web.yaml": deployment("prod"), "test/web.yaml": deployment("test")})
    with pytest.raises(InputError, match="both define Deployment web"):
        check(*account(), "prod", "test")


def test_name_cannot_lead_to_another_object(check, account, apply):
    apply(frozen_config("a"))
    write({"odd.yaml": frozen_config("b", "x/../settings"), "all.yaml": frozen_config("b", "'.'")})
    assert all(f["code"] != "immutable" for f in check(*account(), ".").findings)


def test_credential_plugin_of_the_kubeconfig(check, plane):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.token}}
    config = json.loads(plane.kubeconfig.read_text())
    login = {"apiVersion": version, "command": "echo", "args": [json.dumps(answer)]}
    config["users"][0]["user"] = {"exec": login | {"interactiveMode": "Never"}}
    write({"config": config, "web.yaml": deployment(name="logged-in")})
    assert check("--cluster", "--kubeconfig=config", "web.yaml").verdicts == {
        "logged-in": "created"
    }


def test_wrong_token(check, plane):
    plane.write_kubeconfig(Path("config"), "not-a-token")
    write({"web.yaml": deployment()})
    with pytest.raises(InputError, match="Unauthorized"):
        check("--cluster", "--kubeconfig", "config", "web.yaml")


@pytest.mark.parametrize("listens", [False, True])
def test_cluster_that_refuses_or_never_answers(plane, listens):
    write({"web.yaml": deployment()})
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        elsewhere = msgspec.structs.replace(plane, port=held.getsockname()[1])
        elsewhere.write_kubeconfig(Path("config"), "token")
        done = setonce("check", "--cluster", "--kubeconfig=config", "--timeout=1", "web.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"setonce: no answer from the cluster at {elsewhere.url}" in done.stderr


@pytest.mark.parametrize("text", [None, "", "a: [", "- hunter2", "users: [{token: hunter2}]"])
def test_unusable_kubeconfig(check, text):
    write({"web.yaml": deployment()} | ({} if text is None else {"config": text}))
    with pytest.raises(InputError, match=r"^config: cannot find a cluster") as raised:
        check("--cluster", "--kubeconfig", "config", "web.yaml")
    assert "hunter2" not in str(raised.value)


def test_force_loses_the_claim_that_a_custom_resource_owns(
    check, account, apply, client, namespace
):
    group = f"{namespace}.example.com"
    assert client.install_crd(widget_crd(group)).ok
    wait_until(lambda: apply(widget(group, "s"), CLAIM).returncode == 0, "the widget")
    write({"one.yaml": widget(group, "m")})
    flags = *account(), "one.yaml", "--deployer", "flux", "--force"
    assert [o["data_loss"] for o in check(*flags).objects] == [False]
    place = {"metadata": {"name": "data", "namespace": namespace}}
    owner = {"apiVersion": f"{group}/v1", "kind": "Widget", "name": "one", "uid": "1"}
    patch = {"metadata": {"ownerReferences": [owner]}}
    assert client.patch({"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | place, patch).ok
    assert [o["data_loss"] for o in check(*flags).objects] == [True]
