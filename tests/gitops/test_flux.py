"""What a change does to the objects of Flux Kustomizations."""

import pytest

from setonce._yaml.writing import to_yaml
from tests.gitops.support import (
    FLUX,
    ORIGIN,
    bootstrap,
    claim,
    codes,
    deployment,
    fate,
    flux,
    kustomization,
    obj,
    settings,
    source,
)
from tests.inputs.support import commit, git, widget, widget_crd
from tests.support.cli import setonce

UNITS = "clusters/prod/units.yaml"
LOST, KEPT, MOVED = "removed deleted LOST", "removed skipped", "accepted applied"
RECREATED = "accepted recreated LOST"
APPS = {"apps/claim.yaml": claim(), "apps/web.yaml": deployment()}
CIPHERTEXT = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"


def test_a_fault_in_an_unchanged_object_is_shown_in_its_own_file(change):
    old = flux({"apps/web.yaml": deployment(replicas="many"), "apps/claim.yaml": claim()})
    report = change(old, {"apps/claim.yaml": claim(owner="shop")})
    line = old["apps/web.yaml"].splitlines().index("  replicas: many") + 1
    assert report.places == [f"apps/web.yaml:{line}"]


def test_a_fault_that_an_edited_crd_causes_is_shown_at_that_edit(change):
    old = {"apps/crd.yaml": to_yaml(widget_crd("example.com"))}
    old |= {"apps/widget.yaml": to_yaml(widget("example.com", "small"))}
    report = change(flux(old), {"apps/crd.yaml": old["apps/crd.yaml"].replace("size:", "bulk:")})
    assert {place.partition(":")[0] for place in report.places} == {"apps/crd.yaml"}


@pytest.mark.parametrize(("folder", "line"), [("apps", 3), ("apps/more", 1)])
def test_a_missing_file_is_shown_where_it_is_listed(change, folder, line):
    files = {"apps/kustomization.yaml": "resources:\n- more\n- web.yaml\n- claim.yaml\n"}
    files |= {"apps/more/kustomization.yaml": "resources: [web.yaml]"}
    files |= {"apps/more/web.yaml": deployment(name="more")}
    edits = {"apps/web.yaml": None, f"{folder}/web.yaml": None, "apps/claim.yaml": claim(a="b")}
    report = change(flux(APPS | files), edits)
    [finding] = [finding for unit in report.units for finding in unit["findings"]]
    assert (finding["file"], finding["line"]) == (f"{folder}/kustomization.yaml", line)
    assert finding["message"].endswith(f"'web.yaml': {folder}/web.yaml: no such file or directory")


@pytest.mark.parametrize("output", ["text", "github", "markdown"])
def test_a_repair_is_reported_once_and_not_for_each_object(change, output):
    old = flux(APPS | {"apps/kustomization.yaml": "resources: [gone.yaml]"})
    edits = {"apps/kustomization.yaml": None, "apps/web.yaml": deployment(replicas="many")}
    assert fate(change(old, edits)) == "unknown unknown"
    shown = setonce("check", "--base=HEAD", "-o", output).stdout
    assert all(words in shown for words in ("gone.yaml", "Deployment"))
    assert "PersistentVolumeClaim" not in shown


def test_only_the_units_that_changed_are_judged(change):
    broken = {"other/web.yaml": deployment(name="bad", replicas="many")}
    old = flux(APPS | broken, kustomization("apps"), kustomization("other"))
    report = change(old, {"apps/web.yaml": deployment("site")})
    assert (fate(report, "web"), fate(report), fate(report, "bad")) == (
        "rejected fails",
        MOVED,
        None,
    )
    assert report.states == {
        "Kustomization flux-system/flux-system": "unchanged",
        "Kustomization flux-system/apps": "rendered",
        "Kustomization flux-system/other": "unchanged",
    }
    assert {(o["cluster"], o["unit"]) for o in report.objects} == {
        ("prod", "Kustomization flux-system/apps")
    }


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, LOST),
        ({"prune": False}, KEPT),
        ({"prune": False, "deletionPolicy": "Delete"}, LOST),
        ({"deletionPolicy": "WaitForTermination"}, LOST),
        ({"deletionPolicy": "Orphan"}, KEPT),
        ({"suspend": True}, KEPT),
    ],
)
def test_a_removed_kustomization(change, spec, expected):
    report = change(flux(APPS, kustomization("apps", **spec)), {UNITS: ""})
    assert (fate(report), report.status) == (expected, int(expected == LOST))


@pytest.mark.parametrize(("protected", "expected"), [(False, LOST), (True, KEPT)])
def test_a_removal_cascades(change, protected, expected):
    metadata = {"annotations": {f"{FLUX}/prune": "disabled"}} if protected else None
    old = flux(
        APPS | {"team/apps.yaml": kustomization("apps", metadata=metadata)}, kustomization("team")
    )
    report = change(old, {UNITS: ""})
    assert fate(report) == expected
    assert report.places == [f"{UNITS}:1"] * (not protected)


@pytest.mark.parametrize(("before", "after"), [(True, False), (False, True)])
def test_protection_counts_only_once_it_is_deployed(change, before, after):
    edits = {UNITS: kustomization("apps", prune=after), "apps/claim.yaml": None}
    assert fate(change(flux(APPS, kustomization("apps", prune=before)), edits)) == LOST


def test_a_suspended_kustomization_only_warns(change):
    edits = {"apps/claim.yaml": None, "apps/web.yaml": deployment("site")}
    report = change(flux(APPS, kustomization("apps", suspend=True)), edits, "--strict")
    assert (fate(report), fate(report, "web"), report.status) == (KEPT, "rejected skipped", 0)
    assert {"possible-data-loss", "skipped"} <= set(codes(report))


def waits(name):
    return {"dependsOn": [{"name": name}]}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {}, RECREATED),
        (waits("storage"), waits("storage"), MOVED),
        (waits("between"), waits("between"), MOVED),
        ({}, waits("storage"), RECREATED),
        ({"prune": False}, {"prune": False}, MOVED),
    ],
)
def test_a_move(change, before, after, expected):
    others = kustomization("storage"), kustomization("between", **waits("storage"))
    files = APPS | {f"{name}/a.yaml": settings(name) for name in ("storage", "between")}
    edits = {"apps/claim.yaml": None, "storage/claim.yaml": claim()}
    edits[UNITS] = "".join([kustomization("apps", **after), *others])
    report = change(flux(files, kustomization("apps", **before), *others), edits)
    assert fate(report) == expected
    [moved] = [o for o in report.objects if o["name"] == "data"]
    assert ("prune: disabled" in str(moved["remedy"])) == (expected == RECREATED)


@pytest.mark.parametrize(("spec", "expected"), [({}, RECREATED), (waits("b"), None)])
def test_a_kustomization_that_moves_to_another_parent(change, spec, expected):
    files = APPS | {
        "a/apps.yaml": kustomization("apps"),
        "a/x.yaml": settings("a"),
        "b/x.yaml": settings("b"),
    }
    old = flux(files, kustomization("a", **spec), kustomization("b"))
    assert (
        fate(change(old, {"a/apps.yaml": None, "b/apps.yaml": kustomization("apps")})) == expected
    )


def test_an_object_that_another_unit_holds_too_may_be_lost(change):
    old = flux(APPS | {"other/claim.yaml": claim()}, kustomization("apps"), kustomization("other"))
    report = change(old, {"apps/claim.yaml": None})
    assert (fate(report), codes(report), report.status) == (
        "removed unknown",
        ["possible-data-loss"],
        0,
    )


@pytest.mark.parametrize(
    ("edits", "state"),
    [
        ({"apps/notes.yaml": "just: notes"}, "failed"),
        ({"apps/kustomization.yaml": {"resources": ["gone.yaml"]}}, "failed"),
        ({"apps/kustomization.yaml": "resources: [a"}, "failed"),
        ({UNITS: kustomization("apps", "gone")}, "failed"),
        ({UNITS: kustomization("apps", sourceRef={"kind": "Bucket", "name": "b"})}, "unknown"),
    ],
)
def test_a_failure_deletes_nothing(change, edits, state):
    old = flux(
        APPS | {"apps/child.yaml": kustomization("child"), "child/claim.yaml": claim("inner")}
    )
    report = change(old, edits)
    assert report.states["Kustomization flux-system/apps"] == state
    assert (fate(report), fate(report, "inner"), report.status) == (
        None,
        None,
        int(state == "failed"),
    )


def test_a_repair_passes_unless_strict(change, check):
    report = change(flux(APPS | {"apps/notes.yaml": "just: notes"}), {"apps/notes.yaml": None})
    assert (report.status, fate(report)) == (0, "unknown unknown")
    assert check("--base=HEAD", "--strict").status == 1


def from_holders(*names, kind="ConfigMap"):
    return {"substituteFrom": [{"kind": kind, "name": name} for name in names]}


def test_a_variable_in_another_unit(change):
    files = {
        "apps/claim.yaml": claim(storage_class="${CLASS}"),
        "vars/vars.yaml": settings("vars", CLASS="slow"),
    }
    old = flux(files, kustomization("apps", postBuild=from_holders("vars")), kustomization("vars"))
    report = change(old, {"vars/vars.yaml": settings("vars", CLASS="fast")})
    assert (fate(report), report.places) == ("rejected fails", ["vars/vars.yaml:8"])


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("${CLASS:-slow}", MOVED),
        ("${CLASS:=fast}", "unknown unknown"),
        ("${OTHER}", "unknown unknown"),
    ],
)
def test_only_what_depends_on_a_missing_secret_is_unknown(change, after, expected):
    files = APPS | {"apps/claim.yaml": claim(storage_class="${CLASS:=slow}")}
    old = flux(files, kustomization("apps", postBuild=from_holders("by-hand", kind="Secret")))
    report = change(
        old, {"apps/claim.yaml": claim(storage_class=after), "apps/web.yaml": deployment("b")}
    )
    assert (fate(report), fate(report, "web")) == (expected, "rejected fails")


def test_variables_from_the_settings(change):
    config = {
        "version": 1,
        "check": {"clusters": {"prod": {"path": "clusters/prod", "variables": {"CLASS": "fast"}}}},
    }
    old = flux(
        APPS | {"setonce.yaml": config}, kustomization("apps", postBuild=from_holders("by-hand"))
    )
    assert (
        fate(change(old, {"apps/claim.yaml": claim(storage_class="${CLASS}")})) == "rejected fails"
    )


@pytest.mark.parametrize(
    ("version", "state", "expected"),
    [
        ("1.9.0", "failed", None),
        ("1.8.5", "unchanged", MOVED),
        (None, "rendered", "unknown unknown"),
    ],
)
def test_an_unset_variable(change, version, state, expected):
    old = flux(APPS, kustomization("apps", postBuild={"substitute": {"A": "a"}}), version=version)
    report = change(old, {"apps/claim.yaml": claim(storage_class="standard${UNSET}")})
    assert (report.states["Kustomization flux-system/apps"], fate(report)) == (state, expected)


def test_without_post_build_a_variable_is_text(change):
    assert (
        fate(change(flux(APPS), {"apps/claim.yaml": claim(storage_class="${CLASS}")}))
        == "rejected fails"
    )


@pytest.mark.parametrize(
    ("spec", "expected"), [({}, "fails"), ({"decryption": {"provider": "sops"}}, "applied")]
)
def test_an_encrypted_secret_needs_decryption(change, spec, expected):
    secret = obj(
        "v1", "Secret", "login", "shop", stringData={"a": CIPHERTEXT}, sops={"mac": CIPHERTEXT}
    )
    report = change(flux(APPS, kustomization("apps", **spec)), {"apps/login.yaml": secret})
    assert (fate(report, "login"), fate(report)) == (f"created {expected}", MOVED)


def test_an_encrypted_variable_is_unknown_and_its_neighbour_is_not(change):
    held = settings("vars", CLASS=CIPHERTEXT, APP="site") + "sops: {mac: x}\n"
    old = flux(
        APPS | {"clusters/prod/vars.yaml": held},
        kustomization("apps", postBuild=from_holders("vars")),
    )
    report = change(
        old,
        {"apps/claim.yaml": claim(storage_class="${CLASS}"), "apps/web.yaml": deployment("${APP}")},
    )
    assert (fate(report), fate(report, "web")) == ("unknown unknown", "rejected fails")


def test_a_variable_from_a_secret_is_not_printed(change):
    held = {"vars/vars.yaml": settings("vars", kind="Secret", CLASS="hunter-two")}
    old = flux(
        APPS | held,
        kustomization("apps", postBuild=from_holders("vars", kind="Secret")),
        kustomization("vars"),
    )
    report = change(old, {"apps/claim.yaml": claim(storage_class="${CLASS}")}, "--diff")
    assert fate(report) == "rejected fails"
    assert "hunter-two" not in report.output


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({".sourceignore": "claim.yaml\n"}, LOST),
        ({"apps/.sourceignore": "/claim.yaml\n"}, LOST),
        ({"other/.sourceignore": "claim.yaml\n"}, None),
        ({".sourceignore": "/*\n!/apps/\n!/clusters/\n"}, None),
        ({"apps/.sops.yaml": "creation_rules: []"}, None),
    ],
)
def test_ignored_files(change, edits, expected):
    assert fate(change(flux(APPS), edits)) == expected


def from_source(name, kind="GitRepository"):
    return {"sourceRef": {"kind": kind, "name": name}}


def test_a_pinned_source_sees_a_change_only_with_its_new_tag(change, check):
    def units(tag):
        return source("GitRepository", "pinned", ORIGIN, ref={"tag": tag}) + kustomization(
            "apps", **from_source("pinned")
        )

    commit(APPS)
    git("tag", "v1")
    assert fate(change(flux({}, units("v1")), {"apps/claim.yaml": None})) is None
    commit()
    git("tag", "v2")
    assert fate(change({}, {UNITS: units("v2")})) == LOST


def test_another_repository(change, check, git_remote):
    git_remote.commit(APPS, tag="v1.0.0")
    git_remote.commit({"apps/web.yaml": deployment("site")}, tag="v2.0.0")

    def units(**ref):
        return source("GitRepository", "team", git_remote.url, ref=ref) + kustomization(
            "apps", **from_source("team")
        )

    old, edits = flux({}, units(tag="v1.0.0")), {UNITS: units(semver=">=1")}
    assert change(old, edits, "--offline").states["Kustomization flux-system/apps"] == "unknown"
    assert git_remote.requests == []
    report = check("--base=HEAD")
    assert (fate(report, "web"), report.places) == ("rejected fails", [f"{UNITS}:11"])


def test_a_remote_base(change, git_remote):
    git_remote.commit(
        APPS | {"apps/kustomization.yaml": "resources: [claim.yaml, web.yaml]"}, tag="v1"
    )
    git_remote.commit({"apps/kustomization.yaml": "resources: [web.yaml]"}, tag="v2")
    old, new = (
        {"apps/kustomization.yaml": {"resources": [f"{git_remote.url}//apps?ref={tag}"]}}
        for tag in ("v1", "v2")
    )
    assert fate(change(flux(old), new)) == LOST


def test_an_artifact_generator(change):
    def generator(*exclude):
        copy = {"from": "@repo/apps/**", "to": "@artifact/base/", "exclude": list(exclude)}
        spec = {
            "sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
            "artifacts": [{"name": "made", "copy": [copy]}],
        }
        made = obj(
            "source.extensions.fluxcd.io/v1beta1",
            "ArtifactGenerator",
            "g",
            "flux-system",
            spec=spec,
        )
        return made + kustomization("apps", "./base", **from_source("made", "ExternalArtifact"))

    report = change(
        flux(APPS, generator()), {UNITS: generator("**/claim.*"), "apps/web.yaml": deployment("b")}
    )
    assert (fate(report), fate(report, "web")) == (LOST, "rejected fails")


def test_a_crd_serves_its_own_cluster_only(change):
    old = flux(
        {"apps/w.yaml": widget("example.com", "s"), "crds/crd.yaml": widget_crd("example.com")},
        kustomization("apps"),
        kustomization("crds"),
    )
    old |= bootstrap("test") | {"clusters/test/apps.yaml": kustomization("apps")}
    report = change(old, {"apps/w.yaml": widget("example.com", "m")})
    assert (fate(report, "one", "prod"), fate(report, "one", "test")) == (
        "rejected fails",
        "unknown unknown",
    )


def test_what_needs_no_crd_passes_strict(change):
    old = flux(APPS | {"apps/w.yaml": widget("example.com", "s")})
    assert change(old, {UNITS: kustomization("apps", interval="5m")}, "--strict").status == 0


@pytest.mark.parametrize("path", ["apps", "storage"])
def test_a_move_is_seen_from_either_end(change, path):
    old = flux(
        APPS | {"storage/a.yaml": settings("a")}, kustomization("apps"), kustomization("storage")
    )
    assert (
        fate(change(old, {"apps/claim.yaml": None, "storage/claim.yaml": claim()}, path))
        == RECREATED
    )


def test_an_excluded_file(change):
    edits = {"apps/claim.yaml": None, "apps/web.yaml": deployment("site")}
    report = change(flux(APPS), edits, "--exclude=claim.yaml")
    assert (fate(report), fate(report, "web")) == (None, "rejected fails")


def test_a_suspended_source_delivers_nothing(change):
    frozen = source("GitRepository", "frozen", ORIGIN, suspend=True)
    old = flux(APPS, frozen, kustomization("apps", **from_source("frozen")))
    assert fate(change(old, {"apps/claim.yaml": None})) == KEPT


@pytest.mark.parametrize(("version", "image"), [("1.8.5", "web:2"), ("1.9.4", "own:2")])
def test_images(change, version, image):
    own = {"resources": ["web.yaml"], "images": [{"name": "web", "newName": "own"}]}
    old = flux(APPS | {"apps/kustomization.yaml": own}, version=version)
    report = change(
        old, {UNITS: kustomization("apps", images=[{"name": "web", "newTag": "2"}])}, "--diff"
    )
    assert image in next(o["diff"] for o in report.objects if o["name"] == "web")
