"""`setonce verify`."""

import click

from setonce._cli.output import EXIT_FINDINGS, emit, tell
from setonce._config.lookup import config_file
from setonce._enforcement.run import policy_and_crds
from setonce._errors import InputError
from setonce._policy.file_name import CONFIG_FILE
from setonce._reports import verification
from setonce._sources.files import Reader
from setonce._sources.gotypes.project import GoSources
from setonce._verification import run

_PATH = click.Path(allow_dash=True, readable=False)


@click.command()
@click.option(
    "--policy",
    type=_PATH,
    metavar="FILE",
    default=config_file,
    show_default=CONFIG_FILE,
    help="The policy file.",
)
@click.option("--crds", type=_PATH, multiple=True, help="A file or folder of CRDs. Repeatable.")
@click.option(
    "--samples",
    type=_PATH,
    multiple=True,
    help="A file or folder of valid objects, for kinds whose schema is not enough to build one. "
    "Repeatable.",
)
@click.option("--strict", is_flag=True, help="Fail if any check could not be run.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The format of the report.",
)
def verify(
    policy: str, crds: tuple[str, ...], samples: tuple[str, ...], strict: bool, output: str
) -> int:
    """Prove a policy on a throwaway API server. No cluster or kubeconfig is used.

    Starts the etcd and kube-apiserver found in KUBEBUILDER_ASSETS or on PATH, installs the
    policy, and tries to change each field.
    """
    sources = GoSources()
    rules, definitions = policy_and_crds(policy, crds, sources)
    if not rules.rules:
        raise InputError("the policy names no field, so there is nothing to verify", rules.file)
    objects = [manifest for path in samples for manifest in Reader().read(path).manifests]
    result = run.verify(rules, definitions, [sample.content for sample in objects], tell, sources)
    emit(verification.as_json(result) if output == "json" else verification.as_text(result))
    return 0 if result.passes(strict) else EXIT_FINDINGS
