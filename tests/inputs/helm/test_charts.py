import functools
import http.server
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from setonce import InputError
from tests.inputs.support import (
    chart,
    commit,
    deployment,
    edit,
    frozen_config,
    git,
    job,
    widget,
    widget_crd,
    write,
)
from tests.support.cli import setonce

pytestmark = pytest.mark.slow

WEB = {"web.yaml": deployment("{{ .Values.app }}", "{{ .Release.Name }}")}
BASE = "--base", "main", "--release-name", "web", "--deployer", "helm"


@pytest.fixture(autouse=True)
def helm_4(repository, on_path):
    on_path("helm")


def helm(*arguments):
    return subprocess.run(["helm", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("deployer", ["helm", "helm3"])
@pytest.mark.parametrize("path", ["charts/shop", "."])
def test_chart_is_rendered_on_both_sides(check, on_path, path, deployer):
    on_path("helm3")
    chart("charts/shop", WEB, "app: web")
    chart("charts/common", {}, name="common", more="type: library\n")
    commit()
    write({"charts/shop/values.yaml": "app: shop"})
    checked = check(*BASE, path, "--deployer", deployer, "-n", "sales")
    assert checked.verdicts == {"charts/shop:web": "rejected"}
    assert checked.places == ["charts/shop/templates/web.yaml:8"]
    assert checked.objects[0]["namespace"] == "sales"


def test_values_file_has_an_old_side_too(check):
    chart("shop", WEB, "app: web")
    commit({"env/prod,eu.yaml": "app: prod"})
    write({"env/prod,eu.yaml": "app: production"})
    values = "--values", "env/prod,eu.yaml"
    assert [(f["old"], f["new"]) for f in check(*BASE, "shop", *values).findings] == [
        ("prod", "production")
    ]
    assert check(*BASE, "shop", *values, "--set", "app=fixed").status == 0


def test_values_file_is_new_only_once_git_tracks_it(check):
    chart("shop", WEB, "app: web")
    commit()
    write({"generated.yaml": "app: prod"})
    assert check(*BASE, "shop", "-f", "generated.yaml").status == 0
    git("add", "generated.yaml")
    assert check(*BASE, "shop", "-f", "generated.yaml").status == 1


def test_old_values_and_values_from_a_pipe():
    chart("shop", WEB, "app: web")
    write({"old.yaml": "app: one"})
    done = setonce("check", "shop", "shop", "--old-values=old.yaml", "-f-", stdin="app: two")
    assert (done.returncode, "was one, now two" in done.stdout) == (1, True)


def test_rendered_manifest_or_archive_as_old(check):
    chart("shop", WEB, "app: web")
    write({"installed.yaml": helm("template", "web", "shop")})
    helm("package", "shop")
    write({"shop/values.yaml": "app: shop"})
    for old in ("installed.yaml", "shop-1.0.0.tgz"):
        assert check(old, "shop", "--release-name", "web").verdicts == {"shop:web": "rejected"}
    assert "--release-name" in check("installed.yaml", "shop").notes[0]


@pytest.mark.parametrize(
    "value",
    [
        "{{ randAlpha 16 }}",
        '{{ now | date "2006-01" | quote }}',
        '"{{ now.Year }}"',
        '"{{ $.Release.Revision }}"',
        '{{ dig "data" "key" "none" (lookup "v1" "ConfigMap" "default" "settings") }}',
    ],
)
def test_value_that_the_files_do_not_settle_is_unknown(check, value):
    write({"installed.yaml": frozen_config("earlier")})
    chart("shop", {"settings.yaml": frozen_config(value)})
    checked = check("installed.yaml", "shop")
    assert (checked.verdicts, checked.status) == ({"shop:settings": "unknown"}, 0)
    assert [finding["code"] for finding in checked.findings] == ["unstable-value"]


def test_random_value_hides_no_other_rejection(check):
    chart("shop", {"web.yaml": deployment("{{ .Values.app }}", image="{{ uuidv4 }}")}, "app: web")
    commit()
    assert check(*BASE, "shop").verdicts == {"shop:web": "accepted"}
    write({"shop/values.yaml": "app: shop"})
    assert check(*BASE, "shop").verdicts == {"shop:web": "rejected"}


def test_now_in_a_string_is_only_a_word(check):
    write({"installed.yaml": frozen_config("earlier")})
    chart("shop", {"settings.yaml": frozen_config('{{ print "now or lookup later" }}')})
    assert check("installed.yaml", "shop").verdicts == {"shop:settings": "rejected"}


@pytest.mark.parametrize("packaged", [False, True])
def test_job_named_for_the_revision_is_no_false_alarm(check, packaged):
    chart("shop", {"job.yaml": job("migrate-{{ .Release.Revision }}", "{{ .Values.image }}")})
    if packaged:
        chart("top", {}, name="top")
        helm("package", "shop", "--destination", "top/charts")
    write({"a.yaml": "{image: a, shop: {image: a}}", "b.yaml": "{image: b, shop: {image: b}}"})
    path = "top" if packaged else "shop"
    checked = check(path, path, "--old-values=a.yaml", "--values=b.yaml", "--deployer=helm")
    assert checked.verdicts == {f"{path}:migrate-1": "removed", f"{path}:migrate-2": "created"}
    checked = check(path, path, "--old-values=a.yaml", "--values=b.yaml")
    assert checked.verdicts == {f"{path}:migrate-1": "unknown"}


def test_crds_folder_judges_but_is_not_upgraded_by_helm(check):
    chart("shop", {"one.yaml": widget("example.com", "s")})
    commit({"shop/crds/crd.yaml": widget_crd("example.com")})
    write({"shop/crds/crd.yaml": widget_crd("example.com", rule="true")})
    write({"shop/templates/one.yaml": widget("example.com", "m")})
    checked = check(*BASE, "shop")
    assert checked.verdicts == {"shop:one": "rejected"}
    assert "does not upgrade the crds folder" in checked.notes[0]
    assert set(check(*BASE, "shop", "--deployer=argocd").verdicts.values()) == {"accepted"}


def umbrella(version, source):
    needs = f"dependencies:\n- name: shop\n  version: {version}\n  repository: {source}\n"
    chart("top", {}, name="top", more=needs)


def test_local_subchart_is_taken_from_the_commit(check):
    chart("shop", WEB, "app: web")
    umbrella("1.0.0", "file://../shop")
    commit({".gitignore": "*.tgz\n"})
    write({"shop/values.yaml": "app: shop"})
    assert check(*BASE, "top").verdicts == {"top:web": "rejected"}
    assert not Path("top/charts").exists()
    helm("dependency", "build", "top")
    checked = check(*BASE, ".")
    assert (checked.verdicts, checked.places) == ({"top:web": "rejected"}, ["top/Chart.yaml:5"])


def test_old_version_of_a_subchart_is_borrowed_or_downloaded(check, tmp_path):
    served = tmp_path / "served"
    for version, app in (("1.0.0", "web"), ("2.0.0", "shop")):
        chart(tmp_path / "shop", WEB, f"app: {app}")
        helm("package", tmp_path / "shop", "--version", version, "--destination", served)
    helm("repo", "index", served)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            umbrella("1.0.0", f"http://127.0.0.1:{server.server_port}")
            commit({".gitignore": "*.tgz\n"})
            edit("top/Chart.yaml", "  version: 1.0.0", "  version: 2.0.0")
            assert check(*BASE, "top", "--offline").states == {"top": "unknown"}
            assert check(*BASE, "top").verdicts == {"top:web": "rejected"}
            assert not Path("top/charts").exists()
            helm("dependency", "update", "top")
            assert check(*BASE, "top").verdicts == {"top:web": "rejected"}
        finally:
            server.shutdown()
    commit()
    assert check(*BASE, "top", "--no-cache").verdicts == {"top:web": "accepted"}


def test_downloader_plugin_is_not_run(check, tmp_path):
    plugin = "name: get\nversion: 1.0.0\ndownloaders: [{command: get.sh, protocols: [odd]}]\n"
    write({"plugin.yaml": plugin, "get.sh": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}, tmp_path / "get")
    (tmp_path / "get/get.sh").chmod(0o755)
    helm("plugin", "install", tmp_path / "get")
    umbrella("1.0.0", "odd://charts")
    commit()
    shutil.copytree("top", tmp_path / "top")
    chart("top", WEB, "app: web", name="top")
    assert "cannot get the chart shop" in check(*BASE, "top").output
    assert not (tmp_path / "ran").exists()
    subprocess.run(["helm", "dependency", "build", tmp_path / "top"], capture_output=True)
    assert (tmp_path / "ran").exists(), "helm by itself would have run it"


def test_failed_render_has_helms_words_and_the_users_file_names():
    chart("shop", {"web.yaml": '{{ required "set app first" .Values.app }}'})
    write({"bad.yaml": "a: ["})
    done = setonce("check", "shop", "shop")
    assert (done.returncode, "set app first" in done.stderr) == (2, True)
    assert "failed to parse bad.yaml" in setonce("check", "shop", "shop", "-f", "bad.yaml").stderr


def test_names_and_values_are_never_options(check):
    chart("./--help", WEB, "app: web")
    checked = check("--set=--output-dir=made", "--release-name=web", "--", "--help", "--help")
    assert checked.verdicts == {"--help:web": "accepted"}
    with pytest.raises(InputError, match="invalid release name"):
        check("--release-name=--output-dir=made", "--", "--help", "--help")
    assert not Path("made").exists()


@pytest.mark.parametrize("target", ["../../outside.txt", "../.git/config", "../shared"])
def test_link_may_not_bring_in_a_file_from_outside(check, tmp_path, target):
    chart("shop", {"settings.yaml": frozen_config('{{ .Files.Get "note" | quote }}')})
    commit({"shared/note": "hello"})
    Path("shop/note").symlink_to("../shared/note")
    assert [f["new"] for f in check(*BASE, "shop").findings] == ["hello"]
    write({"outside.txt": "private"}, tmp_path)
    Path("shared/further").symlink_to(tmp_path / "outside.txt")
    Path("shop/other").symlink_to(target)
    with pytest.raises(InputError, match="may not point outside the work tree"):
        check(*BASE, "shop")


def test_endless_template_is_stopped(check):
    chart("shop", {"web.yaml": "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"})
    with pytest.raises(InputError, match="helm template shop took over 1 s"):
        check("shop", "shop", "--timeout", "1")


def test_missing_helm(check, monkeypatch):
    chart("shop", WEB)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="cannot find helm on PATH"):
        check("shop", "shop")


def test_values_without_a_chart_are_a_mistake(check):
    write({"web.yaml": deployment()})
    with pytest.raises(InputError, match="are for charts"):
        check("web.yaml", "web.yaml", "--set", "a=b")
