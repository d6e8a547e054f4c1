"""The objects that run the webhook in a cluster.

The webhook creates its Secret and its ValidatingWebhookConfiguration itself.
"""

import hashlib
import importlib.metadata

from setonce._fields.values import Object
from setonce._policy.rules import KindName, PolicyRules
from setonce._webhook import registration, scope
from setonce._webhook.cache import rules_that_may_cache
from setonce._webhook.settings import DEFAULT_NAMESPACE, SERVICE_PORT, WebhookSettings

_RBAC = "rbac.authorization.k8s.io"
_POLICY_FOLDER, _POLICY_FILE = "/etc/setonce", "setonce.yaml"
# With resourceNames, `create` allows a server-side apply of that object and nothing else.
_APPLY_VERBS = ["get", "create", "patch"]


def webhook_objects(
    policy: PolicyRules, namespace: str = DEFAULT_NAMESPACE, image: str | None = None
) -> list[Object]:
    """Return the objects for a bound policy, or none if no field has `engine: webhook`.

    The image defaults to `setonce:VERSION`, as built from the project's Dockerfile.
    """
    all_rules, policy = policy.rules, scope.pinned(policy)
    if not policy.kinds:
        return []
    cached = scope.related_kinds(rules_that_may_cache(policy, all_rules))
    settings = WebhookSettings(policy_name=policy.name, namespace=namespace)
    image = image or f"setonce:{importlib.metadata.version('setonce')}"
    port = {"name": "https", "port": SERVICE_PORT, "targetPort": "https"}
    budget = {"maxUnavailable": 1, "selector": {"matchLabels": settings.labels}}
    own_secret = _grant("", "secrets", _APPLY_VERBS, [settings.name])
    # Any other namespace is the user's, and must not be pruned along with the webhook.
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    return [
        *([home] if namespace == DEFAULT_NAMESPACE else []),
        _object("v1", "ServiceAccount", settings),
        *_role("Role", settings, [own_secret]),
        *_role("ClusterRole", settings, _cluster_grants(policy, settings, cached)),
        _object("v1", "ConfigMap", settings, data={_POLICY_FILE: policy.text}),
        _object("v1", "Service", settings, spec={"selector": settings.labels, "ports": [port]}),
        _object("apps/v1", "Deployment", settings, spec=_deployment(policy, settings, image)),
        _object("policy/v1", "PodDisruptionBudget", settings, spec=budget),
    ]


def _object(api_version: str, kind: str, settings: WebhookSettings, **content: object) -> Object:
    metadata: Object = {"name": settings.name, "namespace": settings.namespace}
    if kind.startswith("Cluster"):
        metadata = {"name": settings.cluster_wide_name}
    metadata["labels"] = settings.labels
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def _role(kind: str, settings: WebhookSettings, grants: list[Object]) -> list[Object]:
    role = _object(f"{_RBAC}/v1", kind, settings, rules=grants)
    binding = _object(
        f"{_RBAC}/v1",
        f"{kind}Binding",
        settings,
        roleRef={"apiGroup": _RBAC, "kind": kind, "name": role["metadata"]["name"]},
        subjects=[
            {"kind": "ServiceAccount", "name": settings.name, "namespace": settings.namespace}
        ],
    )
    return [role, binding]


def _grant(group: str, plural: str, verbs: list[str], names: list[str] | None = None) -> Object:
    limit = {"resourceNames": names} if names else {}
    return {"apiGroups": [group], "resources": [plural], **limit, "verbs": verbs}


def _cluster_grants(
    policy: PolicyRules, settings: WebhookSettings, cached: list[KindName]
) -> list[Object]:
    def plural(name: KindName) -> str:
        return scope.stored_version(policy, name)[1].plural

    group = registration.API_VERSION.partition("/")[0]
    grants = [_grant(group, registration.PLURAL, _APPLY_VERBS, [settings.cluster_wide_name])]
    related = scope.related_kinds(policy.rules)
    custom = sorted(name for name in {*policy.kinds, *related} if not scope.is_built_in(name))
    if crds := [f"{plural(name)}.{name.group}" for name in custom]:
        grants.append(_grant("apiextensions.k8s.io", "customresourcedefinitions", ["get"], crds))
    scaled = {
        rule.kind
        for rule in policy.rules
        if any(scope.is_reached_by_scale(rule, kind) for kind in policy.served[rule.kind].values())
    }
    for name in sorted({*related, *scaled}):
        verbs = ["get", "list", "watch"] if name in cached else ["get"]
        grants.append(_grant(name.group, plural(name), verbs))
    if scope.asks_for_verbs(policy.rules):
        grants.append(_grant("authorization.k8s.io", "subjectaccessreviews", ["create"]))
    return grants


def _deployment(policy: PolicyRules, settings: WebhookSettings, image: str) -> Object:
    selector = {"matchLabels": settings.labels}
    spread = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
    pod = {
        "serviceAccountName": settings.name,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [
            {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **spread}
        ],
        "containers": [_container(settings, image)],
        "volumes": [
            {"name": "policy", "configMap": {"name": settings.name}},
            # Python's ssl module can load a key only from a file.
            {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}},
        ],
    }
    # The policy is read once, so a new one must replace the pods.
    digest = {"setonce/policy-sha256": hashlib.sha256(policy.text.encode()).hexdigest()}
    return {
        "replicas": 2,
        "selector": selector,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {"metadata": {"labels": settings.labels, "annotations": digest}, "spec": pod},
    }


def _container(settings: WebhookSettings, image: str) -> Object:
    def probe(path: str, **timing: int) -> Object:
        get = {"path": path, "port": "https", "scheme": "HTTPS"}
        return {"httpGet": get, "timeoutSeconds": 3, **timing}

    return {
        "name": "webhook",
        "image": image,
        "args": [
            "serve",
            f"--policy={_POLICY_FOLDER}/{_POLICY_FILE}",
            f"--namespace={settings.namespace}",
            "--pinned-only",
            "--shutdown-delay=10s",
        ],
        "ports": [{"name": "https", "containerPort": SERVICE_PORT}],
        "startupProbe": probe("/healthz", periodSeconds=1, failureThreshold=60),
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz", periodSeconds=2),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "policy", "mountPath": _POLICY_FOLDER, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
