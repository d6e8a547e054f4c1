"""A pull request reads nothing outside the checkout, and runs nothing."""

import json
import os
from pathlib import Path

import pytest

from tests.gitops.support import (
    CLAIM_TEMPLATE,
    application,
    argo,
    chart,
    deployment,
    fate,
    flux,
    release,
    settings,
    source,
)
from tests.inputs.support import commit, write

UP = "../" * 20
UNIT = "Kustomization flux-system/apps"


@pytest.fixture
def outside(tmp_path):
    private = settings("private", a="hunter-two")
    write({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": private}, tmp_path / "outside")
    return tmp_path / "outside"


def reaching(outside):
    transformer = {"apiVersion": "builtin", "kind": "ConfigMapGenerator", "metadata": {"name": "a"}}
    for folder in str(outside), f"{UP}{outside}", f"a\n/{UP}{outside}":
        yield {"resources": [folder]}
        yield {"Resources": [folder]}
        yield {"resources": [f"{folder}/a.yaml"]}
        yield {"configMapGenerator": [{"name": "a", "files": [f"k={folder}/a.yaml"]}]}
        yield {"ConfigMapGenerator": [{"name": "a", "FILES": [f"{folder}/a.yaml"]}]}
        yield {"generators": [json.dumps(transformer | {"files": [f"{folder}/a.yaml"]}, indent=1)]}
    yield {"resources": [f"file://{outside}"]}
    yield {"resources": ["link"]}
    yield {"resources": ["link/a.yaml"]}


def test_a_kustomization(check, outside):
    commit(flux({"apps/web.yaml": deployment()}))
    Path("apps/link").symlink_to(outside)
    for own in reaching(outside):
        write({"apps/kustomization.yaml": own})
        report = check("--base=HEAD", "--diff")
        assert report.states[UNIT] in ("failed", "unknown"), own
        assert "hunter-two" not in report.output


def test_a_chart(check, outside):
    template = settings("copy", a="X").replace(
        "X", '{{ .Files.Get "link" | quote }}{{ .Values.data.a }}'
    )
    commit(argo(chart({"a.yaml": settings("copy")}, "data: {}", "shop"), application("shop")))
    Path("shop/link").symlink_to(outside / "a.yaml")
    write({"shop/templates/a.yaml": template})
    assert "hunter-two" not in check("--base=HEAD", "--diff").output
    write(
        {
            "applications/all.yaml": application(
                "shop", source={"helm": {"valueFiles": [f"{UP}{outside}/a.yaml"]}}
            )
        }
    )
    report = check("--base=HEAD", "--diff")
    assert (report.states["Application argocd/shop"], "hunter-two" in report.output) == (
        "failed",
        False,
    )


def test_no_plugin_is_run(change):
    function = {"config.kubernetes.io/function": "exec: {path: ./run.sh}"}
    generator = {
        "apiVersion": "a/v1",
        "kind": "A",
        "metadata": {"name": "a", "annotations": function},
    }
    flags = settings(
        "argocd-cm", **{"kustomize.buildOptions": "--enable-alpha-plugins --enable-exec"}
    )
    write({"shop/run.sh": f"#!/bin/sh\ntouch {Path.cwd()}/ran\n"})
    Path("shop/run.sh").chmod(0o755)
    old = argo(
        {"shop/kustomization.yaml": "resources: []", "argocd/cm.yaml": flags}, application("shop")
    )
    report = change(
        old, {"shop/kustomization.yaml": "generators: [a.yaml]", "shop/a.yaml": generator}
    )
    assert (report.states["Application argocd/shop"], os.path.lexists("ran")) == ("unknown", False)


def test_offline_contacts_nothing(change, listener):
    inline = {
        "apiVersion": "builtin",
        "kind": "PatchTransformer",
        "metadata": {"name": "a"},
        "path": f"{listener.url}/a",
    }
    for own in (
        {"resources": [f"{listener.url}/a.yaml"]},
        {"transformers": [json.dumps(inline, indent=1)]},
    ):
        report = change(
            flux({"apps/kustomization.yaml": "resources: []"}),
            {"apps/kustomization.yaml": own},
            "--offline",
        )
        assert (report.states[UNIT] != "rendered", listener.requests) == (True, [])


@pytest.mark.parametrize(
    ("folder", "is_merged", "counts"),
    [("vendor", False, True), ("../charts", True, True), ("../charts", False, False)],
)
def test_a_mirror_outside_counts_once_it_is_merged(change, folder, is_merged, counts):
    write(chart({"claim.yaml": CLAIM_TEMPLATE}, "class: slow", f"{folder}/db"))
    config = {
        "setonce.yaml": {"version": 1, "check": {"mirrors": {"https://charts.example.com": folder}}}
    }
    files = {
        "apps/db.yaml": release(),
        "apps/charts.yaml": source("HelmRepository", "charts", "https://charts.example.com"),
    }
    edits = {"apps/db.yaml": release(values={"class": "fast"})}
    report = change(flux(files | (config if is_merged else {})), edits | config, "--offline")
    assert fate(report) == ("rejected fails" if counts else None)
    assert any("is ignored until" in note for note in report.notes) != counts
