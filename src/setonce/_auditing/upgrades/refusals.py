"""Find out whether the API server rejects the update from the old CRD to the new one."""

from collections.abc import Iterator

from setonce._analysis.crd_changes import named
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.server import Applier, Server
from setonce._auditing.results import Fault, UpgradeProof
from setonce._deployers.remedy import Step
from setonce._fields.paths import EACH, FieldPath, format_path
from setonce._findings import Finding, Violation
from setonce._kube.objects import Manifest

_SCHEMA = ("schema", "openAPIV3Schema")
_KEEP_THE_VERSION = Step(
    "Safe alternative: keep the version with served: false. Remove it in a later release, once "
    "each object has been written again and the version is no longer in status.storedVersions."
)
_NEW_CRD = Step("Safe alternative: add a CRD under another name, and move the objects to it.")


def refusals(old: Definition, new: Manifest, minor: int) -> list[Violation]:
    server, applier = Server(minor=minor), Applier("replace")
    answer = server.apply(server.existing(old.manifest.content, applier), new.content, applier)
    # The server drops unknown keywords unless the client asks for strict validation.
    return [violation for violation in answer.violations if violation.code != "unknown-field"]


def is_in_schema(violation: Violation) -> bool:
    return violation.path[3:5] == _SCHEMA


def refusal_faults(old: Definition, new: Manifest, found: list[Violation]) -> Iterator[Fault]:
    for violation in found:
        path, version, advice = violation.path, old.storage_version.name, []
        what = format_path(path)
        if is_in_schema(violation):
            version = new.content["spec"]["versions"][path[2]]["name"]
            path = _field(path[5:])
            what = named(path)
            what = f"a rule on {what}" if violation.path[-1] == "rule" else what
        elif violation.code == "immutable":
            advice = [_KEEP_THE_VERSION if path == ("spec", "versions") else _NEW_CRD]
        message = f"the API server rejects the new CRD: {what} {violation.message}"
        finding = Finding(code="upgrade-refused", severity="error", message=message, path=path)
        yield Fault(
            finding=new.locate(finding, violation.path),
            definition=old,
            versions=(version,),
            upgrade=UpgradeProof(old=old, new=new, advice=advice),
        )


def _field(place: FieldPath) -> FieldPath:
    """Convert a path in a schema to the path of the field that it describes."""
    match place:
        case ("properties", name, *rest):
            return (name, *_field(tuple(rest)))
        case ("items" | "additionalProperties", *rest):
            return (EACH, *_field(tuple(rest)))
    return ()
