"""Find the admission webhook that sees the updates of a custom kind."""

from collections.abc import Iterable

from setonce._apiserver.custom.definitions import Definition
from setonce._fields.paths import EACH, value_at, values_at
from setonce._fields.values import Json
from setonce._kube.kinds import ADMISSION_GROUP
from setonce._kube.objects import Manifest

_WEBHOOK_KINDS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")


def webhook_for(definition: Definition, version: str, manifests: Iterable[Manifest]) -> str | None:
    """Return the name of the first such webhook among the manifests."""
    for manifest in manifests:
        if manifest.kind in _WEBHOOK_KINDS and manifest.group == ADMISSION_GROUP:
            for _, webhook in values_at(manifest.content, ("webhooks", EACH)):
                rules = values_at(webhook, ("rules", EACH))
                if any(_covers(definition, version, webhook, rule) for _, rule in rules):
                    return str(value_at(webhook, ("name",), manifest.name))
    return None


def _covers(definition: Definition, version: str, webhook: Json, rule: Json) -> bool:
    exact = value_at(webhook, ("matchPolicy",)) == "Exact"
    wanted = {
        "operations": ["UPDATE"],
        "apiGroups": [definition.group],
        "apiVersions": [version] if exact else list(definition.versions),
        "resources": [definition.plural, f"{definition.plural}/*", "*/*"],
    }
    return all(
        any(entry == "*" or entry in names for _, entry in values_at(rule, (key, EACH)))
        for key, names in wanted.items()
    )
