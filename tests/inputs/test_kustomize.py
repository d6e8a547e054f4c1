import json
import shutil
import tempfile
from pathlib import Path

import pytest

from setonce import InputError
from tests.inputs.support import (
    CLAIM,
    chart,
    commit,
    deployment,
    edit,
    git,
    widget,
    widget_crd,
    write,
)

PROD = "overlays/prod/kustomization.yaml"
BOTH_ACCEPTED = {"overlays/prod:web": "accepted", "overlays/staging:web": "accepted"}


def overlay(stage):
    return (
        "resources:\n- ../../base\n"
        f"labels:\n- includeSelectors: true\n  pairs:\n    stage: {stage}\n"
    )


@pytest.fixture(autouse=True)
def overlays(repository, on_path):
    on_path("kustomize")
    commit(
        {
            "base/kustomization.yaml": "resources: [web.yaml]\n",
            "base/web.yaml": deployment(),
            PROD: overlay("prod"),
            "overlays/staging/kustomization.yaml": overlay("staging"),
        }
    )


@pytest.mark.parametrize("path", [".", "overlays"])
def test_overlays_are_judged_apart_and_their_base_is_not(check, path):
    edit(PROD, "stage: prod", "stage: staging")
    checked = check("--base", "main", path)
    assert checked.verdicts == BOTH_ACCEPTED | {"overlays/prod:web": "rejected"}
    assert checked.places == [f"{PROD}:6"]


@pytest.mark.parametrize("path", ["overlays/prod", PROD])
def test_base_outside_the_path_is_read_from_the_commit(check, path):
    write({"base/web.yaml": deployment("shop")})
    assert check("--base", "main", path).places == ["base/web.yaml:8"]


def test_two_folders(check, tmp_path):
    shutil.copytree(".", tmp_path / "old")
    write({"base/web.yaml": deployment("shop")})
    assert check(tmp_path / "old", ".").places == ["base/web.yaml:8"] * 2
    assert check(tmp_path / "old/overlays/prod", "overlays/prod").places == ["base/web.yaml:8"]


JSON_PATCH = """\
- op: replace
  path: /spec/selector/matchLabels/app
  value: shop
- {op: replace, path: /spec/template/metadata/labels/app, value: shop}
"""
INLINE = "".join(f"    {line}\n" for line in JSON_PATCH.splitlines())


@pytest.mark.parametrize(
    ("addition", "patch", "place"),
    [
        ("patches: [{path: p.yaml}]\n", deployment("shop"), "p.yaml:8"),
        ("patches: [{path: p.yaml, target: {name: web}}]\n", JSON_PATCH, "p.yaml:3"),
        (f"patches:\n- target: {{name: web}}\n  patch: |\n{INLINE}", "", "kustomization.yaml:12"),
        ("commonLabels:\n  app: shop\n", "", "kustomization.yaml:8"),
    ],
)
def test_finding_points_at_what_set_the_value(check, addition, patch, place):
    write({PROD: overlay("prod") + addition, "overlays/prod/p.yaml": patch})
    assert check("--base", "main", "overlays/prod").places == [f"overlays/prod/{place}"]


def test_object_is_traced_through_a_prefix_and_a_removed_label(check):
    commit({PROD: overlay("prod") + "namePrefix: prod-\n"})
    write({PROD: "resources: [../../base]\nnamePrefix: prod-\n"})
    assert check("--base", "main", "overlays/prod").places == ["base/web.yaml:7"]


def test_generated_secret_is_traced_to_its_generator_and_not_shown(check):
    generator = "secretGenerator:\n- name: login\n  literals: [password=hunter2]\n"
    options = "generatorOptions: {disableNameSuffixHash: true, immutable: true}\n"
    commit({PROD: overlay("prod") + generator + options})
    edit(PROD, "hunter2", "hunter3")
    checked = check("--base", "main", "overlays/prod")
    assert checked.places == [f"{PROD}:8"]
    assert [(f["old"], f["new"]) for f in checked.findings] == [(None, None)]


def test_renamed_overlays_keep_their_own_pasts(check):
    Path("overlays").rename("envs")
    assert set(check("--base", "main", ".").verdicts.values()) == {"accepted"}
    edit("envs/staging/kustomization.yaml", "staging", "prod")
    verdicts = check("--base", "main", ".").verdicts
    assert verdicts == {"envs/prod:web": "accepted", "envs/staging:web": "rejected"}


def test_new_overlay_is_not_compared_with_its_neighbour(check):
    write({"overlays/test/kustomization.yaml": overlay("test")})
    assert check("--base", "main", ".").verdicts == BOTH_ACCEPTED | {"overlays/test:web": "created"}


def test_plain_files_that_move_into_a_kustomization(check):
    commit({"db/claim.yaml": CLAIM})
    write({"db/kustomization.yaml": "resources: [claim.yaml]\n"})
    checked = check("--base", "main", ".", "--deployer", "flux")
    assert checked.verdicts == BOTH_ACCEPTED | {"db:data": "accepted"}


def test_base_that_is_dropped_is_pruned_though_its_folder_stays(check):
    edit(PROD, "- ../../base", "- ../../base\n- ../../db")
    commit({"db/claim.yaml": CLAIM, "db/kustomization.yaml": "resources: [claim.yaml]\n"})
    write({PROD: overlay("prod")})
    checked = check("--base", "main", ".", "--deployer", "flux")
    assert checked.verdicts == BOTH_ACCEPTED | {"overlays/prod:data": "removed"}
    assert checked.status == 1
    assert {finding["file"] for finding in checked.findings} == {"db/claim.yaml"}


def test_kustomization_that_becomes_a_base_is_not_pruned(check):
    commit({"db/claim.yaml": CLAIM, "db/kustomization.yaml": "resources: [claim.yaml]\n"})
    write({"eu/kustomization.yaml": "resources: [../db]\nnamespace: eu\n"})
    assert check("--base", "main", ".").verdicts == BOTH_ACCEPTED | {"eu:data": "created"}


def test_plain_folders_beside_overlays_may_hold_the_same_object(check):
    commit({f"clusters/{stage}/sync.yaml": deployment(stage, "sync") for stage in ("a", "b")})
    write({"clusters/b/sync.yaml": deployment("a", "sync")})
    assert check("--base", "main", ".").places == ["clusters/b/sync.yaml:8"]


def test_crd_of_one_overlay_serves_another(check):
    files = {"infra/it.yaml": widget_crd("example.com"), "app/it.yaml": widget("example.com", "s")}
    commit(files | {f"{f}/kustomization.yaml": "resources: [it.yaml]" for f in ("infra", "app")})
    write({"app/it.yaml": widget("example.com", "m")})
    assert check("--base", "main", ".").verdicts["app:one"] == "rejected"


def test_component_is_not_built_alone_and_an_unused_folder_is_named(check):
    component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
    commit({"extra/kustomization.yaml": component + "patches: [{path: missing.yaml}]\n"})
    assert check("--base", "main", ".").verdicts == BOTH_ACCEPTED
    write({"overlays/prod/later/kustomization.yaml": "resources: []\n"})
    assert "overlays/prod/later" in check("--base", "main", "overlays/prod").notes[0]


def test_kubectl_stands_in_for_kustomize(check, on_path, monkeypatch):
    on_path("git")
    folder = on_path("kubectl")
    (folder / "kustomize").unlink()
    monkeypatch.setenv("PATH", str(folder))
    assert check("--base", "main", "overlays").verdicts == BOTH_ACCEPTED
    (folder / "kubectl").unlink()
    with pytest.raises(InputError, match="cannot find kustomize or kubectl on PATH"):
        check("--base", "main", "overlays")


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        (
            "resources: [gone.yaml]",
            "accumulating resources from 'gone.yaml': [^ ]*: no such file.*ory",
        ),
        ("resourcez: []", 'invalid Kustomization: .*unknown field "resourcez"'),
    ],
)
def test_failed_build_gives_the_folder_at_fault_and_the_cause(check, base, cause):
    write(
        {"base/kustomization.yaml": base, "top/kustomization.yaml": "resources: [../overlays/prod]"}
    )
    with pytest.raises(InputError, match=f"^kustomize build top failed: in [^ ]*base: {cause}$"):
        check("--create", "top")


def test_failed_build_of_the_base_has_the_tools_words_and_no_scratch_path(check):
    git("rm", "base/web.yaml")
    commit()
    write({"base/web.yaml": deployment()})
    [finding] = check("--base", "main", "overlays/prod").units[0]["findings"]
    assert finding["message"].startswith("in the old revision: kustomize build")
    assert "base/web.yaml: no such file" in finding["message"]
    assert f"{tempfile.gettempdir()}/setonce-" not in finding["message"]


def test_cycle_is_reported(check):
    write({"base/kustomization.yaml": "resources: [../overlays/prod, ../overlays/staging]\n"})
    with pytest.raises(InputError, match="cycle detected"):
        check("--base", "main", ".")


def test_function_is_not_run(check):
    function = {"config.kubernetes.io/function": json.dumps({"exec": {"path": "./run.sh"}})}
    generator = {"apiVersion": "a/v1", "kind": "G", "metadata": {"name": "g"}}
    generator["metadata"]["annotations"] = function
    files = {"kustomization.yaml": "generators: [g.yaml]", "g.yaml": generator}
    write(files | {"run.sh": "#!/bin/sh\ntouch ran\n"}, "app")
    Path("app/run.sh").chmod(0o755)
    with pytest.raises(InputError, match="plugins disabled"):
        check("app", "app")
    assert not list(Path().rglob("ran"))


def test_file_outside_the_folder_is_read_only_if_allowed(check):
    commit({"app/kustomization.yaml": "resources: [../base/web.yaml]\n"})
    write({"base/web.yaml": deployment("shop")})
    with pytest.raises(InputError, match="security"):
        check("--base", "main", "app")
    allowed = check("--base", "main", "app", "--load-restrictor", "LoadRestrictionsNone")
    assert allowed.places == ["base/web.yaml:8"]


def test_chart_inside_a_kustomization_is_inflated_only_if_allowed(check, on_path):
    on_path("helm")
    chart("app/charts/shop", {"web.yaml": deployment("{{ .Values.app }}")}, "app: web")
    commit({"app/kustomization.yaml": "helmCharts:\n- name: shop\n  releaseName: shop\n"})
    edit("app/kustomization.yaml", "- name: shop", "- name: shop\n  valuesInline: {app: other}")
    with pytest.raises(InputError, match="must specify --enable-helm"):
        check("--base", "main", ".")
    checked = check("--base", "main", ".", "--enable-helm")
    assert checked.verdicts == BOTH_ACCEPTED | {"app:web": "rejected"}
    assert checked.places == ["app/kustomization.yaml:3"]


def test_folder_named_like_an_option(check):
    shutil.copytree("base", "--help")
    assert check("--", "base", "--help").verdicts == {"--help:web": "accepted"}
