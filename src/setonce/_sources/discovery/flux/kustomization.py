"""Render a Flux Kustomization with the same steps as kustomize-controller."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, Self

from msgspec.structs import replace

from setonce._deployers.base import Deployer, Settings
from setonce._deployers.flux import Flux, substitutes_in
from setonce._deployers.terms import Override, UnitTerms
from setonce._errors import InputError
from setonce._fields.comparison import differences
from setonce._fields.values import Object
from setonce._findings import Unknown
from setonce._kube.objects import Caveat, Manifest
from setonce._sources.discovery.builds import SnapshotBuild
from setonce._sources.discovery.declared import (
    DeclaredUnit,
    Ending,
    ObjectName,
    UnitInputs,
    UnitOutput,
)
from setonce._sources.discovery.fields import as_text, is_on, map_at, maps_at, text_at
from setonce._sources.discovery.flux.controllers import controller
from setonce._sources.discovery.flux.data import entries_of
from setonce._sources.discovery.flux.metadata import with_metadata
from setonce._sources.discovery.flux.settings import kustomization_for
from setonce._sources.discovery.flux.sources import (
    FluxSources,
    NeedsFetchingError,
    named_by,
    pushed_folder,
)
from setonce._sources.discovery.flux.variables import Variables
from setonce._sources.discovery.scanning import FLUX_GROUP
from setonce._sources.render.kustomize.inputs import KustomizeInputs, inputs_of, kustomization_path
from setonce._sources.render.kustomize.sandbox import BuildOptions, Sandbox
from setonce._sources.trees.snapshot import Snapshot, from_root
from setonce._sources.units import UnavailableError

_SEPARATOR = re.compile(r"(?m)^---\n")
_RECENT = (1, 9)
"""From this kustomize-controller version on, unset variables fail and images merge by field."""
_MAY_BE_SET = Unknown(
    code="substituted-value",
    message="the result depends on a variable's default, but a Secret or ConfigMap that is not "
    "in these files may set the variable",
)
_NOT_DECRYPTED = Caveat(
    "fails",
    "the Secret is encrypted with SOPS, but its Kustomization does not decrypt it",
    "Set spec.decryption.provider to sops on the Kustomization.",
)
_KEEP = f"{FLUX_GROUP}/prune: disabled"


class FluxKustomization(DeclaredUnit):
    is_assumed = False
    """Whether its declaration is missing from the files, so that only its path is known."""
    _has_unknowns = False

    @cached_property
    def path(self) -> str:
        """Its `spec.path`. In an entry point, the path may use the unit's own variables."""
        written = text_at(self.spec, "path")
        return from_root(self.spelled(written) if self._is_entry_point else written)

    @property
    def _is_entry_point(self) -> bool:
        return self.is_root or self.parent is None or self.parent.is_guess

    @property
    def _source(self) -> ObjectName:
        return named_by(map_at(self.spec, "sourceRef"), self.name.namespace, "GitRepository")

    @property
    def _decrypts(self) -> bool:
        return self.is_assumed or bool(map_at(self.spec, "decryption"))

    @cached_property
    def _merges_images(self) -> bool:
        if not maps_at(self.spec, "images"):
            return False
        return (controller(self.site, "kustomize-controller").version or (0, 0)) >= _RECENT

    def references(self) -> list[ObjectName]:
        return [self._source, *(name for name, _ in self._variable_holders())]

    def spelled(self, written: str) -> str:
        try:
            is_complete = not any(self._variable_holders())
            return Variables(self._own_variables, takes_defaults=is_complete).substitute(written)
        except InputError:
            return written

    def _find_inputs(self) -> UnitInputs:
        try:
            files = FluxSources(self.site, self.path, fetch=False).files(self._source)
        except NeedsFetchingError:
            return UnitInputs(is_remote=True)
        found = self._inputs_in(files)
        root = (
            "" if self._source.kind == "GitRepository" else pushed_folder(self.site, self._source)
        )
        folders = [] if root is None else [from_root(f"{root}/{self.path}")]
        return UnitInputs(found.files, folders, found.is_remote, str(found.error or ""))

    def _inputs_in(self, files: Snapshot) -> KustomizeInputs:
        try:
            if kustomization_path(files, self.path) is None:
                files.require_whole(self.path)
            if not files.is_folder(self.path):
                raise self._missing_path()
            return inputs_of(
                files,
                self.path,
                kustomization_for(files, self.path, self.spec, self._merges_images),
            )
        except InputError as error:
            return replace(inputs_of(files, self.path), error=error)

    def _missing_path(self) -> InputError:
        problem = f"its path {self.path} does not exist in {self._source}"
        if "${" in self.path:
            return UnavailableError(
                f"{problem}; set its variables under check.clusters in setonce.yaml"
            )
        relatives = [unit for unit in self.ancestors() if isinstance(unit, FluxKustomization)]
        if self.site.known(self._source) or any(u._source == self._source for u in relatives):
            return InputError(problem)
        return UnavailableError(f"{problem}, which is not declared and may be another repository")

    @cached_property
    def _build(self) -> SnapshotBuild:
        files = FluxSources(self.site, self.path, fetch=True).files(self._source)
        options = BuildOptions(any_file=True)
        return SnapshotBuild(files, self.path, self._inputs_in(files), options, self.site.tools)

    def sandboxes(self) -> Iterator[Sandbox]:
        yield self._build.sandbox

    def render(self) -> UnitOutput:
        build = self._build
        text, manifests = build.output(), build.objects()
        if "$" in text and (variables := self._variables(manifests)):
            manifests = build.unbuilt + [
                substituted
                for document in _SEPARATOR.split(text)
                for manifest in build.read(document)
                for substituted in self._substituted(manifest, document, variables)
            ]
        common = map_at(self.spec, "commonMetadata")
        return UnitOutput([with_metadata(m, common, FLUX_GROUP, self.name) for m in manifests])

    def _substituted(
        self, manifest: Manifest, text: str, variables: Variables
    ) -> Iterator[Manifest]:
        if "$" not in text or not substitutes_in(manifest.content):
            yield manifest
            return
        try:
            filled = replace(variables, takes_defaults=True).substitute(text)
            without_defaults = variables.substitute(text)
            results = zip(
                self._build.read(filled), self._build.read(without_defaults), strict=False
            )
        except InputError as error:
            raise manifest.error(f"{manifest.kind} {manifest.name}: {error.message}") from None
        # An escaped variable is plain text. Any other that remains is an unknown value.
        self._has_unknowns |= filled.count("${") > text.count("$${")
        for result, other in results:
            paths = (edit.old_path for edit in differences(result.content, other.content))
            unknowns = [replace(_MAY_BE_SET, path=p) for p in paths if p[0] != "metadata"]
            yield replace(result, unknowns=tuple(unknowns))

    @cached_property
    def _own_variables(self) -> dict[str, str]:
        inline = map_at(self.spec, "postBuild", "substitute")
        return _on_one_line({**self.site.variables, **{k: as_text(v) for k, v in inline.items()}})

    def _variable_holders(self) -> Iterator[tuple[ObjectName, bool]]:
        for entry in maps_at(self.spec, "postBuild", "substituteFrom"):
            name = ObjectName(text_at(entry, "kind"), self.name.namespace, text_at(entry, "name"))
            yield name, is_on(entry, "optional")

    def _variables(self, own: Sequence[Manifest]) -> Variables | None:
        """Return the variables to substitute, or None if Flux substitutes nothing."""
        found: dict[str, str | None] = {}
        is_complete = not self.is_assumed
        for name, _ in self._variable_holders():
            holders = (m for m in own if ObjectName(m.kind, m.namespace or "", m.name) == name)
            if holder := next(holders, None) or self.site.find(name):
                found |= entries_of(holder)
            else:
                is_complete = False
        found |= {k: v for k, v in self._own_variables.items() if not self._is_held(k, found)}
        always = text_at(self.spec, "postBuild", "substituteStrategy") == "Always"
        is_on_at_all = self.is_assumed or "postBuild" in self.spec
        if not (is_on_at_all and (found or always or not is_complete)):
            return None
        return Variables(
            _on_one_line({key: value for key, value in found.items() if value is not None}),
            frozenset(key for key, value in found.items() if value is None),
            self._unset_variables() if is_complete else "unknown",
            takes_defaults=is_complete,
        )

    def _is_held(self, key: str, found: Mapping[str, str | None]) -> bool:
        """Tell whether a ConfigMap or Secret sets a variable, and so overrides setonce.yaml."""
        inline = map_at(self.spec, "postBuild", "substitute")
        return key not in inline and found.get(key) is not None

    def _unset_variables(self) -> Literal["unknown", "empty", "error"]:
        running = controller(self.site, "kustomize-controller")
        if running.version is None:
            return "unknown"
        is_strict = running.version >= _RECENT
        return "error" if running.has_gate("StrictPostBuildSubstitutions", is_strict) else "empty"

    def as_sent_after(self, old: Self | None, output: UnitOutput) -> UnitOutput:
        """Reject the SOPS-encrypted Secrets of a Kustomization that does not decrypt.

        If the old revision had such a Secret too, we must have missed something, so report nothing.
        """
        if self._decrypts:
            return output
        before = old.output.manifests if old and old.output and not old._decrypts else ()
        if any(map(_is_encrypted, before)):
            return output
        refused = [
            m.with_caveats(_NOT_DECRYPTED) if _is_encrypted(m) else m for m in output.manifests
        ]
        return replace(output, manifests=refused)

    def deployer(self, old: Self | None) -> Deployer:
        """Combine old and new settings, because Flux may apply the change before they update."""
        specs = [unit.spec for unit in (self, old) if unit]
        force, prune = (any(is_on(spec, key) for spec in specs) for key in ("force", "prune"))
        is_suspended = all(is_on(spec, "suspend") for spec in specs)
        sources = [unit.site.known(unit._source) for unit in (self, old or self)]
        is_frozen = all(it and is_on(it.content, "spec", "suspend") for it in sources)
        is_frozen = is_frozen and old is not None and old.spec == self.spec
        suspended = self.id if is_suspended else str(self._source) * is_frozen
        deployer = Flux(Settings(force=force, prune=prune))
        if force and not is_on(self.spec, "force"):
            deployer.why_forced = "force stays enabled until this change has been deployed"
        deployer.has_variables = any(unit._has_unknowns for unit in (self, old) if unit)
        deployer.removal = f"it is no longer in {self.id}"
        deployer.terms = UnitTerms(
            standstill=Override("skip", f"{suspended} is suspended") if suspended else None,
            prune_condition="once it is resumed" if suspended else "",
            waits_for=self._dependencies() & (old or self)._dependencies(),
            moving=f"First deploy it with the annotation {_KEEP}, and move it in a later change.",
        )
        return deployer

    def remover(self, ending: Ending) -> Deployer:
        policy = text_at(self.spec, "deletionPolicy") or "MirrorPrune"
        deletes = is_on(self.spec, "prune") if policy == "MirrorPrune" else policy != "Orphan"
        deletes = deletes and ending.is_deleted and not is_on(self.spec, "suspend")
        deployer = Flux(Settings(prune=deletes))
        deployer.removal = ending.why
        orphan = f"first deploy {self.id} with deletionPolicy: Orphan"
        deployer.keeping = f"{orphan}, or the object with the annotation {_KEEP}"
        deployer.terms = ending.terms(f"To keep it, {orphan}, and make this change afterwards.")
        return deployer

    def _dependencies(self) -> frozenset[str]:
        """Return the units that it waits for, directly or not.

        Only a dependency with the same source counts, because only then does Flux wait for it to
        reach the same revision.
        """
        waiting: list[FluxKustomization] = [self]
        for unit in waiting:
            for entry in maps_at(unit.spec, "dependsOn"):
                other = self.site.unit(named_by(entry, unit.name.namespace, self.name.kind))
                if isinstance(other, FluxKustomization) and other._source == self._source:
                    waiting += [other] * (other not in waiting)
        return frozenset(unit.id for unit in waiting[1:])


def _on_one_line(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value.replace("\n", "") for key, value in values.items()}


def _is_encrypted(manifest: Manifest) -> bool:
    return (manifest.api_version, manifest.kind) == ("v1", "Secret") and "sops" in manifest.content


def bootstrap_declaration(path: str) -> Object:
    """Return the Kustomization that flux bootstrap and the Flux Operator make for a path."""
    source = {"kind": "GitRepository", "name": "flux-system"}
    return {
        "apiVersion": f"{FLUX_GROUP}/v1",
        "kind": "Kustomization",
        "metadata": {"name": "flux-system", "namespace": "flux-system"},
        "spec": {"path": f"./{path}", "prune": True, "sourceRef": source},
    }
