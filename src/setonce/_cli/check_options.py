"""The flags that `check` and `helm` have in common, and how a report leaves either."""

import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from setonce._checking.results import Report
from setonce._cli.output import EXIT_FINDINGS, emit
from setonce._config.config import Options
from setonce._errors import InputError
from setonce._reports.formats.digest import FORMATS, render_as
from setonce._sources.trees.disk import Rendering

_Function = TypeVar("_Function", bound=Callable[..., Any])

PATH = click.Path(allow_dash=True, readable=False)
_FORMAT = click.Choice(["text", "json", *FORMATS])
_USUAL_POLICY = "setonce.yaml"
_LONGEST_TIMEOUT = 86_400


def stacked(*options: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """Several options as one decorator, listed in this order in the help."""

    def decorate(function: _Function) -> _Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


rule_options = stacked(
    click.option(
        "--crds",
        type=PATH,
        multiple=True,
        help="CRDs, besides those among the manifests. Repeatable.",
    ),
    click.option(
        "--policy",
        type=PATH,
        metavar="FILE",
        help=f"Also judge by this policy and its waivers.  [default: {_USUAL_POLICY}, if any]",
    ),
    click.option(
        "--kubernetes-version",
        metavar="VERSION",
        help=f"The cluster's version.  [default: {Options().kubernetes_version}, or the live one]",
    ),
)
report_options = stacked(
    click.option("-o", "--output", type=_FORMAT, default="text", show_default=True),
    click.option(
        "--report",
        "reports",
        type=(_FORMAT, click.Path(dir_okay=False, readable=False)),
        metavar="FORMAT FILE",
        multiple=True,
        help="Also write the report to a file. Repeatable.",
    ),
    click.option("--strict", is_flag=True, help="Let an unknown verdict fail."),
    click.option("--warn-only", is_flag=True, help="Let nothing fail."),
)


def timeout_option(flag: str) -> Callable[[_Function], _Function]:
    return click.option(
        flag,
        "timeout",
        type=click.IntRange(1, _LONGEST_TIMEOUT),
        metavar="SECONDS",
        default=Rendering().timeout,
        show_default=True,
        help="The limit for each run of another program.",
    )


def options_from(flags: Mapping[str, Any], defaults: Mapping[str, Any]) -> Options:
    """A flag that was left out takes its value from `defaults`, or else the usual one."""
    usual = {"policy": _USUAL_POLICY if os.path.isfile(_USUAL_POLICY) else None}  # noqa: PTH113
    chosen: dict[str, Any] = {
        name: value
        for layer in (usual, defaults, flags)
        for name, value in layer.items()
        if value is not None and name in Options.__struct_fields__
    }
    return Options(**chosen)


def finish(report: Report, flags: Mapping[str, Any]) -> int:
    for output, file in flags["reports"]:
        text = click.unstyle(_render(report, output, flags["strict"]))
        try:
            Path(file).write_text(text, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise InputError(f"cannot write it: {error.strerror}", file) from None
    emit(_render(report, flags["output"], flags["strict"]))
    return 0 if report.ok else EXIT_FINDINGS


def _render(report: Report, output: str, strict: bool) -> str:
    if output in FORMATS:
        from setonce._reports.check.digest import digest_of

        return render_as(output, digest_of(report, strict))
    text: str = importlib.import_module(f"setonce._reports.check.{output}").render(report)
    return text
