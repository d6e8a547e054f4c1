"""Run a whole audit, from the input paths to the report."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._auditing.go_places import add_go_places
from setonce._auditing.inputs import AuditInputs, read_inputs
from setonce._auditing.results import SEVERITIES, AuditReport, Fault, Track
from setonce._auditing.run import CHECKS, run_audit
from setonce._auditing.waiving import waive
from setonce._errors import InputError
from setonce._fields.paths import FieldPath, format_path, starts_with
from setonce._findings import Severity
from setonce._kube.versions import (
    DEFAULT_VERSION,
    KubeVersion,
)
from setonce._system.text import STANDARD_INPUT

if TYPE_CHECKING:
    from setonce._auditing.upgrades.baseline import Baseline
    from setonce._cluster.throwaway.client import Client
    from setonce._policy.rules import AuditWaiver


class AuditOptions(msgspec.Struct, frozen=True, kw_only=True):
    checks: Collection[str] = tuple(CHECKS)
    version: KubeVersion = DEFAULT_VERSION
    fail_on: Severity | None = "error"
    strict: bool = False
    fix: bool = False
    fix_fields: Sequence[FieldPath] = ()
    """If this is not empty, `fix` changes only these fields and the fields below them."""
    fix_severity: Severity = "note"
    verify: bool = False
    waivers: Sequence[AuditWaiver] = ()
    baseline: Callable[[AuditInputs], Baseline] | None = None
    """Reads the CRDs that the inputs are to replace."""


def audit_paths(paths: Sequence[str], options: AuditOptions, track: Track) -> AuditReport:
    """Audit the paths. With `fix`, report the findings that remain after the files are edited."""
    if options.fix and STANDARD_INPUT in paths:
        raise InputError("--fix edits files, so it cannot read standard input")
    if options.verify:
        _require_server()
    report = (_fix_and_audit if options.fix else _audit)(paths, options, track)
    waive(report, options.waivers, options.checks)
    report.fail_on, report.strict = options.fail_on, options.strict
    report.notes += options.version.notes
    if options.verify and report.faults:
        _verify(report, track)
    return report


def _audit(paths: Sequence[str], options: AuditOptions, track: Track) -> AuditReport:
    inputs, minor = read_inputs(paths, track), options.version.modelled
    if options.baseline is None:
        report = run_audit(inputs, minor, options.checks, track)
    else:
        from setonce._auditing.upgrades.job import audit_against

        report = audit_against(inputs, options.baseline(inputs), minor, options.checks, track)
    add_go_places(report, inputs.sources)
    return report


def _fix_and_audit(paths: Sequence[str], options: AuditOptions, track: Track) -> AuditReport:
    from setonce._auditing.fixing import fix_files

    def is_wanted(path: FieldPath, severity: Severity) -> bool:
        is_named = any(starts_with(path, field) for field in options.fix_fields or [()])
        return is_named and SEVERITIES.index(severity) <= SEVERITIES.index(options.fix_severity)

    as_built, as_written = (read_inputs(paths, track, editable) for editable in (False, True))
    repairs = fix_files(as_built, as_written, options.version.modelled, is_wanted, track)
    report = _audit(paths, options, track)
    report.fixes = repairs.fixes
    for fault in report.faults:
        name, finding = fault.definition.name, fault.finding
        if finding.code == "bypass" and (why := repairs.left_open.get((name, finding.path))):
            report.notes.append(f"{name}: {finding.field} is not fixed: {why}")
    for field in options.fix_fields:
        paths_seen = [*(fix.path for fix in report.fixes), *(f.finding.path for f in report.faults)]
        if not any(starts_with(path, field) for path in paths_seen):
            report.notes.append(f"no bypass was found at --fix-field {format_path(field)}")
    known = set(map(str, report.errors))
    report.errors += [error for error in repairs.errors if str(error) not in known]
    return report


def _require_server() -> None:
    """Fail if the server's programs are missing, before any work is done or any file changes."""
    from setonce._cluster.throwaway.binaries import find_program

    for program in "etcd", "kube-apiserver":
        find_program(program)


def _verify(report: AuditReport, track: Track) -> None:
    from setonce._cluster.throwaway.plane import control_plane

    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        report.faults = replayed(report.faults, client, track)


def replayed(faults: Sequence[Fault], client: Client, track: Track) -> list[Fault]:
    """Replay the faults on a throwaway API server, and record whether it confirms each one."""
    from setonce._auditing.replay import disagreements
    from setonce._auditing.upgrades.replay import upgrade_disagreements

    said = disagreements(faults, client, track) | upgrade_disagreements(faults, client, track)
    return [
        msgspec.structs.replace(fault, replayed=not said[n], disagreement=said[n])
        if n in said
        else fault
        for n, fault in enumerate(faults)
    ]
