"""Which clusters a repository has, and which of its files are checked."""

from pathlib import Path

import pytest
import yaml

from setonce._errors import InputError
from setonce._yaml.writing import to_yaml
from tests.gitops.support import (
    application,
    argo,
    bootstrap,
    chart,
    claim,
    codes,
    deployment,
    fate,
    flux,
    kustomization,
    obj,
)
from tests.inputs.support import commit, git

WEB, EDITED = {"apps/web.yaml": deployment()}, {"apps/web.yaml": deployment("site")}
APPS = kustomization("apps")
OPERATOR = obj("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec={"sync": {"path": "live"}})
SELF = kustomization("root", "./clusters/${NAME}", postBuild={"substitute": {"NAME": "X"}})
WITH_VALUES = "version: 1\ncheck: {clusters: {a: {path: root, values: [FILE]}}}"
LAYOUTS = {
    "bootstrap": (flux({}), ["prod"]),
    "placeholder": (
        {"clusters/a/flux-system/gotk-sync.yaml": "# later", "clusters/a/b/apps.yaml": APPS},
        ["a"],
    ),
    "operator": ({"setup/flux.yaml": OPERATOR, "live/deep/apps.yaml": APPS}, ["live"]),
    "no root in the files": (
        {"clusters/a/x/apps.yaml": APPS, "clusters/b/apps.yaml": APPS},
        ["a", "b"],
    ),
    "a file for each cluster": ({"clusters/a.yaml": APPS, "clusters/b.yaml": APPS}, ["a", "b"]),
    "a parent that nothing renders": (
        {"z/root.yaml": kustomization("team"), "team/apps.yaml": APPS},
        ["z"],
    ),
    "overlays on one base": (
        {"base/apps.yaml": APPS, "base/kustomization.yaml": "resources: [apps.yaml]"}
        | {f"clusters/{it}/root.yaml": SELF.replace("X", it) for it in "ab"}
        | {
            f"clusters/{it}/kustomization.yaml": "resources: [../../base, root.yaml]" for it in "ab"
        },
        ["a", "b"],
    ),
    "a remote cluster": (
        flux({}, kustomization("apps", kubeConfig={"secretRef": {"name": "edge"}})),
        ["prod/edge"],
    ),
    "an app of apps": (argo({}, application("apps")), ["in-cluster"]),
    "one that deploys itself": (
        {"argo/all.yaml": application("argo") + application("apps")},
        ["in-cluster"],
    ),
    "two Argo CDs": ({f"clusters/{it}/apps.yaml": application("apps") for it in "ab"}, ["a", "b"]),
    "a chart of Applications": (
        chart({"apps.yaml": application("apps")}, "", "root"),
        ["in-cluster"],
    ),
    "Argo CD under Flux": (flux({}, application("apps")), ["prod"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(change, layout):
    files, clusters = LAYOUTS[layout]
    report = change(files | WEB, EDITED)
    assert [(o["cluster"], o["verdict"]) for o in report.objects] == [
        (it, "rejected") for it in clusters
    ]


@pytest.mark.parametrize(
    "url", ["git@git.example.com:platform/fleet", "https://example.com/fork.git"]
)
def test_another_spelling_of_the_remote_or_a_fork(change, url):
    git("remote", "set-url", "origin", url)
    assert (
        fate(change(argo(WEB, application("apps")), EDITED, "--offline"), "web") == "rejected fails"
    )


def test_a_kustomization_that_is_left_out_is_no_cluster(change):
    files = WEB | {"team/apps.yaml": APPS, "team/kustomization.yaml": "resources: []"}
    report = change(flux(files, kustomization("team")), EDITED)
    assert (report.objects, report.status) == ([], 0)
    assert "apps/web.yaml" in report.notes[0]


@pytest.mark.parametrize("twin_is", ["added", "removed"])
def test_a_twin_of_an_application_does_not_move_the_others_to_another_cluster(change, twin_is):
    files = WEB | {"apps/claim.yaml": claim(), "spare/other.yaml": deployment()}
    files |= {"one/apps.yaml": application("apps", finalizer=True)}
    files |= {"two/broken.yaml": application("broken"), "two/spare.yaml": application("spare")}
    twin = {"three/spare.yaml": application("spare")}
    old, edits = (files, twin) if twin_is == "added" else (files | twin, dict.fromkeys(twin))
    report = change(old, edits | EDITED)
    others = [(o["name"], o["verdict"]) for o in report.objects if o["cluster"] != "three"]
    assert sorted(others) == [("data", "accepted"), ("web", "rejected")]
    assert [unit["state"] for unit in report.units if "broken" in unit["id"]] == ["unchanged"]


def test_a_chart_and_a_plain_application_in_one_folder(change):
    files = chart({"apps.yaml": application("apps")}, "", "root") | WEB
    files |= {"root/more.yaml": application("more"), "more/claim.yaml": claim()}
    report = change(files, EDITED | {"more/claim.yaml": claim(storage_class="fast")})
    assert (fate(report, "web"), fate(report), report.notes) == (*["rejected fails"] * 2, [])


def test_a_removal_from_a_folder_that_something_unknown_applies(change, check):
    old = {
        "argo/a.yaml": application("apps", finalizer=True),
        "argo/b.yaml": application("b"),
        "apps/claim.yaml": claim(),
    }
    report = change(old, {"argo/a.yaml": None})
    assert (fate(report), codes(report), report.status) == (
        "removed unknown",
        ["possible-data-loss"],
        0,
    )
    assert check("--base=HEAD", "--strict").status == 1


def test_a_cluster_that_is_removed_is_only_noted(change):
    other = bootstrap("test") | {"clusters/test/apps.yaml": APPS}
    report = change(flux({"apps/claim.yaml": claim()}) | other, dict.fromkeys(other))
    assert (report.objects, report.status, "cluster test" in report.notes[0]) == ([], 0, True)


TWO = flux(WEB | {"jobs/web.yaml": deployment(name="job")}) | bootstrap("test")
TWO["clusters/test/apps.yaml"] = kustomization("apps", force=True)
BOTH = EDITED | {"jobs/web.yaml": deployment("site", "job")}
PROD, TEST = ("prod", "web", "fails"), ("test", "web", "recreated")
BY_HAND = [(None, "web", "fails"), (None, "job", "fails")]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], [PROD, TEST]),
        (["."], [PROD, TEST]),
        (["--deployer=flux"], [PROD, TEST]),
        (["apps/web.yaml"], [PROD, TEST]),
        (["clusters/test"], [TEST]),
        (["--only=prod"], [PROD]),
        (["--exclude=clusters/prod"], [TEST]),
        (["--exclude=apps"], []),
        (["jobs"], BY_HAND[1:]),
        (["jobs", "clusters/prod"], [PROD, BY_HAND[1]]),
        (["apps", "jobs", "--no-discover"], BY_HAND),
        (["apps", "jobs", "--apply=server"], BY_HAND),
        (["apps", "jobs", "--deployer=kubectl"], BY_HAND),
    ],
)
def test_what_is_asked_for(change, arguments, expected):
    report = change(TWO, BOTH, *arguments)
    assert [(o["cluster"], o["name"], o["outcome"]) for o in report.objects] == expected


def test_from_a_folder_below_the_root(change, check, monkeypatch):
    change(TWO, BOTH)
    monkeypatch.chdir("apps")
    assert set(check("--base=HEAD").places) == {"web.yaml:10"}


def test_a_cluster_that_does_not_exist(change):
    with pytest.raises(InputError, match="no cluster dev; the clusters are prod, test"):
        change(TWO, BOTH, "--only=dev")


def test_a_declared_entry_point(change):
    clusters = {"live": {"path": "entry", "variables": {"DIR": "apps"}}}
    old = WEB | {
        "entry/apps.yaml": kustomization("apps", "${DIR}"),
        "setonce.yaml": {"version": 1, "check": {"clusters": clusters}},
    }
    assert fate(change(old, EDITED), "web", "live") == "rejected fails"


@pytest.mark.parametrize("is_mirrored", [True, False])
def test_a_copy_of_this_repository(change, is_mirrored):
    url = "http://git.internal.example.com/fleet"
    config = {"version": 1, "check": {"mirrors": {url: "."} if is_mirrored else {}}}
    old = argo(WEB | {"setonce.yaml": config}, application("apps", source={"repoURL": url}))
    assert fate(change(old, EDITED, "--offline"), "web") == (
        "rejected fails" if is_mirrored else None
    )


def test_a_broken_entry_point_fails(change):
    old = argo(
        WEB | {"bootstrap/template.yaml": "{% if a %}\n" + application("a")}, application("apps")
    )
    report = change(old, {"bootstrap/root.yaml": old["bootstrap/root.yaml"] + "  a: [b\n"})
    assert (report.status, report.states["bootstrap"], report.findings) == (1, "failed", [])


@pytest.mark.parametrize(
    ("name", "expected"), [("argocd-apps", "accepted recreated"), ("other", "rejected fails")]
)
def test_argo_cd_is_assumed_if_its_chart_of_applications_is_unavailable(change, name, expected):
    def hook(app):
        annotation = "metadata:\n  annotations: {helm.sh/hook: pre-upgrade}"
        return deployment(app).replace("metadata:", annotation, 1)

    dependency = f"dependencies: [{{name: {name}, version: 2.0.0, repository: 'https://c.test'}}]"
    old = chart({}, folder="system/argocd", more=dependency)
    old |= chart({"web.yaml": hook("web"), "data.yaml": claim()}, folder="apps/web")
    edits = {"apps/web/templates/web.yaml": hook("site"), "apps/web/templates/data.yaml": None}
    report = change(old, edits, "--offline")
    assert (fate(report, "web"), fate(report)) == (expected, "removed skipped")
    is_noted = any("system/argocd may declare Applications" in note for note in report.notes)
    assert is_noted == (name == "argocd-apps")


@pytest.mark.parametrize(
    ("url", "is_this_repository"),
    [
        ("http://gitea-http.gitea:3000/ops/fleet", True),
        ("ssh://git@forgejo.git.svc.cluster.local/ops/fleet.git", True),
        ("http://gitea-http.gitea:3000/ops/other", False),
        ("https://example.org/ops/fleet", False),
    ],
)
def test_a_copy_inside_the_cluster(change, url, is_this_repository):
    applications = application("elsewhere") + application("apps", source={"repoURL": url})
    report = change(argo(WEB, applications), EDITED, "--offline")
    assert fate(report, "web") == ("rejected fails" if is_this_repository else None)


def test_another_repository_of_the_same_name_inside_the_cluster(change):
    other = application("theirs", source={"repoURL": "http://gitea.gitea:3000/others/fleet"})
    edits = {"applications/all.yaml": application("apps") + other}
    report = change(argo(WEB, application("apps")), edits, "--offline")
    assert (report.status, report.states["Application argocd/theirs"]) == (0, "unknown")


def synced_artifact(root, ref="latest", path="./live"):
    sync = {"kind": "OCIRepository", "url": "oci://r.test/fleet", "ref": ref, "path": path}
    apps = kustomization("apps", sourceRef={"kind": "OCIRepository", "name": "flux-system"})
    return {
        "setup/values.yaml": to_yaml({"instance": {"sync": sync}}),
        f"{root}live/apps.yaml": apps,
    }


@pytest.mark.parametrize(
    ("root", "ref", "expected"),
    [
        ("", "latest", "rejected fails"),
        ("kubernetes/", "main", "rejected fails"),
        ("", "v1.2.0", None),
        ("", "v12", None),
        ("", "3f2a1bc", None),
        ("", "latest@sha256:3f2a", None),
    ],
)
def test_the_artifact_that_the_flux_operator_syncs(change, root, ref, expected):
    old = synced_artifact(root, ref)
    web = f"{root}apps/web.yaml"
    report = change(old | {web: deployment()}, {web: deployment("site")}, "--offline")
    assert fate(report, "web") == expected
    assert {finding["file"] for finding in report.findings} == ({web} if expected else set())


@pytest.mark.parametrize("added", ["live/notes.md", "live/demo.yaml", "docs/live/demo.yaml"])
def test_another_folder_with_the_name_of_the_sync_path(change, added):
    web = "kubernetes/apps/web.yaml"
    old = synced_artifact("kubernetes/") | {web: deployment(), "kubernetes/apps/data.yaml": claim()}
    report = change(old, {web: deployment("site"), added: claim("demo")}, "--offline")
    assert (fate(report, "web"), fate(report)) == ("rejected fails", "accepted applied")


@pytest.mark.parametrize(
    ("more", "status"), [({}, 0), ({"kustomization.yaml": "resources: [live/apps.yaml, demo]"}, 1)]
)
def test_an_artifact_that_is_synced_from_its_root(change, more, status):
    old = synced_artifact("" if more else "kubernetes/", path="./") | more
    old |= {"demo/kustomization.yaml": "resources: [data.yaml]", "demo/data.yaml": claim()}
    sync = yaml.safe_load(old.pop("setup/values.yaml"))["instance"]
    old["flux.yaml"] = obj("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=sync)
    edits = {"demo/data.yaml": claim("other")}
    assert change(old, edits, "--offline").status == status


@pytest.mark.parametrize("root", ["", "kubernetes/"])
def test_a_submodule_in_the_artifact(change, root):
    listing = f"{root}apps/kustomization.yaml"
    commit(
        synced_artifact(root)
        | {f"{root}apps/data.yaml": claim(), listing: "resources: [data.yaml]"}
    )
    Path(f"{root}vendor").mkdir()
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{root}vendor")
    edits = {listing: "resources: [data.yaml, ../vendor/base]"}
    report = change({"notes.md": ""}, edits, "--offline")
    assert (report.status, report.states["Kustomization flux-system/apps"]) == (0, "unknown")


@pytest.mark.parametrize("generator", [{"pullRequest": {}}, {"list": {"elements": [{}]}}])
def test_a_values_file_that_an_unknown_application_may_read(change, generator):
    template = yaml.safe_load(application("apps"))
    spec = {"generators": [generator], "template": template}
    appset = obj("argoproj.io/v1alpha1", "ApplicationSet", "addons", "argocd", spec=spec)
    old = argo(WEB | {"addons/values.yaml": "size: 1"}, appset)
    report = change(old, {"addons/values.yaml": "size: 2"}, "--offline")
    said = [note for note in report.notes if "ApplicationSet argocd/addons may deploy it" in note]
    assert ["addons/values.yaml" in note for note in said] == [True] * ("pullRequest" in generator)


@pytest.mark.parametrize(("line", "expected"), [("# - web.yaml", None), ("", "rejected fails")])
def test_an_application_that_is_commented_out_is_no_entry_point(change, line, expected):
    old = {
        "argo/kustomization.yaml": f"resources:\n- other.yaml\n{line}\n",
        "argo/other.yaml": application("other"),
        "argo/web.yaml": application("apps"),
        "other/claim.yaml": claim(),
    }
    assert fate(change(old | WEB, EDITED, "--offline"), "web") == expected


@pytest.mark.parametrize(
    ("edit", "state"), [("helmCharts: [{name: web}]", "unknown"), ("bases: [gone]", "failed")]
)
def test_an_overlay_that_only_lacks_a_flag_does_not_fail(change, edit, state):
    listing = "resources: [web.yaml]\n"
    old = WEB | {"apps/kustomization.yaml": listing}
    report = change(old, {"apps/kustomization.yaml": listing + edit}, "--offline")
    assert ([unit["state"] for unit in report.units], report.status) == ([state], state == "failed")


@pytest.mark.parametrize(
    ("values", "expected", "states"),
    [
        ("on.yaml", "rejected fails", {"rendered"}),
        ("off.yaml", None, set()),
        ("new.yaml", None, {"unknown"}),
    ],
)
def test_a_chart_of_applications_with_values_for_a_cluster(change, values, expected, states):
    template = "{{ if .Values.web }}\n" + application("apps") + "{{ end }}"
    old = chart({"apps.yaml": template}, "web: false", "root") | WEB
    old |= {"root/on.yaml": "web: true", "root/off.yaml": "web: false"}
    old["setonce.yaml"] = WITH_VALUES.replace("FILE", values)
    report = change(old, EDITED | {"root/new.yaml": "web: true"})
    assert fate(report, "web", "a") == expected
    assert {unit["state"] for unit in report.units} - {"unchanged"} == states


@pytest.mark.parametrize("file", ["typo.yaml", "ignored.yaml", "../../outside.yaml"])
def test_a_missing_values_file_of_a_cluster_is_reported(change, file):
    old = chart({"apps.yaml": application("apps")}, "", "root") | WEB
    old |= {"setonce.yaml": WITH_VALUES.replace("FILE", file), ".gitignore": "ignored.yaml"}
    edits = EDITED | {"root/ignored.yaml": "a: 1", "../outside.yaml": "a: 1"}
    with pytest.raises(InputError, match=rf"{Path(file).name} of the cluster a does not exist"):
        change(old, edits)


def test_a_folder_of_applications_becomes_a_chart_with_values(change):
    edits = chart({"apps.yaml": application("apps")}, "", "root") | EDITED
    edits |= {"root/apps.yaml": None, "root/a.yaml": "a: 1"}
    edits["setonce.yaml"] = WITH_VALUES.replace("FILE", "a.yaml")
    report = change(WEB | {"root/apps.yaml": application("apps")}, edits)
    assert fate(report, "web", "a") == "rejected fails"
