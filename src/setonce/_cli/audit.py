"""`setonce audit`."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from setonce._auditing.job import AuditOptions, audit_paths
from setonce._auditing.results import SEVERITIES, AuditReport
from setonce._auditing.run import CHECKS
from setonce._auditing.suggestions import suggested_policy
from setonce._cli.output import EXIT_BAD_INPUT, EXIT_FINDINGS, EXIT_OUR_FAULT, emit, tell
from setonce._errors import InputError
from setonce._kube.versions import (
    DEFAULT_VERSION,
    kube_version,
)
from setonce._policy.loading import DEFAULT_FILE
from setonce._reports.audit import json as audit_json
from setonce._reports.audit import text as audit_text
from setonce._reports.audit.digest import digest_of
from setonce._reports.audit.reproduction import reproductions
from setonce._reports.audit.wording import counted
from setonce._reports.formats.digest import FORMATS, render_as
from setonce._system.saving import write_all

_CHECK = click.Choice(list(CHECKS))


@click.command()
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(allow_dash=True, readable=False),
)
@click.option("--check", type=_CHECK, multiple=True, help="Run only this check. Repeatable.")
@click.option("--skip", type=_CHECK, multiple=True, help="Leave out this check. Repeatable.")
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "never"]),
    default="error",
    show_default=True,
    help="The least severity that gives status 1.",
)
@click.option("--strict", is_flag=True, help="Let a field that could not be checked fail.")
@click.option("--fix", is_flag=True, help="Add rules to the files that close the bypasses.")
@click.option("--verify", is_flag=True, help="Replay each finding on a throwaway API server.")
@click.option(
    "--reproduce",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each finding's steps there, as manifests for a bug report.",
)
@click.option("--suggest-policy", is_flag=True, help="Write a policy for the unenforced promises.")
@click.option(
    "--policy",
    metavar="FILE",
    type=click.Path(path_type=Path),
    default=DEFAULT_FILE,
    show_default=True,
    help="Where --suggest-policy writes. It must not exist yet.",
)
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    default=DEFAULT_VERSION.text,
    show_default=True,
    help="The cluster's version.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", *FORMATS]),
    default="text",
    show_default=True,
)
def audit(paths: tuple[str, ...], **flags: Any) -> int:
    """Prove where a CRD's immutability fails, and mend it.

    Each PATH is a file, a folder, or - for standard input. Admission policies, webhook
    configurations and sample objects among them are taken into account.
    """
    report = audit_paths(paths, _options(flags), _track)
    if flags["reproduce"]:
        _reproduce(report, flags["reproduce"])
    if flags["suggest_policy"]:
        _suggest(report, flags["policy"])
    emit(_render(report, flags["output"]))
    for error in report.errors:
        tell(f"setonce: {error}")
    if any(fault.replayed is False for fault in report.faults):
        tell("setonce: the real server disagrees; is --kubernetes-version the version that it has?")
        return EXIT_OUR_FAULT
    return EXIT_BAD_INPUT if report.errors else 0 if report.ok else EXIT_FINDINGS


def _options(flags: Mapping[str, Any]) -> AuditOptions:
    checks = [name for name in flags["check"] or CHECKS if name not in flags["skip"]]
    if not checks:
        raise click.UsageError("--check and --skip leave no check to run")
    for flag, check in ("fix", "bypass"), ("suggest_policy", "unenforced"):
        if flags[flag] and check not in checks:
            raise click.UsageError(f"--{flag.replace('_', '-')} needs the {check} check")
    if flags["suggest_policy"] and os.path.lexists(flags["policy"]):
        raise InputError("exists already; name another file with --policy", str(flags["policy"]))
    return AuditOptions(
        checks=checks,
        version=kube_version(flags["kubernetes_version"]),
        fail_on=None if flags["fail_on"] == "never" else flags["fail_on"],
        strict=flags["strict"],
        fix=flags["fix"],
        verify=flags["verify"],
    )


def _track(work: Sequence[Any], label: str) -> Iterator[Any]:
    hidden = len(work) < 2 or not sys.stderr.isatty()
    with click.progressbar(
        work, label=f"{label:<10}", file=sys.stderr, hidden=hidden, show_pos=True
    ) as bar:
        yield from bar


def _reproduce(report: AuditReport, folder: Path) -> None:
    files = {folder / path: text.encode() for path, text in reproductions(report.faults).items()}
    try:
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write there: {error.strerror}", str(folder)) from None
    write_all(files)
    report.notes.append(f"wrote {counted(len(report.faults), 'reproduction')} to {folder}")


def _suggest(report: AuditReport, file: Path) -> None:
    text = suggested_policy(report.faults)
    if text:
        write_all({file: text.encode()})
    report.notes.append(f"wrote {file}" if text else f"no promise is unenforced, so no {file}")


def _render(report: AuditReport, output: str) -> str:
    if output in FORMATS:
        return render_as(output, digest_of(report))
    return audit_json.render(report) if output == "json" else audit_text.render(report)
