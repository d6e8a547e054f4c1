"""`setonce render`."""

import shutil

import yaml

from tests.gitops.support import (
    CLAIM_TEMPLATE,
    chart,
    deployment,
    flux,
    kustomization,
    release,
    settings,
)
from tests.inputs.support import commit, write
from tests.support.cli import setonce

FILES = flux(
    chart({"claim.yaml": CLAIM_TEMPLATE}, "class: slow")
    | {
        "apps/db.yaml": release(chart="charts/db", kind="GitRepository"),
        "web/web.yaml": deployment().replace("web:1", "${IMAGE}"),
        "clusters/prod/vars.yaml": settings("vars", kind="Secret", IMAGE="hunter-two"),
    },
    kustomization("apps"),
    kustomization("web", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]}),
)


def kinds(*arguments):
    done = setonce("render", *arguments)
    assert (done.returncode, done.stderr, "hunter-two" in done.stdout) == (0, "", False)
    return [each["kind"] for each in yaml.safe_load_all(done.stdout)]


def test_the_tree():
    commit(FILES)
    assert setonce("render", "--list").stdout.splitlines() == [
        "cluster prod",
        "  Kustomization flux-system/flux-system  clusters/prod/flux-system/gotk-sync.yaml",
        "    Kustomization flux-system/apps  clusters/prod/units.yaml",
        "      HelmRelease shop/db  apps/db.yaml",
        "    Kustomization flux-system/web  clusters/prod/units.yaml",
    ]


def test_the_objects():
    commit(FILES)
    assert {"Secret", "Deployment", "PersistentVolumeClaim"} <= set(kinds())
    assert kinds("--unit", "HelmRelease shop/db") == kinds("--unit=db") == ["PersistentVolumeClaim"]
    assert kinds("web") == ["Deployment"]
    assert setonce("render", "--unit=other").returncode == 2


def test_a_unit_that_fails_leaves_the_others():
    commit(FILES | {"web/notes.yaml": "just: notes"})
    done = setonce("render")
    assert (done.returncode, "PersistentVolumeClaim" in done.stdout) == (1, True)
    assert "Kustomization flux-system/web in cluster prod fails to render" in done.stderr


def test_files_outside_any_repository():
    shutil.rmtree(".git")
    write({"app/web.yaml": deployment(), "app/kustomization.yaml": "resources: [web.yaml]"})
    assert kinds("app") == ["Deployment"]
