"""One version of one CRD, with everything that a check needs to ask the model about it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from setonce._analysis.guards import Guard, value_guards
from setonce._analysis.round_trips import Encodings
from setonce._analysis.rules import PlacedRule, transition_rules
from setonce._apiserver.custom.definitions import Definition, Version
from setonce._apiserver.custom.places import RULES_KEY, place_in_crd
from setonce._apiserver.server import Admission, Server
from setonce._auditing.results import Fault, Proof, Unchecked
from setonce._fields.paths import FieldPath, format_path, values_at, with_value
from setonce._fields.values import ABSENT, Object
from setonce._findings import Finding, Severity
from setonce._kube.objects import Manifest
from setonce._search.builder import Builder, writes_status
from setonce._sources.gotypes.project import GoSources

_SAMPLES_TRIED = 3


def shareable_samples(manifests: Sequence[Manifest], definition: Definition) -> list[Object]:
    """Return the first few samples of each version, without passwords and most metadata."""
    found = []
    for version in definition.versions.values():
        identity = f"{definition.group}/{version.name}", definition.kind
        samples = [m for m in manifests if (m.api_version, m.kind) == identity]
        found += [_shareable(sample, version) for sample in samples[:_SAMPLES_TRIED]]
    return found


def _shareable(sample: Manifest, version: Version) -> Object:
    labels = sample.content["metadata"].get("labels")
    metadata = {"name": sample.name or "example"} | ({"labels": labels} if labels else {})
    obj: Object = {**sample.content, "metadata": metadata}
    for path, node in version.schema.walk():
        if node.format == "password":
            for place, _ in reversed(list(values_at(obj, path))):
                obj = with_value(obj, place, ABSENT)
    return obj


class AuditedCluster:
    """What the inputs say about the cluster, apart from the CRD that is being audited."""

    def __init__(
        self,
        minor: int,
        others: Sequence[Manifest] = (),
        admission: Sequence[Admission] = (),
        sources: GoSources | None = None,
    ) -> None:
        self.sources = sources or GoSources()
        self.minor = minor
        self.others = others
        self.admission = admission

    def subjects(self, definition: Definition, served_only: bool = True) -> list["Subject"]:
        """Return a subject for each version, starting with the storage version."""
        server = Server([definition.manifest], self.minor, self.admission)
        versions = sorted(definition.versions.values(), key=lambda version: not version.storage)
        return [
            Subject(self, server, definition, v) for v in versions if v.served or not served_only
        ]


class Subject:
    def __init__(
        self, cluster: AuditedCluster, server: Server, definition: Definition, version: Version
    ) -> None:
        self.cluster = cluster
        self.definition = definition
        self.version = version
        self.schema = version.schema
        self._server = server
        self._api_version = f"{definition.group}/{version.name}"

    @cached_property
    def rules(self) -> list[PlacedRule]:
        return transition_rules(self.schema)

    @cached_property
    def guards(self) -> list[Guard]:
        return value_guards(self.schema)

    @cached_property
    def encodings(self) -> Encodings:
        return self.cluster.sources.encodings(self.definition, self.version.name)

    def builder_for(self, path: FieldPath) -> Builder | None:
        """Return a builder that has an object with this field which the model surely accepts."""
        for builder in self._builders:
            if (held := builder.holding(path)) and builder.after([held.obj]):
                return builder
        return None

    @cached_property
    def _builders(self) -> list[Builder]:
        """Samples come last: objects built from the schema alone are smaller and safe to share."""
        identity = self._api_version, self.definition.kind
        samples = shareable_samples(self.cluster.others, self.definition)
        return [
            Builder(self._server, *identity, sample, self.cluster.minor)
            for sample in (None, *(s for s in samples if s["apiVersion"] == self._api_version))
        ]

    def proof(
        self, shows: Literal["detour", "accepted", "refused"], *steps: tuple[Object, str]
    ) -> Proof:
        objects = [obj for obj, _ in steps]
        by_subresource = any(writes_status(self._server, obj) for obj in objects)
        return Proof(objects, [words for _, words in steps], shows, by_subresource)

    def fault(
        self,
        check: str,
        severity: Severity,
        path: FieldPath,
        message: str,
        at: PlacedRule | str,
        proof: Proof | None = None,
        *,
        via: str | None = None,
        promise: str | None = None,
    ) -> Fault:
        """Create a fault. `at` is the rule to point at, or a keyword of the field's schema."""
        finding = Finding(code=check, severity=severity, message=message, path=path)
        return Fault(
            finding=self._located(finding, at),
            definition=self.definition,
            versions=(self.version.name,),
            proof=proof,
            via=via,
            promise=promise,
            rule=None if isinstance(at, str) else at,
        )

    def unchecked(
        self, check: str, path: FieldPath, reason: str, at: PlacedRule | str
    ) -> Unchecked:
        finding = Finding(code=check, severity="note", message=reason, path=path)
        return Unchecked(
            finding=self._located(finding, at),
            definition=self.definition,
            versions=(self.version.name,),
        )

    def unbuilt(self, check: str, path: FieldPath, at: PlacedRule | str) -> Unchecked:
        """Report a field as not checked because `builder_for` found no builder for it."""
        builder = self._builders[0]
        what = f"with {format_path(path)} " if path and builder.base() else ""
        reason = f"no valid object {what}could be built; pass a sample object along with the CRD"
        if held := builder.holding(path):
            why = builder.send(None, held.obj).findings[-1].message
            reason = f"cannot tell whether the API server accepts an object {what.strip()}: {why}"
        return self.unchecked(check, path, reason, at)

    def _located(self, finding: Finding, at: PlacedRule | str) -> Finding:
        if isinstance(at, str):
            place = (*place_in_crd(self.version, finding.path), at)
        else:
            place = (*place_in_crd(self.version, at.place), RULES_KEY, at.index, "rule")
        return self.definition.manifest.locate(finding, place)
