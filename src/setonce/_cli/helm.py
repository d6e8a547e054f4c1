"""`setonce helm`, which the Helm plugin runs."""

from typing import Any

import click

from setonce._cli.check_options import (
    PATH,
    config_from,
    finish,
    report_options,
    rule_options,
    timeout_option,
)
from setonce._sources.live.release import read_upgrade
from setonce._sources.live.users_helm import UsersHelm


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="RELEASE CHART [FLAGS]"
)
# Declared so that letters in a value after -f or -n are not parsed as setonce's own flags.
@click.option("-f", "--values", multiple=True, hidden=True)
@click.option("-n", "--namespace", hidden=True)
@click.option("--kubeconfig", type=PATH, hidden=True)
@click.option("--kube-context", envvar="HELM_KUBECONTEXT", hidden=True)
@click.option("--cluster", is_flag=True, help="Also use the cluster's CRDs and admission policies.")
@rule_options
@report_options
@timeout_option("--run-timeout")
def helm(arguments: tuple[str, ...], **flags: Any) -> int:
    """Check whether helm upgrade will be rejected, given the same arguments.

    The upgrade is checked against the release's live objects. Nothing in the cluster is changed.
    """
    given = {
        "KUBECONFIG": flags["kubeconfig"],
        "HELM_KUBECONTEXT": flags["kube_context"],
        "HELM_NAMESPACE": flags["namespace"],
    }
    program = UsersHelm({name: value for name, value in given.items() if value}, flags["timeout"])
    config, cluster = config_from(flags), None
    if flags["cluster"]:
        from setonce._sources.live.cluster import ClusterAccess

        access = ClusterAccess(flags["kubeconfig"], flags["kube_context"], flags["timeout"])
        config, cluster = access.applied_to(config, flags), access.cluster
    upgrade = [*(f"--values={file}" for file in flags["values"]), *arguments]
    return finish(*read_upgrade(program, upgrade, config, cluster), flags)
