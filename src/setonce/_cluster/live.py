"""Reads objects from a live cluster, using only the verbs get and list."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from setonce._cluster.connection import ClusterError, Connection, resource_path
from setonce._fields.paths import value_at
from setonce._fields.values import Object
from setonce._kube.objects import Manifest, group_of

PAGE_SIZE = 250
# Up to this many objects are fetched one by one, because a list also returns unwanted ones.
_MOST_SINGLE_GETS = 20
_CONNECTIONS = 4
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class ServedResource(msgspec.Struct, frozen=True):
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    is_listable: bool = True


class Wanted(NamedTuple):
    """One object, or all of a kind if there is no name. Cluster-scoped kinds ignore `namespace`."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str | None = None


class Found(msgspec.Struct, frozen=True):
    objects: dict[Wanted, list[Manifest]] = {}
    refusals: dict[Wanted, str] = {}
    """The API server's message for each request that it did not permit."""
    unserved: set[Wanted] = set()

    @property
    def manifests(self) -> list[Manifest]:
        return [manifest for found in self.objects.values() for manifest in found]


class LiveCluster:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._resources: dict[str, dict[str, ServedResource]] = {}

    def version(self) -> str:
        version = value_at(self._connection.get("/version"), ("gitVersion",))
        if not isinstance(version, str):
            raise ClusterError(f"{self._connection.host} is not a Kubernetes API server")
        return version

    @cached_property
    def api_versions(self) -> list[str]:
        """The served API versions. Each group's preferred version comes before its others."""
        groups = self._connection.request("GET", "/apis").get("groups") or []
        return ["v1", *(v["groupVersion"] for group in groups for v in group["versions"])]

    def description(self, api_version: str) -> tuple[Object | None, Object | None]:
        """Return the discovery document of an API version, and its OpenAPI schemas."""
        path = resource_path(api_version)
        document = self._connection.get(f"/openapi/v3{path}")
        return self._connection.get(path), value_at(document, ("components", "schemas"), None)

    def resource(self, api_version: str, kind: str) -> ServedResource | None:
        """Find a kind, in the requested version if possible so that the server converts objects."""
        versions = [v for v in self.api_versions if group_of(v) == group_of(api_version)]
        for version in sorted(versions, key=lambda served: served != api_version):
            if resource := self._discover(version).get(kind):
                return resource
        return None

    def resources(self) -> list[ServedResource]:
        """Return every version of every kind, except those of an API that is down or forbidden."""

        def discovered(api_version: str) -> Iterable[ServedResource]:
            try:
                return self._discover(api_version).values()
            except ClusterError as error:
                # kubectl and Helm also continue when an aggregated API is down.
                if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                    error.unless_forbidden()
                return ()

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            return [each for found in pool.map(discovered, self.api_versions) for each in found]

    def select(self, api_version: str, kind: str, namespace: str, labels: str) -> list[Object]:
        resource = self.resource(api_version, kind)
        return list(self._list(resource, namespace, labelSelector=labels)) if resource else []

    def metadata(self, resource: ServedResource, namespace: str) -> list[Object]:
        """List the objects without their content, which may be large or secret."""
        typed = {"apiVersion": resource.api_version, "kind": resource.kind}
        found = self._list(resource, namespace, accept=_METADATA_ONLY)
        return [typed | {"metadata": obj["metadata"]} for obj in found]

    def read(self, wanted: Iterable[Wanted]) -> Found:
        found = Found()
        batches: dict[tuple[ServedResource, str], list[Wanted]] = {}
        for want in dict.fromkeys(wanted):
            try:
                resource = self.resource(want.api_version, want.kind)
            except ClusterError as error:
                found.refusals[want] = error.unless_forbidden()
                continue
            if resource is None:
                found.unserved.add(want)
                continue
            namespace = want.namespace if resource.namespaced else ""
            if _is_addressable(namespace) and _is_addressable(want.name):
                batches.setdefault((resource, namespace), []).append(want)
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            # The first failure cancels the batches that have not started.
            list(pool.map(lambda at: self._read_batch(at[0], at[1], batches[at], found), batches))
        return found

    def objects(self, api_version: str, kind: str, plural: str) -> Iterator[Object]:
        """Yield every object of a kind, in all namespaces. Only one page is in memory at a time."""
        typed = {"apiVersion": api_version, "kind": kind}
        resource = ServedResource(api_version, kind, plural, namespaced=False)
        return (typed | obj for obj in self._list(resource, ""))

    def _discover(self, api_version: str) -> dict[str, ServedResource]:
        if api_version not in self._resources:
            listed = value_at(self._connection.get(resource_path(api_version)), ("resources",), [])
            self._resources[api_version] = {
                entry["kind"]: ServedResource(
                    api_version,
                    entry["kind"],
                    entry["name"],
                    entry["namespaced"],
                    "list" in entry.get("verbs", ()),
                )
                for entry in listed
                if "/" not in entry["name"]
            }
        return self._resources[api_version]

    def _read_batch(
        self, resource: ServedResource, namespace: str, wanted: list[Wanted], found: Found
    ) -> None:
        """Read objects with get or list. If RBAC forbids one verb, try the other."""

        @cache
        def listed() -> dict[str, Object] | ClusterError:
            try:
                return {obj["metadata"]["name"]: obj for obj in self._list(resource, namespace)}
            except ClusterError as error:
                return error

        def by_list(name: str | None) -> list[Object]:
            if isinstance(objects := listed(), ClusterError):
                raise objects
            return list(objects.values()) if name is None else [objects.get(name, {})]

        def by_get(name: str | None) -> list[Object]:
            if name is None:
                return by_list(name)
            path = resource_path(resource.api_version, resource.plural, namespace, name)
            obj = self._connection.get(path)
            if obj is not None and value_at(obj, ("metadata", "name")) != name:
                raise ClusterError(
                    f"{self._connection.host} did not return the requested object for {path}"
                )
            return [obj or {}]

        ways = (by_list, by_get) if len(wanted) > _MOST_SINGLE_GETS else (by_get, by_list)
        # The items of a list may have no apiVersion or kind.
        typed = {"apiVersion": resource.api_version, "kind": resource.kind}
        for want in wanted:
            for way in ways:
                try:
                    found.objects[want] = [Manifest(typed | obj) for obj in way(want.name) if obj]
                except ClusterError as error:
                    found.refusals.setdefault(want, error.unless_forbidden())
                else:
                    found.refusals.pop(want, None)
                    break

    def _list(self, resource: ServedResource, namespace: str, **options: str) -> Iterator[Object]:
        path = resource_path(resource.api_version, resource.plural, namespace)
        query = {"limit": str(PAGE_SIZE), **options}
        while page := self._connection.get(path, **query):
            yield from page.get("items") or []
            query["continue"] = value_at(page, ("metadata", "continue"), "")
            if not query["continue"]:
                return


def _is_addressable(name: str | None) -> bool:
    """Check that a name is safe in a URL. No object has a name that would lead to another URL."""
    return name is None or not (name in (".", "..") or "/" in name or "%" in name)
