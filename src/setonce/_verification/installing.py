"""Install CRDs, admission policies and users in the throwaway server, and wait for each to work."""

import secrets
from collections.abc import Iterator, Sequence

from setonce._cluster.throwaway.client import Client, Response, wait_until
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Object, canonical, without
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, POLICY_KIND
from setonce._policy.rules import PolicyRules
from setonce._verification.bench import USERS

_RBAC = "rbac.authorization.k8s.io"


def install_crd(client: Client, crd: Object) -> Response:
    # A conversion webhook is a real service, which must not be called.
    spec = without(crd["spec"], "conversion")
    metadata = {key: crd["metadata"].get(key) for key in ("name", "annotations")}
    return client.upgrade_crd(without(crd, "status") | {"metadata": metadata, "spec": spec})


def install_policies(client: Client, objects: Sequence[Object]) -> Iterator[str]:
    """Create the objects, and yield the server's message for each one that it rejects."""
    for obj in objects:
        if not (answer := client.create(obj)).ok:
            yield answer.message
    kinds = [value_at(obj, ("spec", "paramKind"), None) for obj in objects]
    for param_kind in {canonical(kind): kind for kind in kinds}.values():
        _await_policies(client, param_kind)


def _await_policies(client: Client, param_kind: Object | None) -> None:
    """Wait until the admission policies are active.

    Policies become active in order, so this adds one more and waits for it to reject a ConfigMap.
    """
    name = f"setonce-verify-{secrets.token_hex(4)}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    rule |= {"operations": ["CREATE"], "resourceNames": [name]}
    policy = {"paramKind": param_kind, "matchConstraints": {"resourceRules": [rule]}}
    reference = {"name": name, "parameterNotFoundAction": "Deny"}
    binding = {"policyName": name, "validationActions": ["Deny"], "paramRef": reference}
    validations = [{"expression": "false", "message": "in effect"}]
    client.create(
        _named(ADMISSION_GROUP, POLICY_KIND, name, spec=policy | {"validations": validations})
    )
    client.create(_named(ADMISSION_GROUP, BINDING_KIND, name, spec=binding))
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    # The error for a missing parameter shows that the server has listed the parameters.
    sign = "no params found" if param_kind else "in effect"
    wait_until(lambda: sign in client.create(probe, dryRun="All").message, "the admission policies")


def install_users(client: Client, policy: PolicyRules) -> None:
    """Create two users who may edit anything. One also has each unlock's verb on its kinds."""
    unlocking = [
        {"apiGroups": [rule.kind.group], "resources": [kind.plural], "verbs": [rule.unlock.verb]}
        for rule in policy.rules
        for kind in policy.served[rule.kind].values()
        if rule.unlock and rule.unlock.verb
    ]
    editing = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "update"]}
    for has_verbs, user in USERS.items() if unlocking else ():
        subject = {"apiGroup": _RBAC, "kind": "User", "name": user}
        role = with_value(subject, ("kind",), "ClusterRole")
        client.apply(_named(_RBAC, "ClusterRole", user, rules=[editing, *unlocking * has_verbs]))
        client.apply(_named(_RBAC, "ClusterRoleBinding", user, subjects=[subject], roleRef=role))
        _await_user(client, user)


def _await_user(client: Client, user: str) -> None:
    path, headers = "/api/v1/namespaces/default", {"Impersonate-User": user}
    wait_until(lambda: client.request("GET", path, headers=headers).ok, "a role to take effect")


def _named(group: str, kind: str, name: str, **contents: object) -> Object:
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}, **contents}
