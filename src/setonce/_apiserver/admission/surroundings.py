"""The cluster's other kinds, Namespaces and parameters, as far as they are known from the files."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

from setonce._apiserver.admission.attempts import Attempt
from setonce._apiserver.answers import NoAnswerError
from setonce._apiserver.kinds import Kind
from setonce._apiserver.metadata import text_map
from setonce._apiserver.server import Applier, Server
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT, Object
from setonce._kube.objects import Manifest, group_of

NAME_LABEL = "kubernetes.io/metadata.name"


def not_in_the_files(what: str) -> str:
    return f"it needs {what}, which the files don't hold"


class Surroundings:
    def __init__(
        self, manifests: Sequence[Manifest], minor: int, namespace: str, complete: bool
    ) -> None:
        self.minor = minor
        self.default_namespace = namespace
        self.complete = complete
        self._server = Server(manifests, minor)
        self._manifests: defaultdict[tuple[str, str], list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            self._manifests[manifest.group, manifest.kind].append(manifest)
        self._objects: dict[tuple[str, str], dict[tuple[str, str], Object]] = {}

    def kind(self, api_version: str, name: str) -> Kind | None:
        with contextlib.suppress(NoAnswerError):
            return self._server.catalog.kind(api_version, name)
        return None

    def has_version(self, attempt: Attempt, version: str) -> bool:
        """Tell whether a kind has a version. A CRD's version counts even if it is not served."""
        if definition := self._server.catalog.definition(attempt.group, attempt.kind_name):
            return version in definition.versions
        return self.kind(attempt.api_version(version), attempt.kind_name) is not None

    def objects(self, api_version: str, kind: str) -> dict[tuple[str, str], Object]:
        """Return a kind's objects by namespace and name, in this version and with defaults."""
        if (api_version, kind) not in self._objects:
            served = self.kind(api_version, kind)
            stored = (self._stored(m, served) for m in self._manifests[group_of(api_version), kind])
            self._objects[api_version, kind] = {_identity(obj): obj for obj in stored}
        return self._objects[api_version, kind]

    def _stored(self, manifest: Manifest, served: Kind | None) -> Object:
        namespaced = served.namespaced if served else manifest.kind != "Namespace"
        namespace = (manifest.namespace or self.default_namespace) if namespaced else ABSENT
        placed = with_value(manifest.content, ("metadata", "namespace"), namespace)
        obj = self._server.existing(placed, Applier("server")).obj
        with contextlib.suppress(NoAnswerError):
            return served.load(obj) if served else obj
        return obj

    def namespace(self, name: str) -> Object | None:
        """Return a Namespace, or None if it is not known."""
        found = self.objects("v1", "Namespace").get(("", name))
        if found is None and not self.complete:
            return None
        found = found or {"metadata": {"name": name}}
        labelled: Object = with_value(found, ("metadata", "labels", NAME_LABEL), name)
        return labelled

    def namespace_labels(self, name: str) -> tuple[dict[str, str], bool]:
        """Return a Namespace's known labels, and whether it may have others."""
        found = self.namespace(name)
        return (
            (text_map(found["metadata"], "labels"), False) if found else ({NAME_LABEL: name}, True)
        )


def _identity(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"].get("name", "")
