"""What goes into the render of a chart, and what comes out of it."""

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
    """The text of each values file by its name. A later file wins."""
    set_values: Sequence[str] = ()
    set_strings: Sequence[str] = ()
    skip_schema_validation: bool = False


def find_nothing(_group: str, _kind: str, _namespace: str, _name: str) -> Sequence[Manifest]:
    return ()


class KnownCluster(msgspec.Struct, frozen=True, kw_only=True):
    """What the files say of the cluster, apart from the release. The cluster may hold more."""

    version: KubeVersion
    crds: Sequence[Manifest] = ()
    api_versions: Sequence[str] = ()
    """What else is served, each as `group/version` or `group/version/Kind`."""
    find: Finder = find_nothing
    """It is called from another thread, while the thread that asked for the render waits."""
    is_complete: bool = False
    """Whether the cluster serves nothing else, as when it was read live."""


class ChartOutput(msgspec.Struct, frozen=True):
    """The objects of a chart. They may come with an error, if Helm got as far as rendering them."""

    manifests: Sequence[Manifest] = ()
    crds: Sequence[Manifest] = ()
    """What the crds folders hold."""
    error: InputError | None = None
    """An `UnavailableError` if the failure may only come from what the files do not hold."""
