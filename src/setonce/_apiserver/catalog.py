"""Look up the built-in and custom kinds that a server serves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from setonce._apiserver.answers import NOT_FOUND, NoAnswerError, unknown, violation
from setonce._apiserver.kinds import Kind
from setonce._fields.spelling import did_you_mean
from setonce._fields.values import Object
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest, group_of
from setonce._kube.versions import NEWEST_MINOR

if TYPE_CHECKING:
    from setonce._apiserver.builtin.schemas import ReleaseSchemas
    from setonce._apiserver.custom.definitions import Definition, MalformedCrdError


class Catalog:
    def __init__(
        self,
        minor: int,
        manifests: Iterable[Manifest],
        tolerated: Sequence[Manifest] = (),
        schemas: ReleaseSchemas | None = None,
    ) -> None:
        """Index the objects in the cluster, `manifests`. Of two CRDs for one kind, the later
        counts.

        A malformed CRD raises InputError. If it is among `tolerated`, its kind is unknown instead.
        `schemas` replace those that setonce ships for the release.
        """
        self._schemas = schemas
        self._tolerated = tolerated
        self._malformed: dict[tuple[str, str], MalformedCrdError] = {}
        self._minor = minor
        self._manifests = list(manifests)
        self._crds = {defined_kind(m): m for m in self._manifests if is_crd(m)}
        self._objects: dict[tuple[str, str], dict[str, Object]] = {}
        self._definitions: dict[tuple[str, str], Definition] = {}
        self._kinds: dict[tuple[str, str], Kind] = {}

    def on_release(self, minor: int) -> Catalog:
        return Catalog(minor, self._manifests, self._tolerated)

    def definition(self, group: str, kind: str) -> Definition | None:
        key = group, kind
        if key in self._crds and key not in self._definitions and key not in self._malformed:
            from setonce._apiserver.custom.definitions import Definition, MalformedCrdError

            try:
                self._definitions[key] = Definition(self._crds[key]).read_in_full()
            except MalformedCrdError as error:
                if not any(self._crds[key] is crd for crd in self._tolerated):
                    raise
                self._malformed[key] = error
        return self._definitions.get(key)

    def is_namespaced(self, group: str, kind: str) -> bool | None:
        if definition := self.definition(group, kind):
            return definition.namespaced
        from setonce._apiserver.builtin import served

        known = served.served_kind(group, kind, NEWEST_MINOR)
        return known.namespaced if known else None

    def known_kinds(self) -> list[tuple[str, str]]:
        """List the group and name of every custom and built-in kind."""
        from setonce._apiserver.builtin import served

        return [*self._crds, *((k.group, k.kind) for k in served.served_kinds(self._minor))]

    def served_versions(self, group: str, kind: str) -> list[str]:
        """List the API versions of a kind, with the storage or preferred version first."""
        if definition := self.definition(group, kind):
            versions = sorted(definition.versions.values(), key=lambda version: not version.storage)
            return [f"{group}/{version.name}" for version in versions if version.served]
        from setonce._apiserver.builtin import served

        known = served.served_kind(group, kind, self._minor)
        return [f"{group}/{name}".removeprefix("/") for name in known.versions] if known else []

    def kind(self, api_version: str, kind: str) -> Kind:
        """Return a kind's model. Raise NoAnswerError if the kind is not served or is unknown."""
        key = api_version, kind
        return self._kinds.get(key) or self._kinds.setdefault(key, self._find(api_version, kind))

    def _find(self, api_version: str, kind: str) -> Kind:
        group = group_of(api_version)
        definition = self.definition(group, kind)
        if definition is not None:
            return self._custom(definition, api_version.rpartition("/")[2])
        if error := self._malformed.get((group, kind)):
            raise NoAnswerError(unknown("missing-crd", f"its CRD cannot be used: {error}"))
        from setonce._apiserver.builtin import schemas, served

        if (api_version, kind) in (self._schemas or schemas.shipped(self._minor)).resources:
            from setonce._apiserver.builtin.kind import BuiltInKind

            return BuiltInKind(api_version, kind, self._minor, self._objects_of, self._schemas)
        if served.is_built_in_group(group):
            raise NoAnswerError(served.why_not_served(api_version, kind, self._minor), NOT_FOUND)
        # A similar name may belong to another CRD, but one that differs only in case is a typo.
        siblings = [known for known_group, known in self._crds if known_group == group]
        if siblings and (hint := did_you_mean(kind, siblings, cutoff=1)):
            raise NoAnswerError(served.no_such_kind(api_version, kind, hint), NOT_FOUND)
        raise NoAnswerError(unknown("missing-crd", f"no CRD for {kind}.{group}"))

    def _objects_of(self, group: str, kind: str) -> dict[str, Object]:
        if (group, kind) not in self._objects:
            found = (m for m in self._manifests if m.kind == kind and m.group == group)
            self._objects[group, kind] = {manifest.name: manifest.content for manifest in found}
        return self._objects[group, kind]

    def _custom(self, definition: Definition, name: str) -> Kind:
        from setonce._apiserver.custom.kind import CustomKind

        version = definition.versions.get(name)
        if version is None or not version.served:
            others = ", ".join(v.name for v in definition.versions.values() if v.served)
            message = f"{definition.name} does not serve {name}; it serves {others or 'nothing'}"
            raise NoAnswerError(
                violation("version-not-served", ("apiVersion",), message), NOT_FOUND
            )
        return CustomKind(definition, version, self._minor)
