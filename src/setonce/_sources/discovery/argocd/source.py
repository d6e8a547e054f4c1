"""The base class for the types of source that an Application can have."""

import abc
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._sources.discovery.declared import SiteView, UnitInputs
from setonce._sources.discovery.fields import text_at
from setonce._sources.render.kustomize.sandbox import Sandbox
from setonce._sources.trees.snapshot import Snapshot, from_root

_VARIABLE = re.compile(r"\$(?:(\$|\w+)|\{(\w+)\})")


class ApplicationFacts(msgspec.Struct, frozen=True):
    """The information that a source needs about its Application."""

    site: SiteView
    name: str
    namespace: str
    cluster: str
    sources: Sequence[Object]
    settings: Mapping[str, str]
    """The settings in argocd-cm."""
    trusted_settings: Mapping[str, str]
    """The settings in the base revision's argocd-cm."""


class ApplicationSource(abc.ABC):
    is_chart = False

    def __init__(self, application: ApplicationFacts, source: Object, files: Snapshot) -> None:
        self.application = application
        self.source = source
        self.files = files
        self.path = "" if source.get("chart") else from_root(text_at(source, "path"))
        self.tools = application.site.tools

    @abc.abstractmethod
    def inputs(self) -> UnitInputs: ...

    def sandboxes(self) -> Iterator[Sandbox]:
        yield from ()

    @abc.abstractmethod
    def render(self) -> Sequence[Manifest]: ...

    def expanded(self, text: str) -> str:
        """Fill in the variables of Argo CD's build environment."""
        revision = self.files.revision
        version = self.tools.config.version_of(self.application.cluster)
        values = {
            "$": "$",
            "KUBE_VERSION": version.text,
            "ARGOCD_APP_NAME": self.application.name,
            "ARGOCD_APP_NAMESPACE": self.application.namespace,
            "ARGOCD_APP_REVISION": revision,
            "ARGOCD_APP_REVISION_SHORT": revision[:7],
            "ARGOCD_APP_REVISION_SHORT_8": revision[:8],
            "ARGOCD_APP_SOURCE_PATH": text_at(self.source, "path"),
            "ARGOCD_APP_SOURCE_REPO_URL": text_at(self.source, "repoURL"),
            "ARGOCD_APP_SOURCE_TARGET_REVISION": text_at(self.source, "targetRevision"),
        }
        return _VARIABLE.sub(lambda match: values.get(match[1] or match[2], ""), text)
