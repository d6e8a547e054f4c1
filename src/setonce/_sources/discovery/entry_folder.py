"""Render a folder that declares units, when the files do not say what applies that folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, Self

import msgspec

from setonce._deployers.base import Deployer, Settings
from setonce._deployers.choice import choose
from setonce._deployers.terms import UnitTerms
from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.directory import objects_in
from setonce._sources.discovery.builds import SnapshotBuild
from setonce._sources.discovery.charts import chart_files, templated
from setonce._sources.discovery.declared import (
    DeclaredUnit,
    Ending,
    SiteView,
    UnitInputs,
    UnitOutput,
)
from setonce._sources.render.helm.release import KnownCluster
from setonce._sources.render.kustomize.inputs import KustomizeInputs, inputs_of, kustomization_path
from setonce._sources.render.kustomize.sandbox import BuildOptions, Sandbox
from setonce._sources.trees.snapshot import Blob

GitOpsTool = Literal["flux", "argocd"]
EntryForm = Literal["files", "kustomization", "chart", "bootstrap"]


class EntryPoint(msgspec.Struct, frozen=True):
    tool: GitOpsTool
    path: str
    form: EntryForm
    """"bootstrap" means a folder that Flux is known to apply."""
    declaring: Sequence[str] = ()
    """The files in it that declare units."""
    files: Sequence[str] = ()
    """All of its files, if it consists of plain files."""
    artifact_root: str | None = None
    """The folder that is pushed as the OCI artifact from which Flux reads the entry point."""
    values: Sequence[str] = ()
    """The paths of the values files for a chart."""


class EntryFolder(DeclaredUnit):
    is_guess = True

    def __init__(self, site: SiteView, entry: EntryPoint) -> None:
        name = site.checkout.history.name(entry.path)
        content = {"apiVersion": "v1", "kind": "Folder", "metadata": {"name": name}}
        super().__init__(site, Manifest(content), None)
        self.entry = entry
        self.id, self.key = name, f"Folder {entry.path}"
        self._files = site.checkout.files.with_links_followed

    @property
    def namespace(self) -> str:
        return "argocd" if self.entry.tool == "argocd" else "flux-system"

    @property
    def file(self) -> str:
        marks = (kustomization_path(self._files, self.entry.path), *self.entry.declaring)
        return self.site.checkout.history.name(next(filter(None, marks), self.entry.path))

    @cached_property
    def _kustomization(self) -> KustomizeInputs:
        return inputs_of(self._files, self.entry.path)

    def _find_inputs(self) -> UnitInputs:
        if self.entry.form == "chart":
            values = {f"/{path}": blob for path, blob in self._values_files().items()}
            return UnitInputs(chart_files(self._files, self.entry.path) | values)
        if self.entry.form == "kustomization":
            return UnitInputs(self._kustomization.files, is_remote=self._kustomization.is_remote)
        return UnitInputs({path: self._files.files[path] for path in self.entry.files})

    def _values_files(self) -> dict[str, Blob]:
        for path in self.entry.values:
            if path not in self._files.files:
                raise InputError(f"the values file {path} does not exist")
        return {path: self._files.files[path] for path in self.entry.values}

    def shapes_others(self) -> bool:
        return True

    def is_superseded_by(self, units: Sequence[DeclaredUnit]) -> bool:
        declaring = {self._files.files[path] for path in self.entry.declaring}
        return bool(declaring) and not declaring.difference(
            *(u.inputs.files.values() for u in units)
        )

    def sandboxes(self) -> Iterator[Sandbox]:
        if self.entry.form == "kustomization":
            yield self._build.sandbox

    @cached_property
    def _build(self) -> SnapshotBuild:
        options = BuildOptions(any_file=True, charts=self.entry.tool == "argocd")
        path, tools = self.entry.path, self.site.tools
        return SnapshotBuild(self._files, path, self._kustomization, options, tools)

    def render(self) -> UnitOutput:
        tools = self.site.tools
        if self.entry.form == "kustomization":
            return UnitOutput(self._build.objects())
        if self.entry.form == "files":
            blobs = self.inputs.files.values()
            return UnitOutput([m for blob in blobs for m in objects_in(blob, tools.reader)])
        release = self.entry.path.rpartition("/")[2].lower() or "release-name"
        cluster = KnownCluster(version=tools.config.version_of(self.cluster))
        values = {blob.name: blob.text for blob in self._values_files().values()}
        settings = {"release": release, "namespace": self.namespace, "values": values}
        output = templated(self._files, self.entry.path, cluster, tools, **settings)
        return UnitOutput([] if output.error else output.manifests, output.crds, output.error)

    def deployer(self, old: Self | None) -> Deployer:
        deployer = choose(self.entry.tool, Settings())
        deployer.removal = f"it is no longer in {self.id}"
        condition = "if that folder is applied with pruning"
        deployer.terms = UnitTerms(prune_condition=condition, is_prune_unknown=True)
        return deployer

    def remover(self, ending: Ending) -> Deployer:
        return self.deployer(None)
