"""Use helm to read an installed release and to do a dry run of its upgrade."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._sources.files import CHART_FILE
from setonce._sources.live.helm_objects import placed
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.record import Release, decoded, stored_size
from setonce._system.programs import find_program, run_text

_T = TypeVar("_T")
# The first flag could make the upgrade really happen, and the second hides objects from us.
_REFUSED_FLAGS = ("--dry-run", "--hide-secret")
# This chart prints each wanted object as JSON, or {} if it is missing or its kind is not served.
_READING_CHART = {
    CHART_FILE: "{apiVersion: v2, name: setonce, version: 1.0.0}",
    "templates/NOTES.txt": """
{{- $found := list }}
{{- range .Values.wanted }}
  {{- $object := dict }}
  {{- if $.Capabilities.APIVersions.Has (print .apiVersion "/" .kind) }}
    {{- $object = lookup .apiVersion .kind .namespace .name }}
  {{- end }}
  {{- $found = append $found $object }}
{{- end }}
{{- toJson $found }}""",
}


class _Revision(msgspec.Struct):
    revision: int
    status: str


class UsersHelm:
    """Runs the user's helm with the user's plugins, as the real upgrade will."""

    def __init__(self, env: Mapping[str, str], seconds: float) -> None:
        self._program = os.environ.get("HELM_BIN") or find_program(["helm"], "read the release")
        # With the default rate limit, a large release is read at five objects a second.
        self._env = {"HELM_QPS": "200", **env}
        self._seconds = seconds

    def upgraded(self, arguments: Sequence[str]) -> tuple[Release, int]:
        """Return the dry run's release, and its stored size if that is near Helm's limit."""
        for flag in (argument.partition("=")[0] for argument in arguments):
            if flag in _REFUSED_FLAGS:
                raise InputError(
                    f"leave out {flag}; setonce does its own dry run, and needs its full output"
                )
        printed = self._run("upgrade", "--dry-run=server", *arguments)
        return decoded(printed, Release, "upgrade"), stored_size(printed)

    def installed(self, upgrade: Release) -> Release | None:
        """Return the revision that Helm starts from: the last deployed one, or else the latest."""
        if upgrade.version == 1:
            return None
        which = f"--namespace={upgrade.namespace}", "--", upgrade.name
        history = self._ask(list[_Revision], "history", *which)
        last = max(history, key=lambda entry: (entry.status == "deployed", entry.revision))
        release = self._ask(Release, "status", f"--revision={last.revision}", *which)
        release.hooks = [hook for hook in release.hooks if hook.last_run.phase]
        return release

    def live(self, manifests: Sequence[Manifest], release: Release) -> Iterator[Manifest]:
        """Read the live objects with a chart of our own, so that only helm needs cluster access."""
        wanted = [
            {
                "apiVersion": manifest.api_version,
                "kind": manifest.kind,
                "namespace": manifest.namespace or release.namespace,
                "name": manifest.name,
            }
            for manifest in manifests
        ]
        with tempfile.TemporaryDirectory(prefix="setonce-") as folder:
            Path(folder, "templates").mkdir()
            for name, text in _READING_CHART.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            Path(folder, "values.yaml").write_bytes(msgspec.json.encode({"wanted": wanted}))
            flags = "--dry-run=server", f"--namespace={release.namespace}"
            notes = self._ask(Release, "install", *flags, "setonce", folder).info.notes
        for want, obj in zip(wanted, decoded(notes, list[Object], "install"), strict=True):
            if obj:
                yield placed(Manifest(obj), want["namespace"])

    def _ask(self, shape: type[_T], verb: str, *arguments: str) -> _T:
        return decoded(self._run(verb, *arguments), shape, verb)

    def _run(self, verb: str, *arguments: str) -> str:
        command = [self._program, verb, "--output=json", *arguments]
        return run_text(command, f"helm {verb}", self._seconds, self._env)


def chart_among(arguments: Sequence[str], release: Release) -> Chart:
    """Find the chart's folder among helm's arguments, so that findings can point into it."""
    folders = (a for a in arguments if os.path.isfile(Path(a, CHART_FILE)))  # noqa: PTH113
    folder = next(folders, None)
    return Chart(Path(folder), folder) if folder else Chart.named(f"<release {release.name}>")
