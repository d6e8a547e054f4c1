"""`setonce render`."""

from typing import Any

import click

from setonce._cli.check_options import PATH, config_from, source_options, timeout_option
from setonce._cli.output import EXIT_FINDINGS, emit, tell
from setonce._errors import InputError
from setonce._reports.inventory import as_tree, as_yaml, problems
from setonce._sources.inventory import read_inventory


@click.command()
@click.argument("paths", type=PATH, nargs=-1, metavar="[PATH...]")
@click.option(
    "--unit",
    "names",
    metavar="NAME",
    multiple=True,
    help="Print only this unit, such as db or 'HelmRelease shop/db'. Repeatable.",
)
@click.option("--list", "only_list", is_flag=True, help="Print the units as a tree.")
@click.option(
    "--only", metavar="CLUSTER", multiple=True, help="Print only this cluster. Repeatable."
)
@source_options
@click.option("--policy", type=PATH, metavar="FILE", help="The settings file, as in check.")
@click.option("--kubernetes-version", metavar="VERSION", help="The version to render charts for.")
@click.option("--verbose", is_flag=True, help="Log each unit and each program that is run.")
@timeout_option("--timeout")
def render(paths: tuple[str, ...], names: tuple[str, ...], only_list: bool, **flags: Any) -> int:
    """Print the objects that a repository deploys, with secret values hidden.

    With PATH, print only the objects of the units that read a file under PATH.
    """
    config = config_from(flags)
    units = read_inventory(paths, config, names, with_objects=not only_list)
    if not any(unit.is_named for unit in units):
        hint = "; setonce render --list shows the units" if names else ""
        raise InputError(f"there is no {'such unit' if names else 'Kubernetes object'}{hint}")
    emit(as_tree(units) if only_list else as_yaml(units, config))
    for line in problems(units):
        tell(line)
    return EXIT_FINDINGS if any(unit.has_failed and unit.is_named for unit in units) else 0
