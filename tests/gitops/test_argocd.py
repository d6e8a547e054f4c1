"""What a change does to the objects of Argo CD Applications."""

import json
import subprocess

import pytest
import yaml

from setonce._config.config import Config
from setonce._sources.inventory import read_inventory
from tests.gitops.support import (
    CLAIM_TEMPLATE,
    ORIGIN,
    application,
    argo,
    chart,
    claim,
    codes,
    deployment,
    fate,
    obj,
    settings,
)
from tests.inputs.support import commit, widget_crd

ALL, UNIT = "applications/all.yaml", "Application argocd/shop"
SHOP = {"shop/claim.yaml": claim(namespace=None), "shop/web.yaml": deployment(namespace=None)}
LOST, KEPT, APPLIED = "removed deleted LOST", "removed skipped", "accepted applied"
REJECTED, RECREATED = "rejected fails", "accepted recreated LOST"
OPTION = "argocd.argoproj.io/sync-options"
CHART = chart({"claim.yaml": CLAIM_TEMPLATE}, "class: slow", "shop")


@pytest.mark.parametrize(
    ("annotations", "pruned", "deleted"),
    [
        ({}, LOST, LOST),
        ({OPTION: "Prune=false"}, KEPT, LOST),
        ({OPTION: "Delete=false"}, LOST, KEPT),
        ({"helm.sh/resource-policy": "keep"}, LOST, KEPT),
    ],
)
@pytest.mark.parametrize("by_finalizer", [False, True])
def test_pruning_and_deletion_spare_different_objects(
    change, annotations, pruned, deleted, by_finalizer
):
    files = SHOP | {
        "shop/claim.yaml": claim(**annotations),
        "shop/crd.json": widget_crd("example.com"),
    }
    old = argo(files, application("shop", finalizer=True), application("other", "shop/none"))
    edits = {"shop/claim.yaml": None, "shop/crd.json": None}
    report = change(old, {ALL: application("other", "shop/none")} if by_finalizer else edits)
    assert (fate(report), fate(report, "widgets.example.com")) == (
        deleted if by_finalizer else pruned,
        KEPT,
    )


def test_without_the_finalizer_a_rename_keeps_the_objects(change):
    assert (
        fate(change(argo(SHOP, application("shop")), {ALL: application("store", "shop")}))
        == APPLIED
    )


@pytest.mark.parametrize(("prune", "edits"), [(False, ["shop/claim.yaml"]), (True, SHOP)])
def test_pruning_that_waits_for_a_person_only_warns(change, prune, edits):
    old = argo(SHOP | {"shop/README.md": ""}, application("shop", prune=prune))
    report = change(old, dict.fromkeys(edits))
    assert (fate(report), codes(report), report.status) == (KEPT, ["possible-data-loss"], 0)


@pytest.mark.parametrize(
    ("prune", "options", "expected"),
    [
        (True, [], RECREATED),
        (False, [], APPLIED),
        (False, ["FailOnSharedResource=true"], "accepted fails"),
    ],
)
def test_a_move_between_applications(change, prune, options, expected):
    units = application("shop", prune=prune), application("store", options=options)
    old = argo(SHOP | {"store/a.yaml": settings("a")}, *units)
    assert fate(change(old, {"shop/claim.yaml": None, "store/claim.yaml": claim()})) == expected


def test_another_destination_leaves_the_old_objects_behind(change):
    moved = application("shop", finalizer=True, destination={"name": "edge", "namespace": "shop"})
    report = change(argo(SHOP, application("shop", finalizer=True)), {ALL: moved})
    assert (fate(report, cluster="in-cluster"), fate(report, cluster="edge")) == (
        KEPT,
        "created applied",
    )


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ({}, LOST),
        ({"recurse": True}, "accepted skipped"),
        ({"recurse": True, "include": "*.yaml"}, "accepted skipped"),
        ({"recurse": True, "exclude": "{docs,deep}/*"}, LOST),
    ],
)
def test_a_directory(change, directory, expected):
    old = argo(
        SHOP | {"shop/values.yaml": "no: manifest"},
        application("shop", source={"directory": directory}),
    )
    assert (
        fate(
            change(
                old, {"shop/claim.yaml": None, "shop/deep/er/claim.yaml": SHOP["shop/claim.yaml"]}
            )
        )
        == expected
    )


def test_the_edits_are_those_of_kustomize_edit(program):
    edits = {
        "namePrefix": "a-",
        "namespace": "store",
        "images": ["web=other:2", "side@sha256:abc", "kept=*:3"],
        "replicas": [{"name": "web", "count": "3"}],
        "commonLabels": {"app.kubernetes.io/instance": "$ARGOCD_APP_NAME"},
        "commonAnnotations": {"note": "b"},
    }
    commands = [
        "set nameprefix a-",
        "set namespace store",
        "set image web=other:2 side@sha256:abc kept=*:3",
        "set replicas web=3",
        "add label app.kubernetes.io/instance:shop",
        "add annotation note:b",
    ]
    others = "".join(
        deployment(it, it, None).replace("web:1", f"{it}:1") for it in ("side", "kept")
    )
    own = {
        "resources": ["web.yaml", "others.yaml"],
        "images": [{"name": it, "newName": "own"} for it in ("side", "kept")],
    }
    files = SHOP | {"shop/others.yaml": others, "shop/kustomization.yaml": own}
    commit(argo(files, application("shop", source={"kustomize": edits})))
    [ours] = [it for it in read_inventory([], Config(), ["shop"], True) if it.is_named]
    for command in commands:
        subprocess.run([program("kustomize"), "edit", *command.split()], cwd="shop", check=True)
    theirs = subprocess.run(
        [program("kustomize"), "build", "shop"], capture_output=True, check=True
    )
    for manifest in ours.manifests:
        del manifest.content["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"]
    assert [m.content for m in ours.manifests] == list(yaml.safe_load_all(theirs.stdout))


@pytest.mark.parametrize(
    ("helm", "expected"),
    [
        ({"valueFiles": ["fast.yaml"]}, REJECTED),
        ({"valueFiles": ["/shop/f*.yaml"]}, REJECTED),
        ({"valueFiles": ["fast.yaml"], "values": "class: slow"}, "accepted skipped"),
        ({"values": "class: fast", "valuesObject": {"class": "slow"}}, "accepted skipped"),
        ({"parameters": [{"name": "class", "value": "$ARGOCD_APP_NAME"}]}, REJECTED),
        ({"fileParameters": [{"name": "class", "path": "class.txt"}]}, REJECTED),
        ({"valueFiles": ["gone.yaml"], "ignoreMissingValueFiles": True}, "accepted skipped"),
        ({"valueFiles": ["gone.yaml"]}, None),
    ],
)
def test_helm_values(change, helm, expected):
    old = argo(
        CHART | {"shop/fast.yaml": "class: fast", "shop/class.txt": "fast"}, application("shop")
    )
    report = change(old, {ALL: application("shop", source={"helm": helm})})
    assert (fate(report), report.states[UNIT] == "failed") == (expected, expected is None)


def test_an_override_file(change):
    override = {"helm": {"parameters": [{"name": "class", "value": "fast"}]}}
    report = change(argo(CHART, application("shop")), {"shop/.argocd-source-shop.yaml": override})
    assert (fate(report), report.places) == (REJECTED, ["shop/.argocd-source-shop.yaml:4"])


def test_a_published_chart_with_values_from_this_repository(change, helm_repository):
    helm_repository.publish("db", "1.0.0", {"templates/claim.yaml": CLAIM_TEMPLATE})
    helm = {"valueFiles": ["$own/values/db.yaml"]}
    sources = [
        {"repoURL": helm_repository.url, "chart": "db", "targetRevision": "1.x", "helm": helm},
        {"repoURL": "git@git.example.com:platform/fleet", "ref": "own"},
    ]
    old = argo({"values/db.yaml": "class: slow"}, application("shop", sources=sources))
    report = change(old, {"values/db.yaml": "other: 1\nclass: fast"})
    assert (fate(report), report.places) == (REJECTED, ["values/db.yaml:2"])


def test_a_wrapper_chart(change, helm_repository):
    for version, name in ("1.0.0", "slow"), ("2.0.0", "fast"):
        helm_repository.publish("db", version, {"templates/claim.yaml": claim(storage_class=name)})

    def wrapper(version):
        needs = [{"name": "db", "version": version, "repository": helm_repository.url}]
        return chart({}, "", "shop", more=f"dependencies: {json.dumps(needs)}")

    report = change(argo(wrapper("1.0.0"), application("shop")), wrapper("2.0.0"))
    assert (fate(report), report.places) == (REJECTED, ["shop/Chart.yaml:4"])


@pytest.mark.parametrize(
    ("rule", "respected", "expected"),
    [
        ({"jsonPointers": ["/spec/storageClassName"]}, True, APPLIED),
        (
            {"jqPathExpressions": ['.spec | select(.volumeMode == "Block") | .storageClassName']},
            True,
            REJECTED,
        ),
        ({"jqPathExpressions": ['.spec["storageClassName"]']}, True, APPLIED),
        ({"jqPathExpressions": [".spec | to_entries"]}, True, "unknown unknown"),
        ({"jsonPointers": ["/spec/storageClassName"], "name": "other"}, True, REJECTED),
        ({"jsonPointers": ["/spec/storageClassName"]}, False, REJECTED),
    ],
)
def test_ignored_differences(change, rule, respected, expected):
    rules = [{"kind": "PersistentVolumeClaim"} | rule]
    declared = application(
        "shop", options=["RespectIgnoreDifferences=true"] * respected, ignoreDifferences=rules
    )
    edits = {
        "shop/claim.yaml": claim(storage_class="fast"),
        "shop/web.yaml": deployment(replicas=2),
    }
    assert fate(change(argo(SHOP, declared), edits)) == expected


def test_an_edit_that_is_ignored_starts_no_sync(change):
    rules = [{"kind": "PersistentVolumeClaim", "jsonPointers": ["/spec/storageClassName"]}]
    old = argo(SHOP, application("shop", ignoreDifferences=rules))
    assert fate(change(old, {"shop/claim.yaml": claim("data", "fast", None)})) == "accepted skipped"


def plugin(command):
    spec = {"generate": {"command": ["sh", "-c"], "args": [command]}}
    defined = obj("argoproj.io/v1alpha1", "ConfigManagementPlugin", "build", spec=spec)
    return {"argocd/plugin.yaml": settings("plugins", "argocd", **{"plugin.yaml": defined})}


MAPPED = {"setonce.yaml": {"version": 1, "check": {"plugins": {"build": "kustomize"}}}}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {}, None),
        (MAPPED, {}, REJECTED),
        ({}, MAPPED, None),
        (plugin("kustomize build --enable-helm"), {}, REJECTED),
        (plugin("kustomize build | envsubst"), {}, None),
        ({}, plugin("kustomize build"), None),
    ],
)
def test_a_plugin(change, before, after, expected):
    files = SHOP | {"shop/kustomization.yaml": "resources: [web.yaml]"} | before
    old = argo(files, application("shop", source={"plugin": {"name": "build"}}))
    report = change(old, {"shop/web.yaml": deployment("site")} | after)
    assert (fate(report, "web"), report.states[UNIT]) == (
        expected,
        "rendered" if expected else "unknown",
    )


def test_jsonnet_is_unknown(change):
    report = change(
        argo(SHOP, application("shop")), {"shop/claim.yaml": None, "shop/claim.jsonnet": "{}"}
    )
    assert (fate(report), report.states[UNIT], report.status) == (None, "unknown", 0)


def options(text):
    return {"argocd/cm.yaml": settings("argocd-cm", "argocd", **{"kustomize.buildOptions": text})}


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        ("--enable-helm", "--enable-helm", "rendered"),
        ("", "--enable-helm", "unknown"),
        ("", "", "failed"),
    ],
)
def test_charts_in_a_kustomization(change, helm_repository, before, after, state):
    published = {"templates/claim.yaml": claim(storage_class="fast"), "values.yaml": "a: 1"}
    helm_repository.publish("db", "1.0.0", published)
    files = SHOP | {"shop/kustomization.yaml": "resources: [claim.yaml]"} | options(before)
    charts = {"helmCharts": [{"name": "db", "version": "1.0.0", "repo": helm_repository.url}]}
    report = change(
        argo(files, application("shop")), {"shop/kustomization.yaml": charts} | options(after)
    )
    assert (report.states[UNIT], fate(report)) == (state, REJECTED if state == "rendered" else None)
    assert bool(helm_repository.requests) == (state == "rendered")


def test_a_source_in_another_repository_does_not_see_the_change(change):
    other = application("shop", source={"repoURL": ORIGIN.replace("fleet", "team")})
    report = change(argo(SHOP, other), {"shop/claim.yaml": None}, "--offline")
    assert (fate(report), report.states[UNIT]) == (None, "unchanged")


@pytest.mark.parametrize(
    ("option", "warnings"), [("Prune=false", []), ("Prune=confirm", ["possible-data-loss"])]
)
def test_an_applications_option_protects_once_it_is_deployed(change, option, warnings):
    protected = {ALL: application("shop", options=[option])}
    assert (
        fate(change(argo(SHOP, application("shop")), protected | {"shop/claim.yaml": None})) == LOST
    )
    report = change(SHOP, {"shop/claim.yaml": None})
    assert (fate(report), codes(report)) == (KEPT, warnings)
