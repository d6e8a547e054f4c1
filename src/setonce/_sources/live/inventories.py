"""Find the live objects that Flux or Argo CD deployed with a unit, and that the unit now lacks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import msgspec

from setonce._cluster.connection import ClusterError
from setonce._cluster.live import LiveCluster, Wanted
from setonce._config.config import Config
from setonce._deployers.base import annotation
from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object
from setonce._kube.kinds import CRD_KIND
from setonce._kube.objects import LAST_APPLIED, Manifest

_FLUX = "kustomize.toolkit.fluxcd.io"
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
_RENAMING = ("namePrefix", "nameSuffix", "components")
# There are many of these, and no deployer sends them.
_NEVER_DEPLOYED = ("Event", "Endpoints", "EndpointSlice", "Lease", "ControllerRevision", "Node")


class Inventory(msgspec.Struct, frozen=True, kw_only=True):
    """What one Kustomization or Application has deployed."""

    owner: str
    """What the reports call it."""
    path: str | None = None
    """Its folder in the repository, if that is known."""
    renames: bool = False
    """Whether its objects may have other names than the files give them."""
    candidates: Callable[[], Iterable[Wanted]]
    owns: Callable[[Object], bool]


class Pruning:
    """Predicts pruning only where the files are all that the deployer applies."""

    def __init__(self, cluster: LiveCluster, paths: Sequence[str], config: Config) -> None:
        self._cluster = cluster
        self._paths = [Path(path).resolve() for path in paths]
        self._config = config
        self._seen: set[str] = set()
        self.notes: list[str] = []

    def left_over(self, live: Sequence[Manifest], staying: Sequence[Manifest]) -> list[Manifest]:
        """`live` are the live objects of one unit, and `staying` all the new manifests."""
        find = {"flux": self._flux, "argocd": self._argo_cd}.get(self._config.deployer or "")
        inventory = find(live) if find and self._config.prune is not False else None
        if inventory is None or inventory.owner in self._seen:
            return []
        self._seen.add(inventory.owner)
        if not self._is_whole(inventory, staying):
            self.notes.append(
                f"pruning is not predicted, since {inventory.owner} may deploy more than these "
                "files; if they are all that it deploys, add --prune"
            )
            return []
        names = {(m.group, m.kind, m.name): set[str]() for m in staying}
        for m in staying:
            names[m.group, m.kind, m.name] |= {"", m.namespace or self._config.namespace}
        gone = [
            want
            for want in inventory.candidates()
            if want.namespace not in names.get((_group(want), want.kind, want.name or ""), ())
        ]
        found = self._cluster.read(gone)
        self.notes += sorted(
            {f"not read from the cluster: {w.kind} ({why})" for w, why in found.refusals.items()}
        )
        return [manifest for manifest in found.manifests if inventory.owns(manifest.content)]

    def _is_whole(self, inventory: Inventory, staying: Sequence[Manifest]) -> bool:
        if self._config.prune:
            return True
        if inventory.renames or any("${" in f"{m.namespace}{m.name}" for m in staying):
            return False
        return any(_covers(path, inventory.path) for path in self._paths)

    def _flux(self, live: Sequence[Manifest]) -> Inventory | None:
        owner = _commonest(_flux_owner(manifest.content) for manifest in live)
        if owner is None:
            return None
        namespace, _, name = owner.partition("/")
        kustomization = self._read(Wanted(f"{_FLUX}/v1", "Kustomization", namespace, name))
        if kustomization is None:
            self.notes.append(
                f"pruning is not predicted, as the Kustomization {owner} was not read"
            )
            return None
        spec = kustomization.get("spec") or {}
        if not (spec.get("prune") or self._config.prune):
            return None
        entries = value_at(kustomization, ("status", "inventory", "entries"), None) or []
        target = spec.get("targetNamespace")
        namespaces = {manifest.namespace for manifest in live}
        return Inventory(
            owner=f"the Kustomization {owner}",
            path=spec.get("path") or ".",
            renames=any(spec.get(key) for key in _RENAMING)
            or bool(target and namespaces != {target}),
            candidates=lambda: filter(None, map(_flux_entry, entries)),
            owns=lambda obj: _flux_owner(obj) == owner,
        )

    def _argo_cd(self, live: Sequence[Manifest]) -> Inventory | None:
        for tracked_by in (_tracked_by_annotation, *map(_tracked_by_label, _TRACKING_LABELS)):
            if owner := _commonest(tracked_by(manifest.content) for manifest in live):
                return self._application(owner, tracked_by, live)
        return None

    def _application(
        self, owner: str, tracked_by: Callable[[Object], str], live: Sequence[Manifest]
    ) -> Inventory:
        """The Application itself is often in another cluster, so the marks decide."""
        namespace, _, name = owner.rpartition("_")
        wanted = Wanted("argoproj.io/v1alpha1", "Application", namespace or "argocd", name)
        application = self._read(wanted) or {}
        source = value_at(application, ("spec", "source"), None) or {}
        listed = value_at(application, ("status", "resources"), None)

        def owns(obj: Object) -> bool:
            is_free = not obj["metadata"].get("ownerReferences") and obj["kind"] != CRD_KIND
            return is_free and tracked_by(obj) == owner

        def candidates() -> Iterator[Wanted]:
            for entry in listed or ():
                version = f"{entry.get('group', '')}/{entry.get('version')}".removeprefix("/")
                yield Wanted(version, entry["kind"], entry.get("namespace", ""), entry["name"])
            if not listed:
                yield from self._search({m.namespace or "" for m in live}, owns)

        return Inventory(
            owner=f"the Application {name}",
            path=source.get("path"),
            renames=bool(
                value_at(application, ("spec", "sources"), None)
                or any(source.get(tool) for tool in ("helm", "kustomize", "plugin"))
            ),
            candidates=candidates,
            owns=owns,
        )

    def _search(self, namespaces: set[str], owns: Callable[[Object], bool]) -> Iterator[Wanted]:
        """Go through the metadata of every kind, in these namespaces and outside of any."""
        kinds = {
            (r.api_version.rpartition("/")[0], r.kind): r for r in self._cluster.resources()[::-1]
        }
        unread = set()
        for resource in kinds.values():
            if not resource.is_listable or resource.kind in (*_NEVER_DEPLOYED, CRD_KIND):
                continue
            for namespace in sorted(namespaces - {""}) if resource.namespaced else [""]:
                try:
                    found = self._cluster.metadata(resource, namespace)
                except ClusterError as error:
                    error.unless_forbidden()
                    unread.add(resource.kind)
                    continue
                for obj in filter(owns, found):
                    yield Wanted(
                        resource.api_version, resource.kind, namespace, obj["metadata"]["name"]
                    )
        if unread:
            self.notes.append(
                f"{len(unread)} kinds may not be listed, so their pruning is not predicted"
            )

    def _read(self, wanted: Wanted) -> Object | None:
        return next((manifest.content for manifest in self._cluster.read([wanted]).manifests), None)


def _covers(given: Path, declared: str | None) -> bool:
    """Tell whether a path holds all of the folder that a deployer declares in its repository."""
    if not (given.is_dir() or given.suffix == ".tgz"):
        return False
    root = next((folder for folder in (given, *given.parents) if (folder / ".git").exists()), None)
    steps = PurePosixPath((declared or "").strip("/")).parts
    if root is None:
        # This is a copy or a render, unless it lies within a folder of the declared name.
        return not any(steps and folder.parts[-len(steps) :] == steps for folder in given.parents)
    if declared is None:
        return given == root or (given / "Chart.yaml").is_file()
    return root.joinpath(*steps).is_relative_to(given)


def _commonest(owners: Iterable[str]) -> str | None:
    return next((owner for owner, _ in Counter(filter(None, owners)).most_common(1)), None)


def _group(wanted: Wanted) -> str:
    return wanted.api_version.rpartition("/")[0]


def _flux_owner(obj: Object) -> str:
    namespace, name = (annotation(obj, f"{_FLUX}/{key}", "labels") for key in ("namespace", "name"))
    return f"{namespace}/{name}" if namespace and name else ""


def _flux_entry(entry: Json) -> Wanted | None:
    """An entry is `namespace_name_group_Kind`, with `__` for a colon in the name."""
    namespace, _, rest = str(value_at(entry, ("id",), "")).partition("_")
    parts = rest.rsplit("_", 2)
    if len(parts) != len(("name", "group", "kind")):
        return None
    name, group, kind = parts
    version = f"{group}/{entry.get('v')}".removeprefix("/")
    return Wanted(version, kind, namespace, name.replace("__", ":"))


def _tracked_by_annotation(obj: Object) -> str:
    """The mark counts only on the object that it names, since controllers copy annotations."""
    application, _, rest = annotation(obj, _TRACKING_ID).partition(":")
    kind, _, place = rest.partition(":")
    is_own = kind == f"{obj['apiVersion'].rpartition('/')[0]}/{obj['kind']}"
    return application if is_own and place.partition("/")[2] == obj["metadata"]["name"] else ""


def _tracked_by_label(key: str) -> Callable[[Object], str]:
    def tracked_by(obj: Object) -> str:
        """Controllers copy labels too, as onto claims, so the object must have been applied."""
        managers = (entry.get("manager") for entry in obj["metadata"].get("managedFields") or ())
        was_sent = annotation(obj, LAST_APPLIED) or "argocd-controller" in managers
        return annotation(obj, key, "labels") if was_sent else ""

    return tracked_by
