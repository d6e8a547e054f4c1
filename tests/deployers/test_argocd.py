"""Argo CD, as its source has it."""

import pytest

import setonce
from tests.deployers.objects import CRD, SYNC, built_in, claim, codes, fate, job, judged, widget

HOOK, POLICY = "argocd.argoproj.io/hook", "argocd.argoproj.io/hook-delete-policy"


def argo(old, new, **options):
    return fate(old, new, deployer="argocd", **options)


def binding(role, annotations=None):
    group = "rbac.authorization.k8s.io"
    reference = {"apiGroup": group, "kind": "Role", "name": role}
    return built_in(f"{group}/v1", "RoleBinding", "one", annotations, roleRef=reference)


@pytest.mark.parametrize(
    ("options", "changed", "unchanged"),
    [
        ("Validate=false", "rejected fails", "accepted applied"),
        ("ServerSideApply=true", "rejected fails", "accepted applied"),
        ("Replace=true", "rejected fails", "accepted applied"),
        ("Force=true", "rejected recreated", "accepted applied"),
        ("force=true", "rejected fails", "accepted applied"),
        ("Force=true, Replace=true", "accepted recreated", "accepted recreated"),
        ("Force=true,ServerSideApply=true", "rejected fails", "accepted fails"),
    ],
)
def test_sync_options_on_the_object(options, changed, unchanged):
    old = widget({SYNC: options}, a="1")
    assert argo(old, widget({SYNC: options}, a="2")) == changed
    assert argo(old, old) == unchanged


def test_force_and_replace_count_on_the_live_object():
    assert argo(widget({SYNC: "Force=true"}, a="1"), widget(a="2")) == "rejected recreated"
    both = claim(annotations={SYNC: "Force=true,Replace=true"})
    assert argo(both, claim()) == "accepted recreated with data loss"


def test_the_applications_options():
    assert argo(job(), job()) == "accepted applied"
    assert argo(job(), job(), sync_options=["Replace=true"]) == "rejected fails"
    assert argo(job(), job(), sync_options="Replace=true", force=True) == "accepted recreated"
    lazily = {"sync_options": "Replace=true,ApplyOutOfSyncOnly=true", "force": True}
    assert argo(job(), job(), **lazily) == "accepted skipped"


def test_force_is_no_option_of_an_application():
    sides = widget(a="1"), widget(a="2")
    report = setonce.check(*sides, crds=CRD, deployer="argocd", sync_options="Force=true")
    assert report.objects[0].outcome == "fails"
    assert "--force" in report.notes[0]


def test_namespaces_and_crds_are_never_replaced():
    namespace = built_in("v1", "Namespace", annotations={SYNC: "Force=true,Replace=true"})
    assert argo(namespace, namespace) == "accepted applied"


def test_a_binding_is_made_anew_unless_applied_server_side():
    assert argo(binding("view"), binding("edit")) == "rejected recreated"
    server_side = {"sync_options": "ServerSideApply=true"}
    assert argo(binding("view"), binding("edit"), **server_side) == "rejected fails"
    opted_out = binding("edit", {SYNC: "ServerSideApply=false"})
    assert argo(binding("view"), opted_out, **server_side) == "rejected recreated"


def test_an_unknown_field_only_warns_unless_applied_server_side():
    result = judged(widget(a="1"), widget(a="1", typo="x"), deployer="argocd")
    assert (result.outcome, codes(result)) == ("applied", ["unknown-field"])
    mistaken = widget({SYNC: "ServerSideApply=true"}, a="1", typo="x")
    assert argo(widget(a="1"), mistaken) == "rejected fails"


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({HOOK: "PreSync"}, "accepted recreated"),
        ({HOOK: "Sync", POLICY: "BeforeHookCreation"}, "accepted recreated"),
        ({HOOK: "PostSync", POLICY: "HookSucceeded"}, "accepted recreated"),
        ({HOOK: "PreSync", POLICY: "Misspelt"}, "accepted recreated"),
        ({HOOK: "PreSync", POLICY: "HookFailed"}, "rejected fails"),
        ({HOOK: "SyncFail"}, "accepted skipped"),
        ({HOOK: "PostDelete"}, "accepted skipped"),
        ({HOOK: "Skip"}, "rejected skipped"),
        ({"helm.sh/hook": "pre-install"}, "accepted recreated"),
        ({"helm.sh/hook": "test"}, "accepted skipped"),
        ({"helm.sh/hook": "crd-install"}, "rejected fails"),
        (
            {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": "hook-failed"},
            "rejected fails",
        ),
    ],
)
def test_hooks(annotations, expected):
    assert argo(widget(annotations, a="1"), widget(annotations, a="2")) == expected


def test_a_hook_must_still_be_valid():
    hook = {HOOK: "PreSync"}
    assert argo(widget(hook, b="1"), widget(hook, b="too long")) == "rejected fails"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"deployer": "argocd", "sync_options": "Replace"}, "is written like"),
        ({"deployer": "flux", "sync_options": "Replace=true"}, "only to Argo CD"),
        ({"deployer": "argo"}, "must be one of"),
        ({"apply": "server", "force": True}, "does not allow --force"),
    ],
)
def test_wrong_settings(options, complaint):
    with pytest.raises(setonce.InputError, match=complaint):
        judged(widget(), widget(), **options)
