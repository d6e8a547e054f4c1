"""MutatingAdmissionPolicy, against a 1.34 server with its beta API turned on."""

import contextlib

import pytest

import setonce
from setonce._apiserver.admission.policies import mutating_policies
from setonce._apiserver.server import Applier, Server
from setonce._cluster.throwaway.client import wait_until
from setonce._cluster.throwaway.plane import control_plane
from setonce._fields.paths import value_at
from setonce._kube.objects import Manifest
from tests.builtin.objects import found, manifest

GROUP = "admissionregistration.k8s.io"
FLAGS = ["--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={GROUP}/v1beta1=true"]
POD = "/spec/template/spec"


def merge(fields):
    expression = f"Object{{{fields}}}"
    return {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}


def merge_pod(fields):
    template = f"Object.spec.template{{spec: Object.spec.template.spec{{{fields}}}}}"
    return merge(f"spec: Object.spec{{template: {template}}}")


def patch(*operations):
    expression = f"[{', '.join(f'JSONPatch{{{each}}}' for each in operations)}]"
    return {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}


def policy(name, *mutations, operations=("CREATE", "UPDATE"), version="v1", binding=None, **spec):
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
    rule |= {"operations": list(operations), "resourceNames": [name]}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "reinvocationPolicy": "Never"} | spec
    head = {"apiVersion": f"{GROUP}/{version}", "metadata": {"name": name}}
    return [
        head | {"kind": "MutatingAdmissionPolicy", "spec": spec | {"mutations": list(mutations)}},
        head
        | {
            "kind": "MutatingAdmissionPolicyBinding",
            "spec": {"policyName": name} | (binding or {}),
        },
    ]


def job(name, image="app:1"):
    containers = [{"name": "app", "image": image}]
    edits = {"metadata.namespace": "default", "spec.template.spec.containers": containers}
    return manifest("Job", {"metadata.name": name} | edits)


PIN = patch(f"op: 'replace', path: '{POD}/containers/0/image', value: 'mirror/app:1'")
CONTAINER = "Object.spec.template.spec.containers"
FAILS = patch(f"op: 'remove', path: '{POD}/hostname'")
# The mutations and settings, and the verdicts on a create, the same manifest and another image.
POLICIES = {
    "pinned": ([PIN], {}, "aaa"),
    "on-create": ([PIN], {"operations": ["CREATE"]}, "arr"),
    "on-update": ([PIN], {"operations": ["UPDATE"]}, "arr"),
    "merged": ([merge_pod(f"containers: [{CONTAINER}{{name: 'app', image: 'b:1'}}]")], {}, "aaa"),
    "sidecar": ([merge_pod(f"containers: [{CONTAINER}{{name: 'side', image: 'b'}}]")], {}, "aar"),
    "mapped": (
        [
            merge_pod(
                "containers: object.spec.template.spec.containers"
                f".map(c, {CONTAINER}{{name: c.name, image: 'mirror/' + c.name}})"
            )
        ],
        {},
        "aaa",
    ),
    "atomic": ([merge_pod("nodeSelector: {'a': 'b'}")], {}, "r"),
    "no-such-field": ([merge_pod("unheard: 1")], {}, "r"),
    "invalid": ([merge_pod("hostname: 'Not Valid'")], {}, "r"),
    "appended": (
        [
            patch(
                f"op: 'add', path: '{POD}/containers/-', "
                f"value: {CONTAINER}{{name: 'side', image: 'b'}}"
            )
        ],
        {},
        "arr",
    ),
    "escaped": (
        [
            patch(
                f"op: 'add', path: '{POD}/nodeSelector', value: {{}}",
                f"op: 'add', path: '{POD}/nodeSelector/' + "
                "jsonpatch.escapeKey('example.com/a'), value: 'b'",
            )
        ],
        {},
        "aar",
    ),
    "copied": (
        [
            patch(
                f"op: 'copy', from: '/metadata/name', path: '{POD}/hostname'",
                f"op: 'move', from: '{POD}/hostname', path: '{POD}/subdomain'",
            )
        ],
        {},
        "aar",
    ),
    "tested": (
        [
            patch(
                f"op: 'test', path: '{POD}/containers/0/image', value: 'app:2'",
                f"op: 'replace', path: '{POD}/containers/0/image', value: 'app:1'",
            )
        ],
        {},
        "aaa",
    ),
    "replaces-nothing": ([patch(f"op: 'replace', path: '{POD}/hostname', value: 'a'")], {}, "aar"),
    "no-parent": ([patch(f"op: 'add', path: '{POD}/nodeSelector/a', value: 'b'")], {}, "r"),
    "patched-unknown": ([patch(f"op: 'add', path: '{POD}/unheard', value: 'b'")], {}, "r"),
    "fails": ([FAILS], {}, "r"),
    "ignored": ([FAILS, PIN], {"failurePolicy": "Ignore"}, "aaa"),
    "unmatched": ([PIN], {"matchConditions": [{"name": "a", "expression": "false"}]}, "aar"),
    "variable": (
        [merge_pod("hostname: variables.host")],
        {"variables": [{"name": "host", "expression": "object.metadata.name"}]},
        "aar",
    ),
}


def modelled(name):
    mutations, settings, _ = POLICIES[name]
    held = [Manifest(each) for each in policy(name, *mutations, **settings)]
    server, applier = Server(mutation=mutating_policies(held, 34, "default")), Applier("server")
    created = server.apply(None, job(name), applier)
    stored = server.existing(job(name), applier)
    updates = [server.apply(stored, job(name, image), applier) for image in ("app:1", "app:2")]
    return [created] if created.violations else [created, *updates]


@pytest.mark.parametrize("name", POLICIES)
def test_the_model(name):
    assert "".join(answer.verdict[0] for answer in modelled(name)) == POLICIES[name][2]


@pytest.mark.server
def test_the_real_server_agrees(program):
    program("kube-apiserver")
    with control_plane(None, FLAGS) as plane, contextlib.closing(plane.client()) as client:
        for name, (mutations, settings, _) in (POLICIES | {"last": ([FAILS], {}, "")}).items():
            for each in policy(name, *mutations, version="v1beta1", **settings):
                assert (answer := client.create(each)).ok, answer.message
        wait_until(lambda: not client.create(job("last"), dryRun="All").ok, "the policies")
        real, stored = {}, {}
        for name in POLICIES:
            answers = [client.apply(job(name))]
            if answers[0].ok:
                answers += [client.apply(job(name, i), dryRun="All") for i in ("app:1", "app:2")]
                stored[name] = shape(answers[0].body)
            real[name] = "".join("a" if answer.ok else "r" for answer in answers)
    assert real == {name: verdicts for name, (*_, verdicts) in POLICIES.items()}
    assert stored == {name: shape(modelled(name)[0].obj) for name in stored}


def shape(obj):
    pod = value_at(obj, ("spec", "template", "spec"))
    containers = [(c["name"], c["image"], c["imagePullPolicy"]) for c in pod["containers"]]
    return containers, *map(pod.get, ("hostname", "subdomain", "nodeSelector"))


def checked(old, new):
    report = setonce.check(old, new, apply="server", kubernetes_version="1.36", prune=True)
    assert all(each.verdict != "rejected" for each in report.objects[1:])
    return report.objects[0]


def test_a_policy_that_arrives_after_the_job_or_leaves_fails_the_same_manifest():
    pinned = policy("web", PIN)
    assert checked([job("web"), *pinned], [job("web", "app:2"), *pinned]).verdict == "accepted"
    assert checked([job("web")], [job("web"), *pinned]).verdict == "rejected"
    assert checked([job("web"), *pinned], [job("web")]).verdict == "rejected"


PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
BOUND = {"paramRef": {"name": "images", "parameterNotFoundAction": "Allow"}}
FROM_PARAMS = patch(f"op: 'add', path: '{POD}/containers/0/image', value: params.data.app")


@pytest.mark.parametrize(
    "held",
    [
        policy("web", merge_pod("hostname: request.userInfo.username")),
        policy("web", FROM_PARAMS, binding=BOUND, **PARAMS),
        policy(
            "web",
            PIN,
            binding={"matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}},
        ),
    ],
)
def test_what_cannot_be_evaluated_is_unknown(held):
    result = checked([job("web"), *held], [job("web", "app:2"), *held])
    assert (result.verdict, found(result)) == ("unknown", [("admission-unknown", "")])


def test_a_parameter_among_the_files_is_used():
    images = manifest("ConfigMap", {"metadata.name": "images", "data": {"app": "b:1"}})
    held = [*policy("web", FROM_PARAMS, binding=BOUND, **PARAMS), images]
    assert checked([job("web"), *held], [job("web", "app:2"), *held]).verdict == "accepted"
