"""Two Services that claim one node port or cluster IP."""

import pytest

import setonce

PORT = "spec.ports[0].nodePort"


def service(name, node_port=None, **spec):
    port = {"port": 80} | ({"nodePort": node_port} if node_port else {})
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}} | {
        "spec": {"type": "NodePort", "ports": [port]} | spec
    }


def verdicts(old, new, **options):
    return {o.name: o.verdict for o in setonce.check(old, new, **options).objects}


# The old Services, the new ones as they are written, and those that kubectl gets rejected.
CHANGES = {
    "distinct": ([], [service("b", 30701), service("a", 30702)], []),
    "both new": ([], [service("b", 30701), service("a", 30701)], ["a"]),
    "held": ([service("a", 30701)], [service("b", 30701), service("a", 30701)], ["b"]),
    "renamed": ([service("a", 30701)], [service("b", 30701)], ["b"]),
    "freed first": ([service("a", 30701)], [service("a", 30702), service("b", 30701)], []),
    "freed last": ([service("a", 30701)], [service("b", 30701), service("a", 30702)], ["b"]),
    "swapped": (
        [service("a", 30701), service("b", 30702)],
        [service("a", 30702), service("b", 30701)],
        ["a", "b"],
    ),
    "no longer named": ([service("a", 30701)], [service("a"), service("b", 30701)], ["b"]),
    "address": ([], [service(name, clusterIP="10.96.0.77") for name in "ab"], ["b"]),
    "headless": ([], [service(name, type="ClusterIP", clusterIP="None") for name in "ab"], []),
}


@pytest.mark.parametrize("name", CHANGES)
def test_in_the_order_in_which_kubectl_sends_them(name):
    old, new, rejected = CHANGES[name]
    found = verdicts(old, new, apply="server")
    assert sorted(each for each in found if found[each] == "rejected") == rejected


@pytest.mark.parametrize("name", CHANGES)
def test_the_real_server_agrees(client, name):
    old, new, rejected = CHANGES[name]
    try:
        assert all(client.apply(each).ok for each in old)
        assert [e["metadata"]["name"] for e in new if not client.apply(e).ok] == rejected
    finally:
        for each in (*old, *new):
            client.delete(each)


def test_the_finding_names_the_port_and_its_holder():
    [finding] = setonce.check(*CHANGES["held"][:2]).objects[0].findings
    assert (finding.code, finding.field) == ("already-allocated", PORT)
    assert "Service default/a" in finding.message


@pytest.mark.parametrize(
    ("name", "deployer", "expected"),
    [
        ("both new", "flux", {"a": "created", "b": "rejected"}),
        ("freed first", "flux", {"a": "accepted", "b": "rejected"}),
        ("freed first", "argocd", {"a": "accepted", "b": "unknown"}),
        ("freed first", "helm", {"a": "accepted", "b": "created"}),
        ("renamed", "helm", {"a": "removed", "b": "rejected"}),
        ("renamed", "argocd", {"a": "removed", "b": "unknown"}),
    ],
)
def test_other_deployers(name, deployer, expected):
    assert verdicts(*CHANGES[name][:2], deployer=deployer) == expected


def test_force_deletes_the_service_and_cannot_create_it():
    old, new = ([service("a", 30701), service("b", port)] for port in (30702, 30701))
    result = setonce.check(old, new, deployer="flux", force=True).objects[1]
    assert (result.outcome, result.findings[-1].code) == ("fails", "recreate-fails")


def test_variables_claim_nothing():
    new = [service(name, "${PORT}") for name in "ab"]
    assert verdicts([], new, deployer="flux") == {"a": "unknown", "b": "unknown"}


@pytest.mark.parametrize(
    ("wave", "verdict"),
    [
        ("1", "created"),
        ("+1", "created"),
        ("-1", "rejected"),
        ("x", "unknown"),
        pytest.param("9" * 5000, "unknown", id="too long"),
    ],
)
def test_sync_waves_decide_whether_the_port_is_released_first(wave, verdict):
    old, (first, second), _ = CHANGES["freed first"]
    metadata = {"name": "b", "annotations": {"argocd.argoproj.io/sync-wave": wave}}
    new = [first, second | {"metadata": metadata}]
    assert verdicts(old, new, deployer="argocd")["b"] == verdict
