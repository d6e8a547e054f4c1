"""`setonce explain`."""

import click
from click.shell_completion import CompletionItem

from setonce._apiserver.builtin.served import served_kinds
from setonce._cli.output import emit, tell
from setonce._config.configure import configure
from setonce._config.lookup import find_config_file
from setonce._explaining.codes import code_texts
from setonce._explaining.kind_or_code import KindOrCodeExplainer, require_code
from setonce._kube.versions import DEFAULT_VERSION
from setonce._policy.file_name import CONFIG_FILE
from setonce._reports import explanation
from setonce._reports.code_texts import (
    code_as_markdown,
    code_as_text,
    list_as_markdown,
    list_as_text,
)
from setonce._sources.crds import read_crds

_PATH = click.Path(allow_dash=True, readable=False)
_TARGETS = "KIND[.FIELD]|CODE..."


def _complete(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Offer the codes and the built-in kinds. Pressing Tab never reads or renders user files."""
    items = [CompletionItem(code, help=text.summary) for code, text in code_texts().items()]
    if not context.params.get("codes_only"):
        kinds = {served.kind for served in served_kinds(DEFAULT_VERSION.modelled)}
        items += map(CompletionItem, sorted(kinds))
    return [item for item in items if item.value.startswith(typed)]


@click.command()
@click.argument("targets", metavar=_TARGETS, nargs=-1, shell_complete=_complete)
@click.option(
    "--code",
    "codes_only",
    is_flag=True,
    help="Take every argument as a finding code, and read no files. Alone, list all the codes.",
)
@click.option("--crds", type=_PATH, multiple=True, help="A file or folder of CRDs. Repeatable.")
@click.option(
    "--policy",
    type=_PATH,
    metavar="FILE",
    help=f"A policy file.  [default: {CONFIG_FILE}, if there is one]",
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
    codes_only: bool,
    crds: tuple[str, ...],
    policy: str | None,
    kubernetes_version: str | None,
    output: str,
) -> int:
    """Show a kind's immutable fields, or what a finding code means.

    Name a kind as you would for kubectl, with a field if you like: StatefulSet, sts,
    stacks.example.com, Stack.spec.database.

    Name a code of check or audit to see what to do about it: data-loss, bypass.
    """
    is_markdown = output == "markdown"
    show_code = code_as_markdown if is_markdown else code_as_text
    show_kind = explanation.as_markdown if is_markdown else explanation.as_text
    if codes_only:
        for target in targets:
            require_code(target)
        show_list = list_as_markdown if is_markdown else list_as_text
        emit("\n".join(map(show_code, targets)) if targets else show_list())
        return 0
    if not targets:
        raise click.MissingParameter(param_type="argument", param_hint=repr(_TARGETS))
    explainer = _explainer(crds, policy, kubernetes_version)
    blocks, notes = [], list[str]()
    for target in targets:
        if explainer.is_code(target):
            blocks.append(show_code(target))
            continue
        found = explainer.explain(target)
        blocks.append(show_kind(found))
        notes += found.notes
        if target in code_texts():
            notes.append(f"{target} is also a finding code; see setonce explain --code {target}")
    emit("\n".join(blocks))
    for note in notes:
        tell(f"note: {note}")
    return 0


def _explainer(
    crds: tuple[str, ...], policy: str | None, kubernetes_version: str | None
) -> KindOrCodeExplainer:
    flags = {"crds": crds, "kubernetes_version": kubernetes_version}
    config = configure(flags, find_config_file() if policy is None else policy)
    for note in config.version.notes:
        tell(f"note: {note}")
    manifests = read_crds(config.crds, config)
    return KindOrCodeExplainer(manifests, config.policy, config.version.modelled)
