"""Put a case to the model, or a batch of cases to a real server."""

import itertools
import re
from pathlib import Path

from setonce._apiserver.admission.policies import admission_policies
from setonce._apiserver.server import Server
from setonce._cluster.throwaway.client import wait_until
from setonce._fields.paths import with_value
from setonce._kube.kinds import BINDING_KIND, POLICY_KIND, is_crd
from setonce._kube.objects import Manifest
from setonce._sources.files import Reader
from tests.admission.generating import GROUP

CLUSTER = Reader().read(Path(__file__).with_name("cluster.yaml")).manifests
CRDS = list(filter(is_crd, CLUSTER))
_POLICIES = "/apis/admissionregistration.k8s.io/v1"
_LABEL = "admission.example.com/case"
_NAMES = (f"case-{number}" for number in itertools.count())


def declared(kind, name, spec):
    metadata = {"name": name, "labels": {_LABEL: ""}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
    return head | {"metadata": metadata, "spec": spec}


def _named(case, name):
    """The policy, the binding and both objects. The binding matches no other case's object."""
    only_ours = ("matchResources", "resourceRules", 0, "resourceNames")
    binding = with_value(case["binding"], only_ours, [name]) | {"policyName": name}
    old, new = (
        case[side] and with_value(case[side], ("metadata", "name"), name) for side in ("old", "new")
    )
    policies = declared(POLICY_KIND, name, case["policy"]), declared(BINDING_KIND, name, binding)
    return policies, old, new


def ask_model(case, known=CLUSTER, complete=True):
    policies, old, new = _named(case, "case")
    manifests = [*known, *map(Manifest, policies)]
    [admission] = admission_policies(manifests, complete=complete)
    stored = old and with_value(Server(manifests).put(None, old).obj, ("metadata", "generation"), 1)
    server = Server(manifests, admission=[admission])
    if new is None:
        return admission.delete(server.catalog.kind(old["apiVersion"], old["kind"]), stored)
    return server.put(stored, new, case["subresource"])


def summary_of(answer):
    texts = {"error": [], "warning": [], "note": []}
    for finding in answer.findings:
        texts[finding.severity].append(_gist(finding.message.rpartition(" (")[0]))
    return {"status": answer.status, "denials": texts["error"], "warnings": texts["warning"]}


def _gist(message):
    """We word errors ourselves, but a validation's message must be the server's to the letter."""
    is_error = re.search("in error|an error|to configure|paramRef|parameterNotFound", message)
    return "error" if is_error else message


def set_up(client):
    for manifest in CLUSTER:
        create = client.install_crd if is_crd(manifest) else client.create
        assert create(manifest.content).ok


def ask_server(client, cases):
    named = [_named(case, next(_NAMES)) for case in cases]
    try:
        for _, old, _ in named:
            assert old is None or (answer := client.create(old)).ok, answer.message
        for policies, _, _ in named:
            for each in policies:
                assert (answer := client.create(each)).ok, answer.message
        for kind in ("Limit", "ClusterLimit"):
            _await_policies(client, kind)
        return [
            _summary(_send(client, old, new, case["subresource"]))
            for case, (_, old, new) in zip(cases, named, strict=True)
        ]
    finally:
        for plural in ("validatingadmissionpolicybindings", "validatingadmissionpolicies"):
            client.request("DELETE", f"{_POLICIES}/{plural}", labelSelector=_LABEL)


def _await_policies(client, param_kind):
    """Policies take effect in order, and a parameter's kind may be discovered later still."""
    rule = {"apiGroups": [GROUP], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    sentinel = {
        "policy": {
            "paramKind": {"apiVersion": f"{GROUP}/v1", "kind": param_kind},
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false", "message": "in effect"}],
        },
        "binding": {
            "validationActions": ["Deny"],
            "paramRef": {"name": "usual", "parameterNotFoundAction": "Deny"},
            "matchResources": {"resourceRules": [rule]},
        },
        "old": None,
        "new": {
            "apiVersion": f"{GROUP}/v1",
            "kind": "Pool",
            "metadata": {"namespace": "admission-dev"},
        },
    }
    policies, _, probe = _named(sentinel, next(_NAMES))
    for each in policies:
        assert client.create(each).ok
    wait_until(lambda: "in effect" in client.create(probe, dryRun="All").message, "the policies")


def _send(client, old, new, subresource):
    if old is None:
        return client.create(new)
    if new is None:
        return client.delete(old)
    if subresource != "scale":
        return client.replace(new, subresource=subresource)
    path = f"{client.path_of(old)}/scale"
    replicas = new["spec"].get("size", new["spec"].get("replicas"))
    scale = with_value(client.request("GET", path).body, ("spec", "replicas"), replicas)
    return client.request("PUT", path, scale)


def _summary(response):
    warnings = [
        re.sub(r"\\(.)", r"\1", found)
        for header in response.warnings
        for found in re.findall(r"with binding '[^']*': (.*)\"$", header)
    ]
    denial = response.message.partition("denied request: ")[2] or response.message
    return {
        "status": 200 if response.ok else response.status,
        "denial": _gist(denial),
        "warnings": sorted(set(map(_gist, warnings))),
    }


def disagreement(case, server):
    """None if the model agrees, or rightly says that it cannot tell."""
    answer = ask_model(case)
    model = summary_of(answer)
    if "authorizer" in str(case) or "userInfo" in str(case):
        # Of what hangs on the user, a denial leaves the verdict open and a warning goes unsaid.
        same = set(model["warnings"]) <= set(server["warnings"]) and answer.verdict in (
            "unknown",
            "accepted" if server["status"] == 200 else "rejected",
        )
    else:
        # The server reports one denial, and among several parameters which one is up to chance.
        same = (
            answer.verdict != "unknown"
            and model["status"] == server["status"]
            and server["denial"] in (model["denials"] or [""])
            and sorted(set(model["warnings"])) == server["warnings"]
        )
    return None if same else {"case": case, "model": model, "server": server}
