"""`setonce check`."""

import importlib
from typing import Any, get_args

import click

from setonce._apiserver.server import Method
from setonce._cli.check_options import (
    PATH,
    config_from,
    finish,
    report_options,
    rule_options,
    source_options,
    stacked,
    timeout_option,
)
from setonce._config.config import Config
from setonce._deployers.choice import NAMES
from setonce._sources.given import read_pair

_old_side_options = stacked(
    click.option(
        "--base",
        metavar="REF",
        help="Compare PATH..., or the whole repository, with its merge base with REF.",
    ),
    click.option(
        "--only",
        metavar="CLUSTER",
        multiple=True,
        help="With --base, check only this cluster. Repeatable.",
    ),
    click.option(
        "--no-discover", is_flag=True, help="With --base, do not follow Flux or Argo CD objects."
    ),
    click.option("--cluster", is_flag=True, help="Check PATH... against the live objects."),
    click.option("--create", is_flag=True, help="Check PATH... as if no object existed yet."),
    click.option(
        "--stored-by",
        metavar="VERSION",
        help="The older Kubernetes version that stored the old objects, to check a cluster "
        "upgrade.",
    ),
    click.option("--kubeconfig", type=PATH, metavar="FILE", help="The kubeconfig for --cluster."),
    click.option("--context", metavar="NAME", help="The kubeconfig context for --cluster."),
)
_deployer_options = stacked(
    click.option(
        "--deployer",
        type=click.Choice(NAMES),
        help="The tool that applies the update; helm means Helm 4.  [default: kubectl]",
    ),
    click.option(
        "--apply",
        type=click.Choice(get_args(Method)),
        help="How the update is sent.  [default: what the deployer uses]",
    ),
    click.option(
        "--force",
        is_flag=True,
        help="Assume a forced deploy: kubectl apply --force, Flux's spec.force, argocd app sync "
        "--force or helm upgrade --force-replace.",
    ),
    click.option(
        "--sync-option",
        "sync_options",
        metavar="KEY=VALUE",
        multiple=True,
        help="A sync option of the Argo CD Application. Repeatable.",
    ),
    click.option("--take-ownership", is_flag=True, help="Same as in helm upgrade."),
    click.option("--force-conflicts", is_flag=True, help="Same as in helm upgrade."),
    click.option(
        "--prune/--no-prune",
        default=None,
        help="Whether the deployer deletes objects that were removed from the files.  [default: "
        "yes, except for kubectl]",
    ),
    click.option(
        "-n",
        "--namespace",
        help="The namespace for charts, and for objects that do not set one.  [default: default, "
        "or the context's]",
    ),
)
_rendering_options = stacked(
    click.option(
        "-f", "--values", type=PATH, multiple=True, help="A chart's values file. Repeatable."
    ),
    click.option(
        "--old-values",
        type=PATH,
        multiple=True,
        help="A values file to use instead of --values for the old revision.",
    ),
    click.option(
        "--set", "set_values", metavar="KEY=VALUE", multiple=True, help="Same as in helm."
    ),
    click.option(
        "--set-string", "set_strings", metavar="KEY=VALUE", multiple=True, help="Same as in helm."
    ),
    click.option("--reset-values", is_flag=True, help="Same as in helm upgrade."),
    click.option("--api-versions", metavar="GROUP/VERSION", multiple=True, help="Same as in helm."),
    click.option(
        "--release-name",
        metavar="NAME",
        help="The release name for charts.  [default: release-name]",
    ),
    click.option(
        "--enable-helm", is_flag=True, help="Same as in kustomize. Use it only for files you trust."
    ),
    click.option(
        "--load-restrictor",
        type=click.Choice(["LoadRestrictionsRootOnly", "LoadRestrictionsNone"]),
        metavar="NAME",
        help="Same as in kustomize. Use LoadRestrictionsNone only for files you trust.",
    ),
    timeout_option("--timeout"),
)


@click.command()
@click.argument("paths", type=PATH, nargs=-1, metavar="OLD NEW | PATH...")
@_old_side_options
@source_options
@rule_options
@_deployer_options
@_rendering_options
@report_options
def check(paths: tuple[str, ...], **flags: Any) -> int:
    """Report which updates the API server will reject, and which edit is the cause.

    \b
      setonce check OLD NEW
      setonce check --base REF [PATH...]
      setonce check --cluster PATH...
      setonce check --create PATH...

    Each path is a file, a folder, or - for standard input. Kustomizations and charts are rendered.
    With --base, a repository is checked the way its Flux or Argo CD objects deploy it.
    """
    _require_one_old_side(paths, flags)
    config = config_from(flags)
    if flags["cluster"]:
        return _check_against_cluster(paths, config, flags)
    if flags["create"]:
        return finish(read_pair((), paths, config), config, flags)
    if flags["base"] is None:
        return finish(read_pair(paths[0], paths[1], config, meanwhile=_preload), config, flags)
    from setonce._sources.base import read_against_base
    from setonce._sources.trust import as_trusted

    config = as_trusted(config, flags["base"], paths)
    with read_against_base(flags["base"], paths, config) as revisions:
        return finish(revisions, config, flags)


def _preload() -> None:
    importlib.import_module("setonce._cli.preloaded")


def _require_one_old_side(paths: tuple[str, ...], flags: dict[str, Any]) -> None:
    chosen = (flags["base"] is not None) + flags["cluster"]
    if chosen > 1:
        raise click.UsageError("Give either --base or --cluster, not both.")
    if flags["cluster"] and flags["offline"]:
        raise click.UsageError("Give either --offline or --cluster, not both.")
    if flags["create"] and chosen:
        raise click.UsageError(
            "--create has no old revision, so it cannot be combined with --base or --cluster."
        )
    if (flags["cluster"] or flags["create"]) and not paths:
        raise click.UsageError("Missing argument 'PATH...'.")
    if not (chosen or flags["create"]) and len(paths) != 2:
        raise click.UsageError(
            "Give OLD and NEW, or --base REF, --cluster or --create with PATH..."
        )
    if flags["only"] and flags["base"] is None:
        raise click.UsageError("--only requires --base.")
    if "" in paths:
        raise click.UsageError("A path is empty.")
    if not flags["cluster"] and (flags["kubeconfig"] or flags["context"]):
        raise click.UsageError("--kubeconfig and --context require --cluster.")


def _check_against_cluster(paths: tuple[str, ...], config: Config, flags: dict[str, Any]) -> int:
    from setonce._sources.live.cluster import ClusterAccess, read_against_cluster

    access = ClusterAccess(flags["kubeconfig"], flags["context"], config.timeout)
    config = access.applied_to(config, flags)
    return finish(read_against_cluster(access.cluster, paths, config), config, flags)
