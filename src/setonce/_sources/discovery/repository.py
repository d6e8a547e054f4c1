"""Check a repository as its Flux and Argo CD objects deploy it."""

import contextlib
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from setonce._config.config import Config
from setonce._sources.discovery.charts import local_dependencies
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.comparison import SiteChange
from setonce._sources.discovery.context import gather_context
from setonce._sources.discovery.declared import DeclaredUnit, Toolbox
from setonce._sources.discovery.entry_folder import EntryFolder
from setonce._sources.discovery.results import rendered_units
from setonce._sources.discovery.scanning import kinds_in
from setonce._sources.discovery.selection import Selection
from setonce._sources.discovery.site import Site
from setonce._sources.discovery.sites import paired_sites
from setonce._sources.fetch.cache import Cache
from setonce._sources.fetch.fetcher import Fetcher
from setonce._sources.files import CHART_FILE, KUSTOMIZATION_FILES, MANIFEST_SUFFIXES, Reader
from setonce._sources.render.downloads import Downloads
from setonce._sources.render.kustomize.sandbox import Kustomizer
from setonce._sources.trees.snapshot import lies_in
from setonce._sources.units import Revision, Revisions, UnavailableError

_NAMES_SHOWN = 3


@contextlib.contextmanager
def toolbox(config: Config) -> Iterator[Toolbox]:
    with Fetcher(config) as fetcher, tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
        cache = Cache(config)
        kustomizer = Kustomizer(config, cache)
        yield Toolbox(config, Reader(), Downloads(fetcher), kustomizer, cache, Path(scratch))


class DeployedRepository:
    """Both revisions of a repository, with the entry points of each."""

    def __init__(self, old: Checkout, new: Checkout, tools: Toolbox, selection: Selection) -> None:
        self._old, self._new = old, new
        self._selection = selection
        pairs = paired_sites(old, new, tools, selection.is_excluded)
        self._pairs = [pair for pair in pairs if any(map(_is_real, pair))]
        self._dead_ends = [pair[1] for pair in pairs if pair[1] and pair not in self._pairs]

    @property
    def unavailable_root(self) -> str | None:
        """The name of a chart that may lead to Applications, but not without a missing download."""
        return next(
            (
                root.id
                for site in self._dead_ends
                if any(map(_lacks_a_download, site.units.values()))
                for root in site.roots
                if isinstance(root, EntryFolder) and root.entry.tool == "argocd"
            ),
            None,
        )

    @property
    def _sites(self) -> list[Site]:
        return [site for pair in self._pairs for site in pair if site]

    def covers(self, path: str) -> bool:
        """Tell whether a path contains an entry point, or a file that a unit deploys."""
        entries = (site.folder for site in self._sites)
        if any(lies_in(entry, path) for entry in entries):
            return True
        self._build_releases_of(path)
        return any(lies_in(each, path) for each in self._paths_read())

    def _build_releases_of(self, path: str) -> None:
        """If a path has a chart, build the units that may declare a HelmRelease that uses it."""
        folder = next((it for it in self._charts if lies_in(path, it) or lies_in(it, path)), None)
        word = posixpath.basename(path if folder is None or lies_in(folder, path) else folder)
        for site in self._sites:
            holders = site.possible_holders("HelmRelease", "")
            site.build(unit for unit in holders if folder is not None and unit.mentions(word))

    def _paths_read(self) -> set[str]:
        read = {
            blob
            for site in self._sites
            for unit in (*site.units.values(), *site.roots)
            for blob in unit.inputs.files.values()
        }
        return {
            it.paths[blob] for it in (self._old, self._new) for blob in read if blob in it.paths
        }

    def revisions(self) -> Revisions:
        old, new = Revision(), Revision()
        self._selection.require_clusters(self._sites)
        words = self._chart_words()
        for number, (was, now) in enumerate(self._pairs, 1):
            if now is None:
                new.notes += self._note_on_removed(was)
                continue
            change = SiteChange(was or now.emptied(self._old), now, words, self._selection.wants)
            if not self._selection.may_want(now):
                continue
            change.old.rename(now.name)
            change.render_affected()
            gather_context(change)
            for before, after in rendered_units(change, -number):
                old.units += map(self._selection.less_excluded, filter(None, [before]))
                new.units += map(self._selection.less_excluded, filter(None, [after]))
            affected = (now.units.get(key) for key in change.affected if change.is_wanted(key))
            new.notes += [n for unit in affected if unit and unit.output for n in unit.output.notes]
        new.notes += self._notes_on_the_rest()
        return Revisions(old, new)

    def every_unit(self, renders: Callable[[DeclaredUnit], bool]) -> list[DeclaredUnit]:
        """Return the new revision's units, and render those that `renders` selects."""
        self._selection.require_clusters(self._sites)
        found: list[DeclaredUnit] = []
        for site in (now for _, now in self._pairs if now and self._selection.may_want(now)):
            while due := [
                unit
                for unit in site.units.values()
                if unit.output is None
                if ("HelmRelease" in unit.kinds() and not unit.is_chart)
                or (self._selection.wants(unit) and renders(unit))
            ]:
                # The values of a release may come from any other unit.
                site.build([unit for unit in due if not unit.is_chart] or due)
                site.expand()
            found += site.units.values()
        return found

    @cached_property
    def _changed(self) -> list[str]:
        was, now = self._old.files.files, self._new.files.files
        paths = [path for path, blob in was.items() if not blob.is_same(now.get(path))]
        return sorted([*paths, *(now.keys() - was.keys())])

    @cached_property
    def _charts(self) -> set[str]:
        paths = (path for it in (self._old, self._new) for path in it.manifests)
        return {posixpath.dirname(path) for path in paths if posixpath.basename(path) == CHART_FILE}

    def _chart_words(self) -> set[str]:
        """Return the names by which a HelmRelease could refer to a changed chart or values file."""
        edited = {chart for chart in self._charts if any(lies_in(p, chart) for p in self._changed)}
        uses = {
            it: local_dependencies(self._new.files, it).values() for it in self._charts if edited
        }
        while more := {it for it in uses.keys() - edited if not edited.isdisjoint(uses[it])}:
            edited |= more
        unread = {*self._changed} - self._paths_read()
        values = (path for path in unread if path.endswith((*MANIFEST_SUFFIXES, ".tgz")))
        in_no_chart = (it for it in values if not any(lies_in(it, chart) for chart in edited))
        return {posixpath.basename(path) for path in (*edited, *in_no_chart)}

    def _note_on_removed(self, site: Site | None) -> list[str]:
        if site is None or not any(map(self._selection.wants, site.units.values())):
            return []
        name = self._old.history.name(site.folder)
        return [
            f"the cluster {site.name} was not checked, because its entry point {name} was removed"
        ]

    def _notes_on_the_rest(self) -> list[str]:
        """Return a note that lists the changed manifests that no unit deploys."""
        read, files = self._paths_read(), self._new.files.files
        unexpanded = self._unexpanded_application_set()
        left = [
            self._new.history.name(path)
            for path in self._changed
            if path in self._new.manifests and path not in read and self._selection.holds(path)
            if not re.search(r"(?:^|/)\.", path)
            if kinds_in(files[path])
            or (unexpanded and path.endswith((".yaml", ".yml")))
            or posixpath.basename(path) in KUSTOMIZATION_FILES
            or any(lies_in(path, it) for it in self._charts if it)
        ]
        if not left or self._selection.is_narrowed_to_clusters:
            return []
        folders = {self._new.history.name(posixpath.dirname(path)) for path in read}
        is_beside = any(posixpath.dirname(name) in folders for name in left)
        more = len(left) - _NAMES_SHOWN
        listed = ", ".join(left[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
        if unexpanded:
            return [
                f"not checked, because {unexpanded} may deploy it but cannot be rendered: "
                f"{listed}; `setonce render --list` says why"
            ]
        return [
            f"not checked, because no Flux or Argo CD object that was rendered deploys it: "
            f"{listed}; give its folder as PATH{' with --no-discover' * is_beside} to check it"
        ]

    def _unexpanded_application_set(self) -> str | None:
        """Name an ApplicationSet whose Applications, and so whose files, are not known."""
        for unit in (unit for _, now in self._pairs if now for unit in now.units.values()):
            if unit.name.kind == "ApplicationSet" and unit.output and unit.output.error:
                return unit.id
        return None


def _is_real(site: Site | None) -> bool:
    """Tell whether a site should be checked.

    A guessed entry point must lead to a unit. If it is a chart, that unit must read files from this
    repository.
    """
    if site is None or site.is_declared:
        return site is not None
    units = [unit for unit in site.units.values() if not unit.is_guess]
    is_a_chart = all(isinstance(it, EntryFolder) and it.entry.form == "chart" for it in site.roots)
    return any(unit.inputs.files for unit in units) if is_a_chart else bool(units)


def _lacks_a_download(unit: DeclaredUnit) -> bool:
    return unit.output is not None and isinstance(unit.output.error, UnavailableError)
