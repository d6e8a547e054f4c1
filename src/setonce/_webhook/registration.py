"""Builds the ValidatingWebhookConfiguration, which matches only possible violations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from setonce._cel.syntax.literals import string_literal
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object
from setonce._policy.binding import schema_at
from setonce._policy.rules import FieldRule, KindName, PolicyRules
from setonce._policy.subresources import subresources_writing
from setonce._webhook import scope
from setonce._webhook.settings import REVIEW_PATH, WebhookSettings

API_VERSION = "admissionregistration.k8s.io/v1"
PLURAL = "validatingwebhookconfigurations"
_FIRST_MINOR_WITH_CONDITIONS = 28
_LONGEST_EXPRESSION = 100_000  # the limit of the API server's CEL parser
_TIMEOUT_SECONDS = 10


def configuration(
    policy: PolicyRules, settings: WebhookSettings, bundle: str, minor: int
) -> Object:
    not_our_own = {
        "key": "kubernetes.io/metadata.name",
        "operator": "NotIn",
        "values": [settings.namespace],
    }
    common = {
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"caBundle": bundle, **_address(settings)},
        "failurePolicy": "Fail",
        "matchPolicy": "Equivalent",
        "namespaceSelector": {"matchExpressions": [not_our_own]},
        "sideEffects": "None",
        "timeoutSeconds": _TIMEOUT_SECONDS,
    }
    webhooks = [hook | common for name in policy.kinds for hook in _webhooks(policy, name, minor)]
    return {
        "apiVersion": API_VERSION,
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": settings.cluster_wide_name, "labels": settings.labels},
        "webhooks": webhooks,
    }


def _address(settings: WebhookSettings) -> Object:
    if settings.url:
        return {"url": settings.url.rstrip("/").removesuffix(REVIEW_PATH) + REVIEW_PATH}
    service = {"namespace": settings.namespace, "name": settings.name}
    return {"service": service | {"port": settings.address()[1], "path": REVIEW_PATH}}


def _webhooks(policy: PolicyRules, name: KindName, minor: int) -> Iterator[Object]:
    for number, (versions, rules) in enumerate(_by_versions(policy, name).items(), 1):
        kinds = [policy.served[name][version] for version in versions]
        plural = kinds[0].plural
        # A webhook's name must be unique and have at least three segments.
        title = f"{plural}.{name.group or 'core'}.setonce" + (f"-{number}" if number > 1 else "")
        target = {
            "apiGroups": [name.group],
            "apiVersions": [version.rpartition("/")[2] for version in versions],
            "operations": ["UPDATE"],
        }
        paths = [path for rule in rules for path in scope.inputs_of(rule)]
        below = {each for kind in kinds for each in subresources_writing(paths, name, kind)}
        match = target | {"resources": [plural, *(f"{plural}/{each}" for each in sorted(below))]}
        if any(rule.unsupported for rule in rules):
            match["operations"] = ["CREATE", "UPDATE"]
        webhook: Object = {"name": title, "rules": [match]}
        touch = _touch(rules)
        if minor >= _FIRST_MINOR_WITH_CONDITIONS and len(touch) <= _LONGEST_EXPRESSION:
            webhook["matchConditions"] = [{"name": "touches-a-field", "expression": touch}]
        yield webhook
        if any(scope.is_reached_by_scale(rule, kind) for rule in rules for kind in kinds):
            yield {"name": f"scale.{title}", "rules": [target | {"resources": [f"{plural}/scale"]}]}


def _by_versions(policy: PolicyRules, name: KindName) -> dict[tuple[str, ...], list[FieldRule]]:
    """Group rules by the versions that have their field. The API server converts other versions."""
    groups = defaultdict(list)
    for rule in policy.kinds[name]:
        served = policy.served[name].items()
        groups[tuple(v for v, kind in served if schema_at(kind.schema, rule.path))].append(rule)
    return groups


def _touch(rules: Sequence[FieldRule]) -> str:
    """Return a CEL condition that matches only the requests that could violate these rules.

    Other requests, such as the removal of a finalizer, then succeed even while the webhook is down.
    """
    paths = dict.fromkeys(path for rule in rules for path in scope.inputs_of(rule))
    changes = [f"{_read('object', path)} != {_read('oldObject', path)}" for path in paths]
    fields = [scope.inputs_of(rule)[0] for rule in rules if rule.unsupported]
    if not fields:
        return " || ".join(changes)
    sets = [f"size({_read('object', path)}) > 0" for path in fields]
    return f"oldObject == null ? {' || '.join(sets)} : {' || '.join(changes)}"


def _read(variable: str, path: FieldPath) -> str:
    """Return CEL for a list that holds the value, or is empty if the field is not set.

    The expression cannot fail. It uses no optional values, because Kubernetes 1.28 has none.
    """
    value, guards = variable, ["true"] if not path else []
    for step in path:
        key = string_literal(str(step))
        guards += [f"type({value}) == map"] if value != variable else []
        guards.append(f"{key} in {value}")
        value += f"[{key}]"
    return f"({' && '.join(guards)} ? [{value}] : [])"
