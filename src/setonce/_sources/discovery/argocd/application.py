"""Render an Argo CD Application, and describe what syncing or deleting it does."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from setonce._deployers.argocd import ArgoCD, ArgoFinalizer
from setonce._deployers.argocd_marks import INSTANCE_LABEL, TRACKING_ID
from setonce._deployers.base import Deployer, Settings
from setonce._deployers.terms import Override, UnitTerms
from setonce._errors import InputError
from setonce._fields.comparison import differences
from setonce._fields.paths import with_value
from setonce._fields.values import Object
from setonce._findings import Unknown
from setonce._kube.kinds import is_crd
from setonce._kube.objects import Manifest, ObjectId, object_id
from setonce._sources.discovery.argocd.directory import DirectorySource, PluginSource
from setonce._sources.discovery.argocd.helm import HelmSource
from setonce._sources.discovery.argocd.ignoring import rules_in, with_live_values
from setonce._sources.discovery.argocd.kustomize import KustomizeSource
from setonce._sources.discovery.argocd.plugins import kustomize_plugins
from setonce._sources.discovery.argocd.repositories import git_files, own_files, published_chart
from setonce._sources.discovery.argocd.settings import (
    BUILD_OPTIONS,
    LABEL_KEY,
    LOCAL_NAME,
    LOCAL_SERVER,
    TRACKING,
    clusters_in,
    settings_near,
)
from setonce._sources.discovery.argocd.source import ApplicationFacts, ApplicationSource
from setonce._sources.discovery.charts import defines_group
from setonce._sources.discovery.declared import DeclaredUnit, Ending, UnitInputs, UnitOutput
from setonce._sources.discovery.fields import is_on, map_at, maps_at, merged, text_at, texts_at
from setonce._sources.discovery.scanning import may_make_applications
from setonce._sources.files import CHART_FILE
from setonce._sources.render.kustomize.inputs import kustomization_path, leaves
from setonce._sources.render.kustomize.sandbox import Sandbox
from setonce._sources.trees.snapshot import Blob, Snapshot, from_root

FINALIZER = "resources-finalizer.argocd.argoproj.io"
_TYPES: dict[str, type[ApplicationSource]] = {
    "helm": HelmSource,
    "kustomize": KustomizeSource,
    "directory": DirectorySource,
    "plugin": PluginSource,
}
_OPTION = "argocd.argoproj.io/sync-options"
_NOT_FETCHED = Snapshot({})
_FROM_A_VAULT = Unknown(
    code="substituted-value", message="the result depends on a value that a plugin fills in"
)
_MAY_BE_IGNORED = Unknown(
    code="live-state",
    message="a jq expression in ignoreDifferences, which setonce cannot evaluate, may keep the "
    "live value of this field",
)


class Application(DeclaredUnit):
    _is_in_sync = False

    @property
    def namespace(self) -> str:
        return text_at(self.spec, "destination", "namespace")

    @cached_property
    def cluster(self) -> str:
        name, server = (text_at(self.spec, "destination", key) for key in ("name", "server"))
        for known in clusters_in(self.site.checkout):
            if server.rstrip("/") == known.server.rstrip("/") or name == known.name != "":
                name, server = known.name, known.server
        if name == LOCAL_NAME or server.startswith(LOCAL_SERVER):
            return self.home
        return name or server.rpartition("://")[2].rpartition("@")[2] or self.home

    @cached_property
    def _facts(self) -> ApplicationFacts:
        checkout, folder = self.site.checkout, self.site.folder
        sources = maps_at(self.spec, "sources") or [map_at(self.spec, "source")]
        if dry := map_at(self.spec, "sourceHydrator", "drySource"):
            sources = [dry]
        settings = (settings_near(each, folder) for each in (checkout, checkout.base))
        return ApplicationFacts(
            self.site, self.name.name, self.namespace, self.cluster, sources, *settings
        )

    def _written_sources(self) -> Iterator[tuple[Object, str, str, str]]:
        for source in self._facts.sources:
            if source.get("path") or source.get("chart") or not source.get("ref"):
                url, revision = text_at(source, "repoURL"), text_at(source, "targetRevision")
                yield source, url, revision, from_root(text_at(source, "path"))

    @cached_property
    def _sources(self) -> list[ApplicationSource]:
        found: list[ApplicationSource] = []
        for source, url, revision, path in self._written_sources():
            if chart := text_at(source, "chart"):
                files = published_chart(self.site, url, chart, revision)
                found.append(HelmSource(self._facts, source, files))
                continue
            files = git_files(self.site, url, revision, path)
            if not files.is_folder(path):
                files.require_whole(path)
                raise InputError(f"its path {path} does not exist")
            found.append(self._typed(source, files, path))
        return found

    def _typed(self, source: Object, files: Snapshot, path: str) -> ApplicationSource:
        for blob in self._overrides(files, path).values():
            source = merged(source, map_at(blob.value))
        named = [key for key in _TYPES if any(map_at(source, key).values())]
        named += ["plugin"] * (source.get("plugin") == {})
        if len(named) > 1:
            raise InputError(
                f"its source sets both {named[0]} and {named[1]}, but can have only one type"
            )
        if named == ["plugin"]:
            named = [self._tool_behind(text_at(source, "plugin", "name"))]
        elif not named and kustomization_path(files, path):
            named = ["kustomize"]
        elif not named:
            named = ["helm" if posixpath.join(path, CHART_FILE) in files.files else "directory"]
        return _TYPES[named[0]](self._facts, source, files)

    def _tool_behind(self, plugin: str) -> str:
        checkouts = self.site.checkout, self.site.checkout.base
        is_kustomize = all(plugin in kustomize_plugins(checkout) for checkout in checkouts)
        return self.site.tools.config.plugins.get(plugin, "kustomize" if is_kustomize else "plugin")

    def _overrides(self, files: Snapshot, path: str) -> dict[str, Blob]:
        names = ".argocd-source.yaml", f".argocd-source-{self.name.name}.yaml"
        paths = (posixpath.join(path, name) for name in names)
        return {each: files.files[each] for each in paths if each in files.files}

    @cached_property
    def _local_sources(self) -> list[ApplicationSource]:
        """The sources, as far as we can work them out without downloading anything."""
        found: list[ApplicationSource] = []
        for source, url, revision, path in self._written_sources():
            files = None if source.get("chart") else own_files(self.site, url, revision, path)
            if files:
                found.append(self._typed(source, files, path))
            else:
                found.append(HelmSource(self._facts, source, _NOT_FETCHED))
        return found

    def _find_inputs(self) -> UnitInputs:
        parts = [(source, source.inputs()) for source in self._local_sources]
        return UnitInputs(
            {
                f"{number}:{path}": blob
                for number, (source, part) in enumerate(parts)
                for path, blob in {
                    **part.files,
                    **self._overrides(source.files, source.path),
                }.items()
            },
            [source.path for source, _ in parts if source.files is not _NOT_FETCHED],
            any(part.is_remote for _, part in parts),
            "".join(part.problem for _, part in parts),
        )

    def is_costly(self) -> bool:
        return self.inputs.is_remote or bool(self.inputs.problem) or self._has_a_chart

    @property
    def _has_a_chart(self) -> bool:
        return any(source.is_chart for source in self._local_sources)

    def shapes_others(self) -> bool:
        if super().shapes_others():
            return True
        texts = [self._spec_text, *(blob.searchable for blob in self.inputs.files.values())]
        return self.is_costly() and any(map(may_make_applications, texts))

    def may_define(self, group: str) -> bool:
        return any(
            defines_group(source.chart(), group) if isinstance(source, HelmSource) else True
            for source in self._sources
            if self.is_costly()
        )

    def differs_from(self, old: Self) -> bool:
        options = (unit._facts.settings.get(BUILD_OPTIONS) for unit in (self, old))
        is_built_otherwise = (
            len({*options}) > 1
            and not self.inputs.problem
            and any(isinstance(source, KustomizeSource) for source in self._local_sources)
        )
        return super().differs_from(old) or is_built_otherwise

    def sandboxes(self) -> Iterator[Sandbox]:
        for source in self._sources:
            yield from source.sandboxes()

    def render(self) -> UnitOutput:
        """Render every source. If an object appears twice, keep the last copy, as Argo CD does."""
        rendered = [manifest for source in self._sources for manifest in source.render()]
        last = {object_id(m, self.namespace) if m.name else id(m): m for m in rendered}
        return UnitOutput([_with_vault_values(self._tracked(m)) for m in last.values()])

    @property
    def _tracking_label(self) -> str | None:
        settings = self._facts.settings
        by_label = settings.get(TRACKING, "").strip() == "label"
        return settings.get(LABEL_KEY, INSTANCE_LABEL).strip() if by_label else None

    def _tracked(self, manifest: Manifest) -> Manifest:
        if is_crd(manifest):
            return manifest
        identity = object_id(manifest, self.namespace)
        mark = "{}:{}/{}:{}/{}".format(self.name.name, *identity)
        place = "metadata", "annotations", TRACKING_ID
        if label := self._tracking_label:
            place, mark = ("metadata", "labels", label), self.name.name
        return replace(manifest, content=with_value(manifest.content, place, mark))

    def as_sent_after(self, old: Self | None, output: UnitOutput) -> UnitOutput:
        if old is None or old.output is None or old.output.error:
            return output
        live = {object_id(m, old.namespace): m.content for m in old.output.manifests}
        rules = [*rules_in(self._facts.settings), *maps_at(self.spec, "ignoreDifferences")]
        compared = [self._ignoring(manifest, live, rules) for manifest in output.manifests]
        now = {object_id(m, self.namespace): m.content for m in compared}
        self._is_in_sync = now == live and self.cluster == old.cluster
        respects = "RespectIgnoreDifferences=true" in self._sync_options
        return replace(output, manifests=compared) if respects else output

    def _ignoring(
        self, manifest: Manifest, live: Mapping[ObjectId, Object], rules: list[Object]
    ) -> Manifest:
        before = live.get(object_id(manifest, self.namespace))
        if before is None or not rules:
            return manifest
        content, is_exact = with_live_values(manifest, before, rules)
        edits = () if is_exact else differences(before, content)
        unknowns = (replace(_MAY_BE_IGNORED, path=edit.path) for edit in edits)
        return replace(manifest, content=content, unknowns=(*manifest.unknowns, *unknowns))

    @property
    def _sync_options(self) -> tuple[str, ...]:
        """The sync options, except Force=true, which only has an effect on an object."""
        options = texts_at(self.spec, "syncPolicy", "syncOptions")
        return tuple(o for o in options if "=" in o and "," not in o and o != "Force=true")

    def _automation(self, key: str) -> bool:
        automated = map_at(self.spec, "syncPolicy", "automated")
        return automated.get("enabled") is not False and is_on(automated, key)

    def deployer(self, old: Self | None) -> Deployer:
        # The Application may sync before its own settings have been updated.
        unsure = {"Prune=false", "Prune=confirm"} - {*(old or self)._sync_options}
        options = tuple(option for option in self._sync_options if option not in unsure)
        deployer = ArgoCD(Settings(sync_options=options))
        deployer.removal = f"it is no longer in {self.id}"
        deployer.tracking = (old or self)._tracking
        pruning = [unit for unit in (self, old) if unit and unit._automation("prune")]
        is_emptied = self.output is not None and not self.output.manifests
        waits = not any(unit._automation("allowEmpty") or not is_emptied for unit in pruning)
        standstill = Override("idle") if self._is_in_sync else None
        deployer.terms = UnitTerms(
            standstill=standstill,
            prune_condition="once someone syncs with pruning" if waits or standstill else "",
            moving=f"First deploy it with the annotation {_OPTION}: Prune=false, and move it in a "
            "later change.",
            refuses_shared="FailOnSharedResource=true" in self._sync_options,
        )
        return deployer

    @property
    def _tracking(self) -> tuple[str, str] | None:
        return (self._tracking_label, self.name.name) if self._tracking_label else None

    def replaces(self, old: Self) -> Ending | None:
        if self.cluster == old.cluster:
            return None
        return Ending(f"{self.id} moves to another cluster", is_deleted=False, is_replaced=True)

    def remover(self, ending: Ending) -> Deployer:
        finalizers = texts_at(self.declaration.content, "metadata", "finalizers")
        deletes = ending.is_deleted and any(name.startswith(FINALIZER) for name in finalizers)
        deployer = ArgoFinalizer(Settings(sync_options=self._sync_options, prune=deletes))
        is_generated = self.parent is not None and self.parent.name.kind == "ApplicationSet"
        first = f"first deploy {self.id} without the finalizer {FINALIZER}"
        if self.parent and is_generated:
            first = f"first deploy {self.parent.id} with syncPolicy.preserveResourcesOnDeletion"
        deployer.removal, deployer.tracking = ending.why, self._tracking
        deployer.keeping = f"{first}, or the object with the annotation {_OPTION}: Delete=false"
        deployer.terms = ending.terms(f"To keep it, {first}, and make this change afterwards.")
        return deployer


def _with_vault_values(manifest: Manifest) -> Manifest:
    """Mark as unknown each value that has an argocd-vault-plugin placeholder.

    Argo CD can select that plugin even if the Application does not name it.
    """
    has_a_path = "avp.kubernetes.io/path" in map_at(manifest.content, "metadata", "annotations")
    start = "<" if has_a_path else "<path:"
    if is_crd(manifest):
        return manifest
    paths = (path for path, it in leaves(manifest.content) if isinstance(it, str) and start in it)
    unknowns = [replace(_FROM_A_VAULT, path=path) for path in paths]
    return replace(manifest, unknowns=(*manifest.unknowns, *unknowns)) if unknowns else manifest
