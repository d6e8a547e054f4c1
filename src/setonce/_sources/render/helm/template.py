"""Render a chart with `helm template`, twice, to learn which values the files do not settle."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from setonce._config.config import Config
from setonce._fields.comparison import differences
from setonce._fields.paths import FieldPath
from setonce._findings import Unknown
from setonce._kube.objects import Manifest, object_id
from setonce._sources.files import Reader
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.origins import read_output
from setonce._sources.render.helm.program import run_helm
from setonce._system.programs import ProgramError

_DEFAULT_RELEASE = "release-name"
_UNSTABLE_NAME = Unknown(
    code="unstable-name", message="its name differs from one render to the next"
)


def render(
    chart: Chart, values: Mapping[str, str], config: Config, reader: Reader
) -> tuple[list[Manifest], list[Manifest]]:
    """The objects that an upgrade sends, and the CRDs that only an install does.

    `values` holds the text of each values file by its name, since a pipe can be read only once.
    """
    with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
        copies = {Path(scratch, f"values-{n}.yaml"): name for n, name in enumerate(values)}
        for copy, name in copies.items():
            copy.write_text(values[name], encoding="utf-8")

        def template(path: Path) -> list[tuple[str, Manifest]]:
            return read_output(_template(path, chart.name, copies, config), chart, reader)

        first = template(chart.path)
        try:
            second = template(chart.at_another_time(Path(scratch, "chart"), True) or chart.path)
        except (ProgramError, OSError):
            # The chart renders, so the fault is in our copy of it.
            second = template(chart.path)
    again = {object_id(manifest, config.namespace): manifest for _, manifest in second}
    sent: list[Manifest] = []
    install_only: list[Manifest] = []
    for source, manifest in first:
        twin = again.get(object_id(manifest, config.namespace))
        doubts = tuple(_doubts(manifest, twin, chart.looks_up(source)))
        is_install_only = config.is_for_helm and "templates" not in source.split("/")
        destination = install_only if is_install_only else sent
        destination.append(msgspec.structs.replace(manifest, unknowns=doubts))
    return sent, install_only


def _template(path: Path, name: str, values: Mapping[Path, str], config: Config) -> str:
    flags = {
        "namespace": [config.namespace],
        "kube-version": [config.version.text],
        "api-versions": config.api_versions,
        "values": [f'"{copy}"' for copy in values],  # Helm reads this flag as CSV
        "set": config.set_values,
        "set-string": config.set_strings,
    }
    arguments = ["template", "--include-crds", "--skip-tests"]
    arguments += [f"--{flag}={value}" for flag, given in flags.items() for value in given]
    arguments += ["--", config.release_name or _DEFAULT_RELEASE, str(path.absolute())]
    try:
        return run_helm(arguments, f"helm template {name}", config)
    except ProgramError as error:
        message = error.message
        for copy, original in values.items():
            message = message.replace(str(copy), original)
        raise ProgramError(message) from None


def _doubts(manifest: Manifest, again: Manifest | None, looks_up: bool) -> Iterator[Unknown]:
    if again is None:
        yield _UNSTABLE_NAME
        return
    for difference in differences(manifest.content, again.content):
        yield _unstable(difference.old_path, "differs from one render to the next")
    if looks_up:
        for key in sorted(manifest.content.keys() - {"apiVersion", "kind", "metadata"}):
            yield _unstable((key,), "may hang on what the template's lookup finds in the cluster")


def _unstable(path: FieldPath, message: str) -> Unknown:
    return Unknown(code="unstable-value", message=message, path=path)
