"""What check says beforehand is what helm and kubectl then meet on a real server."""

import subprocess
import uuid
from pathlib import Path

import pytest

from tests.inputs.support import (
    Checked,
    chart,
    commit,
    deployment,
    edit,
    frozen_config,
    job,
    widget,
    widget_crd,
    write,
)

PLUGIN = Path(__file__).parents[2] / "integrations" / "helm"


@pytest.fixture
def namespace(client, plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setenv("KUBECACHEDIR", str(plane.folder / "kubectl-cache"))
    name = f"deploys-{uuid.uuid4().hex[:8]}"
    assert client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).ok
    return name


@pytest.fixture(params=["helm", "helm3"])
def deployer(request, on_path):
    on_path(request.param)
    return request.param


@pytest.fixture
def helm(deployer, namespace):
    def run(*arguments, program=deployer):
        command = [program, *arguments, "--namespace", namespace]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.fixture
def plugin(deployer, helm):
    subprocess.run([deployer, "plugin", "install", PLUGIN], check=True, capture_output=True)

    def run(*arguments):
        done = helm("setonce", "shop", "shop", "-o", "json", *arguments)
        assert done.stdout, done.stderr
        return Checked(done.returncode, done.stdout)

    return run


def hook(policy=None, events="pre-install,pre-upgrade"):
    """Not a Job, which Helm would wait for a kubelet to finish."""
    annotations = f"  annotations:\n    helm.sh/hook: {events}\n"
    annotations += f"    helm.sh/hook-delete-policy: {policy}\n" if policy else ""
    return frozen_config("{{ .Values.x }}", "hook").replace(
        "immutable:", f"{annotations}immutable:"
    )


UPGRADES = {
    "image": (deployment(image="{{ .Values.x }}"), True),
    "selector": (deployment("{{ .Values.x }}"), False),
    "job": (job(image="{{ .Values.x }}"), False),
    "job named for the revision": (job("run-{{ .Release.Revision }}", "{{ .Values.x }}"), True),
    "hook": (hook(), True),
    "hook removed on success": (hook("hook-succeeded"), True),
    "hook that stays": (hook("hook-failed"), False),
    "hook for the install only": (hook("hook-failed", "post-install"), True),
}


@pytest.mark.parametrize("case", UPGRADES)
def test_helm_upgrade(case, repository, check, helm, plugin, deployer, namespace):
    template, succeeds = UPGRADES[case]
    chart("shop", {"object.yaml": template}, "x: one")
    commit()
    assert helm("install", "shop", "shop").returncode == 0
    write({"shop/values.yaml": "x: two"})
    flags = "--deployer", deployer, "--release-name", "shop", "-n", namespace
    predictions = check("--base", "main", "shop", *flags), plugin()
    upgrade = helm("upgrade", "shop", "shop")
    assert (upgrade.returncode == 0) == succeeds, upgrade.stderr
    assert [checked.status for checked in predictions] == [upgrade.returncode] * 2


def test_helm_get_manifest_as_old(check, helm, deployer):
    chart("shop", {"web.yaml": deployment("{{ .Values.x }}"), "hook.yaml": hook()}, "x: one")
    assert helm("install", "shop", "shop").returncode == 0
    write({"installed.yaml": helm("get", "manifest", "shop").stdout})
    checked = check("installed.yaml", "shop", "--set", "x=two", "--deployer", deployer)
    assert checked.verdicts == {"shop:web": "rejected", "shop:hook": "created"}


def test_plugin_knows_the_releases_values_and_changes_nothing(helm, plugin):
    chart("shop", {"web.yaml": deployment("{{ .Values.x }}")}, "x: one")
    write({"prod.yaml": "x: prod"})
    assert plugin("--install").verdicts == {"web": "created"}
    assert helm("install", "shop", "shop", "-f", "prod.yaml").returncode == 0
    assert plugin("--reuse-values").verdicts == {"web": "accepted"}
    assert plugin("-f", "prod.yaml").verdicts == {"web": "accepted"}
    assert plugin("--reset-values").places == ["shop/templates/web.yaml:8"]
    refused = helm("setonce", "shop", "shop", "--dry-run=none")
    assert (refused.returncode, "only ever a dry run" in refused.stderr) == (2, True)
    assert helm("history", "shop", "-o", "json").stdout.count('"revision"') == 1
    # After a failed upgrade the object is still as the revision before it left it.
    assert helm("upgrade", "shop", "shop", "--set", "x=other").returncode == 1
    assert plugin("--set", "x=other").verdicts == {"web": "rejected"}
    assert plugin("--set", "x=prod").verdicts == {"web": "accepted"}


def test_plugin_takes_crds_from_the_cluster(helm, plugin, client, namespace):
    group = f"{namespace}.example.com"
    assert client.install_crd(widget_crd(group)).ok
    chart("shop", {"one.yaml": widget(group, "{{ .Values.x }}")}, "x: one")
    assert helm("install", "shop", "shop").returncode == 0
    assert plugin("--set", "x=two").verdicts == {"one": "unknown"}
    assert plugin("--set", "x=two", "--cluster").verdicts == {"one": "rejected"}
    assert helm("upgrade", "shop", "shop", "--set", "x=two").returncode == 1


@pytest.mark.parametrize("installer", ["helm", "helm3"])
@pytest.mark.parametrize("deployer", ["helm"], indirect=True)
def test_plugin_knows_how_helm_4_will_apply(helm, plugin, on_path, installer):
    """Switching to Recreate passes a client-side patch, and fails a server-side apply."""
    on_path("helm3")
    strategy = "  {{ with .Values.strategy }}strategy: {type: {{ . }}}{{ end }}\n"
    chart("shop", {"web.yaml": deployment() + strategy})
    assert helm("install", "shop", "shop", program=installer).returncode == 0
    predicted = plugin("--set", "strategy=Recreate").status
    upgrade = helm("upgrade", "shop", "shop", "--set", "strategy=Recreate")
    assert predicted == upgrade.returncode == (installer == "helm"), upgrade.stderr


def test_kubectl_apply_k_along_a_history(repository, check, kubectl, on_path, namespace):
    on_path("kustomize")
    overlay = "overlays/prod/kustomization.yaml"
    generator = "configMapGenerator: [{name: env, literals: [a=one], options: {immutable: true}}]"
    commit(
        {
            "base/kustomization.yaml": "resources: [web.yaml, job.yaml]\n",
            "base/web.yaml": deployment(),
            "base/job.yaml": job(),
            overlay: f"resources: [../../base]\nnamespace: {namespace}\n{generator}\n#more",
        }
    )
    assert kubectl("apply", "-k", "overlays/prod").returncode == 0
    history = [
        ("base/web.yaml", "web:1", "web:2", set()),
        (overlay, "a=one", "a=two", set()),  # the hash in its name makes it a new object
        ("base/job.yaml", "migrate:1", "migrate:2", {"migrate"}),
        (overlay, "#more", "labels: [{pairs: {team: a}}]", set()),
        (overlay, "{team: a}", "{team: a}, includeSelectors: true", {"web", "migrate"}),
        (overlay, "{team: a}", "{team: b}", set()),
    ]
    for file, old, new, expected in history:
        edit(file, old, new)
        commit()
        checked = check("--base", "HEAD~", "overlays")
        applied = kubectl("apply", "-k", "overlays/prod")
        refused = {name for name in ("web", "migrate") if f'"{name}" is invalid' in applied.stderr}
        assert (
            {o["name"] for o in checked.objects if o["outcome"] == "fails"} == refused == expected
        )
        assert checked.status == applied.returncode
        if refused:
            edit(file, new, old)
            commit()
