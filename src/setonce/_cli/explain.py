"""`setonce explain`."""

import os

import click

from setonce._cli.output import emit, tell
from setonce._explaining.run import Explainer
from setonce._kube.versions import (
    DEFAULT_VERSION,
    kube_version,
)
from setonce._policy.loading import DEFAULT_FILE, load_policy
from setonce._reports import explanation
from setonce._sources.files import Reader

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
    default=DEFAULT_VERSION.text,
    show_default=True,
    help="The cluster's version, for built-in kinds.",
)
@click.option(
    "-o", "--output", type=click.Choice(["text", "markdown"]), default="text", show_default=True
)
def explain(
    targets: tuple[str, ...],
    crds: tuple[str, ...],
    policy: str | None,
    kubernetes_version: str,
    output: str,
) -> int:
    """Say what is frozen in a kind, when, and how to unlock it.

    Name the kind as for kubectl: StatefulSet, sts, stacks.example.com, Stack.spec.database.
    """
    version = kube_version(kubernetes_version)
    for note in version.notes:
        tell(f"note: {note}")
    if policy is None and os.path.lexists(DEFAULT_FILE):
        policy = DEFAULT_FILE
    manifests = [manifest for path in crds for manifest in Reader().read(path).manifests]
    rules = None if policy is None else load_policy(policy)
    explainer = Explainer(manifests, rules, version.modelled)
    explanations = list(map(explainer.explain, targets))
    render = explanation.as_markdown if output == "markdown" else explanation.as_text
    emit("\n".join(map(render, explanations)))
    for note in (note for each in explanations for note in each.notes):
        tell(f"note: {note}")
    return 0
