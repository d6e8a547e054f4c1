"""Run the checks on each CRD, and report a field once however many versions have it."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

import msgspec

from setonce._apiserver.admission.policies import admission_policies
from setonce._apiserver.custom.definitions import Definition
from setonce._auditing.checks import (
    bypass,
    number_range,
    respelling,
    unenforced,
    uninstallable,
    wedge,
)
from setonce._auditing.inputs import AuditInputs
from setonce._auditing.results import SEVERITIES, AuditReport, Fault, Track, Unchecked
from setonce._auditing.subjects import AuditedCluster
from setonce._errors import InputError

CHECKS = {
    "bypass": bypass,
    "wedge": wedge,
    "unenforced": unenforced,
    "respelling": respelling,
    "uninstallable": uninstallable,
    "number-range": number_range,
}
UPGRADE_CHECKS = {
    "upgrade-refused": "The API server rejects the update from the old CRD to the new one.",
    "upgrade-wedge": "A stored object's metadata or status can no longer be updated.",
    "upgrade-prunes": "The API server prunes (drops) a value from stored objects.",
    "upgrade-tightens": "A manifest that was valid can no longer be created.",
}
"""The checks that need the old CRDs, with their meanings."""

_Result = TypeVar("_Result", Fault, Unchecked)


def cluster_of(inputs: AuditInputs, minor: int) -> AuditedCluster:
    """Describe the cluster that the inputs imply.

    If an admission policy cannot be read, add the error to the inputs and apply no policy.
    """
    try:
        admission = admission_policies(inputs.manifests, minor, complete=True)
    except InputError as error:
        inputs.errors.append(error)
        admission = []
    return AuditedCluster(minor, inputs.others, admission, inputs.sources)


def run_audit(
    inputs: AuditInputs, minor: int, checks: Collection[str], track: Track
) -> AuditReport:
    cluster = cluster_of(inputs, minor)
    report = AuditReport(errors=list(inputs.errors))
    for definition in track(inputs.definitions, "Auditing"):
        try:
            results = list(_results(cluster, definition, checks))
        except InputError as error:
            report.errors.append(error)
            continue
        faults = merged_by_field([result for result in results if isinstance(result, Fault)])
        proven = {_identity(fault) for fault in faults}
        unchecked = merged_by_field([result for result in results if isinstance(result, Unchecked)])
        report.audited.append(definition)
        report.faults += faults
        report.unchecked += [result for result in unchecked if _identity(result) not in proven]
    return report


def refusals(cluster: AuditedCluster, definition: Definition) -> list[Fault]:
    """List the reasons why the CRD cannot be installed, including those in unserved versions."""
    subjects = cluster.subjects(definition, served_only=False)
    return [fault for subject in subjects for fault in uninstallable.run(subject)]


def _results(
    cluster: AuditedCluster, definition: Definition, checks: Collection[str]
) -> Iterator[Fault | Unchecked]:
    others = [name for name in CHECKS if name in checks and name != "uninstallable"]
    refused = refusals(cluster, definition) if CHECKS.keys() & set(checks) else []
    yield from refused if "uninstallable" in checks else ()
    if refused:
        yield from [_not_run(refused[0])] if others else []
        return
    for subject in cluster.subjects(definition):
        for name in others:
            yield from CHECKS[name].run(subject)


def _not_run(refusal: Fault) -> Unchecked:
    reason = "the other checks were skipped, because the CRD cannot be installed"
    finding = msgspec.structs.replace(
        refusal.finding, code="all", severity="note", message=reason, path=()
    )
    return Unchecked(finding=finding, definition=refusal.definition, versions=refusal.versions)


def _identity(result: Fault | Unchecked) -> tuple[str, str]:
    return result.finding.code, result.finding.field


def merged_by_field(results: Sequence[_Result]) -> list[_Result]:
    """Keep the most severe result of each check for each field, and sort by severity."""
    merged: dict[tuple[str, str], _Result] = {}
    for result in sorted(results, key=lambda result: SEVERITIES.index(result.finding.severity)):
        first = merged.setdefault(_identity(result), result)
        versions = tuple(dict.fromkeys(first.versions + result.versions))
        merged[_identity(result)] = msgspec.structs.replace(first, versions=versions)
    return list(merged.values())
