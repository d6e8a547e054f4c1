"""What a real server answers, and what kubectl does with that answer."""

import contextlib
import json
import re

import pytest

from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import control_plane
from setonce._fields.paths import parse_path, with_value
from tests.support.enforcing import compiled, crd, install, minor_of

GROUP = "refusals.test"
TEXT, COUNT = {"type": "string"}, {"type": "integer"}
FLUX_DELETES = r"is\simmutable|immutable\sfield"
HOSTILE = "It's \"odd\" \\n %s {{ .x }} ' + 1 + ' ]] // é 😀: #"
MOVE = "refusals.test/move"


def thing(kind, name="a", annotations=None, version="v1", **spec):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": metadata, "spec": spec}


def status(client, obj, **options):
    return client.replace(obj, dryRun="All", **options).status


def scale(client, obj, replicas):
    headers = {"Content-Type": "application/merge-patch+json"}
    patch = {"spec": {"replicas": replicas}}
    path = f"{client.path_of(obj)}/scale"
    return client.request("PATCH", path, patch, headers=headers, dryRun="All").status


@pytest.mark.parametrize("engine", ["crd", "admission-policy"])
def test_hostile_text_stays_text(client, enforced, engine):
    kind = f"Text{engine[:3]}"
    names = ["a-b", "a.b/c", "namespace"] + ["1 'x' \"y\" \\"] * (engine != "crd")
    spec = dict.fromkeys(names, TEXT) | {"m": {"type": "object", "additionalProperties": TEXT}}
    paths = [f"spec[{json.dumps(name)}]" for name in names] + ['spec.m["it\'s"]']
    fields = {path: {"mode": "immutable", "why": f"{HOSTILE}\nmore"} for path in paths}
    enforced({f"{kind}.{GROUP}": fields}, [crd(kind, GROUP, spec)], engine=engine)
    obj = thing(kind)
    assert client.create(obj).ok
    for path in paths:
        answer = client.replace(with_value(obj, parse_path(path), "x"))
        assert (answer.status, f"{HOSTILE} more" in answer.message) == (422, True), answer.message


def test_force_recreates_only_where_the_policy_allows_it(client, kubectl, enforced):
    never = {"mode": "immutable", "recreate": "never", "unlock": "move"}
    fields = {
        "spec.cache": {"mode": "immutable", "engine": "admission-policy"},
        "spec.zone": "immutable",
        "spec.db": never
        | {"why": "This immutable field is immutable.", "when": "!object.spec.off"},
    }
    spec = dict.fromkeys(["cache", "zone", "db"], TEXT) | {"off": {"type": "boolean"}}
    unlocks = {"move": {"annotation": MOVE}}
    enforced({f"Forced.{GROUP}": fields}, [crd("Forced", GROUP, spec)], unlocks=unlocks)

    def force(**spec):
        before = client.get(thing("Forced")).body["metadata"].get("uid")
        done = kubectl("apply", "--force", "-f-", stdin=json.dumps(thing("Forced", **spec)))
        return done, before != client.get(thing("Forced")).body["metadata"]["uid"]

    force(db="it is immutable")
    for spec in [{"db": "b"}, {}, {"db": "b", "cache": "c"}]:
        done, recreated = force(**spec)
        assert (done.returncode, recreated, "Forbidden" in done.stderr) == (1, False, True)
        assert not re.search(FLUX_DELETES, client.replace(thing("Forced", **spec)).message)
    assert force(db="it is immutable", zone="z")[1]
    assert force(db="it is immutable", zone="z", cache="c")[1]


def test_an_unlock_behind_a_verb(plane, client, enforced):
    fields = {"spec.db": {"mode": "set-once", "unlock": "move"}}
    unlocks = {"move": {"annotation": MOVE, "verb": "move"}}
    enforced({f"Guarded.{GROUP}": fields}, [crd("Guarded", GROUP, {"db": TEXT})], unlocks=unlocks)
    assert client.create(thing("Guarded", db="a")).ok
    for user, verbs in [("editor", ["update"]), ("mover", ["update", "move"])]:
        head = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "metadata": {"name": f"refusals-{user}"},
        }
        rules = [{"apiGroups": [GROUP], "resources": ["guardeds"], "verbs": verbs}]
        reference = {"kind": "Role", "name": f"refusals-{user}"}
        binding = {"roleRef": reference, "subjects": [{"kind": "User", "name": user}]}
        assert client.create(head | {"kind": "Role", "rules": rules}).ok
        assert client.create(head | {"kind": "RoleBinding"} | binding).ok

    def attempt(user, token):
        obj = client.get(thing("Guarded")).body | {"spec": {"db": "b"}}
        obj["metadata"]["annotations"] = {MOVE: token}
        headers = {"Impersonate-User": user}
        return client.request("PUT", client.path_of(obj), obj, headers=headers, dryRun="All")

    wait_until(lambda: attempt("mover", "a").ok, "the role")
    assert (attempt("editor", "a").status, attempt("mover", "b").status) == (422, 422)
    assert f'{MOVE} to the old value, "a", as a user who has' in attempt("editor", "a").message


@pytest.mark.parametrize("engine", ["crd", "admission-policy"])
@pytest.mark.parametrize("mode", ["immutable", "set-once"])
@pytest.mark.parametrize(("schema", "one", "two"), [(TEXT, "a", "b"), (COUNT, 0, 1)])
def test_keyed_items(client, enforced, engine, mode, schema, one, two):
    kind = f"Keyed{engine[:3]}{mode[:3]}{schema['type']}"
    item = {"type": "object", "required": ["name"], "properties": {"name": TEXT, "v": schema}}
    items = {"type": "array", "items": item, "maxItems": 100, "x-kubernetes-list-type": "map"}
    definition = crd(kind, GROUP, {"items": items | {"x-kubernetes-list-map-keys": ["name"]}})
    enforced({f"{kind}.{GROUP}": {"spec.items[*].v": mode}}, [definition], engine=engine)
    full, bare = {"name": "full", "v": one}, {"name": "bare"}
    assert client.create(thing(kind, items=[full, bare])).ok
    while_unset = 200 if mode == "set-once" else 422
    for items, expected in [
        ([{"name": "new", "v": two}, bare, full], 200),
        ([full | {"v": two}, bare], 422),
        ([{"name": "full"}, bare], 422),
        ([bare, full | {"name": "renamed"}], 422),
        (None, 422),
        ([full, bare | {"v": one}], while_unset),
        ([full], while_unset),
    ]:
        assert status(client, thing(kind, items=items)) == expected, items


def test_a_crd_rule_names_the_value_that_unlocks(client, enforced):
    fields = {"spec.db": {"mode": "set-once", "unlock": "move"}}
    definition = crd("Moved", GROUP, {"db": TEXT, "from": TEXT})
    plan = enforced(
        {f"Moved.{GROUP}": fields}, [definition], unlocks={"move": {"field": "spec.from"}}
    )
    assert (plan.admission, client.create(thing("Moved", db="a")).ok) == ([], True)
    assert 'set spec.from to the old value, "a"' in client.replace(thing("Moved", db="b")).message
    assert client.replace(thing("Moved", db="b", **{"from": "a"})).ok
    assert status(client, thing("Moved", db="c", **{"from": "a"})) == 422


@pytest.mark.parametrize("engine", ["crd", "admission-policy"])
def test_status_scale_and_every_version(client, enforced, engine):
    kind, spec = f"Scaled{engine[:3]}", {"replicas": COUNT, "size": TEXT}
    paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    definition = crd(
        kind,
        GROUP,
        spec,
        status={"id": TEXT, "replicas": COUNT},
        versions={"v2": spec | {"size": TEXT | {"nullable": True}}},
        subresources={"status": {}, "scale": paths},
    )
    fields = {"spec.replicas": "set-once", "spec.size": "immutable", "status.id": "set-once"}
    enforced({f"{kind}.{GROUP}": fields}, [definition], engine=engine)
    two, zero, unset = thing(kind, replicas=2), thing(kind, "b", replicas=0), thing(kind, "c")
    assert all(client.create(obj).ok for obj in (two, unset, zero))
    wait_until(lambda: (scale(client, zero, 0), scale(client, zero, 1)) == (200, 422), "the cache")
    assert [scale(client, two, count) for count in (0, 2, 3)] == [422, 200, 422]
    assert scale(client, unset, 3) == 200
    assert status(client, thing(kind, version="v2", replicas=2, size="x")) == 422
    assert status(client, thing(kind, version="v2", replicas=2, size=None)) == 200
    assert client.replace(two | {"status": {"id": "a"}}, subresource="status").ok
    assert status(client, two | {"status": {"id": "b"}}, subresource="status") == 422
    assert status(client, two | {"status": {}}, subresource="status") == 422
    assert status(client, two) == 200


def test_built_in_kinds(client, enforced):
    scoped = {"when": "object.metadata.name == 'refusals'"}
    fields = {
        "spec.replicas": scoped | {"mode": "grow-only", "unlock": "move"},
        "spec.template": scoped | {"mode": "immutable"},
    }
    kinds = {"Deployment.apps": fields, "Secret": {"data.key": scoped | {"mode": "set-once"}}}
    enforced(kinds, unlocks={"move": {"annotation": MOVE}}, name="refusals")
    head = {"metadata": {"name": "refusals"}}

    def deployment(env, memory="1Gi"):
        container = {"name": "a", "image": "a", "resources": {"limits": {"memory": memory}}}
        container["env"] = [{"name": name, "value": value} for name, value in env.items()]
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
        spec = {"replicas": 3, "selector": {"matchLabels": {"a": "b"}}, "template": template}
        return head | {"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}

    obj = deployment({"A": "1", "B": "2"})
    assert client.create(obj).ok
    assert status(client, deployment({"B": "2", "A": "1"}, "1073741824")) == 200
    assert status(client, deployment({"A": "1", "B": "3"})) == 422
    assert status(client, deployment({"A": "1", "B": "2"}, "2Gi")) == 422
    wait_until(lambda: (scale(client, obj, 4), scale(client, obj, 0)) == (200, 422), "the cache")
    assert client.patch(obj, {"metadata": {"annotations": {MOVE: "3"}}}).ok
    wait_until(lambda: scale(client, obj, 0) == 200, "the unlock")
    secret = head | {"apiVersion": "v1", "kind": "Secret"}
    assert client.create(secret | {"stringData": {"key": "a"}}).ok
    assert status(client, secret | {"stringData": {"key": "a", "other": "b"}}) == 200
    assert status(client, secret | {"stringData": {"key": "b"}}) == 422


def test_a_field_that_a_related_object_does_not_support(client, enforced):
    unsupported = {"related": {"kind": f"Server.{GROUP}", "name": "spec.server"}}
    unsupported |= {"when": "related.spec.engine.startsWith('PG')", "why": "No hosts there."}
    fields = {"spec.host": {"mode": "immutable", "unsupported": unsupported}}
    servers = crd("Server", GROUP, {"engine": TEXT})
    assert client.install_crd(servers).ok
    enforced(
        {f"User.{GROUP}": fields}, [crd("User", GROUP, {"server": TEXT, "host": TEXT}), servers]
    )
    assert client.create(early := thing("User", "early", server="pg", host="%")).ok
    for name, spec in [("bare", {}), ("my", {"engine": "MY"}), ("pg", {"engine": "PG"})]:
        assert client.create(thing("Server", name, **spec)).ok
    refused = thing("User", server="pg", host="%")
    wait_until(lambda: not client.create(refused, dryRun="All").ok, "the parameters")
    answer = client.create(refused)
    assert (answer.status, "No hosts there." in answer.message) == (403, True)
    assert client.create(thing("User", server="pg", host="")).ok
    assert status(client, refused) == 403
    assert client.create(thing("User", "b", server="bare", host="%")).ok
    assert client.create(thing("User", "c", server="my", host="%")).ok
    assert status(client, thing("User", "c", server="pg", host="%")) == 403
    assert status(client, thing("User", "c", server="my", host="x")) == 422
    assert status(client, thing("User", "c", server="my")) == 422
    assert client.patch(early, {"metadata": {"finalizers": ["a.b/c"]}}).ok
    assert client.delete(early).ok
    assert client.patch(early, {"metadata": {"finalizers": None}}).ok


def test_a_path_through_unknown_fields_never_ends_in_an_error(client, enforced):
    fields = {"spec.values.a.b": {"mode": "set-once", "recreate": "never"}}
    definition = crd("Loose", GROUP, {"values": {"x-kubernetes-preserve-unknown-fields": True}})
    enforced({f"Loose.{GROUP}": fields}, [definition])
    assert client.create(thing("Loose", values={"a": {"b": 1}})).ok
    for number, shape in enumerate([1, "a", [1], {"a": [1]}, {"a": None}, {"a": "b"}]):
        assert status(client, thing("Loose", values=shape)) == 403, shape
        assert client.create(other := thing("Loose", f"n{number}", values=shape)).ok
        assert client.patch(other, {"metadata": {"labels": {"a": "b"}}}).ok, shape


@pytest.mark.parametrize("list_type", ["atomic", "set", "map"])
def test_long_lists_stay_within_the_cost_limit(client, enforced, list_type):
    kind, item = f"Long{list_type}", {"type": "object", "required": ["name"]}
    schema = {"type": "array", "x-kubernetes-list-type": list_type}
    schema["items"] = (
        TEXT if list_type == "set" else item | {"properties": {"name": TEXT, "v": TEXT}}
    )
    schema |= {"x-kubernetes-list-map-keys": ["name"]} if list_type == "map" else {}
    fields = {"spec.items": {"mode": "append-only", "recreate": "never"}}
    enforced({f"{kind}.{GROUP}": fields}, [crd(kind, GROUP, {"items": schema})])
    items = [str(n) if list_type == "set" else {"name": str(n)} for n in range(1101)]
    assert client.create(thing(kind, items=items[:-1])).ok
    assert status(client, thing(kind, items=items)) == 200
    assert status(client, thing(kind, items=items[:-2] + items[-1:])) == 403


@pytest.mark.server
def test_the_audit_log_shows_an_unlock_and_a_warning(tmp_path, program):
    program("kube-apiserver")
    rules = [{"level": "Metadata", "resources": [{"group": GROUP}]}]
    audit = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    (tmp_path / "audit.json").write_text(json.dumps(audit))
    log = tmp_path / "audit.log"
    flags = [f"--audit-policy-file={tmp_path / 'audit.json'}", f"--audit-log-path={log}"]
    fields = {"spec.db": {"mode": "set-once", "unlock": "move"}}
    fields["spec.zone"] = {"mode": "immutable", "action": "warn"}
    policy = {"version": 1, "unlocks": {"move": {"annotation": MOVE}}}
    policy["kinds"] = {f"Logged.{GROUP}": fields}
    with control_plane(flags=flags) as plane, contextlib.closing(plane.client()) as client:
        plan = compiled(
            policy, [crd("Logged", GROUP, {"db": TEXT, "zone": TEXT})], minor_of(client)
        )
        install(client, [*plan.crds, *plan.admission])
        assert client.create(thing("Logged", annotations={MOVE: "a"}, db="a")).ok
        answer = client.replace(thing("Logged", annotations={MOVE: "a"}, db="b", zone="z"))
        assert (answer.ok, "spec.zone is immutable" in answer.warnings[0]) == (True, True)
        wait_until(lambda: "spec.zone is immutable" in log.read_text(), "the audit log")
    assert log.read_text().count('/dbUnlocked":"spec.db changed under the unlock move"') == 1
