"""Read the revisions from paths that are given by hand, or from objects that a caller holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._kube.objects import Manifest, ObjectId, manifests_of, object_id
from setonce._sources.discovery.folders import FolderDiscovery, GivenUnit
from setonce._sources.discovery.helmfiles import not_rendered
from setonce._sources.failures import Reading, settle_failures
from setonce._sources.files import Reader, Source, Sources, as_list
from setonce._sources.trees.disk import Tree
from setonce._sources.units import Rendered, RenderFailure, Revision, Revisions, Unit
from setonce._system.log import log
from setonce._system.text import STANDARD_INPUT, read_text

if TYPE_CHECKING:
    from setonce._sources.layout import Buildable
    from setonce._sources.render.helm.by_hand import ChartRenderer, ChartsByHand


def read_pair(
    old: Sources,
    new: Sources,
    config: Config,
    crds: Sequence[Source] = (),
    meanwhile: Callable[[], None] | None = None,
) -> Revisions:
    """Read `setonce check OLD NEW`. If other cores parse the files, call `meanwhile`."""
    old, new = as_list(old), as_list(new)
    reader = RevisionReader([*old, *new], config, crds)
    found_before, found_after = reader.discover(old), reader.discover(new)
    reader.read_ahead([found_before, found_after], meanwhile)
    before = reader.render(found_before, values=reader.old_values)
    for rendered in before.revision.units:
        given = before.inputs.get(rendered.unit.key)
        # The user can pass another file, but cannot do that for a commit or a whole folder.
        if rendered.failures and (given is None or (given.named and given.files)):
            raise rendered.failures[0].error
    after = reader.render(found_after)
    settle_failures(before, after, paths_given=True)
    require_objects(after.revision, new)
    require_charts(config, before.revision, after.revision)
    return Revisions(before.revision, after.revision, crds=reader.crds)


class _Discovered(msgspec.Struct, frozen=True):
    """A revision whose units are known, but not yet rendered."""

    sources: Sequence[Source | None]
    tree: Tree
    revision: Revision
    units: list[GivenUnit]


class RevisionReader:
    """Reads the old revision and then the new, since a chart is upgraded from its old release.

    A document that they share is parsed once.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        crds: Sequence[Source] = (),
        read_values: Callable[[str], str] = read_text,
    ) -> None:
        files = [*sources, *config.crds, *config.values, *config.old_values]
        if files.count(STANDARD_INPUT) > 1:
            raise InputError("only one input can be standard input (-)")
        self._config = config
        self._deployer = config.deployer_by_hand()
        self._reader = Reader()
        self.values = {name: read_values(name) for name in config.values}
        self.old_values = {name: read_text(name) for name in config.old_values} or None
        self._crd_sources = [*config.crds, *crds]
        self.crds: list[Manifest] | None = None
        """The CRDs that were given separately. They are read when a chart first needs them."""
        self._charts: ChartsByHand | None = None
        self._old: Revision | None = None

    def read(
        self,
        sources: Sequence[Source | None],
        tree: Tree | None = None,
        values: Mapping[str, str] | None = None,
        render_chart: ChartRenderer | None = None,
    ) -> Reading:
        """Discover and render the units. A source is None if this revision lacks that path."""
        return self.render(self.discover(sources, tree), values, render_chart)

    def discover(self, sources: Sequence[Source | None], tree: Tree | None = None) -> _Discovered:
        tree = tree or Tree()
        discovery = FolderDiscovery(tree, self._config, self._deployer)
        found = [
            given
            for argument, source in enumerate(sources)
            if isinstance(source, str | os.PathLike)
            for given in discovery.units_under(argument, os.fspath(source))
        ]
        log(f"discover: {len(found)} units")
        return _Discovered(sources, tree, discovery.revision, found)

    def read_ahead(
        self, revisions: list[_Discovered], meanwhile: Callable[[], None] | None
    ) -> None:
        """Parse the folders of plain files in both revisions together, which is quicker."""
        files = [
            {
                each.tree.name(file): file
                for given in each.units
                if not (given.named or given.is_helmfile)
                for file in given.files
            }
            for each in revisions
        ]
        self._reader.read_ahead(files, meanwhile)

    def render(
        self,
        discovered: _Discovered,
        values: Mapping[str, str] | None = None,
        render_chart: ChartRenderer | None = None,
    ) -> Reading:
        sources, tree, revision, found = msgspec.structs.astuple(discovered)
        to_build = [(given.unit, given.buildable) for given in found if given.buildable]
        if tree.is_confined:
            to_build = self._build_confined(to_build, tree, revision)
        if to_build:
            from setonce._sources.render.by_hand import Renderer

            values = self.values if values is None else values
            if revision.has_charts and render_chart is None:
                render_chart = self._chart_renderer(revision, [given.unit for given in found])
            renderer = Renderer(tree, self._config, values, self._reader, render_chart)
            revision.units += renderer.render_all(to_build)
        revision.units += (self._plain(g, tree, revision) for g in found if not g.buildable)
        if held := [m for obj in sources if isinstance(obj, Mapping) for m in manifests_of(obj)]:
            unit = Unit(id="<objects>", key=(len(sources), "."), deployer=self._deployer)
            revision.units.append(Rendered(unit, held))
        revision.units.sort(key=lambda rendered: rendered.unit.key[0])
        revision.units = list(map(self._refusing_duplicates, revision.units))
        for rendered in revision.units:
            log(f"render: {rendered.unit.id}: {len(rendered.manifests)} objects")
        self._old = revision
        return Reading(revision, {given.unit.key: given for given in found}, tree)

    def _build_confined(
        self, units: list[tuple[Unit, Buildable]], tree: Tree, revision: Revision
    ) -> list[tuple[Unit, Buildable]]:
        """Build the kustomizations in a sandbox, and return the units that are left."""
        overlays = [(unit, it) for unit, it in units if it.tool == "kustomize" and not it.errors]
        if overlays:
            from setonce._sources.render.kustomize.confined import build_confined
            from setonce._sources.trees.copies import CopiedTree

            assert isinstance(tree, CopiedTree)
            revision.units += build_confined(overlays, tree, self._config, self._reader)
        return [(unit, it) for unit, it in units if it.tool != "kustomize" or it.errors]

    def _chart_renderer(self, revision: Revision, units: Sequence[Unit]) -> ChartRenderer:
        from setonce._sources.crds import read_crds
        from setonce._sources.render.helm.by_hand import ChartsByHand

        if self._charts is None:
            self.crds = read_crds(self._crd_sources, self._config)
            self._charts = ChartsByHand(self._config, self._reader, self.crds)
        if self._old is None:
            return self._charts.install
        return self._charts.upgrading(self._old, revision, units)

    def _plain(self, given: GivenUnit, tree: Tree, revision: Revision) -> Rendered:
        if given.is_helmfile:
            return not_rendered(given.unit)
        gaps = [RenderFailure(gap.error, "unknown") for gap in given.gaps]
        if given.named and gaps:
            return Rendered(given.unit, failures=gaps)
        if given.named:
            path = given.files[0]
            # An unreadable file that the user named ends the run, but an unreadable copy does not.
            is_copy = tree.original(path) != path
            text = "" if is_copy else read_text(str(path))
            try:
                text = tree.read_text(path) if is_copy else text
                return Rendered(given.unit, self._reader.read_text(text, given.unit.id))
            except InputError as error:
                return Rendered(given.unit, failures=[RenderFailure(error, "failed")])
        found = self._reader.read_folder({tree.name(file): file for file in given.files})
        revision.skipped_files += found.skipped_files
        failures = [RenderFailure(error, "failed") for error in found.errors]
        return Rendered(given.unit, found.manifests, failures=[*failures, *gaps])

    def _refusing_duplicates(self, rendered: Rendered) -> Rendered:
        for error in _duplicates(rendered.manifests, self._config.namespace):
            failures = [*rendered.failures, RenderFailure(error, "failed")]
            return msgspec.structs.replace(rendered, manifests=(), failures=failures)
        return rendered


def _duplicates(manifests: Sequence[Manifest], namespace: str) -> Iterator[InputError]:
    seen: dict[ObjectId, Manifest] = {}
    for manifest in manifests:
        identity = object_id(manifest, namespace)
        first = seen.setdefault(identity, manifest)
        if first is not manifest and manifest.name:
            name = "/".join(filter(None, [first.namespace, first.name]))
            message = f"duplicate object: {first.kind} {name} is defined twice"
            if first.document:
                place = first.document.place(first.root)
                message += f", first at {place.file}:{place.line}"
            yield manifest.error(message)


def require_objects(revision: Revision, sources: Sequence[Source]) -> None:
    """Reject an empty revision, which would pass and hide a wrong path or a failed render."""
    if not any(rendered.manifests or rendered.failures for rendered in revision.units):
        paths = [os.fspath(source) for source in sources if not isinstance(source, Mapping)]
        where = ", ".join("<stdin>" if path == STANDARD_INPUT else path for path in paths)
        raise InputError("the new revision has no Kubernetes objects", where or None)


def require_charts(config: Config, *revisions: Revision) -> None:
    if config.has_chart_settings and not any(revision.has_charts for revision in revisions):
        raise InputError("--values, --set and --release-name are for charts, and there is none")
