"""Namespace, ResourceQuota and LimitRange."""

from collections.abc import Iterator

from setonce._apiserver.builtin.rules import Applied, Frozen, Rules, Update, ignored
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Object
from setonce._findings import Finding

_FINALIZERS = ("spec", "finalizers")


def _prepare_namespace(update: Update) -> Object:
    created = list(dict.fromkeys([*update.spec.get("finalizers", ()), "kubernetes"]))
    finalizers = value_at(update.old, _FINALIZERS) if update.old else created
    name_label = ("metadata", "labels", "kubernetes.io/metadata.name")
    labelled = with_value(update.new, name_label, update.new["metadata"].get("name", ""))
    namespace: Object = with_value(labelled, _FINALIZERS, finalizers)
    return namespace


def _finalizers_stay(applied: Applied) -> Iterator[Finding]:
    wanted = value_at(applied.manifest, _FINALIZERS) or []
    if not set(wanted) <= set(applied.update.spec.get("finalizers", ())):
        yield ignored(_FINALIZERS, "changes only through the finalize subresource")


def _scopes_are_reordered(update: Update) -> bool:
    return set(update.spec.get("scopes", ())) == set(update.old_spec.get("scopes", ()))


def _limit(item: Object) -> Object:
    if item.get("type") != "Container":
        return item
    limits = item.get("max", {}) | item.get("default", {})
    requests = item.get("min", {}) | limits | item.get("defaultRequest", {})
    return item | {k: v for k, v in {"default": limits, "defaultRequest": requests}.items() if v}


KINDS = {
    "Namespace": Rules(prepare=_prepare_namespace, warnings=[_finalizers_stay]),
    "ResourceQuota": Rules(
        frozen=[Frozen("spec.scopes", "except in order", unless=_scopes_are_reordered)]
    ),
    "LimitRange": Rules(defaults={"LimitRangeItem": _limit}),
}
