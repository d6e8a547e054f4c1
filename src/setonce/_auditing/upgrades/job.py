"""Run a whole audit of new CRDs against the old ones."""

import contextlib
from collections.abc import Collection

import msgspec

from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.installable import require_valid
from setonce._auditing.inputs import AuditInputs
from setonce._auditing.results import SEVERITIES, AuditReport, Track
from setonce._auditing.run import CHECKS, merged_by_field, run_audit
from setonce._auditing.subjects import shareable_samples
from setonce._auditing.upgrades.baseline import Baseline
from setonce._auditing.upgrades.refusals import is_in_schema, refusal_faults, refusals
from setonce._auditing.upgrades.run import audit_upgrade, not_checked
from setonce._errors import InputError
from setonce._fields.values import identical
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest

_NAMES_SHOWN = 3


def audit_against(
    inputs: AuditInputs, baseline: Baseline, minor: int, checks: Collection[str], track: Track
) -> AuditReport:
    olds, upgrades = baseline.crds, AuditReport()
    valid = {id(definition.manifest): definition for definition in inputs.definitions}
    crds = [
        *(definition.manifest for definition in inputs.definitions),
        *(m for m, _ in inputs.invalid),
    ]
    broken: list[Manifest] = []
    for crd in track(crds, "Comparing"):
        new = valid.get(id(crd))
        old = _old_definition(olds.get(crd.name), new, baseline, upgrades)
        if old is None or identical(old.manifest.content["spec"], crd.content.get("spec")):
            continue
        if refused := refusals(old, crd, minor):
            faults = merged_by_field(list(refusal_faults(old, crd, refused)))
            if "upgrade-refused" in checks:
                upgrades.faults += faults
                if new is None or any(map(is_in_schema, refused)):
                    broken.append(crd)
                    upgrades.audited.append(old)
            elif new:
                upgrades.unchecked.append(not_checked(new, faults[0].finding.message))
        elif new and any(check not in (*CHECKS, "upgrade-refused") for check in checks):
            samples = shareable_samples([*baseline.manifests, *inputs.others], old)
            upgrades.extend(audit_upgrade(old, new, baseline, minor, checks, samples))
    # A rejected CRD already has a finding, so do not also report it as bad input.
    rest = inputs.without(broken)
    report = run_audit(rest, minor, checks, track)
    _mark_known(report, baseline, minor, inputs)
    report.notes += _unpaired(olds.keys() - {crd.name for crd in crds}, crds, baseline)
    upgrades.extend(report)
    return upgrades


def _old_definition(
    crd: Manifest | None, new: Definition | None, baseline: Baseline, report: AuditReport
) -> Definition | None:
    reason = baseline.gap if crd is None else ""
    if crd is not None:
        try:
            return Definition(crd).read_in_full()
        except InputError as error:
            reason = error.message
    if reason and new:
        message = f"the old CRD in {baseline.label} cannot be read: {reason}"
        report.unchecked.append(not_checked(new, message))
    return None


def _mark_known(report: AuditReport, baseline: Baseline, minor: int, inputs: AuditInputs) -> None:
    """Mark the findings that the old CRDs had too, by running the same checks on them."""
    results = report.results
    documents = {result.definition.name: result.definition.manifest.document for result in results}
    olds, others = [], [m for m in baseline.manifests if not is_crd(m)]
    for crd in (crd for name, crd in baseline.crds.items() if name in documents):
        with contextlib.suppress(InputError):
            # Give it the new CRD's file, so that it is checked against the same Go types.
            placed = msgspec.structs.replace(crd, document=documents[crd.name])
            olds.append(require_valid(Definition(placed)))
    checks = {result.finding.code for result in results}
    # If the old revision has no admission policies or samples, use those of the new one.
    before = run_audit(
        AuditInputs(olds, others or inputs.others, sources=inputs.sources),
        minor,
        CHECKS if "all" in checks else checks,
        lambda work, _: work,
    )
    gravest = {
        (each.definition.name, each.finding.code, each.finding.path): each.finding.severity
        for each in before.faults
    }
    for number, fault in enumerate(report.faults):
        was = gravest.get((fault.definition.name, fault.finding.code, fault.finding.path))
        if was and SEVERITIES.index(was) <= SEVERITIES.index(fault.finding.severity):
            report.faults[number] = fault.excused(known=True)
    unjudged = {(u.definition.name, u.finding.code, u.finding.path) for u in before.unchecked}
    report.unchecked = [
        msgspec.structs.replace(
            u, excused=(u.definition.name, u.finding.code, u.finding.path) in unjudged
        )
        for u in report.unchecked
    ]


def _unpaired(gone: Collection[str], crds: list[Manifest], baseline: Baseline) -> list[str]:
    added = {crd.name for crd in crds} - baseline.crds.keys()
    notes = []
    if added and not baseline.gap:
        notes.append(
            f"these CRDs are not in {baseline.label}, so they were audited as new: {_some(added)}"
        )
    if gone:
        notes.append(
            f"these CRDs are only in {baseline.label}: {_some(gone)}; deleting a CRD also deletes "
            "its objects"
        )
    return notes


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more
