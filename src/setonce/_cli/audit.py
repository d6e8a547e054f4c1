"""The `setonce audit` command."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from setonce._auditing.job import AuditOptions, audit_paths
from setonce._auditing.results import SEVERITIES, AuditReport
from setonce._auditing.run import CHECKS, UPGRADE_CHECKS
from setonce._auditing.suggestions import suggested_policy
from setonce._cli.output import EXIT_BAD_INPUT, EXIT_FINDINGS, EXIT_OUR_FAULT, emit, tell
from setonce._config.config import Config
from setonce._config.lookup import find_config_file
from setonce._errors import InputError
from setonce._fields.paths import parse_path
from setonce._kube.versions import (
    DEFAULT_VERSION,
    kube_version,
)
from setonce._policy.file_name import CONFIG_FILE
from setonce._policy.loading import load_policy
from setonce._reports.audit import json as audit_json
from setonce._reports.audit import text as audit_text
from setonce._reports.audit.digest import digest_of
from setonce._reports.audit.reproduction import reproductions
from setonce._reports.audit.wording import counted
from setonce._reports.formats import FORMATS
from setonce._reports.formats.digest import render_as
from setonce._system.saving import write_all
from setonce._system.text import STANDARD_INPUT

_CHECK = click.Choice([*CHECKS, *UPGRADE_CHECKS])
_PATH = click.Path(allow_dash=True, readable=False)
_BASELINES = ("base", "against", "cluster")


@click.command()
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=_PATH,
)
@click.option(
    "--base",
    metavar="REF",
    help="Also audit the upgrade from the CRDs at the git merge base with REF.",
)
@click.option(
    "--against",
    metavar="OLD",
    type=_PATH,
    multiple=True,
    help="Also audit the upgrade from the CRDs in this file or folder. Repeatable.",
)
@click.option(
    "--cluster",
    is_flag=True,
    help="Also audit the upgrade from the CRDs and objects in the cluster. Read-only.",
)
@click.option(
    "--kubeconfig", type=_PATH, metavar="FILE", help="The kubeconfig file to use with --cluster."
)
@click.option("--context", metavar="NAME", help="The kubeconfig context to use with --cluster.")
@click.option("--check", type=_CHECK, multiple=True, help="Run only this check. Repeatable.")
@click.option("--skip", type=_CHECK, multiple=True, help="Skip this check. Repeatable.")
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "never"]),
    default="error",
    show_default=True,
    help="Exit with status 1 for findings of this severity or higher.",
)
@click.option(
    "--strict", is_flag=True, help="Also exit with status 1 if something could not be checked."
)
@click.option("--fix", is_flag=True, help="Edit the files to add rules that prevent the bypasses.")
@click.option(
    "--fix-field",
    metavar="PATH",
    multiple=True,
    help="Fix only this field and the fields below it. Repeatable.",
)
@click.option(
    "--fix-severity",
    type=click.Choice(SEVERITIES),
    help="Fix only bypasses of this severity or higher.  [default: note]",
)
@click.option(
    "--verify", is_flag=True, help="Confirm each finding on a temporary local API server."
)
@click.option(
    "--reproduce",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write manifests and a script that reproduce each finding to DIR.",
)
@click.option(
    "--suggest-policy",
    is_flag=True,
    help="Write a policy file for fields that are documented as immutable but not enforced.",
)
@click.option(
    "--policy",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="The policy file to read audit.waivers from, or the file that --suggest-policy writes.  "
    f"[default: {CONFIG_FILE}]",
)
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    help="The Kubernetes version to check against.  [default: the cluster's with --cluster, "
    f"otherwise {DEFAULT_VERSION.text}]",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", *FORMATS]),
    default="text",
    show_default=True,
    help="The format of the report.",
)
def audit(paths: tuple[str, ...], **flags: Any) -> int:
    """Find and fix the gaps in a CRD's immutability rules.

    Each PATH is a file, a folder, or - for standard input. Besides CRDs, the files may contain
    admission policies, webhook configurations and sample objects, which the audit also uses.

    With --base, --against or --cluster, also show what upgrading the CRDs does to stored objects.
    """
    report = audit_paths(paths, _options(paths, flags), _track)
    if flags["reproduce"]:
        _reproduce(report, flags["reproduce"])
    if flags["suggest_policy"]:
        _suggest(report, flags["policy"] or Path(CONFIG_FILE))
    emit(_render(report, flags["output"]))
    for error in report.errors:
        tell(f"setonce: {error}")
    if any(fault.replayed is False for fault in report.faults):
        tell(
            "setonce: the real API server did not confirm a finding; check that "
            "--kubernetes-version matches the version of kube-apiserver"
        )
        return EXIT_OUR_FAULT
    return EXIT_BAD_INPUT if report.errors else 0 if report.ok else EXIT_FINDINGS


def _options(paths: Sequence[str], flags: Mapping[str, Any]) -> AuditOptions:
    baselines = [name for name in _BASELINES if flags[name] not in (None, (), False)]
    if len(baselines) > 1:
        raise click.UsageError(f"--{baselines[0]} and --{baselines[1]} cannot be combined")
    if not flags["cluster"] and (flags["kubeconfig"] or flags["context"]):
        raise click.UsageError("--kubeconfig and --context need --cluster")
    if STANDARD_INPUT in paths and STANDARD_INPUT in flags["against"]:
        raise click.UsageError(
            "standard input (-) can supply the old CRDs or the new ones, but not both"
        )
    possible = [*CHECKS, *(UPGRADE_CHECKS if baselines else ())]
    for name in (name for name in flags["check"] if name not in possible):
        raise click.UsageError(f"--check {name} needs --base, --against or --cluster")
    checks = [name for name in flags["check"] or possible if name not in flags["skip"]]
    if not checks:
        raise click.UsageError("--check and --skip leave no check to run")
    for flag, check in ("fix", "bypass"), ("suggest_policy", "unenforced"):
        if flags[flag] and check not in checks:
            raise click.UsageError(f"--{flag.replace('_', '-')} needs the {check} check")
    if (flags["fix_field"] or flags["fix_severity"]) and not flags["fix"]:
        raise click.UsageError("--fix-field and --fix-severity need --fix")
    policy_file = flags["policy"] or find_config_file()
    if flags["suggest_policy"]:
        if os.path.lexists(written := flags["policy"] or CONFIG_FILE):
            raise InputError("already exists; name another file with --policy", str(written))
        policy_file = find_config_file()
    options = AuditOptions(
        checks=checks,
        version=kube_version(flags["kubernetes_version"] or DEFAULT_VERSION.text),
        waivers=load_policy(policy_file).audit_waivers if policy_file else (),
        fail_on=None if flags["fail_on"] == "never" else flags["fail_on"],
        strict=flags["strict"],
        fix=flags["fix"],
        fix_fields=[parse_path(text) for text in flags["fix_field"]],
        fix_severity=flags["fix_severity"] or "note",
        verify=flags["verify"],
    )
    return _with_baseline(options, paths, flags) if baselines else options


def _with_baseline(
    options: AuditOptions, paths: Sequence[str], flags: Mapping[str, Any]
) -> AuditOptions:
    from setonce._auditing.upgrades import baseline

    if flags["cluster"]:
        from setonce._sources.live.cluster import ClusterAccess

        access = ClusterAccess(flags["kubeconfig"], flags["context"], Config().timeout)
        return msgspec.structs.replace(
            options,
            version=options.version if flags["kubernetes_version"] else access.version,
            baseline=lambda inputs: baseline.baseline_in_cluster(access.cluster, inputs.crd_names),
        )
    # Read now, so that a mistake in the flag ends the run before --fix edits a file.
    if flags["against"]:
        old = baseline.baseline_in_files(flags["against"])
    else:
        old = baseline.baseline_in_git(flags["base"], paths)
    return msgspec.structs.replace(options, baseline=lambda _: old)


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
        raise InputError(f"cannot write to this folder: {error.strerror}", str(folder)) from None
    write_all(files)
    written = sum(path.suffix == ".sh" for path in files)
    report.notes.append(f"wrote {counted(written, 'reproduction')} to {folder}")


def _suggest(report: AuditReport, file: Path) -> None:
    text = suggested_policy(report.faults)
    if text:
        write_all({file: text.encode()})
    report.notes.append(
        f"wrote {file}"
        if text
        else f"did not write {file}, because there is no unenforced field to put in it"
    )


def _render(report: AuditReport, output: str) -> str:
    if output in FORMATS:
        return render_as(output, digest_of(report))
    return audit_json.render(report) if output == "json" else audit_text.render(report)
