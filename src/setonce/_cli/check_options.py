"""The flags and the report output that `check` and `helm` have in common."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from setonce._cli.output import EXIT_FINDINGS, emit, tell
from setonce._config.config import Config
from setonce._config.configure import configure
from setonce._config.lookup import find_config_file
from setonce._errors import InputError
from setonce._policy.file_name import CONFIG_FILE
from setonce._reports.formats import FORMATS
from setonce._sources.units import Revisions
from setonce._system.log import log, log_to

if TYPE_CHECKING:
    from setonce._checking.results import Report

_Function = TypeVar("_Function", bound=Callable[..., Any])

PATH = click.Path(allow_dash=True, readable=False)
_FORMAT = click.Choice(["text", "json", *FORMATS])
_LONGEST_TIMEOUT = 86_400


def stacked(*options: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """Combine several options into one decorator. The help lists them in this order."""

    def decorate(function: _Function) -> _Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _claim_files(
    context: click.Context, _: click.Parameter, reports: tuple[tuple[str, str], ...]
) -> tuple[tuple[str, str], ...]:
    if reports and not context.resilient_parsing:
        from setonce._cli.report_files import claimed

        context.with_resource(claimed(file for _, file in reports))
    return reports


source_options = stacked(
    click.option(
        "--exclude",
        metavar="GLOB",
        multiple=True,
        help="Skip the paths that match this .gitignore pattern. Repeatable.",
    ),
    click.option(
        "--offline",
        is_flag=True,
        help="Do not use the network. Anything that needs it is reported as unknown.",
    ),
    click.option(
        "--allow-host",
        "allow_hosts",
        metavar="HOST",
        multiple=True,
        help="Download only from these hosts, such as ghcr.io or '*.example.com'. Repeatable.",
    ),
    click.option("--no-cache", is_flag=True, help="Do not read or write the cache."),
)
rule_options = stacked(
    click.option(
        "--crds",
        type=PATH,
        multiple=True,
        help="CRDs to use in addition to those in the manifests. Repeatable.",
    ),
    click.option(
        "--catalog",
        "catalogs",
        metavar="LOCATION",
        multiple=True,
        help="A folder or URL of JSON schemas, for kinds with no CRD. Repeatable.",
    ),
    click.option(
        "--policy",
        type=PATH,
        metavar="FILE",
        help="The file with the policy, waivers and settings.  [default: the nearest "
        f"{CONFIG_FILE}]",
    ),
    click.option(
        "--kubernetes-version",
        metavar="VERSION",
        help=f"The cluster's version.  [default: {Config().version.text}, or the live one]",
    ),
)
report_options = stacked(
    click.option(
        "-o",
        "--output",
        type=_FORMAT,
        default="text",
        show_default=True,
        help="The report's format.",
    ),
    click.option(
        "--report",
        "reports",
        type=(_FORMAT, click.Path(dir_okay=False, readable=False)),
        metavar="FORMAT FILE",
        multiple=True,
        callback=_claim_files,
        help="Also write the report to a file. Repeatable.",
    ),
    click.option("--diff", is_flag=True, help="Also show what changes in each rendered object."),
    click.option("--strict", is_flag=True, help="Also fail if a verdict is unknown."),
    click.option("--warn-only", is_flag=True, help="Report findings, but do not fail on them."),
    click.option(
        "--verbose", is_flag=True, help="Log each stage, each unit and each program that is run."
    ),
)


def timeout_option(flag: str) -> Callable[[_Function], _Function]:
    return click.option(
        flag,
        "timeout",
        type=click.IntRange(1, _LONGEST_TIMEOUT),
        metavar="SECONDS",
        default=Config().timeout,
        show_default=True,
        help="The time limit for each run of another program, such as helm.",
    )


def config_from(flags: Mapping[str, Any]) -> Config:
    log_to(tell if flags["verbose"] else None)
    file = find_config_file() if flags["policy"] is None else flags["policy"]
    log(f"configure: {file or f'no {CONFIG_FILE}'}")
    return configure(flags, file)


def finish(revisions: Revisions, config: Config, flags: Mapping[str, Any]) -> int:
    """Check the revisions and print the report. Any bad input is raised after the report."""
    from setonce._checking.pipeline import bad_input, run_check

    errors = bad_input(revisions)
    report = run_check(revisions, config)
    if report.objects or not errors:
        _print(report, flags)
    if errors:
        raise errors[0] if len(errors) == 1 else InputError("\n".join(map(str, errors)))
    return 0 if report.ok else EXIT_FINDINGS


def _print(report: Report, flags: Mapping[str, Any]) -> None:
    if reports := flags["reports"]:
        from setonce._cli.report_files import write_reports

        strict = flags["strict"]
        write_reports({file: click.unstyle(_render(report, o, strict)) for o, file in reports})
    emit(_render(report, flags["output"], flags["strict"]))


def _render(report: Report, output: str, strict: bool) -> str:
    if output in FORMATS:
        from setonce._reports.check.digest import digest_of
        from setonce._reports.formats.digest import render_as

        return render_as(output, digest_of(report, strict))
    text: str = importlib.import_module(f"setonce._reports.check.{output}").render(report)
    return text
