"""`setonce check`."""

import importlib
from typing import Any, get_args

import click

from setonce._apiserver.server import Method
from setonce._checking.options import Options
from setonce._checking.sources import check_sources
from setonce._cli.output import EXIT_FINDINGS, emit

_DEFAULTS = Options()
_PATH = click.Path(allow_dash=True, readable=False)


@click.command()
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@click.option(
    "--crds", type=_PATH, multiple=True, help="CRDs, besides those among the manifests. Repeatable."
)
@click.option("--policy", type=_PATH, metavar="FILE", help="Also judge by this policy file.")
@click.option(
    "--deployer",
    type=click.Choice(["kubectl", "flux", "argocd", "helm", "helm3"]),
    default=_DEFAULTS.deployer,
    show_default=True,
    help="What applies the update; helm is Helm 4.",
)
@click.option(
    "--apply",
    type=click.Choice(get_args(Method)),
    help="How the update is sent.  [default: the deployer's way]",
)
@click.option("--force", is_flag=True, help="The deployer has force on, as with Flux's spec.force.")
@click.option(
    "--sync-option",
    "sync_options",
    metavar="KEY=VALUE",
    multiple=True,
    help="A sync option of the Argo CD Application. Repeatable.",
)
@click.option(
    "--prune/--no-prune",
    default=None,
    help="Whether removed objects are deleted.  [default: the deployer's way]",
)
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    default=_DEFAULTS.kubernetes_version,
    show_default=True,
    help="The cluster's version.",
)
@click.option("-n", "--namespace", default=_DEFAULTS.namespace, help="For objects that name none.")
@click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@click.option("--strict", is_flag=True, help="Let an unknown verdict fail.")
@click.option("--warn-only", is_flag=True, help="Let nothing fail.")
def check(old: str, new: str, crds: tuple[str, ...], output: str, **options: Any) -> int:
    """Say which updates the API server will reject, and which field is to blame.

    OLD and NEW are each a file, a folder, or - for standard input.
    """
    report = check_sources(old, new, crds, Options(**options))
    emit(importlib.import_module(f"setonce._reports.{output}").render(report))
    return 0 if report.ok else EXIT_FINDINGS
