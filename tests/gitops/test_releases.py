"""What a change does to the objects of HelmReleases."""

import json

import pytest

from tests.gitops.support import (
    CLAIM_TEMPLATE,
    chart,
    claim,
    codes,
    deployment,
    fate,
    flux,
    kustomization,
    release,
    settings,
    source,
)
from tests.inputs.support import widget, widget_crd, write

pytestmark = pytest.mark.slow

RELEASE, UNIT = "apps/release.yaml", "HelmRelease shop/db"
FILES = {"templates/claim.yaml": CLAIM_TEMPLATE, "values.yaml": "class: slow"}
FASTER = FILES | {"values.yaml": "class: fast"}
REJECTED, APPLIED, UNKNOWN = "rejected fails", "accepted applied", "unknown unknown"


def in_git(**spec):
    return release(chart="./charts/db", kind="GitRepository", **spec)


def with_chart(templates=None, defaults="class: slow", version=None, files=None, **spec):
    own = chart(templates or {"claim.yaml": CLAIM_TEMPLATE}, defaults)
    return flux(own | {RELEASE: in_git(**spec)} | (files or {}), version=version)


@pytest.fixture
def published(helm_repository):
    helm_repository.publish("db", "1.0.0", FILES)
    helm_repository.publish("db", "2.0.0", FASTER)
    declared = {
        "clusters/prod/charts.yaml": source("HelmRepository", "charts", helm_repository.url)
    }
    return lambda **spec: flux(declared | {RELEASE: release(**spec)})


def test_a_chart_bump_points_at_the_version(change, published):
    report = change(published(), {RELEASE: release(version="2.0.0")})
    assert (fate(report), report.places) == (REJECTED, [f"{RELEASE}:11"])


def test_a_value_points_at_its_own_line(change, published):
    report = change(published(), {RELEASE: release(values={"other": 1, "class": "fast"})})
    assert (fate(report), report.places) == (REJECTED, [f"{RELEASE}:10"])


def test_offline_a_bump_is_unknown_and_another_interval_is_not(change, published, helm_repository):
    report = change(published(), {RELEASE: release(interval="1h")}, "--offline", "--strict")
    assert (report.states[UNIT], report.status) == ("unchanged", 0)
    report = change({}, {RELEASE: release(version="2.0.0")}, "--offline", "--strict")
    assert (report.states[UNIT], report.status, helm_repository.requests) == ("unknown", 1, [])


@pytest.mark.parametrize("key", ["tag", "semver", "digest"])
def test_an_oci_repository_in_another_unit(change, registry, key):
    digests = [registry.publish("db", "1.0.0", FILES), registry.publish("db", "2.0.0", FASTER)]
    refs = {"tag": ["1.0.0", "2.0.0"], "semver": ["1.x", ">=1"], "digest": digests}[key]
    old, new = (
        {
            "clusters/prod/db.yaml": source(
                "OCIRepository", "db", f"{registry.url}/db", ref={key: it}
            )
        }
        for it in refs
    )
    declared = release(chartRef={"kind": "OCIRepository", "name": "db", "namespace": "flux-system"})
    report = change(flux(old | {RELEASE: declared}), new)
    assert (fate(report), report.places) == (REJECTED, ["clusters/prod/db.yaml:11"])


def test_a_chart_in_git_waits_for_its_next_version(change, check):
    report = change(with_chart(), {"charts/db/values.yaml": "class: fast"})
    assert (fate(report), report.status) == ("rejected skipped", 0)
    git_chart = chart({"claim.yaml": CLAIM_TEMPLATE}, "class: fast", version="1.0.1")
    write(git_chart)
    for paths in [], ["charts/db"], ["apps"]:
        report = check("--base=HEAD", *paths)
        assert (fate(report), report.places) == (REJECTED, ["charts/db/values.yaml:1"])


def test_a_library_chart_reaches_the_charts_that_use_it(change):
    uses = "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]"
    template = claim().replace("standard", '{{ include "class" . }}')

    def library(name):
        return chart(
            {"_a.tpl": f'{{{{ define "class" }}}}{name}{{{{ end }}}}'},
            "",
            "charts/lib",
            more="type: library",
        )

    declared = in_git().replace(
        "      version:", "      reconcileStrategy: Revision\n      version:"
    )
    old = flux(chart({"claim.yaml": template}, more=uses) | library("slow") | {RELEASE: declared})
    assert fate(change(old, library("fast"))) == REJECTED


def test_post_renderers(change):
    patch = {"patch": claim(storage_class="slow")}
    renderers = {"postRenderers": [{"kustomize": {"patches": [patch]}}]}
    assert (
        fate(
            change(
                with_chart(**renderers), {RELEASE: in_git(values={"class": "fast"}, **renderers)}
            )
        )
        == APPLIED
    )
    assert fate(change({}, {RELEASE: in_git(values={"class": "fast"})})) == REJECTED


PINNED = {"values": {"class": "slow"}}
BY_HAND = {"valuesFrom": [{"kind": "Secret", "name": "by-hand"}]}


def test_a_default_that_a_missing_secret_may_override_is_unknown(change, published):
    assert (
        fate(change(published(**BY_HAND), {RELEASE: release(version="2.0.0", **BY_HAND)}))
        == UNKNOWN
    )


def test_inline_values_win_over_a_missing_secret(change, published):
    old, new = ({"values": {"class": name}} | BY_HAND for name in ("slow", "fast"))
    assert fate(change(published(**old), {RELEASE: release(**new)})) == REJECTED


def test_values_that_move_into_a_missing_secret_are_unknown(change, published):
    assert (
        fate(change(published(values={"class": "fast"}), {RELEASE: release(**BY_HAND)})) == UNKNOWN
    )


def test_a_required_value_from_a_missing_secret_hides_nothing_else(change):
    login = settings("login", "shop", a="X").replace(
        "X", '{{ required "no password" .Values.auth.password }}'
    )
    old = with_chart(
        {"claim.yaml": CLAIM_TEMPLATE, "login.yaml": login}, "auth: {}", **BY_HAND | PINNED
    )
    assert fate(change(old, {RELEASE: in_git(values={"class": "fast"}, **BY_HAND)})) == REJECTED


def test_values_from_a_secret_in_another_unit_count_and_are_not_printed(change):
    def held(name):
        return {
            "vars/a.yaml": settings(
                "by-hand", "shop", "Secret", **{"values.yaml": f"class: {name}"}
            )
        }

    old = with_chart(files=held("hunter-one"), **BY_HAND)
    old["clusters/prod/vars.yaml"] = kustomization("vars")
    report = change(old, held("hunter-two"), "--diff")
    assert (fate(report), "hunter" in report.output) == (REJECTED, False)


def test_a_chart_that_fails(change):
    guard = '{{ if .Values.stop }}{{ fail "migrate first" }}{{ end }}'
    report = change(
        with_chart({"a.yaml": guard, "claim.yaml": CLAIM_TEMPLATE}),
        {RELEASE: in_git(values={"stop": True})},
    )
    assert (report.states[UNIT], report.status, fate(report)) == ("failed", 1, None)
    assert "migrate first" in report.output


@pytest.mark.parametrize(
    ("spec", "version", "expected"),
    [
        ({"upgrade": {"serverSideApply": "enabled"}}, None, REJECTED),
        ({"upgrade": {"serverSideApply": "disabled"}}, None, APPLIED),
        ({"install": {"serverSideApply": False}}, None, APPLIED),
        ({}, "1.4.5", APPLIED),
        ({}, None, UNKNOWN),
    ],
)
def test_the_way_of_applying(change, spec, version, expected):
    templates = {
        "web.yaml": deployment()
        + "{{ with .Values.type }}\n  strategy: {type: {{ . }} }\n{{ end }}"
    }
    old = with_chart(templates, "", version, **spec)
    assert (
        fate(change(old, {RELEASE: in_git(values={"type": "Recreate"}, **spec)}), "web") == expected
    )


@pytest.mark.parametrize(
    ("upgrade", "expected"),
    [
        ({"remediation": {"strategy": "uninstall", "retries": 1}}, "accepted recreated LOST"),
        (
            {"remediation": {"strategy": "uninstall", "remediateLastFailure": True}},
            "accepted recreated LOST",
        ),
        ({"remediation": {"strategy": "uninstall"}}, APPLIED),
        ({"remediation": {"retries": 1}}, APPLIED),
        (
            {
                "remediation": {"strategy": "uninstall", "retries": 1},
                "strategy": {"name": "RetryOnFailure"},
            },
            APPLIED,
        ),
    ],
)
def test_uninstall_remediation(change, upgrade, expected):
    kept = claim("kept", **{"helm.sh/resource-policy": "keep"})
    templates = {
        "web.yaml": deployment("X").replace("X", "{{ .Values.app }}"),
        "claims.yaml": claim() + kept,
    }
    old = with_chart(templates, "app: a", upgrade=upgrade)
    report = change(old, {RELEASE: in_git(values={"app": "b"}, upgrade=upgrade)})
    assert (fate(report), fate(report, "kept")) == (expected, APPLIED)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"releaseName": "other"}, "accepted recreated LOST"),
        ({"storageNamespace": "flux-system"}, "accepted recreated LOST"),
        ({"releaseName": "db", "storageNamespace": "shop"}, "accepted skipped"),
    ],
)
def test_the_identity_of_a_release(change, spec, expected):
    assert fate(change(with_chart(), {RELEASE: in_git(**spec)})) == expected


@pytest.mark.parametrize(
    ("strategy", "expected"), [("Reinstall", "accepted recreated LOST"), ("InPlaceUpdate", APPLIED)]
)
def test_another_chart_name(change, published, helm_repository, strategy, expected):
    helm_repository.publish("store", "1.0.0", FILES)
    new = release(chart="store", upgrade={"chartNameChangeStrategy": strategy})
    assert fate(change(published(), {RELEASE: new})) == expected


def test_a_claim_that_moves_from_a_kustomization_into_a_chart(change):
    old = flux(chart({"claim.yaml": claim()}) | {"apps/claim.yaml": claim()})
    assert (
        fate(change(old, {"apps/claim.yaml": None, RELEASE: in_git()})) == "accepted recreated LOST"
    )


@pytest.mark.parametrize(
    ("policy", "expected"), [("CreateReplace", REJECTED), ("Skip", APPLIED), ("Create", UNKNOWN)]
)
def test_a_changed_crd_in_the_crds_folder(change, policy, expected):
    def files(version, rule):
        crd = json.dumps(widget_crd("example.com", rule))
        return chart({}, version=version) | {"charts/db/crds/crd.yaml": crd}

    others = {RELEASE: in_git(upgrade={"crds": policy}), "apps/w.yaml": widget("example.com", "s")}
    edits = files("2.0.0", "self == oldSelf") | {"apps/w.yaml": widget("example.com", "m")}
    assert fate(change(flux(files("1.0.0", "true") | others), edits), "one") == expected


def test_a_release_that_is_not_upgraded_runs_no_hook(change):
    hook = claim(**{"helm.sh/hook": "pre-upgrade"})
    assert change(with_chart({"hook.yaml": hook}), {RELEASE: in_git(interval="1h")}).status == 0
    assert codes(change({}, {RELEASE: in_git(values={"a": 1})})) == ["data-loss"]


@pytest.mark.parametrize("is_disabled", [False, True])
def test_an_object_that_exists_is_adopted_unless_that_is_disabled(change, is_disabled):
    upgrade = {"disableTakeOwnership": is_disabled}
    account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}"
    templates = {"account.yaml": f"{{{{ if .Values.own }}}}{account}{{{{ end }}}}"}
    old = with_chart(templates | {"claim.yaml": CLAIM_TEMPLATE}, upgrade=upgrade)
    report = change(old, {RELEASE: in_git(upgrade=upgrade, values={"own": True})})
    [result] = [o for o in report.objects if o["name"] == "default"]
    assert report.status == is_disabled
    assert ("Upgrade once without disableTakeOwnership" in str(result["remedy"])) == is_disabled


@pytest.mark.parametrize(("is_on", "state"), [(False, "rendered"), (True, "unknown")])
def test_a_dependency_that_is_turned_off_is_not_needed(change, is_on, state):
    needed = {
        "name": "cache",
        "version": "1.0.0",
        "repository": "https://charts.example.com",
        "condition": "cache.enabled",
    }
    own = chart(
        {"claim.yaml": CLAIM_TEMPLATE},
        "{class: slow, cache: {enabled: false}}",
        more=f"dependencies: [{json.dumps(needed)}]",
    )
    new = in_git(values={"class": "fast", "cache": {"enabled": is_on}})
    report = change(flux(own | {RELEASE: in_git()}), {RELEASE: new}, "--offline")
    assert (report.states[UNIT], fate(report)) == (state, None if is_on else REJECTED)
    assert ("cannot get the chart cache" in report.output) == is_on


@pytest.mark.parametrize("spec", [{"values": {"class": "fast"}}, {"releaseName": "other"}])
@pytest.mark.parametrize("what", ["parent", "release", "nothing"])
def test_what_is_suspended_deploys_nothing(change, spec, what):
    old = with_chart() | {
        "clusters/prod/units.yaml": kustomization("apps", suspend=what == "parent")
    }
    report = change(old, {RELEASE: in_git(suspend=what == "release", **spec)})
    assert (report.status, "skipped" in fate(report)) == (what == "nothing", what != "nothing")
