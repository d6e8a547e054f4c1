"""Read a release as Helm prints it, and write it as Helm stores it in a Secret."""

import base64
import gzip
import os
from typing import TypeVar

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._sources.files import Reader
from setonce._sources.render.helm.charts import Chart
from setonce._sources.render.helm.origins import Templated, read_output

MAX_RECORD_BYTES = 2**20
_Shape = TypeVar("_Shape")


class _HookRun(msgspec.Struct):
    phase: str = ""


class _Hook(msgspec.Struct):
    path: str
    manifest: str
    events: list[str] = []
    last_run: _HookRun = msgspec.field(default_factory=_HookRun)


class _ReleaseInfo(msgspec.Struct):
    status: str = "deployed"
    notes: str = ""


class Release(msgspec.Struct):
    """One revision of a release."""

    name: str
    namespace: str
    version: int
    info: _ReleaseInfo = msgspec.field(default_factory=_ReleaseInfo)
    config: Object | None = None
    """The values that the user gave."""
    manifest: str = ""
    hooks: list[_Hook] = []
    apply_method: str = ""
    """`ssa` or `csa` in Helm 4. It is empty in Helm 3, which has only one apply method."""


def decoded(printed: str, shape: type[_Shape], verb: str) -> _Shape:
    """Parse the JSON on the last line of helm's output. Earlier lines may say what it pulled."""
    try:
        return msgspec.json.decode(printed.strip().rpartition("\n")[2], type=shape)
    except msgspec.DecodeError:
        raise InputError(f"helm {verb} did not print valid JSON") from None


def objects_of(release: Release, chart: Chart, reader: Reader) -> list[Templated]:
    """Return a release's objects and its hooks, except for test hooks."""
    hooks = [
        f"---\n# Source: {hook.path}\n{hook.manifest}\n"
        for hook in release.hooks
        if hook.events != ["test"]
    ]
    return read_output("\n".join([release.manifest, *hooks]), chart, reader)


def as_secret(release: Release) -> Object:
    """Return the Secret from which Helm would read this release."""
    stored = base64.b64encode(gzip.compress(msgspec.json.encode(release), 1))
    labels = {"name": release.name, "owner": "helm", "status": release.info.status}
    return {
        "metadata": {
            "name": f"sh.helm.release.v1.{release.name}.v{release.version}",
            "labels": labels | {"version": str(release.version)},
        },
        "data": {"release": base64.b64encode(stored).decode()},
    }


def stored_size(printed: str) -> int:
    """Return the size of a release in its Secret, in bytes, or 0 if no limit is near."""
    data = printed.encode()
    if len(data) < MAX_RECORD_BYTES / 2 or os.environ.get("HELM_DRIVER") == "sql":
        return 0
    return len(base64.b64encode(gzip.compress(data)))
