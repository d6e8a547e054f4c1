"""Put CRDs, policies and users into the throwaway server, and wait until each is in effect."""

import secrets
from collections.abc import Iterator, Sequence

from setonce._cluster.throwaway.client import Client, Response, wait_until
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Object, canonical, without
from setonce._kube.kinds import ADMISSION_GROUP, BINDING_KIND, POLICY_KIND
from setonce._policy.rules import PolicyRules
from setonce._verification.bench import USERS

_RBAC = "rbac.authorization.k8s.io"
_AS_TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}


def install_crd(client: Client, crd: Object, mark: str) -> Response:
    """A printer column named `mark` shows when requests are handled by this form of the CRD."""
    column = {"name": mark, "type": "string", "jsonPath": ".metadata.name"}
    spec = crd["spec"]
    versions = [version | {"additionalPrinterColumns": [column]} for version in spec["versions"]]
    # A conversion webhook is somebody's real service, which must not be called.
    spec = without(spec, "conversion") | {"versions": versions}
    metadata = {key: crd["metadata"].get(key) for key in ("name", "annotations")}
    answer = client.install_crd(without(crd, "status") | {"metadata": metadata, "spec": spec})
    served = [version["name"] for version in versions if version.get("served")]

    def in_effect() -> bool:
        path = f"/apis/{spec['group']}/{served[0]}/{spec['names']['plural']}"
        table = client.request("GET", path, headers=_AS_TABLE, limit="1")
        return table.ok and any(each["name"] == mark for each in table.body["columnDefinitions"])

    if answer.ok and served:
        wait_until(in_effect, f"CRD {metadata['name']} to take effect")
    return answer


def install_policies(client: Client, objects: Sequence[Object]) -> Iterator[str]:
    """What the server says of each that it refuses."""
    for obj in objects:
        if not (answer := client.create(obj)).ok:
            yield answer.message
    kinds = [value_at(obj, ("spec", "paramKind"), None) for obj in objects]
    for param_kind in {canonical(kind): kind for kind in kinds}.values():
        _await_policies(client, param_kind)


def _await_policies(client: Client, param_kind: Object | None) -> None:
    """Policies take effect in order, so one more, which refuses one ConfigMap, tells when."""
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
    # That no such parameter is found shows that the parameters have been listed.
    sign = "no params found" if param_kind else "in effect"
    wait_until(lambda: sign in client.create(probe, dryRun="All").message, "the admission policies")


def install_users(client: Client, policy: PolicyRules) -> None:
    """Both may edit anything; one also has each unlock's verb, on just the kinds that use it."""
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
