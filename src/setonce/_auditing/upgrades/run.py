"""Audit the upgrade of one CRD from its old release."""

import bisect
from collections.abc import Collection, Iterator, Sequence

import msgspec

from setonce._analysis.crd_changes import CrdChange
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd
from setonce._auditing.results import AuditReport, Fault, OtherChange, Unchecked, UpgradeProof
from setonce._auditing.upgrades import telling
from setonce._auditing.upgrades.baseline import Baseline
from setonce._deployers.remedy import Step
from setonce._fields.paths import FieldPath
from setonce._fields.values import Object
from setonce._findings import Finding
from setonce._kube.versions import NEWEST_MINOR, OLDEST_MINOR
from setonce._search.upgrades.effects import upgrade_effects
from setonce._search.upgrades.freeing import freeing_patch
from setonce._search.upgrades.harms import Harm, UpgradeEffects

UNSETTLED = "upgrade"
"""The `check` that is reported for a change that could not be checked."""


def audit_upgrade(
    old: Definition,
    new: Definition,
    baseline: Baseline,
    minor: int,
    checks: Collection[str],
    samples: Sequence[Object],
) -> AuditReport:
    """Report what the upgrade does to objects, assuming that the server accepts the new CRD."""
    stored_only = "upgrade-tightens" not in checks
    effects = upgrade_effects(old, new, minor, samples, stored_only)
    report = AuditReport(changes=list(_other_changes(new, effects)))
    versions: dict[tuple[str, str], list[str]] = {}
    for each in effects.unsettled:
        versions.setdefault((each.change.text, each.reason), []).append(each.version)
    for each in effects.unsettled:
        if names := versions.pop((each.change.text, each.reason), None):
            message, path = f"{each.change.text}; {each.reason}", each.change.field
            finding = Finding(code=UNSETTLED, severity="note", message=message, path=path)
            located = _located(finding, new, each.version, each.change)
            report.unchecked.append(
                Unchecked(finding=located, definition=new, versions=tuple(names))
            )
    report.faults = [_fault(harm) for harm in effects.harms]
    if baseline.cluster and (effects.harms or effects.unsettled or report.changes):
        _add_stored_objects(report, old, new, baseline, minor, effects.harms)
    report.faults = [fault for fault in report.faults if fault.finding.code in checks]
    return report


def not_checked(definition: Definition, reason: str) -> Unchecked:
    finding = Finding(code=UNSETTLED, severity="note", message=reason)
    return Unchecked(
        finding=definition.manifest.locate(finding, ("metadata", "name")),
        definition=definition,
        versions=(definition.storage_version.name,),
    )


def _fault(harm: Harm, shown: bool = True) -> Fault:
    upgrade = harm.upgrade
    finding = Finding(
        code=f"upgrade-{harm.effect}",
        severity="warning" if harm.effect == "tightens" else "error",
        message=telling.message(harm),
        path=harm.path,
    )
    proof = UpgradeProof(old=upgrade.old, new=upgrade.new.manifest)
    if shown:
        minors = _wedged_on(harm)
        patch = freeing_patch(harm) if harm.effect == "wedge" else None
        needs_update = harm.fate.on_status or not upgrade.takes_empty_status_update(harm.witness)
        proof = msgspec.structs.replace(
            proof,
            harm=harm,
            status_update=harm.fate.status_update if needs_update else {},
            wedged_on=minors,
            patch=patch,
            story=telling.story(harm),
            advice=list(telling.advice(harm, minors, patch)),
        )
    return Fault(
        finding=_located(finding, upgrade.new, upgrade.after.version.name, harm.change),
        definition=upgrade.new,
        versions=harm.versions,
        upgrade=proof,
    )


def _wedged_on(harm: Harm) -> list[int]:
    """List the Kubernetes minor versions on which the witness is wedged.

    Ratcheting of a schema keyword outside the status is the same on every version.
    """
    if harm.error is None or (harm.effect == "tightens" and not harm.error.origin):
        return []
    stored = harm.upgrade.stored(harm.witness)
    assert stored is not None

    def is_spared(minor: int) -> bool:
        fate = harm.fate if minor == harm.upgrade.minor else harm.upgrade.at(minor).fate(stored)
        return not (fate and fate.stuck)

    # A later release never ratchets less, so a binary search works.
    minors = list(range(OLDEST_MINOR, NEWEST_MINOR + 1))
    if not is_spared(NEWEST_MINOR):
        return minors
    return minors[: bisect.bisect_left(minors, True, key=is_spared)]


def _add_stored_objects(
    report: AuditReport,
    old: Definition,
    new: Definition,
    baseline: Baseline,
    minor: int,
    harms: list[Harm],
) -> None:
    """Name the cluster's objects that each finding affects. With none, it is only a warning."""
    from setonce._auditing.upgrades.stored import take_census
    from setonce._cluster.connection import ClusterError

    assert baseline.cluster
    try:
        census = take_census(baseline.cluster, old, new, minor, harms)
    except ClusterError as error:
        error.unless_forbidden()
        report.unchecked.append(not_checked(new, f"its objects cannot be listed: {error.reason}"))
        return
    report.faults += [_fault(h, (h.effect, h.path) not in census.unshown) for h in census.new_harms]
    for number, harm in enumerate([*harms, *census.new_harms]):
        fault = report.faults[number]
        if harm.effect != "tightens" and fault.upgrade:
            names = sorted(census.affected.get((harm.effect, harm.path), ()))
            is_spared = not names and not census.undecided
            advice = [step for step in fault.upgrade.advice if not _only_finds(step)]
            report.faults[number] = msgspec.structs.replace(
                fault,
                finding=msgspec.structs.replace(
                    fault.finding, severity="warning" if is_spared else "error"
                ),
                upgrade=msgspec.structs.replace(fault.upgrade, objects=names, advice=advice),
            )
    for name, reason in list(census.undecided.items())[:1]:
        others = f" and {len(census.undecided) - 1} more" * (len(census.undecided) > 1)
        report.unchecked.append(not_checked(new, f"cannot check {name}{others}: {reason}"))
    note = f"{new.name}: stored objects checked: {len(census.judged)}"
    if stuck := sorted(census.stuck_already):
        note += (
            f"; {len(stuck)} of them cannot be updated even with the old CRD, such as {stuck[0]}"
        )
    report.notes.append(note)


def _only_finds(step: Step) -> bool:
    return any(command.startswith("kubectl get ") for command in step.commands)


def _other_changes(new: Definition, effects: UpgradeEffects) -> Iterator[OtherChange]:
    merged: dict[str, tuple[CrdChange, list[str]]] = {}
    for version, change in effects.others:
        merged.setdefault(change.text, (change, []))[1].append(version)
    for change, versions in merged.values():
        yield OtherChange(definition=new, versions=tuple(dict.fromkeys(versions)), change=change)


def _located(finding: Finding, new: Definition, name: str, change: CrdChange | None) -> Finding:
    version = new.versions.get(name, new.storage_version)
    place: FieldPath
    if change is None:
        place = place_in_crd(version, finding.path)
    elif not change.in_schema:
        place = change.path
    elif change.rule:
        place = (*place_in_crd(version, change.path), RULES_KEY, change.rule.index, "rule")
    else:
        # A removed field is shown at the nearest parent that is still in the schema.
        depth = max(n for n in range(len(change.path) + 1) if version.schema.at(change.path[:n]))
        place = (*place_in_crd(version, change.path[:depth]), change.keyword)
        if change.name and change.new:
            place = (*place, change.new.required.index(change.name))
    return new.manifest.locate(finding, place)
