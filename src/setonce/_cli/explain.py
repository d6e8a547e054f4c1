"""`setonce explain`."""

import click

from setonce._cli.output import emit, tell
from setonce._config.configure import configure
from setonce._config.lookup import find_config_file
from setonce._explaining.run import Explainer
from setonce._kube.versions import (
    DEFAULT_VERSION,
)
from setonce._policy.loading import DEFAULT_FILE
from setonce._reports import explanation
from setonce._sources.crds import read_crds

_PATH = click.Path(allow_dash=True, readable=False)


@click.command()
@click.argument("targets", metavar="KIND[.FIELD]...", nargs=-1, required=True)
@click.option("--crds", type=_PATH, multiple=True, help="CRDs: a file or a folder. Repeatable.")
@click.option(
    "--policy",
    type=_PATH,
    metavar="FILE",
    help=f"A policy file.  [default: {DEFAULT_FILE}, if there is one]",
)
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    help=f"The cluster's version, for built-in kinds.  [default: {DEFAULT_VERSION.text}]",
)
@click.option(
    "-o", "--output", type=click.Choice(["text", "markdown"]), default="text", show_default=True
)
def explain(
    targets: tuple[str, ...],
    crds: tuple[str, ...],
    policy: str | None,
    kubernetes_version: str | None,
    output: str,
) -> int:
    """Say what is frozen in a kind, when, and how to unlock it.

    Name the kind as for kubectl: StatefulSet, sts, stacks.example.com, Stack.spec.database.
    """
    flags = {"crds": crds, "kubernetes_version": kubernetes_version}
    config = configure(flags, find_config_file() if policy is None else policy)
    for note in config.version.notes:
        tell(f"note: {note}")
    explainer = Explainer(read_crds(config.crds, config), config.policy, config.version.modelled)
    explanations = list(map(explainer.explain, targets))
    render = explanation.as_markdown if output == "markdown" else explanation.as_text
    emit("\n".join(map(render, explanations)))
    for note in (note for each in explanations for note in each.notes):
        tell(f"note: {note}")
    return 0
