"""A unit's failure stays with that unit, and a cluster's CRDs stay with that cluster."""

import json
import shutil
import subprocess
import sys

import pytest

from setonce import InputError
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
from tests.support.cli import setonce

BROKEN = "resources: [missing.yaml]\n"
LISTED = "resources: [it.yaml]\n"


@pytest.fixture(autouse=True)
def overlays(repository, on_path):
    on_path("kustomize")
    write({f"{name}/kustomization.yaml": LISTED for name in ("web", "jobs")})
    commit({"web/it.yaml": deployment(), "jobs/it.yaml": job()})


def test_units_and_their_states(check):
    write({"web/it.yaml": deployment(image="web:2")})
    checked = check("--base", "main", ".")
    assert checked.states == {"jobs": "unchanged", "web": "rendered"}
    assert [(o["unit"], o["cluster"]) for o in checked.objects] == [("jobs", None), ("web", None)]
    assert checked.units[1]["file"] == "web/kustomization.yaml"


def test_a_change_that_repairs_an_overlay_can_pass(check):
    commit({"jobs/kustomization.yaml": BROKEN})
    write({"jobs/kustomization.yaml": LISTED})
    checked = check("--base", "main", ".")
    assert (checked.status, checked.states["jobs"]) == (0, "unknown")
    assert checked.verdicts == {"jobs:migrate": "unknown", "web:web": "accepted"}
    assert check("--base", "main", ".", "--strict").status == 1
    write({"web/it.yaml": deployment("shop")})
    assert check("--base", "main", ".").verdicts["web:web"] == "rejected"


def test_a_broken_new_overlay_is_status_2_after_the_report_on_the_rest():
    commit({"jobs/it.yaml": CLAIM})
    write({"jobs/kustomization.yaml": BROKEN, "web/it.yaml": deployment("shop")})
    done = setonce("check", "--base=main", ".", "--prune", "-ojson")
    assert (done.returncode, "kustomize build jobs failed" in done.stderr) == (2, True)
    assert [(o["name"], o["verdict"]) for o in json.loads(done.stdout)["objects"]] == [
        ("web", "rejected")
    ]


def test_with_no_path_a_newly_broken_overlay_fails_the_check(check, monkeypatch):
    write({"jobs/kustomization.yaml": BROKEN})
    monkeypatch.chdir("web")
    checked = check("--base", "main")
    assert (checked.status, sorted(checked.states.values())) == (1, ["failed", "unchanged"])
    assert checked.objects == []


def test_with_no_path_an_overlay_that_never_built_is_unknown(check):
    commit({"jobs/kustomization.yaml": BROKEN})
    write({"jobs/kustomization.yaml": f"{BROKEN}namespace: shop\n"})
    checked = check("--base", "main")
    assert (checked.status, checked.states["jobs"]) == (0, "unknown")


def test_an_unchanged_broken_overlay_ends_the_run_only_if_it_is_named(check):
    commit({"jobs/kustomization.yaml": BROKEN})
    checked = check("--base", "main", ".", "--strict")
    assert (checked.status, checked.states["jobs"]) == (0, "unchanged")
    with pytest.raises(InputError, match="kustomize build jobs failed"):
        check("--base", "main", "jobs")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("editor/settings.json", '{"a": 1, // a comment\n "b": [}'),
        ("roles/service.yaml", "{% if a %}\napiVersion: v1\nkind: Service\n{% endif %}\n"),
        ("roles/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata:\n  name: '{{ name }}'\n"),
    ],
)
def test_a_file_that_is_no_manifest_is_skipped_unless_it_is_new(check, name, text):
    write({name: text})
    with pytest.raises(InputError, match=name):
        check("--base", "main", ".")
    commit()
    checked = check("--base", "main", ".", "--strict")
    assert (checked.status, name in checked.output) == (0, True)


def test_objects_of_a_broken_file_are_neither_new_nor_removed(check):
    commit({"db/claim.yaml": f"{CLAIM}status: [\n", "db/other.yaml": frozen_config("a")})
    write({"db/claim.yaml": CLAIM, "db/other.yaml": frozen_config("b")})
    assert check("--base", "main", "db").verdicts == {"data": "unknown", "settings": "rejected"}
    commit()
    write({"db/claim.yaml": f"{CLAIM}status: [\n"})
    checked = check("--base", "main", "--prune")
    assert (checked.states["db"], "data" in checked.verdicts) == ("failed", False)


def test_offline_contacts_no_host(check, on_path, listener):
    on_path("helm")
    needs = f"dependencies:\n- {{name: db, version: 1.0.0, repository: '{listener.url}'}}\n"
    chart("top", {}, more=needs)
    commit({"jobs/kustomization.yaml": f"resources: ['{listener.url}/a.yaml']\n"})
    write({"jobs/kustomization.yaml": f"resources: ['{listener.url}/b.yaml']\n"})
    write({"top/values.yaml": "a: b"})
    checked = check("--base", "main", ".", "--offline")
    assert checked.states == {"jobs": "unknown", "top": "unknown", "web": "unchanged"}
    assert (checked.status, listener.requests) == (0, [])
    assert check("--base", "main", ".", "--offline", "--strict").status == 1
    with pytest.raises(InputError):
        check("--base", "main", "jobs")
    assert listener.requests, "without the flag, kustomize asks"


@pytest.mark.parametrize("pattern", ["web", "./web", "web/", "web/**", "w*"])
def test_exclude(check, pattern):
    write({"web/it.yaml": deployment("shop")})
    assert check("--base", "main", ".", "--exclude", pattern).verdicts == {
        "jobs:migrate": "accepted"
    }
    assert check("--base", "main", ".", "--exclude", "jobs").status == 1


def test_exclude_starts_at_each_of_two_folders(check):
    write({"old/a/web.yaml": deployment(), "new/a/web.yaml": deployment("shop")})
    write({"old/b/claim.yaml": CLAIM, "new/b/claim.yaml": CLAIM})
    assert check("old", "new", "--exclude", "a/web.yaml").verdicts == {"data": "accepted"}


@pytest.mark.parametrize("arguments", [("--base=main", "."), ("../old", ".")])
def test_declared_clusters_do_not_share_crds(check, tmp_path, arguments):
    commit({"jobs/it.yaml": widget_crd("example.com"), "web/it.yaml": widget("example.com", "s")})
    shutil.copytree(".", tmp_path / "old")
    write({"web/it.yaml": widget("example.com", "m")})
    assert check(*arguments).verdicts["web:one"] == "rejected"
    clusters = {"test": {"path": "jobs"}, "prod": {"path": "web"}}
    write({"setonce.yaml": {"version": 1, "check": {"clusters": clusters}}})
    checked = check(*arguments)
    assert (checked.verdicts["web:one"], checked.objects[-1]["cluster"]) == ("unknown", "prod")


def test_units_of_a_declared_cluster_hand_objects_over(check):
    config = {"version": 1, "check": {"clusters": {"prod": {"path": "."}}}}
    commit({"jobs/it.yaml": f"{job()}---\n{CLAIM}"})
    write({"jobs/it.yaml": job(), "web/it.yaml": f"{deployment()}---\n{CLAIM}"})
    assert check("--base", "main", ".", "--prune").status == 1
    write({"setonce.yaml": config})
    checked = check("--base", "main", ".", "--prune")
    assert (checked.status, checked.verdicts["web:data"]) == (0, "accepted")


def test_verbose_names_stages_units_and_programs():
    quiet, verbose = (setonce("check", "--base=main", ".", *more) for more in ([], ["--verbose"]))
    assert (quiet.stderr, quiet.stdout) == ("", verbose.stdout)
    for line in "configure:", "discover: 2 units", "run: kustomize build web", "render: jobs":
        assert line in verbose.stderr


WATCH_FORKS = """
import os, sys, threading
from setonce._cli.main import main
from setonce._system import workers
os.sched_getaffinity = lambda _: {0, 1}
os.register_at_fork(before=lambda: print("fork", threading.active_count(), file=sys.stderr))
main()
"""


def test_no_fork_happens_while_another_thread_is_alive():
    write({"web/it.yaml": "---\n".join(frozen_config("a", f"map-{n}") for n in range(250))})
    command = [sys.executable, "-c", WATCH_FORKS, "check", "web", "web"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, set(done.stderr.splitlines())) == (0, {"fork 1"})
