"""The inputs and the output of rendering a chart."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._kube.versions import KubeVersion
from setonce._sources.render.helm.charts import Chart

Finder: TypeAlias = Callable[[str, str, str, str], Sequence[Manifest]]
"""Finds objects by group, kind, namespace and name. An empty namespace or name means any."""


class ChartInstall(msgspec.Struct, frozen=True, kw_only=True):
    """A chart, with its dependencies in place, and the settings that it is installed with."""

    chart: Chart
    release: str
    namespace: str
    values: Mapping[str, str] = {}
    """Maps the name of each values file to its text. A later file wins."""
    set_values: Sequence[str] = ()
    set_strings: Sequence[str] = ()
    skip_schema_validation: bool = False


def find_nothing(_group: str, _kind: str, _namespace: str, _name: str) -> Sequence[Manifest]:
    return ()


class KnownCluster(msgspec.Struct, frozen=True, kw_only=True):
    """What the files show of the cluster, apart from the release. The cluster may have more."""

    version: KubeVersion
    crds: Sequence[Manifest] = ()
    api_versions: Sequence[str] = ()
    """Other APIs that are served, each as `group/version` or `group/version/Kind`."""
    find: Finder = find_nothing
    """This is called from another thread, while the thread that asked for the render waits."""
    is_complete: bool = False
    """Whether the cluster is known to serve nothing else, as when it was read live."""


class ChartOutput(msgspec.Struct, frozen=True):
    """The objects of a chart. If Helm failed after rendering them, there is an error as well."""

    manifests: Sequence[Manifest] = ()
    crds: Sequence[Manifest] = ()
    """The contents of the crds folders."""
    error: InputError | None = None
    """This is an `UnavailableError` if the cause may be something that is not in the files."""
