"""What check says beforehand is what helm then meets on a real server."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from setonce._cluster.throwaway.client import wait_until
from tests.inputs.support import (
    CLAIM,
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

PLUGIN = Path(__file__).parents[3] / "integrations" / "helm"
# Where the two do not differ, one is enough.
HELM_4 = pytest.mark.parametrize("deployer", ["helm"], indirect=True)
HELM_3 = pytest.mark.parametrize("deployer", ["helm3"], indirect=True)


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


def test_plugin_knows_the_releases_values_and_changes_nothing(helm, plugin, deployer):
    chart("shop", {"web.yaml": deployment("{{ .Values.x }}")}, "x: one")
    write({"prod.yaml": "x: prod"})
    assert plugin("--install").verdicts == {"web": "created"}
    assert helm("install", "shop", "shop", "-f", "prod.yaml").returncode == 0
    assert plugin("--reuse-values").verdicts == {"web": "accepted"}
    assert plugin("-f", "prod.yaml").verdicts == {"web": "accepted"}
    assert plugin("--reset-values").places == ["shop/templates/web.yaml:8"]
    subprocess.run([deployer, "plugin", "install", PLUGIN], check=True, capture_output=True)
    installed = helm("setonce", "shop", "shop", "--reset-values")
    assert (installed.returncode, "will be rejected" in installed.stdout) == (1, True)
    refused = helm("setonce", "shop", "shop", "--dry-run=none")
    assert (refused.returncode, "does its own dry run" in refused.stderr) == (2, True)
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
@HELM_4
def test_plugin_knows_how_helm_4_will_apply(helm, plugin, on_path, installer):
    """Switching to Recreate passes a client-side patch, and fails a server-side apply."""
    on_path("helm3")
    strategy = "  {{ with .Values.strategy }}strategy: {type: {{ . }}}{{ end }}\n"
    chart("shop", {"web.yaml": deployment() + strategy})
    assert helm("install", "shop", "shop", program=installer).returncode == 0
    predicted = plugin("--set", "strategy=Recreate").status
    upgrade = helm("upgrade", "shop", "shop", "--set", "strategy=Recreate")
    assert predicted == upgrade.returncode == (installer == "helm"), upgrade.stderr


def stateful_set(size="1Gi"):
    return (
        deployment("db", "db").replace("Deployment", "StatefulSet")
        + f"""\
  volumeClaimTemplates:
    - metadata: {{name: data}}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {size}
"""
    )


def replace_chart(templates):
    shutil.rmtree("shop")
    chart("shop", templates)


@pytest.fixture
def agree(check, helm, plugin, deployer, namespace):
    """Checks `--cluster` and the plugin, upgrades, and returns the objects that both blame."""

    def run(*flags, ours=None):
        named = "--deployer", deployer, "--release-name", "shop", "-n", namespace
        live = check("--cluster", "shop", *named, *(flags if ours is None else ours))
        predictions = live, plugin(*flags)
        upgrade = helm("upgrade", "shop", "shop", *flags)
        assert [p.status for p in predictions] == [upgrade.returncode] * 2, upgrade.stderr
        first, second = (
            {o["name"] for o in p.objects if o["outcome"] == "fails"} for p in predictions
        )
        assert first == second
        return first if upgrade.returncode else None

    return run


@pytest.fixture
def install(helm):
    def run(templates, name="shop"):
        chart(name, templates, name=name)
        done = helm("install", name, name)
        assert done.returncode == 0, done.stderr

    return run


def test_field_that_another_manager_took(install, agree, kubectl, namespace, deployer):
    install({"web.yaml": deployment() + "  replicas: 2\n"})
    kubectl("scale", "deployment", "web", "--replicas=5", "-n", namespace)
    edit("shop/templates/web.yaml", "web:1", "web:2")
    assert agree() == ({"web"} if deployer == "helm" else None)
    if deployer == "helm":
        assert agree("--force-conflicts") is None
        kubectl("set", "image", "deployment/web", "main=web:3", "-n", namespace)
        assert agree() == {"web"}
        edit("shop/templates/web.yaml", "web:2", "web:3")
        assert agree() is None


def test_force(install, agree, deployer):
    install({"web.yaml": deployment()})
    if deployer == "helm3":
        assert agree("--force") is None
        return
    assert agree("--force-replace", ours=["--force"]) == set()
    assert (
        agree("--force-replace", "--server-side=false", ours=["--force", "--apply=client"]) is None
    )


@HELM_3
def test_objects_of_others_are_not_adopted(install, agree, kubectl, namespace):
    install({"web.yaml": deployment()})
    install({"moved.yaml": frozen_config("a", "moved")}, "other")
    kubectl("create", "configmap", "extra", "-n", namespace)
    write({f"shop/templates/{name}.yaml": frozen_config("a", name) for name in ("extra", "moved")})
    assert agree() == {"extra", "moved"}
    assert agree("--take-ownership") is None


@HELM_4
def test_adopted_object_is_updated(install, agree, kubectl, namespace):
    install({"settings.yaml": frozen_config("a")})
    kubectl("create", "deployment", "web", "--image=web:1", "-n", namespace)
    write({"shop/templates/web.yaml": deployment("other")})
    assert agree("--take-ownership", "--force-conflicts") == {"web"}


@HELM_4
def test_live_objects_count_after_a_failed_upgrade(install, agree, kubectl, namespace):
    install({"db.yaml": stateful_set()})
    replace_chart({"db.yaml": stateful_set("2Gi"), "web.yaml": deployment()})
    assert agree() == {"db"}
    replace_chart({"db.yaml": stateful_set(), "web.yaml": deployment("other")})
    assert agree() == {"web"}
    replace_chart({"db.yaml": stateful_set("2Gi"), "web.yaml": deployment()})
    kubectl("delete", "statefulset", "db", "-n", namespace)
    assert agree() is None


@HELM_3
def test_capabilities_and_lookups_are_the_clusters(install, agree, kubectl, namespace):
    install({"db.yaml": stateful_set()})
    kubectl("create", "configmap", "by-hand", "--from-literal=size=1Gi", "-n", namespace)
    for size in (
        '{{ .Capabilities.APIVersions.Has "apps/v1/StatefulSet" | ternary "1Gi" "2Gi" }}',
        '{{ .Capabilities.APIVersions.Has "policy/v1beta1" | ternary "2Gi" "1Gi" }}',
        '{{ (lookup "v1" "ConfigMap" .Release.Namespace "by-hand").data.size }}',
    ):
        replace_chart({"db.yaml": stateful_set(size)})
        assert agree() is None
    replace_chart(
        {
            "db.yaml": stateful_set(
                '{{ .Capabilities.APIVersions.Has "a.io/v1" | ternary "1Gi" "2Gi" }}'
            )
        }
    )
    assert agree() == {"db"}


@HELM_4
def test_refusals_that_no_object_causes(install, agree):
    install({"web.yaml": deployment()})
    write({"shop/templates/guard.yaml": '{{ if .Release.IsUpgrade }}{{ fail "no" }}{{ end }}'})
    assert agree() == set()
    replace_chart({"web.yaml": deployment()})
    Path("shop/large").write_bytes(random.Random(0).randbytes(850_000))
    assert agree() == set()
    Path("shop/large").write_bytes(random.Random(0).randbytes(750_000))
    assert agree() is None


@HELM_3
def test_field_that_the_chart_drops_is_removed(install, agree):
    """Helm 3 knows the field from its release, and not from the live object."""
    install({"settings.yaml": frozen_config("a") + "  other: b\n"})
    replace_chart({"settings.yaml": frozen_config("a")})
    assert agree() == {"settings"}


@HELM_4
def test_pruning_follows_the_release(install, check, plugin, helm, kubectl, deployer, namespace):
    kept = CLAIM.replace("name: data", "name: kept")
    install({"web.yaml": deployment(), "data.yaml": CLAIM, "kept.yaml": kept})
    kubectl("annotate", "pvc", "kept", "helm.sh/resource-policy=keep", "-n", namespace)
    replace_chart({"web.yaml": deployment()})
    flags = "--deployer", deployer, "--release-name", "shop", "-n", namespace
    for checked in check("--cluster", "shop", *flags), plugin():
        outcomes = {o["name"]: (o["outcome"], o["data_loss"]) for o in checked.objects}
        assert outcomes == {
            "web": ("applied", False),
            "data": ("deleted", True),
            "kept": ("skipped", False),
        }
    assert helm("upgrade", "shop", "shop").returncode == 0
    query = "jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}"
    assert kubectl("get", "pvc", "-n", namespace, "-o", query).stdout == "data"


@HELM_4
def test_remedy_for_the_crds_folder_works(check, helm, agree, on_path, deployer, namespace, client):
    on_path("kubectl")
    group = f"{namespace}.example.com"
    crd = widget_crd(group)
    chart("shop", {"one.yaml": widget(group, "s")})
    write({"shop/crds/crd.yaml": crd})
    assert helm("install", "shop", "shop").returncode == 0
    shutil.copytree("shop", "old")
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["colour"] = {"type": "string"}
    other = widget_crd(f"new.{group}")
    write({"shop/crds/crd.yaml": crd, "shop/crds/other.yaml": other})
    write(
        {"shop/templates/one.yaml": widget(group, "s") | {"spec": {"size": "s", "colour": "red"}}}
    )
    write({"shop/templates/two.yaml": widget(f"new.{group}", "s") | {"metadata": {"name": "two"}}})
    flags = "--deployer", deployer, "--release-name", "shop", "-n", namespace
    for checked in check("old", "shop", *flags), check("--cluster", "shop", *flags):
        remedies = {o["name"]: o["remedy"] for o in checked.objects if o["outcome"] == "fails"}
        assert remedies.keys() == {"one", "two"}
        [command] = {c for r in remedies.values() for step in r["steps"] for c in step["commands"]}
    assert helm("upgrade", "shop", "shop").returncode == 1
    subprocess.run(command, shell=True, check=True, capture_output=True)
    wait_until(
        lambda: helm("upgrade", "shop", "shop", "--dry-run=server").returncode == 0, "the CRD"
    )
    assert check("--cluster", "shop", *flags).status == 0
    assert helm("upgrade", "shop", "shop").returncode == 0
