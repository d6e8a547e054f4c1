"""CustomResourceDefinition."""

from collections.abc import Iterator

from setonce._apiserver.answers import violation
from setonce._apiserver.builtin.ca_bundles import keeps_a_valid_bundle, placeholder_bundle
from setonce._apiserver.builtin.groups.schema_keywords import unknown_keywords
from setonce._apiserver.builtin.rules import Applied, Frozen, Gate, Rules, Update, trap
from setonce._fields.paths import value_at, with_value
from setonce._fields.values import Object, identical
from setonce._findings import Finding

_STORED = ("status", "storedVersions")
_VERSIONS = ("spec", "versions")


def _names(names: Object) -> Object:
    kind = names.get("kind")
    return {"singular": kind.lower(), "listKind": f"{kind}List"} | names if kind else names


def _version_names(spec: Object) -> list[str]:
    return [version.get("name") for version in spec.get("versions", ())]


def _with_stored_version(update: Update) -> Object:
    storing = [v.get("name") for v in update.spec.get("versions", ()) if v.get("storage")]
    stored = dict.fromkeys([*value_at(update.new, _STORED, []), *storing[:1]])
    crd: Object = with_value(update.new, _STORED, list(stored))
    return crd


def _is_not_established(update: Update) -> bool:
    conditions = value_at(update.old, ("status", "conditions"), [])
    states = {condition.get("type"): condition.get("status") for condition in conditions}
    return states.get("Established") == "False"


def _keeps_stored_versions(update: Update) -> Iterator[Finding]:
    for name in value_at(update.old, _STORED, []):
        if name not in _version_names(update.spec):
            message = (
                f"must keep {name}, in which objects have been stored, until they are migrated "
                "and it is taken out of status.storedVersions"
            )
            yield violation("immutable", _VERSIONS, message)


def _valid_definition(update: Update) -> Iterator[Finding]:
    if not identical(update.spec, update.old_spec):
        # Imported here, since it loads CEL, which a CRD that did not change does not need.
        from setonce._apiserver.custom.crd_validation import crd_violations

        yield from crd_violations(update.new, update.old or None, update.minor)


def _drops_an_older_version(applied: Applied) -> Iterator[Finding]:
    update = applied.update
    for name in () if update.knows_live_state else _version_names(update.old_spec):
        if name not in _version_names(update.spec):
            message = f"drops {name}, which a cluster rejects if status.storedVersions still has it"
            yield trap(_VERSIONS, message)


KINDS = {
    "CustomResourceDefinition": Rules(
        frozen=[
            Frozen("spec.group"),
            Frozen("spec.names.plural"),
            Frozen("spec.scope", "once the CRD is established", unless=_is_not_established),
            Frozen("spec.names.kind", "once the CRD is established", unless=_is_not_established),
            Frozen(
                "spec.versions",
                "to drop a version that is in status.storedVersions",
                by=_keeps_stored_versions,
            ),
        ],
        defaults={
            "CustomResourceDefinitionSpec": {"conversion": {"strategy": "None"}},
            "CustomResourceDefinitionNames": _names,
            "ServiceReference": {"port": 443},
        },
        gates={
            "CustomResourceDefinitionVersion": {
                "selectableFields": Gate("CustomResourceFieldSelectors", on_since=31)
            }
        },
        prepare=_with_stored_version,
        checks=[keeps_a_valid_bundle, _valid_definition],
        unknown_fields=unknown_keywords,
        warnings=[_drops_an_older_version, placeholder_bundle],
    ),
}
