"""Webhook configurations and admission policies. Nothing in them is frozen."""

from setonce._apiserver.builtin.rules import Defaults, Rules
from setonce._fields.values import Object

_MATCHING: Object = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_WEBHOOK = _MATCHING | {"failurePolicy": "Fail", "timeoutSeconds": 10}
_DEFAULTS: Defaults = {
    "MutatingWebhook": _WEBHOOK | {"reinvocationPolicy": "Never"},
    "ValidatingWebhook": _WEBHOOK,
    "ServiceReference": {"port": 443},
    "RuleWithOperations": {"scope": "*"},
    "NamedRuleWithOperations": {"scope": "*"},
    "ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "MatchResources": _MATCHING,
}

KINDS = {
    "MutatingWebhookConfiguration": Rules(defaults=_DEFAULTS),
    "ValidatingWebhookConfiguration": Rules(defaults=_DEFAULTS),
    "ValidatingAdmissionPolicy": Rules(defaults=_DEFAULTS),
    "ValidatingAdmissionPolicyBinding": Rules(defaults=_DEFAULTS),
}
