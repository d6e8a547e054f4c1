"""Compile a policy that a test holds, and put the result in force on a real server."""

import itertools
import json

from setonce._apiserver.catalog import Catalog
from setonce._cluster.throwaway.client import wait_until
from setonce._enforcement.compiler import compile_policy
from setonce._kube.objects import Manifest
from setonce._policy.binding import bind
from setonce._policy.loading import parse_policy

_canaries = itertools.count()


def crd(kind, group, spec, *, status=None, versions=None, **version):
    """`spec` and `status` are properties; `versions` maps further names to their `spec`."""

    def served(name, properties):
        root = {"spec": {"type": "object", "properties": properties}}
        root |= {"status": {"type": "object", "properties": status}} if status else {}
        schema = {"openAPIV3Schema": {"type": "object", "properties": root}}
        return {"name": name, "served": True, "storage": name == "v1", "schema": schema, **version}

    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [served(*each) for each in ({"v1": spec} | (versions or {})).items()],
        },
    }


def bound(policy, crds, minor=34):
    """`policy` is text, or a dict."""
    catalog = Catalog(max(minor, 30), map(Manifest, crds))
    text = policy if isinstance(policy, str) else json.dumps(policy, indent=1)
    return bind(parse_policy(text), catalog), catalog


def compiled(policy, crds, minor=34):
    return compile_policy(*bound(policy, crds, minor), minor)


def minor_of(client):
    return int(client.request("GET", "/version").body["minor"])


def install(client, objects):
    """Apply CRDs, policies and bindings, and wait until the last of them is in force."""
    for obj in objects:
        is_crd = obj["kind"] == "CustomResourceDefinition"
        answer = client.install_crd(obj) if is_crd else client.apply(obj)
        assert answer.ok, answer.message[:3000]
    if any(obj["kind"] == "ValidatingAdmissionPolicy" for obj in objects):
        await_policies(client)


def await_policies(client):
    """The server loads policies in the order in which they came, so wait for one more."""
    name = f"enforcing-canary-{next(_canaries)}"
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    rule |= {"operations": ["CREATE"], "resourceNames": [name]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    canary = [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    assert all(client.create(obj).ok for obj in canary)
    wait_until(lambda: not client.create(probe, dryRun="All").ok, "admission policies")
    assert all(client.delete(obj).ok for obj in canary)
