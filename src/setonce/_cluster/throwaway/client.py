"""A minimal Kubernetes client for the throwaway API server."""

import http.client
import secrets
import ssl
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote, urlencode

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object

_REQUEST_SECONDS = 70
_SETTLE_SECONDS = 60


class Response(msgspec.Struct, frozen=True):
    status: int
    body: Json
    warnings: list[str] = []

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def message(self) -> str:
        """The server's error message, or an empty string if the request succeeded."""
        return "" if self.ok else str(value_at(self.body, ("message",), self.body))


def wait_until(ready: Callable[[], object], what: str, seconds: float = _SETTLE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise InputError(f"gave up after {seconds:g} s waiting for {what}")
        time.sleep(0.05)


class Client:
    """A single connection. It is not safe to use from several threads."""

    def __init__(self, port: int, token: str, certificate: Path) -> None:
        self._token = token
        self._resources: dict[tuple[str, str], Object] = {}
        self._connection = http.client.HTTPSConnection(
            "127.0.0.1",
            port,
            timeout=_REQUEST_SECONDS,
            context=ssl.create_default_context(cafile=certificate),
        )

    def close(self) -> None:
        self._connection.close()

    def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        *,
        headers: Mapping[str, str] | None = None,
        **query: str,
    ) -> Response:
        target = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else msgspec.json.encode(body)
        sent = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            return self._send(method, target, payload, {**sent, **(headers or {})})
        except (ConnectionError, ssl.SSLEOFError):
            # The server closes a connection that has been idle.
            self.close()
            return self._send(method, target, payload, {**sent, **(headers or {})})

    def _send(
        self, method: str, target: str, payload: bytes | None, headers: dict[str, str]
    ) -> Response:
        self._connection.request(method, target, payload, headers)
        answer = self._connection.getresponse()
        data = answer.read()
        is_json = "json" in answer.getheader("Content-Type", "")
        body = msgspec.json.decode(data) if is_json else data.decode()
        return Response(answer.status, body, answer.headers.get_all("Warning") or [])

    def path_of(self, obj: Object, *, named: bool = True) -> str:
        """Return the URL path of an object, or of its collection."""
        version, metadata = obj["apiVersion"], obj.get("metadata", {})
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        key = version, obj["kind"]
        wait_until(
            lambda: key in self._resources or self._discover(root, key), f"{key} to be served"
        )
        resource = self._resources[key]
        if resource["namespaced"]:
            root += f"/namespaces/{metadata.get('namespace') or 'default'}"
        return f"{root}/{resource['name']}" + (
            f"/{quote(metadata['name'], safe='')}" if named else ""
        )

    def _discover(self, root: str, key: tuple[str, str]) -> bool:
        for resource in value_at(self.request("GET", root).body, ("resources",), []):
            if "/" not in resource["name"]:
                self._resources[key[0], resource["kind"]] = resource
        return key in self._resources

    def get(self, obj: Object, **query: str) -> Response:
        return self.request("GET", self.path_of(obj), headers=None, **query)

    def create(self, obj: Object, **query: str) -> Response:
        return self.request("POST", self.path_of(obj, named=False), obj, headers=None, **query)

    def delete(self, obj: Object, **query: str) -> Response:
        return self.request("DELETE", self.path_of(obj), headers=None, **query)

    def replace(self, obj: Object, *, subresource: str = "", **query: str) -> Response:
        """Send a PUT with the current resourceVersion, as `kubectl replace` does."""
        current = self.get(obj)
        if not current.ok:
            return current
        version = current.body["metadata"]["resourceVersion"]
        body = {**obj, "metadata": {**obj["metadata"], "resourceVersion": version}}
        path = f"{self.path_of(obj)}/{subresource}".removesuffix("/")
        return self.request("PUT", path, body, headers=None, **query)

    def patch(
        self, obj: Object, patch: Json, style: str = "merge-patch+json", **query: str
    ) -> Response:
        headers = {"Content-Type": f"application/{style}"}
        return self.request("PATCH", self.path_of(obj), patch, headers=headers, **query)

    def apply(self, obj: Object, **query: str) -> Response:
        """Send a server-side apply that forces conflicts."""
        return self.patch(
            obj, obj, "apply-patch+yaml", **{"fieldManager": "kubectl", "force": "true", **query}
        )

    def install_crd(self, crd: Object) -> Response:
        """Create or replace a CRD. If the server accepts it, wait until it is served."""
        answer = self.create(crd)
        if answer.status == http.HTTPStatus.CONFLICT:
            wait_until(lambda: self._established(crd), f"CRD {crd['metadata']['name']}")
            answer = self.replace(crd)
        if answer.ok:
            wait_until(lambda: self._established(crd), f"CRD {crd['metadata']['name']}")
            self._resources.clear()
        return answer

    def upgrade_crd(self, crd: Object) -> Response:
        """Create or replace a CRD. If the server accepts it, wait until it applies to requests.

        No status reports that, so this adds a printer column and waits for it to appear in a list.
        """
        spec, mark = crd["spec"], f"r{secrets.token_hex(4)}"
        columns = [{"name": mark, "type": "string", "jsonPath": ".metadata.name"}]
        versions = [version | {"additionalPrinterColumns": columns} for version in spec["versions"]]
        answer = self.install_crd(crd | {"spec": spec | {"versions": versions}})
        as_table = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}

        def is_in_effect(version: Object) -> bool:
            path = f"/apis/{spec['group']}/{version['name']}/{spec['names']['plural']}"
            table = self.request("GET", path, headers=as_table, fieldSelector="metadata.name=-")
            if not version.get("served"):
                return not table.ok
            return table.ok and any(c["name"] == mark for c in table.body["columnDefinitions"])

        if answer.ok:
            wait_until(lambda: all(map(is_in_effect, versions)), "the changed CRD")
        return answer

    def _established(self, crd: Object) -> bool:
        conditions = value_at(self.get(crd).body, ("status", "conditions"), None) or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
