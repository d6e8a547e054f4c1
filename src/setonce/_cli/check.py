"""`setonce check`."""

from typing import Any, get_args

import click

from setonce._apiserver.server import Method
from setonce._checking.results import Report
from setonce._cli.check_options import (
    PATH,
    finish,
    options_from,
    report_options,
    rule_options,
    stacked,
    timeout_option,
)
from setonce._deployers.choice import NAMES
from setonce._sources.given import check_sources
from setonce._sources.trees.disk import Rendering

_old_side_options = stacked(
    click.option("--base", metavar="REF", help="Check PATH... against its merge base with REF."),
    click.option("--cluster", is_flag=True, help="Check PATH... against the live objects."),
    click.option("--kubeconfig", type=PATH, metavar="FILE", help="For --cluster."),
    click.option("--context", metavar="NAME", help="The kubeconfig's context, for --cluster."),
)
_deployer_options = stacked(
    click.option(
        "--deployer",
        type=click.Choice(NAMES),
        help="What applies the update; helm is Helm 4.  [default: kubectl]",
    ),
    click.option(
        "--apply",
        type=click.Choice(get_args(Method)),
        help="How the update is sent.  [default: the deployer's way]",
    ),
    click.option(
        "--force",
        is_flag=True,
        help="The deployer forces: kubectl apply --force, Flux's spec.force, "
        "argocd app sync --force, helm upgrade --force-replace.",
    ),
    click.option(
        "--sync-option",
        "sync_options",
        metavar="KEY=VALUE",
        multiple=True,
        help="A sync option of the Argo CD Application. Repeatable.",
    ),
    click.option(
        "--prune/--no-prune",
        default=None,
        help="Whether removed objects are deleted.  [default: yes, but for kubectl]",
    ),
    click.option(
        "-n",
        "--namespace",
        help="For objects that name none, and for charts.  [default: default, or the context's]",
    ),
)
_rendering_options = stacked(
    click.option(
        "-f", "--values", type=PATH, multiple=True, help="A chart's values file. Repeatable."
    ),
    click.option(
        "--old-values", type=PATH, multiple=True, help="In place of --values on the old side."
    ),
    click.option("--set", "set_values", metavar="KEY=VALUE", multiple=True, help="As for helm."),
    click.option(
        "--set-string", "set_strings", metavar="KEY=VALUE", multiple=True, help="As for helm."
    ),
    click.option("--api-versions", metavar="GROUP/VERSION", multiple=True, help="As for helm."),
    click.option("--release-name", metavar="NAME", help="For charts.  [default: release-name]"),
    click.option("--enable-helm", is_flag=True, help="As for kustomize; only for trusted files."),
    click.option(
        "--load-restrictor",
        type=click.Choice(["LoadRestrictionsRootOnly", "LoadRestrictionsNone"]),
        metavar="NAME",
        help="As for kustomize; LoadRestrictionsNone only for trusted files.",
    ),
    timeout_option("--timeout"),
)


@click.command()
@click.argument("paths", type=PATH, nargs=-1, metavar="OLD NEW | PATH...")
@_old_side_options
@rule_options
@_deployer_options
@_rendering_options
@report_options
def check(paths: tuple[str, ...], **flags: Any) -> int:
    """Say which updates the API server will reject, and which field is to blame.

    \b
      setonce check OLD NEW
      setonce check --base REF PATH...
      setonce check --cluster PATH...

    Each is a file, a folder, or - for standard input. Kustomizations and charts are rendered.
    """
    _require_one_old_side(paths, flags)
    return finish(_report(paths, flags), flags)


def _require_one_old_side(paths: tuple[str, ...], flags: dict[str, Any]) -> None:
    chosen = (flags["base"] is not None) + flags["cluster"]
    if chosen > 1:
        raise click.UsageError("Give either --base or --cluster, not both.")
    if chosen and not paths:
        raise click.UsageError("Missing argument 'PATH...'.")
    if not chosen and len(paths) != 2:
        raise click.UsageError("Give OLD and NEW, or --base REF or --cluster with PATH...")
    if "" in paths:
        raise click.UsageError("A path is empty.")
    if not flags["cluster"] and (flags["kubeconfig"] or flags["context"]):
        raise click.UsageError("--kubeconfig and --context are for --cluster.")


def _report(paths: tuple[str, ...], flags: dict[str, Any]) -> Report:
    settings = {name: flags.get(name) for name in Rendering.__struct_fields__}
    rendering = Rendering(**{name: value for name, value in settings.items() if value is not None})
    crds = flags["crds"]
    if flags["cluster"]:
        from setonce._sources.live.cluster import ClusterAccess, check_against_cluster

        access = ClusterAccess(flags["kubeconfig"], flags["context"], rendering.timeout)
        options = options_from(flags, access.defaults)
        return check_against_cluster(access, paths, crds, options, rendering)
    options = options_from(flags, {})
    if flags["base"] is not None:
        from setonce._sources.base import check_against_base

        return check_against_base(flags["base"], paths, crds, options, rendering)
    return check_sources(paths[0], paths[1], crds, options, rendering)
