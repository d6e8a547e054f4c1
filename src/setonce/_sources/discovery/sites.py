"""Follow the entry points of a revision, and match them with those of the other revision."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from setonce._errors import InputError
from setonce._kube.objects import Manifest
from setonce._sources.discovery.argocd.application import Application
from setonce._sources.discovery.argocd.application_set import ApplicationSet
from setonce._sources.discovery.argocd.settings import LOCAL_NAME
from setonce._sources.discovery.checkout import Checkout
from setonce._sources.discovery.declared import Toolbox
from setonce._sources.discovery.entry_folder import EntryFolder, EntryPoint
from setonce._sources.discovery.entry_points import Coverage, EntrySearch
from setonce._sources.discovery.flux.kustomization import FluxKustomization, bootstrap_declaration
from setonce._sources.discovery.flux.release import FluxRelease
from setonce._sources.discovery.site import Site, UnitMaker, build_ahead
from setonce._sources.trees.snapshot import lies_in
from setonce._system.log import log

_MAKERS: dict[str, UnitMaker] = {
    "Kustomization": FluxKustomization,
    "HelmRelease": FluxRelease,
    "Application": Application,
    "ApplicationSet": ApplicationSet,
}
_USUAL_FOLDERS = ("kubernetes", "k8s", "cluster", "flux", "argocd", "config", "bootstrap")
_CLUSTER_FOLDER = re.compile(r"(?:.*?/)??clusters?/[^/]+")


def paired_sites(
    old: Checkout, new: Checkout, tools: Toolbox, is_excluded: Callable[[str], bool]
) -> list[tuple[Site | None, Site | None]]:
    """Find the sites of both revisions, and pair them.

    Entry points that belong to separate clusters in one revision do so in the other too. Otherwise
    their units would seem to be removed from one cluster and added to another.
    """
    apart: set[str] = set()
    while True:
        were = _SiteFinder(old, tools, is_excluded, apart, is_new=old is new).sites()
        known = len(apart)
        are = were if old is new else _SiteFinder(new, tools, is_excluded, apart, True).sites()
        if len(apart) == known:
            return _matched(were, are)


class _SiteFinder:
    def __init__(
        self,
        checkout: Checkout,
        tools: Toolbox,
        is_excluded: Callable[[str], bool],
        apart: set[str],
        is_new: bool,
    ) -> None:
        """`apart` collects the paths of the entry points that are each a cluster of their own."""
        self._checkout = checkout
        self._apart = apart
        self._is_new = is_new
        self._tools = tools
        checkout.take_mirrors(tools.config.mirrors)
        self._search = EntrySearch(checkout, is_excluded)
        self._sites: dict[str, Site] = {}

    def sites(self) -> list[Site]:
        config, repository = self._tools.config, self._checkout.history.repository
        named = {}
        for name, cluster in config.clusters.items():
            inside = repository.path_inside(Path(config.folder, cluster.path))
            if inside and (entry := self._search.declared("/".join(inside.parts))):
                named[name] = [self._with_values(entry, name)]
        synced = {entry.path: entry for entry in self._search.bootstrapped()}
        paths = {entry.path for [entry] in named.values()}
        named = {name: [synced.get(entry.path, entry)] for name, [entry] in named.items()}
        known = [[entry] for path, entry in synced.items() if path not in paths]
        self._follow([*named.items(), *((_name_of(it[0].path, False), it) for it in known)])
        taken = [entry for group in (*named.values(), *known) for entry in group]
        while entries := self._search.next_round(taken, _coverage(self._sites.values())):
            groups = list(self._grouped(entries))
            is_alone = len(groups) == 1 and not self._sites
            self._follow(
                [(_name_of(path, _is_local(it, path, is_alone)), it) for path, it in groups]
            )
            taken += entries
            self._drop_covered(len(groups))
        return list(self._sites.values())

    def _with_values(self, entry: EntryPoint, cluster: str) -> EntryPoint:
        written = self._tools.config.clusters[cluster].values
        # setonce.yaml describes the new revision, so the old one need not match it.
        if self._is_new and written and entry.form != "chart":
            raise InputError(f"the cluster {cluster} has values, but {entry.path} is not a chart")
        paths = [posixpath.normpath(posixpath.join(entry.path, path)) for path in written]
        for path in paths:
            if self._is_new and path not in self._checkout.files.with_links_followed.files:
                raise InputError(
                    f"the values file {path} of the cluster {cluster} does not exist in the "
                    "repository, or git ignores it"
                )
        return msgspec.structs.replace(entry, values=paths)

    def _drop_covered(self, latest: int) -> None:
        """Drop the earlier guessed sites that turn out to be deployed by the latest ones."""
        sites = list(self._sites.values())
        covered = _coverage(sites[-latest:])
        for site in sites[:-latest]:
            entries = [root.entry for root in site.roots if isinstance(root, EntryFolder)]
            if not site.is_declared and all(self._search.is_in(it, covered) for it in entries):
                del self._sites[site.name]

    def _grouped(self, entries: Sequence[EntryPoint]) -> Iterator[tuple[str, list[EntryPoint]]]:
        """Yield a path and the entry points for each cluster. Argo CD often has several of them."""
        groups: dict[tuple[str, str], list[EntryPoint]] = {}
        for entry in entries:
            folder = _CLUSTER_FOLDER.match(entry.path)
            scope = folder[0] if folder else ""
            is_apart = entry.tool == "flux" and not (scope and entry.form == "files")
            groups.setdefault((entry.tool, entry.path if is_apart else scope), []).append(entry)
        for (_, path), group in groups.items():
            names = [name for entry in group for name in {*self._search.names_declared(entry)}]
            paths = [entry.path for entry in group]
            if len(set(names)) == len(names) and self._apart.isdisjoint(paths):
                yield path or posixpath.commonpath(paths), group
            else:
                self._apart.update(paths)
                yield from ((entry.path, [entry]) for entry in group)

    def _follow(self, groups: Sequence[tuple[str, Sequence[EntryPoint]]]) -> None:
        sites = [self._site(name, entries) for name, entries in groups]
        build_ahead(self._tools, [root for site in sites for root in site.roots])
        for site in sites:
            site.expand()
            log(f"discover: {site.name}: {len(site.units)} units from {site.folder or '.'}")

    def _site(self, name: str, entries: Sequence[EntryPoint]) -> Site:
        folder = posixpath.commonpath([entry.path for entry in entries])
        name = name if name not in self._sites else f"{name} ({entries[0].path})"
        declared = self._tools.config.clusters.get(name)
        variables = declared.variables if declared else {}
        site = self._sites[name] = Site(
            name, folder, self._checkout, self._tools, _MAKERS, variables
        )
        site.is_declared = declared is not None or entries[0].form == "bootstrap"
        site.artifact_root = entries[0].artifact_root
        for entry in entries:
            if entry.form == "bootstrap":
                root = FluxKustomization(site, Manifest(bootstrap_declaration(entry.path)), None)
                root.is_assumed = True
                site.add_root(root)
            else:
                part = EntryFolder(site, entry)
                # A chart's folder can also hold plain files that declare units.
                part.key += f" as {entry.form}" * (part.key in site.units)
                site.add_root(part)
        return site


def _coverage(sites: Iterable[Site]) -> Coverage:
    inputs = [
        unit.inputs
        for site in sites
        for unit in site.units.values()
        if not unit.is_guess or site.is_declared
    ]
    files = {blob for each in inputs for blob in each.files.values()}
    return Coverage(files, {folder for each in inputs for folder in each.folders})


def _is_local(entries: Sequence[EntryPoint], path: str, is_alone: bool) -> bool:
    return entries[0].tool == "argocd" and (is_alone or not path)


def _name_of(path: str, is_local: bool) -> str:
    """Name a cluster after its path: clusters/prod gives prod. Elsewhere, drop common folders."""
    path = re.sub(r"(?:^|/)flux-system$|\.ya?ml$", "", path)
    if folder := _CLUSTER_FOLDER.match(path):
        return path[len(posixpath.dirname(folder[0])) + 1 :]
    words = "/".join(part for part in path.split("/") if part not in _USUAL_FOLDERS)
    return LOCAL_NAME if is_local else words or "default"


def _matched(old: Sequence[Site], new: Sequence[Site]) -> list[tuple[Site | None, Site | None]]:
    """Pair the sites by name, then by a shared entry point, then if each is the only one."""
    left, pairs = list(old), dict[Site, Site]()

    def roots(site: Site) -> set[str]:
        return {site.folder, *(root.key for root in site.roots if root.is_guess)}

    tests: list[Callable[[Site, Site], bool]] = [
        lambda was, now: was.name == now.name,
        lambda was, now: not roots(was).isdisjoint(roots(now)),
        lambda was, now: _has_moved(was, now, len(old) == len(new) == 1),
    ]
    for test in tests:
        for site in (site for site in new if site not in pairs):
            if found := next((was for was in left if test(was, site)), None):
                pairs[site] = found
                left.remove(found)
    were, are = _coverage(pairs.values()).folders, _coverage(pairs).folders
    return [
        *(
            (pairs.get(site), site)
            for site in new
            if site in pairs or not _is_left_over(site, were)
        ),
        *((site, None) for site in left if not _is_left_over(site, are)),
    ]


def _is_left_over(site: Site, deployed: Collection[str]) -> bool:
    """Tell whether a guessed site is only a folder that a unit of the other revision deploys.

    Such a folder does not become an entry point when that unit is removed.
    """
    return not site.is_declared and any(lies_in(site.folder, folder) for folder in deployed)


def _has_moved(was: Site, now: Site, are_alone: bool) -> bool:
    return are_alone and not was.units.keys().isdisjoint(now.units)
