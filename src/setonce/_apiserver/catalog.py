"""Which kinds a server serves."""

from collections.abc import Iterable

from setonce._apiserver.answers import NOT_FOUND, NoAnswerError, doubt, violation
from setonce._apiserver.custom.definitions import Definition, defined_kind, is_crd
from setonce._apiserver.kinds import Kind
from setonce._manifests.objects import Manifest, group_of


class Catalog:
    def __init__(self, minor: int, manifests: Iterable[Manifest]) -> None:
        """`manifests` is what the cluster holds; of two CRDs for one kind, the later counts."""
        self._minor = minor
        self._crds = {defined_kind(m): m for m in manifests if is_crd(m)}
        self._definitions: dict[tuple[str, str], Definition] = {}
        self._kinds: dict[tuple[str, str], Kind] = {}

    def definition(self, group: str, kind: str) -> Definition | None:
        key = group, kind
        if key in self._crds and key not in self._definitions:
            self._definitions[key] = Definition(self._crds[key])
        return self._definitions.get(key)

    def is_namespaced(self, group: str, kind: str) -> bool | None:
        definition = self.definition(group, kind)
        return definition.namespaced if definition else None

    def kind(self, api_version: str, kind: str) -> Kind:
        """Raises NoAnswerError for a kind that is not served, or of which we cannot tell."""
        if (api_version, kind) not in self._kinds:
            self._kinds[api_version, kind] = self._find(api_version, kind)
        return self._kinds[api_version, kind]

    def _find(self, api_version: str, kind: str) -> Kind:
        group = group_of(api_version)
        definition = self.definition(group, kind)
        if definition is not None:
            return self._custom(definition, api_version.rpartition("/")[2])
        if "." not in group:
            raise NoAnswerError(doubt("unmodelled-kind", "built-in kinds are not modelled"))
        raise NoAnswerError(doubt("missing-crd", f"no CRD for {kind}.{group}"))

    def _custom(self, definition: Definition, name: str) -> Kind:
        from setonce._apiserver.custom.kind import CustomKind

        version = definition.versions.get(name)
        if version is None or not version.served:
            served = ", ".join(v.name for v in definition.versions.values() if v.served)
            message = f"{definition.name} does not serve {name}; it serves {served or 'nothing'}"
            raise NoAnswerError(
                violation("version-not-served", ("apiVersion",), message), NOT_FOUND
            )
        return CustomKind(definition, version, self._minor)
