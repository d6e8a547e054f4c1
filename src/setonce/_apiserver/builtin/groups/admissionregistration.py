"""Webhook configurations and admission policies. They have no immutable fields."""

from collections.abc import Iterator

from setonce._apiserver.builtin.rules import Defaults, Rules, Update
from setonce._fields.values import Object
from setonce._findings import Finding

_MATCHING: Object = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_WEBHOOK = _MATCHING | {"failurePolicy": "Fail", "timeoutSeconds": 10}
_DEFAULTS: Defaults = {
    "MutatingWebhook": _WEBHOOK | {"reinvocationPolicy": "Never"},
    "ValidatingWebhook": _WEBHOOK,
    "ServiceReference": {"port": 443},
    "RuleWithOperations": {"scope": "*"},
    "NamedRuleWithOperations": {"scope": "*"},
    "ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "MutatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "MatchResources": _MATCHING,
}


def _expressions_compile(update: Update) -> Iterator[Finding]:
    has_conditions = any("matchConditions" in hook for hook in update.new.get("webhooks", ()))
    if has_conditions or update.new["kind"].endswith("Policy"):
        # Imported here, since it loads CEL, which most webhooks do not need.
        from setonce._apiserver.builtin.validation.kinds.expressions import expression_violations

        yield from expression_violations(update.new, update.old, update.minor)


_RULES = Rules(defaults=_DEFAULTS, checks=[_expressions_compile])

KINDS = {
    "MutatingWebhookConfiguration": _RULES,
    "ValidatingWebhookConfiguration": _RULES,
    "MutatingAdmissionPolicy": _RULES,
    "MutatingAdmissionPolicyBinding": _RULES,
    "ValidatingAdmissionPolicy": _RULES,
    "ValidatingAdmissionPolicyBinding": _RULES,
}
