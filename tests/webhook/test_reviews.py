"""What a real API server answers with the webhook behind it."""

import base64
import json
import re

import pytest

from setonce._cluster.throwaway.client import wait_until
from setonce._policy.wording import DELETION_CUE
from tests.support.crds import crd_of, fields, object_of
from tests.support.webhook import named, registration_of, serving
from tests.webhook.stores import GROUP, HOME, USERS

MIGRATE = "example.com/migrate"


@pytest.fixture
def edit(client):
    def patch(obj, annotations=None, **spec):
        return client.patch(obj, {"metadata": {"annotations": annotations or {}}, "spec": spec})

    return patch


def scale(client, obj, replicas):
    headers = {"Content-Type": "application/merge-patch+json"}
    body = {"spec": {"replicas": replicas}}
    return client.request("PATCH", f"{client.path_of(obj)}/scale", body, headers=headers)


def test_every_violation_is_in_one_answer_with_its_values(store, edit):
    obj = store({"bucket": "a", "region": "eu", "limits": {"cpu": "1", "memory": "1Gi"}})
    answer = edit(obj, bucket="b", region=None, limits={"cpu": "2", "memory": "1024Mi"})
    assert answer.status == 422
    assert answer.message.endswith(
        "denied the request: spec.bucket is immutable once set. The data lives there. "
        'To change it, recreate the object. (spec.bucket: "a" -> "b") '
        'spec.region is immutable. To change it, recreate the object. (spec.region: "eu" -> unset) '
        'spec.limits is immutable. To change it, recreate the object. (spec.limits.cpu: "1" -> "2")'
    )


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({"bucket": "a"}, {"note": "free"}),
        ({}, {"bucket": "a"}),
        ({"region": ""}, {"region": None}),
        ({"limits": {"memory": "1Gi"}}, {"limits": {"memory": "1024Mi"}}),
        ({"replicas": 1}, {"replicas": 2}),
        ({"extra": "text"}, {"extra": {"other": 1}}),
        ({"extra": None}, {"extra": [1]}),
    ],
)
def test_what_the_policy_permits_passes(store, edit, before, change):
    answer = edit(store(before), **change)
    assert (answer.message, answer.warnings) == ("", [])


def test_a_field_cannot_go_with_its_parent(store, client, edit):
    assert client.patch(store({"bucket": "a"}), {"spec": None}).status == 422
    assert edit(store({"extra": {"a-b": 1}}), extra="text").status == 422


def test_one_field_that_forbids_recreation_sets_the_tone_for_all(store, edit):
    obj = store({"bucket": "a", "database": "one", "tier": "a"})
    answer = edit(obj, bucket="this is immutable", database="two", tier="b")
    assert answer.status == 403
    assert "spec.bucket" in answer.message
    assert f'set the annotation {MIGRATE} to the old value, "one"' in answer.message
    assert not re.search(DELETION_CUE, " ".join([answer.message, *answer.warnings]))


@pytest.mark.parametrize(("field", "recreated"), [("bucket", True), ("database", False)])
def test_kubectl_force_recreates_only_where_the_policy_allows(
    webhook, client, kubectl, field, recreated
):
    def apply(value, *flags):
        obj = object_of({field: value}, f"forced-{field}", "Store", GROUP, namespace=USERS)
        done = kubectl("apply", *flags, "-f", "-", stdin=json.dumps(obj))
        return done, client.get(obj).body["metadata"]["uid"]

    _, first = apply("a")
    refused, _ = apply("b")
    assert f'(spec.{field}: "a" -> "b")' in refused.stderr
    forced, second = apply("b", "--force")
    assert (forced.returncode == 0, first != second) == (recreated, recreated)


def test_warn_lets_the_change_through(store, edit):
    answer = edit(store({"tier": "a"}), tier="b")
    assert answer.ok
    assert ["spec.tier is immutable" in warning for warning in answer.warnings] == [True]


def test_a_dry_run_gets_the_same_answers(store, client):
    obj = store({"bucket": "a"})
    assert client.patch(obj, {"spec": {"bucket": "b"}}, dryRun="All").status == 422
    assert client.patch(obj, {"spec": {"database": "a"}}, dryRun="All").ok


def test_an_unlock_opens_for_the_old_value_only(store, edit):
    obj = store({"database": "one"})
    assert edit(obj, {MIGRATE: "other"}, database="two").status == 403
    assert edit(obj, {MIGRATE: "one"}, database="two").ok
    assert edit(obj, database="three").status == 403


def test_an_unlock_with_a_verb_asks_rbac(store, client):
    obj, rbac = store({"owner": "a"}), "rbac.authorization.k8s.io"
    role = named(f"{rbac}/v1", "Role", "transfer", USERS)
    binding = named(f"{rbac}/v1", "RoleBinding", "transfer", USERS) | {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "transfer"},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "owners"}],
    }

    def grant(*verbs):
        rule = {"apiGroups": [GROUP], "resources": ["stores"], "verbs": verbs}
        of_status = rule | {"resources": ["stores/status"], "verbs": ["patch"]}
        assert client.apply(role | {"rules": [rule, of_status]}).ok

    def transfer(subresource="", **status):
        headers = {"Content-Type": "application/merge-patch+json"}
        headers |= {"Impersonate-User": "editor", "Impersonate-Group": "owners"}
        body = {"metadata": {"annotations": {"example.com/transfer": "true"}}}
        body |= {"spec": {"owner": "b"}, "status": status}
        return client.request("PATCH", client.path_of(obj) + subresource, body, headers=headers)

    grant("patch")
    assert client.create(binding).ok
    wait_until(lambda: transfer().status != 403, "the right to patch")
    assert "as a user who has the RBAC verb transfer" in transfer().message
    grant("patch", "transfer")
    wait_until(lambda: transfer().ok, "the right to transfer")
    assert transfer("/status", phase="set").ok
    assert transfer("/status", phase="changed").ok


@pytest.mark.parametrize(
    ("engine", "status"),
    [("postgres", 403), ("mysql", 201), ("absent", 201), ("..", 201), ("postgres/status", 201)],
)
def test_unsupported_looks_up_the_related_object(webhook, client, engine, status):
    obj = object_of({"engine": engine, "host": "%"}, "user", "Store", GROUP, namespace=USERS)
    answer = client.create(obj, dryRun="All")
    assert answer.status == status
    assert ("PostgreSQL users have no host." in answer.message) == (status == 403)


def test_a_field_that_turns_out_unsupported_stays_editable_and_can_be_shed(store, client, edit):
    obj = store({"engine": "late", "host": "%"})
    assert edit(obj, host=None).status == 422
    moved = edit(obj, engine="postgres")
    assert (moved.status, moved.message.endswith('(spec.host: "%")')) == (403, True)
    late = object_of({"version": "POSTGRES_16"}, "late", "Engine", GROUP, namespace=USERS)
    assert client.create(late).ok
    assert edit(obj, bucket="a").ok
    assert edit(obj, host=None).ok


def test_status_is_covered(store, client):
    obj = store({})
    assert client.replace(obj | {"status": {"id": "a"}}, subresource="status").ok
    assert client.replace(obj | {"status": {"id": "a", "phase": "x"}}, subresource="status").ok
    assert client.replace(obj | {"status": {"id": "b"}}, subresource="status").status == 422


def test_scale_is_covered_and_sees_the_unlock_on_the_object(store, client, edit):
    obj = store({"replicas": 2})
    assert scale(client, obj, 3).ok
    assert "(spec.replicas: 3 -> 0)" in scale(client, obj, 0).message
    assert edit(obj, {MIGRATE: "3"}).ok
    assert scale(client, obj, 1).ok


@pytest.mark.parametrize(("label", "status"), [("frozen-by-webhook", 422), ("free", 200)])
def test_a_built_in_kind_under_a_condition(webhook, client, label, status):
    labels = {label: "yes"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    deployment = named("apps/v1", "Deployment", label, USERS)
    deployment["metadata"]["labels"] = labels
    deployment["spec"] = {"replicas": 3, "selector": {"matchLabels": labels}, "template": pod}
    assert client.create(deployment).ok
    assert client.patch(deployment, {"spec": {"replicas": 2}}).status == status
    assert scale(client, deployment, 1).status == status


def test_secret_values_are_in_no_answer_and_no_log(webhook, store, client, edit):
    secret = named("v1", "Secret", "frozen", USERS)
    assert client.create(secret | {"stringData": {"frozen-by-webhook": "first-value"}}).ok
    login = store({"login": {"user": "a", "password": "first-value"}})
    answers = [
        client.patch(secret, {"stringData": {"frozen-by-webhook": "second-value"}}),
        edit(login, login={"user": "b", "password": "second-value"}),
        edit(login, login=None),
    ]
    assert all("(hidden)" in answer.message for answer in answers)
    assert 'spec.login.user: "a" -> "b"' in answers[1].message
    said = json.dumps([answer.body for answer in answers]) + webhook.log
    for value in "first-value", "second-value":
        assert value not in said
        assert base64.b64encode(value.encode()).decode() not in said


def test_deletion_and_finalizers_are_never_refused(store, client):
    obj = store({"bucket": "a", "region": ""}, finalizers=["example.com/a", "example.com/b"])
    assert client.delete(obj).ok

    def release(finalizers, **spec):
        return client.patch(obj, {"metadata": {"finalizers": finalizers}, "spec": spec})

    assert release(["example.com/b"], bucket="b").status == 422
    assert release(["example.com/b"], region=None).ok
    assert release([], bucket="b").ok
    assert client.get(obj).status == 404


def test_its_own_namespace_is_exempt(store, edit):
    assert edit(store({"bucket": "a"}, namespace=HOME), bucket="b").ok


def test_only_the_policys_kinds_are_registered(webhook, client):
    hooks = client.get(registration_of(HOME)).body["webhooks"]
    assert [(r["resources"], r["operations"]) for hook in hooks for r in hook["rules"]] == [
        (["stores", "stores/status"], ["CREATE", "UPDATE"]),
        (["stores/scale"], ["UPDATE"]),
        (["secrets"], ["UPDATE"]),
        (["deployments"], ["UPDATE"]),
        (["deployments/scale"], ["UPDATE"]),
    ]


def test_every_version_that_has_the_field_is_covered(plane, client, tmp_path):
    group, text = "versions.webhook.example.com", {"type": "string"}
    with_field, without = (fields(spec=fields(**{name: text})) for name in ("bucket", "other"))
    assert client.install_crd(crd_of(with_field, with_field, without, group=group)).ok
    first, second = (object_of({"bucket": "a"}, group=group, version=v) for v in ("v1", "v2"))
    assert client.create(first).ok
    policy = f"version: 1\nkinds:\n  Widget.{group}: {{spec.bucket: immutable}}\n"
    with serving(plane, tmp_path, policy, "webhook-versions"):
        change = {"spec": {"bucket": "b"}}
        wait_until(lambda: client.patch(first, change, dryRun="All").status == 422, "the webhook")
        assert client.patch(second, change).status == 422
        (hook,) = client.get(registration_of("webhook-versions")).body["webhooks"]
        assert (hook["rules"][0]["apiVersions"], hook["matchPolicy"]) == (
            ["v1", "v2"],
            "Equivalent",
        )
