"""An installed release, and what `helm upgrade` would make of it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from setonce._errors import InputError
from setonce._sources.files import CHART_FILE
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.record import Release
from setonce._system.programs import find_program, run_text

_T = TypeVar("_T")
# The first would let the upgrade really happen, and the second hides objects from us.
_REFUSED_FLAGS = ("--dry-run", "--hide-secret")


class _Revision(msgspec.Struct):
    revision: int
    status: str


class UsersHelm:
    """The user's helm with the user's plugins, as for the upgrade that is to follow."""

    def __init__(self, env: Mapping[str, str], seconds: float) -> None:
        self._program = os.environ.get("HELM_BIN") or find_program(["helm"], "read the release")
        self._env = env
        self._seconds = seconds

    def upgraded(self, arguments: Sequence[str]) -> Release:
        """Only a dry run has the release's own values, revision and lookups."""
        for flag in (argument.partition("=")[0] for argument in arguments):
            if flag in _REFUSED_FLAGS:
                raise InputError(f"leave out {flag}; the upgrade is only ever a dry run")
        return self._ask(Release, "upgrade", "--dry-run=server", *arguments)

    def installed(self, upgrade: Release) -> Release | None:
        """The revision that Helm would start from: the last that was deployed, if any was."""
        if upgrade.version == 1:
            return None
        which = f"--namespace={upgrade.namespace}", "--", upgrade.name
        history = self._ask(list[_Revision], "history", *which)
        last = max(history, key=lambda entry: (entry.status == "deployed", entry.revision))
        release = self._ask(Release, "status", f"--revision={last.revision}", *which)
        release.hooks = [hook for hook in release.hooks if hook.last_run.phase]
        return release

    def _ask(self, shape: type[_T], verb: str, *arguments: str) -> _T:
        command = [self._program, verb, "--output=json", *arguments]
        output = run_text(command, f"helm {verb}", self._seconds, self._env)
        try:
            # Helm first says what it pulled, then gives its answer on one line.
            return msgspec.json.decode(output.strip().rpartition("\n")[2], type=shape)
        except msgspec.DecodeError:
            raise InputError(f"helm {verb} did not answer in JSON") from None


def chart_among(arguments: Sequence[str], release: Release) -> Chart:
    """The chart's folder where it is on disk, so that findings can point into it."""
    folders = (a for a in arguments if os.path.isfile(Path(a, CHART_FILE)))  # noqa: PTH113
    folder = next(folders, f"<release {release.name}>")
    return Chart(Path(folder), folder)
