"""A whole audit, from paths to a report."""

import contextlib
from collections.abc import Collection, Sequence

import msgspec

from setonce._auditing.inputs import read_inputs
from setonce._auditing.results import AuditReport, Track
from setonce._auditing.run import CHECKS, run_audit
from setonce._errors import InputError
from setonce._findings import Severity
from setonce._kube.versions import (
    DEFAULT_VERSION,
    KubeVersion,
)
from setonce._system.text import STANDARD_INPUT


class AuditOptions(msgspec.Struct, frozen=True, kw_only=True):
    checks: Collection[str] = tuple(CHECKS)
    version: KubeVersion = DEFAULT_VERSION
    fail_on: Severity | None = "error"
    strict: bool = False
    fix: bool = False
    verify: bool = False


def audit_paths(paths: Sequence[str], options: AuditOptions, track: Track) -> AuditReport:
    """With `fix`, the findings are those that are left in the files afterwards."""
    if options.fix and STANDARD_INPUT in paths:
        raise InputError("--fix edits files, so it cannot read standard input")
    if options.verify:
        _require_server()
    minor = options.version.modelled
    report = _fix_and_audit(paths, options, minor, track) if options.fix else None
    report = report or run_audit(read_inputs(paths, track), minor, options.checks, track)
    report.fail_on, report.strict = options.fail_on, options.strict
    report.notes += options.version.notes
    if options.verify and report.faults:
        _verify(report, track)
    return report


def _fix_and_audit(
    paths: Sequence[str], options: AuditOptions, minor: int, track: Track
) -> AuditReport:
    from setonce._auditing.fixing import fix_files

    repairs = fix_files(read_inputs(paths, track, editable=True), minor, track)
    report = run_audit(read_inputs(paths, track), minor, options.checks, track)
    report.fixes = repairs.fixes
    for fault in report.faults:
        name, finding = fault.definition.name, fault.finding
        if finding.code == "bypass" and (why := repairs.left_open.get((name, finding.path))):
            report.notes.append(f"{name}: {finding.field} is not fixed: {why}")
    known = set(map(str, report.errors))
    report.errors += [error for error in repairs.errors if str(error) not in known]
    return report


def _require_server() -> None:
    """Before any work is done, or any file changed."""
    from setonce._cluster.throwaway.binaries import find_program

    for program in "etcd", "kube-apiserver":
        find_program(program)


def _verify(report: AuditReport, track: Track) -> None:
    from setonce._auditing.replay import replayed
    from setonce._cluster.throwaway.plane import control_plane

    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        report.faults = replayed(report.faults, client, track)
