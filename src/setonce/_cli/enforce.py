"""`setonce enforce`."""

import shlex
from pathlib import Path

import click

from setonce._cli.output import EXIT_FINDINGS, emit, tell
from setonce._config.lookup import config_file
from setonce._enforcement.files import FileUpdates, default_output, update_of
from setonce._enforcement.plan import EnforcementPlan
from setonce._enforcement.run import plan_files
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    DEFAULT_VERSION,
)
from setonce._policy.file_format import json_schema
from setonce._policy.file_name import CONFIG_FILE
from setonce._reports.terminal import inert
from setonce._sources.gotypes.project import NEEDS_EXTRA, GoSources
from setonce._system.saving import write_all
from setonce._webhook.manifests import webhook_objects
from setonce._webhook.settings import DEFAULT_NAMESPACE
from setonce._yaml.writing import to_yaml_stream

_PATH = click.Path(allow_dash=True, readable=False)


def _print_schema(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        emit(json_schema())
        context.exit()


@click.command()
@click.option(
    "--policy",
    "policy_file",
    type=_PATH,
    default=config_file,
    show_default=CONFIG_FILE,
    help="The policy file.",
)
@click.option("--crds", type=_PATH, multiple=True, help="A file or folder of CRDs. Repeatable.")
@click.option("--write", is_flag=True, help="Edit the CRDs and write the other objects to a file.")
@click.option("--check", is_flag=True, help="Exit with status 1 if --write would change a file.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file for the other objects.  [default: POLICY.generated.yaml]",
)
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    default=DEFAULT_VERSION.text,
    show_default=True,
    help="The oldest Kubernetes version that must accept the result (1.25 or later).",
)
@click.option(
    "-n",
    "--namespace",
    default=DEFAULT_NAMESPACE,
    help="The namespace of the webhook, if a field has engine: webhook.",
)
@click.option(
    "--image",
    help="The image of the webhook, if a field has engine: webhook.  [default: setonce:VERSION]",
)
@click.option(
    "--schema",
    is_flag=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of the policy file, and exit.",
)
def enforce(
    policy_file: str,
    crds: tuple[str, ...],
    write: bool,
    check: bool,
    out: Path | None,
    kubernetes_version: str,
    namespace: str,
    image: str | None,
) -> int:
    """Compile a policy into CRD rules and admission policies.

    By default, prints the manifests to apply. The engine that enforces each field, and the
    reason for choosing it, go to standard error.
    """
    if write and check:
        raise click.UsageError("--write and --check cannot be combined")
    if out and not (write or check):
        raise click.UsageError("--out needs --write or --check")
    sources = GoSources()
    policy, plan = plan_files(policy_file, crds, kubernetes_version, write or check, sources)
    for name in list(sources.unread)[:1]:
        tell(f"warning: {name}: {NEEDS_EXTRA}")
    objects = [*plan.admission, *webhook_objects(policy, namespace=namespace, image=image)]
    if not (write or check):
        _tell_choices(plan)
        emit(
            to_yaml_stream(
                [*{crd["metadata"]["name"]: crd for crd in plan.crds}.values(), *objects]
            )
        )
        return 0
    update = update_of(plan.revisions, objects, out or default_output(policy_file), sources)
    if write:
        write_all(update.contents)
    _tell_choices(plan)
    emit(_summary(update, written=write))
    return EXIT_FINDINGS if check and update.contents else 0


def _tell_choices(plan: EnforcementPlan) -> None:
    for choice in plan.choices:
        tell(f"{choice.rule.kind} {choice.rule.field}: {choice.engine} ({choice.reason})")
    for warning in plan.warnings:
        tell(f"{warning.file}:{warning.line}: warning: {warning.message}")


def _summary(update: FileUpdates, written: bool) -> str:
    lines = []
    for path, data in update.contents.items():
        done = "removed" if data is None else "wrote"
        lines.append(f"{done} {path}" if written else f"{path} is out of date")
    if not update.contents:
        lines.append("all files are up to date")
    elif not written:
        lines.append("run the same command with --write instead of --check")
    if update.obsolete:
        lines.append(
            "these objects are no longer generated, but stay active until you delete them from "
            "each cluster:"
        )
    lines += [f"  kubectl delete {shlex.join(target)}" for target in _deletions(update.obsolete)]
    return "".join(f"{inert(line)}\n" for line in lines)


def _deletions(obsolete: list[Manifest]) -> list[list[str]]:
    """Return the arguments of `kubectl delete` for each obsolete object.

    A webhook's registration is deleted first. Otherwise updates would wait for a server that is
    gone.
    """
    roles = [manifest.name for manifest in obsolete if manifest.kind == "ClusterRole"]
    return [["validatingwebhookconfiguration", name] for name in roles] + [
        [each.kind.lower(), each.name, *(["-n", each.namespace] if each.namespace else [])]
        for each in obsolete
        if each.kind != "Namespace"  # it may hold more than the webhook
    ]
