"""Stop a command that works on CRDs if the API server would reject one of them."""

from collections.abc import Iterator

from setonce._apiserver import metadata
from setonce._apiserver.builtin.kind import BuiltInKind
from setonce._apiserver.custom.crd_validation import rejected_rules, require_sound_schemas
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd
from setonce._fields.paths import format_path
from setonce._findings import Finding, Violation
from setonce._kube.versions import DEFAULT_MINOR


def require_valid(definition: Definition) -> Definition:
    """Raise InputError, naming the line, for what `check` would reject in a new CRD.

    Unknown fields pass, since not every deployer is strict about them. The caller asks
    `rejected_rules` about the rules, for the release that it works with.
    """
    crd = require_sound_schemas(definition).manifest
    kind = BuiltInKind(crd.api_version, crd.kind, DEFAULT_MINOR, lambda group, name: {})
    decoded, refused = kind.decode(crd.content)
    found = [
        *refused,
        *metadata.validate(decoded["metadata"], None),
        *kind.invalid_values(decoded, None),
    ]
    for each in found:
        if isinstance(each, Violation) and each.code != "unknown-field":
            what = "its name" if each.path == ("metadata", "name") else each.field
            raise crd.error(f"CRD {definition.name} is not valid: {what} {each.message}", each.path)
    return definition


def rule_warnings(definition: Definition, minor: int) -> Iterator[Finding]:
    """Name the rules for which that release would reject the CRD."""
    for version in definition.versions.values():
        for rule in rejected_rules(version.schema, minor):
            place = f"{format_path(rule.place) or 'the root'} of {definition.name} {version.name}"
            message = f"Kubernetes 1.{minor} rejects the rule on {place}: {rule.reason}"
            found = Finding(code="invalid", severity="warning", message=message)
            path = (*place_in_crd(version, rule.place), RULES_KEY, rule.index)
            yield definition.manifest.locate(found, path)
