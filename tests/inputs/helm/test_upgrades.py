"""A chart's upgrade, judged from its files with the real helm and no cluster."""

import json
import random
import shutil
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from setonce import InputError
from setonce._config.config import Config
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.release import (
    ChartInstall,
    KnownCluster,
    render_template,
    render_upgrade,
)
from setonce._sources.render.helm.stand_in import StandIn, serving
from tests.inputs.helm.generated import found, only_if, plain
from tests.inputs.support import (
    CLAIM,
    chart,
    commit,
    deployment,
    frozen_config,
    job,
    widget,
    widget_crd,
    write,
)

pytestmark = pytest.mark.slow

MONITORING = '.Capabilities.APIVersions.Has "monitoring.coreos.com/v1"'
BY_HAND = found("Secret", "by-hand")


@pytest.fixture(autouse=True)
def helm_4(on_path):
    on_path("helm")


@pytest.fixture
def upgrade(check):
    def run(old, new, *flags):
        for folder, templates in ("old", old), ("new", new):
            texts = templates if isinstance(templates, list) else [templates]
            shutil.rmtree(Path(folder, "templates"), ignore_errors=True)
            chart(folder, {f"{number}.yaml": text for number, text in enumerate(texts)})
        return check("old", "new", "--deployer=helm", "--release-name=shop", *flags)

    return run


def outcomes(checked):
    return {result["name"]: result["outcome"] for result in checked.objects}


def codes(checked):
    return [finding["code"] for finding in checked.findings]


@pytest.mark.parametrize(
    "value",
    [
        f'{{{{ dig "data" "size" "b" {BY_HAND} }}}}',
        f"{{{{ with {BY_HAND} }}}}{{{{ .data.size | b64dec }}}}{{{{ else }}}}b{{{{ end }}}}",
        '{{ (lookup "v1" "Node" "" "").items | len | quote }}',
        '{{ dig "spec" "size" "b" (lookup "example.com/v1" "Widget" "default" "one") }}',
        f'{{{{ dig "status" "phase" "b" {found("PersistentVolumeClaim", "data")} }}}}',
        f'{{{{ {MONITORING} | ternary "a" "b" }}}}',
        "{{ now | unixEpoch | quote }}",
    ],
)
def test_what_the_files_cannot_hold_is_unknown_and_hides_nothing(upgrade, value):
    old = [frozen_config("a"), deployment(), CLAIM]
    checked = upgrade(old, [frozen_config(value), deployment("other"), CLAIM])
    assert outcomes(checked) == {"settings": "unknown", "web": "fails", "data": "applied"}


def test_same_time_in_both_revisions_is_not_taken_for_no_change(upgrade):
    text = job(image='run:{{ now | date "20060102" }}')
    assert codes(upgrade(text, text)) == ["unstable-value"]


def test_random_text_fails_unless_a_lookup_may_replace_it(upgrade):
    fresh = frozen_config("x{{ randAlphaNum 12 }}")
    assert outcomes(upgrade(fresh, fresh)) == {"settings": "fails"}
    reused = frozen_config(f'x{{{{ dig "data" "key" (randAlphaNum 12) {BY_HAND} }}}}')
    assert outcomes(upgrade(reused, reused)) == {"settings": "unknown"}


@pytest.mark.parametrize(
    "guard",
    [
        only_if(f"not ({MONITORING})", '{{ fail "install it first" }}'),
        only_if(f"not {BY_HAND}", '{{ fail "make it first" }}'),
        f"# {{{{ {BY_HAND}.data.password | b64dec }}}}",
    ],
)
def test_failure_for_want_of_something_outside_is_not_certain(upgrade, guard):
    checked = upgrade(deployment(), [deployment(), guard])
    assert (checked.status, checked.states) == (0, {"new": "unknown"})
    # That the old chart was installed shows that the cluster has it.
    checked = upgrade([deployment(), guard], [deployment("other"), guard])
    assert (checked.states, outcomes(checked)) == ({"new": "rendered"}, {"web": "fails"})


def test_failure_is_certain_if_only_the_new_chart_makes_what_it_looks_up(upgrade):
    missing = f"and .Release.IsUpgrade (not {found('Secret', 'login')})"
    guard = only_if(missing, '{{ fail "give the password" }}')
    checked = upgrade(deployment(), [deployment(), guard, plain("login", kind="Secret")])
    assert (checked.status, checked.states) == (1, {"new": "failed"})
    assert "give the password" in checked.units[0]["findings"][0]["message"]


def test_guard_fails_whatever_another_template_looks_up(upgrade):
    reading = frozen_config(f'{{{{ dig "data" "key" "a" {BY_HAND} }}}}')
    checked = upgrade(reading, [only_if(".Release.IsUpgrade", '{{ fail "no" }}'), reading])
    assert (checked.status, checked.states) == (1, {"new": "failed"})


def test_only_a_chart_that_is_broken_in_itself_is_bad_input(upgrade):
    tripping = only_if(found("ConfigMap", "settings"), "{{ .Values.no.such }}")
    assert upgrade(frozen_config("a"), [frozen_config("a"), tripping]).states == {"new": "failed"}
    with pytest.raises(InputError, match="not defined"):
        upgrade(deployment(), "{{ nonsense }}")


@pytest.mark.parametrize("deployer", ["helm", "argocd"])
def test_claim_that_depends_on_another_projects_api_is_no_certain_loss(upgrade, deployer):
    web, gated, flag = deployment(), only_if(MONITORING, CLAIM), f"--deployer={deployer}"
    for old, new in (CLAIM, gated), (gated, ""), (CLAIM, only_if(f"not ({MONITORING})", CLAIM)):
        checked = upgrade([web, old], [web, new], flag)
        assert (checked.status, outcomes(checked)["data"]) == (0, "unknown")
        assert "possible-data-loss" in codes(checked)
    assert upgrade([web, gated], [web, gated], flag, "--strict").status == 0
    served = "--api-versions=monitoring.coreos.com/v1"
    assert codes(upgrade([web, gated], [web, ""], flag, served)) == ["data-loss"]


def test_crd_that_is_rendered_only_while_it_is_missing_is_lost(upgrade):
    missing = 'not (.Capabilities.APIVersions.Has "example.com/v1")'
    templates = [deployment(), only_if(missing, json.dumps(widget_crd("example.com"), indent=1))]
    assert codes(upgrade(templates, templates)) == ["data-loss"]


def test_settings_for_openshift_do_not_hide_a_rejection(upgrade):
    containers = "".join(
        f"        - {{name: c{n}, image: a, securityContext: {{runAsUser: 1{n}, runAsGroup: 2{n}"
        ' {{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}'
        ", runAsUser: 0, runAsGroup: 0{{ end }} } }\n"
        for n in range(8)
    )
    checked = upgrade(deployment() + containers, deployment("other") + containers)
    assert outcomes(checked) == {"web": "fails"}


def test_kind_that_nothing_defines_may_well_be_served(upgrade):
    one, crd = widget("example.com", "s"), widget_crd("example.com")
    assert outcomes(upgrade(deployment(), [deployment(), one]))["one"] == "applied"
    assert outcomes(upgrade(deployment(), [deployment(), one, crd]))["one"] == "fails"
    write({"installed.yaml": crd})
    assert upgrade(deployment(), [deployment(), one, crd], "--crds=installed.yaml").status == 0


def test_flags_lift_helms_refusals(upgrade):
    own = "apiVersion: v1\nkind: Namespace\nmetadata: {name: default}"
    assert outcomes(upgrade(deployment(), [deployment(), own]))["default"] == "fails"
    assert upgrade(deployment(), [deployment(), own], "--take-ownership").status == 0
    assert upgrade(deployment(), deployment(), "--force").states == {"new": "failed"}
    assert upgrade(deployment(), deployment(), "--force", "--apply=client").status == 0
    with pytest.raises(InputError, match="only to Helm"):
        upgrade(deployment(), deployment(), "--deployer=flux", "--force-conflicts")


@pytest.mark.parametrize(
    ("was", "now", "flags", "expected"),
    [
        (1, 1, [], ["deployer-refuses"]),
        (1, 1, ["--force-conflicts"], []),
        (1, 1, ["--deployer=helm3"], []),
        (None, 9, [], ["deployer-refuses"]),
        (1, None, [], []),
        (0, 1, [], []),
        (1, 2, [], ["deployer-may-refuse"]),
        (2, 9, [], ["deployer-may-refuse"]),
    ],
)
def test_autoscaler_takes_the_replicas_over(check, was, now, flags, expected):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}
    for folder, count in ("old", was), ("new", now):
        web = deployment() + ("" if count is None else f"  replicas: {count}\n")
        write({"web.yaml": web, "scaler.yaml": scaler | {"metadata": {"name": "web"}}}, folder)
    assert codes(check("old", "new", "--deployer=helm", *flags)) == expected


def test_removed_api_version_in_the_old_release(upgrade):
    budget = (
        "apiVersion: policy/{}\nkind: PodDisruptionBudget\nmetadata: {{name: budget}}\nspec: {{}}"
    )
    old = [deployment(), budget.format("v1beta1")]
    for new in "", budget.format("v1"):
        checked = upgrade(old, [deployment(), new])
        assert outcomes(checked) == {"web": "applied", "budget": "fails"}
    assert upgrade(old, [deployment(), budget.format("v1")], "--deployer=kubectl").status == 0


@pytest.mark.parametrize("new_events", ["", "pre-upgrade"])
def test_hook_is_certain_to_exist_only_if_the_install_ran_it(upgrade, new_events):
    def hook(events):
        marks = {"helm.sh/hook": events, "helm.sh/hook-delete-policy": "hook-failed"}
        return plain("settings", annotations=marks if events else {})

    for events, code in ("pre-install", "deployer-refuses"), ("pre-upgrade", "deployer-may-refuse"):
        assert codes(upgrade(hook(events), hook(new_events), "--apply=client")) == [code]


def test_object_is_in_the_way_of_the_hook_that_it_becomes(upgrade):
    marks = {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded"}
    old, new = plain("settings"), plain("settings", annotations=marks)
    assert outcomes(upgrade(old, new)) == {"settings": "deleted"}
    assert outcomes(upgrade(old, new, "--apply=client")) == {"settings": "fails"}


def test_release_over_the_size_limit_hides_no_loss(upgrade):
    chart("new", {})
    Path("new/large").write_bytes(random.Random(0).randbytes(850_000))
    checked = upgrade([deployment(), CLAIM], deployment())
    assert (checked.states, codes(checked)) == ({"new": "failed"}, ["data-loss"])


def test_release_near_the_size_limit_only_warns(upgrade):
    chart("new", {})
    Path("new/large").write_bytes(random.Random(0).randbytes(770_000))
    checked = upgrade(deployment(), deployment())
    assert (checked.status, codes(checked)) == (0, ["deployer-may-refuse"])


def test_old_values_are_reused_unless_there_are_new_ones(upgrade):
    web = deployment('{{ .Values.app | default "web" }}')
    write({"old.yaml": "app: prod", "empty.yaml": "# nothing\n"})
    checked = upgrade(web, web, "--old-values=old.yaml", "--values=empty.yaml")
    assert (checked.status, "reuses the old ones" in checked.notes[0]) == (0, True)
    for flag in "--set=other=1", "--reset-values":
        assert upgrade(web, web, "--old-values=old.yaml", flag).status == 1


def test_plain_manifest_as_old_is_looked_up(check):
    write({"installed.yaml": frozen_config("a") + "---\n" + job("run-2", "one")})
    kept = frozen_config(f"{{{{ {found('ConfigMap', 'settings')}.data.key }}}}")
    chart("shop", {"settings.yaml": kept, "job.yaml": job("run-{{ .Release.Revision }}", "two")})
    checked = check("installed.yaml", "shop", "--deployer=helm")
    assert (checked.status, outcomes(checked)["settings"]) == (0, "applied")


def test_chart_that_did_not_change_is_not_upgraded(repository, check):
    chart("shop", {"job.yaml": job(image="run:{{ .Release.Revision }}")})
    commit()
    assert check("--base=main", "--deployer=helm").states == {"shop": "unchanged"}
    write({"shop/values.yaml": "a: b"})
    assert outcomes(check("--base=main", "--deployer=helm")) == {"migrate": "fails"}


def test_helmfile_is_reported(repository, check):
    commit(
        {"apps/helmfile.yaml.gotmpl": "releases:\n- name: {{ .Values.a }}", "apps/db.yaml": "a: 1"}
    )
    commit({"web.yaml": deployment(), "helmfile.out.yaml": frozen_config("a")})
    assert check("--base=main", "--strict").status == 0
    write({"apps/db.yaml": "a: 2"})
    checked = check("--base=main", "--strict")
    assert (checked.status, checked.states["apps/helmfile.yaml.gotmpl"]) == (1, "unknown")
    named = "apps/helmfile.yaml.gotmpl"
    assert check(named, named).states == {named: "unknown"}


def test_offline_holds_for_a_values_schema(upgrade, listener):
    write({"new/values.schema.json": {"$ref": f"{listener.url}/schema.json"}})
    assert upgrade(deployment(), deployment(), "--offline").status == 0
    assert listener.requests == []
    assert upgrade(deployment(), deployment()).status == 0
    assert listener.requests, "helm by itself does ask"


def test_helm_never_sees_the_users_cluster(upgrade, listener, monkeypatch, tmp_path):
    settings = {
        "clusters": [{"name": "own", "cluster": {"server": listener.url}}],
        "contexts": [{"name": "own", "context": {"cluster": "own"}}],
        "current-context": "own",
    }
    write({"kubeconfig": settings})
    monkeypatch.setenv("KUBECONFIG", str(Path("kubeconfig").absolute()))
    monkeypatch.setenv("HELM_KUBEAPISERVER", listener.url)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert upgrade(deployment(), deployment("other")).status == 1
    assert listener.requests == []
    assert not (tmp_path / "home").exists()


def test_stand_in_admits_only_who_has_its_kubeconfig(tmp_path):
    stand_in = StandIn(
        version=Config().version, capabilities={}, resolvable={}, records=[], look_up=lambda *_: []
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(stand_in, tmp_path) as kubeconfig:
        url = json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        assert kubeconfig.stat().st_mode & 0o077 == 0
        with opener.open(f"{url}/version") as answer:
            assert json.load(answer)["gitVersion"] == "v1.34.0"
        stranger = urllib.request.Request(f"{url.rpartition('/')[0]}/version")
        for request in stranger, urllib.request.Request(f"{url}/version", method="DELETE"):
            with pytest.raises(urllib.error.HTTPError) as refused:
                opener.open(request)
            refused.value.close()


def installs(old, new):
    chart("old", old)
    chart("new", new)
    return [
        ChartInstall(chart=Chart(Path(name), name), release="shop", namespace="default")
        for name in ("old", "new")
    ]


def test_lookup_finds_other_units_objects_but_not_under_argo_cd():
    secret = Manifest(json.loads(plain("by-hand", "found", "Secret")))
    cluster = KnownCluster(
        version=Config().version,
        find=lambda *key: [secret] * (key == ("", "Secret", "default", "by-hand")),
    )
    text = frozen_config(f'{{{{ dig "data" "key" ("none" | b64enc) {BY_HAND} | b64dec }}}}')
    old, new = installs({"a.yaml": text}, {"a.yaml": text})
    threads = set(threading.enumerate())
    outputs = (
        *render_upgrade(old, new, cluster, Config(), Reader()),
        render_template(new, cluster, Config(), Reader()),
    )
    rendered = [
        (m.content["data"]["key"], m.unknowns) for output in outputs for m in output.manifests
    ]
    assert rendered == [("found", ()), ("found", ()), ("none", ())]
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("applies_crds", [False, True])
def test_crds_folder_may_be_applied_first(applies_crds):
    old, new = installs({"web.yaml": deployment()}, {"one.yaml": widget("example.com", "s")})
    write({"new/crds/crd.yaml": widget_crd("example.com")})
    cluster = KnownCluster(version=Config().version)
    _, after = render_upgrade(old, new, cluster, Config(), Reader(), applies_crds=applies_crds)
    assert [bool(manifest.caveats) for manifest in after.manifests] == [not applies_crds]


def test_crds_of_a_disabled_subchart_are_left_out():
    needs = "dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]"
    chart("shop", {}, "db: {enabled: false}", more=needs)
    chart("shop/charts/db", {}, name="db")
    write({"shop/charts/db/crds/crd.yaml": widget_crd("example.com")})
    for settings, count in ((), 0), (["db.enabled=true"], 1):
        install = ChartInstall(
            chart=Chart(Path("shop"), "shop"), release="a", namespace="b", set_values=settings
        )
        output = render_template(
            install, KnownCluster(version=Config().version), Config(), Reader()
        )
        assert (len(output.crds), output.error) == (count, None)
