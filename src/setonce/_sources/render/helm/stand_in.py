"""A read-only stub of the API server, which the real helm does its dry run against.

Helm reads the discovery document once for `.Capabilities`, renders the templates, and then reads it
again to resolve the kinds that it rendered. From that second read on, the stub serves every kind
that is needed and has no objects. So the chart sees the true capabilities, and Helm still prints
the objects of an upgrade that it would otherwise reject.
"""

import contextlib
import hmac
import re
import secrets
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from setonce._fields.values import Object
from setonce._kube.versions import KubeVersion
from setonce._sources.render.helm.apis import Api

_RESOURCE = re.compile(
    r"/(?:api/(v1)|apis/([^/]+/[^/]+))(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?)?"
)
_DISCOVERY = re.compile(r"application/json;g=apidiscovery\.k8s\.io;v=(\w+);as=\w+")
_NOT_FOUND = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound"}
_IDLE_SECONDS = 2
_POLL_SECONDS = 0.005


class StandIn(msgspec.Struct, kw_only=True):
    """The answers for one run of helm. Each mapping says whether a kind is namespaced."""

    version: KubeVersion
    capabilities: Mapping[Api, bool]
    resolvable: Mapping[Api, bool]
    """The capabilities, plus the other kinds that the chart renders or looks up."""
    records: Sequence[Object]
    """The Secrets in which Helm stores the release."""
    look_up: Callable[[Api, str, str], Sequence[Object]]
    """Answers a template's `lookup`. It takes a namespace and a name, and either may be empty."""
    discoveries: int = 0
    fault: BaseException | None = None

    @property
    def has_rendered(self) -> bool:
        return self.discoveries > 1

    def get(self, path: str, query: str) -> Object | None:
        if path == "/version":
            return _version_document(self.version)
        if path in ("/api", "/apis"):
            self.discoveries += path == "/api"
            served = self.resolvable if self.has_rendered else self.capabilities
            return {"items": _groups(served, core=path == "/api")}
        if "labelSelector" in query:  # A lookup cannot select, so this is Helm's storage driver.
            return {"apiVersion": "v1", "kind": "SecretList", "items": self.records}
        if self.has_rendered:
            return None
        match = _RESOURCE.fullmatch(path)
        if match is None:
            # Helm makes this request when a kind is not listed under its API version.
            self.look_up(Api(""), "", path)
            return None
        core, version, namespace, plural, name = (unquote(part or "") for part in match.groups())
        return self._resource(core or version, plural, namespace, name)

    def _resource(self, version: str, plural: str, namespace: str, name: str) -> Object | None:
        kinds = {_plural(a): a for a in self.resolvable if a.version == version and a.kind}
        if not plural:
            listed = [
                {"name": key, "kind": api.kind, "namespaced": self.resolvable[api]}
                for key, api in kinds.items()
            ]
            return {"groupVersion": version, "resources": listed}
        if plural not in kinds:
            return None
        found = self.look_up(kinds[plural], namespace, name)
        if name:
            return next(iter(found), None)
        return {"apiVersion": version, "kind": f"{kinds[plural].kind}List", "items": found}


@contextlib.contextmanager
def serving(stand_in: StandIn, folder: Path) -> Iterator[Path]:
    """Serve on loopback, and yield a kubeconfig in `folder` that only the user can read.

    A client does not send a token over plain HTTP, so the access token is part of the URL.
    """
    with _Listener(stand_in) as listener:
        url = f"http://127.0.0.1:{listener.server_address[1]}{listener.prefix}"
        kubeconfig = folder / "kubeconfig"
        kubeconfig.touch(0o600)
        settings = {
            "clusters": [{"name": "stand-in", "cluster": {"server": url}}],
            "contexts": [{"name": "stand-in", "context": {"cluster": "stand-in"}}],
            "current-context": "stand-in",
        }
        kubeconfig.write_bytes(msgspec.json.encode(settings))
        thread = threading.Thread(target=listener.serve_forever, args=(_POLL_SECONDS,))
        thread.start()
        try:
            yield kubeconfig
        finally:
            listener.shutdown()
            thread.join()
            if stand_in.fault:
                raise stand_in.fault


class _Listener(socketserver.ThreadingTCPServer):
    def __init__(self, stand_in: StandIn) -> None:
        super().__init__(("127.0.0.1", 0), _StandInHandler)
        self.stand_in = stand_in
        self.prefix = f"/{secrets.token_hex(16)}"
        self.lock = threading.Lock()

    def handle_error(self, *_: object) -> None:
        """Ignore errors. The user does not need to know that a client disconnected."""


class _StandInHandler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = _IDLE_SECONDS

    def do_GET(self) -> None:
        url, prefix, stand_in = urlsplit(self.path), self.server.prefix, self.server.stand_in
        if not hmac.compare_digest(url.path[: len(prefix)].encode(), prefix.encode()):
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        path, content_type = url.path.removeprefix(prefix), "application/json"
        with self.server.lock:
            try:
                answer = stand_in.get(path, url.query)
            except BaseException as error:  # The thread that waits for helm raises it.
                stand_in.fault, answer = stand_in.fault or error, None
        if path in ("/api", "/apis") and (asked := _DISCOVERY.search(self.headers["Accept"])):
            content_type = asked[0]
        self.send_response(HTTPStatus.OK if answer else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(msgspec.json.encode(answer or _NOT_FOUND))

    def log_message(self, *_: object) -> None:
        """Log nothing, because the path contains the access token."""


def _version_document(version: KubeVersion) -> Object:
    text = re.sub(r"^v?(1\.\d+)(?![.\d])", r"\1.0", version.text).removeprefix("v")
    return {"major": "1", "minor": str(version.asked), "gitVersion": f"v{text}"}


def _plural(api: Api) -> str:
    """Return a plural for a kind. Helm takes it from discovery, so any unique word works."""
    return f"{api.kind.lower()}s"


def _groups(served: Mapping[Api, bool], core: bool) -> list[Object]:
    """Return the items of an aggregated discovery document."""
    groups: dict[str, dict[str, list[Object]]] = {}
    for api, namespaced in served.items():
        group, _, version = api.version.rpartition("/")
        resources = groups.setdefault(group, {}).setdefault(version, [])
        if api.kind:
            resources.append(
                {
                    "resource": _plural(api),
                    "responseKind": {"group": group, "version": version, "kind": api.kind},
                    "scope": "Namespaced" if namespaced else "Cluster",
                }
            )
    return [
        {
            "metadata": {"name": group},
            "versions": [{"version": name, "resources": each} for name, each in versions.items()],
        }
        for group, versions in groups.items()
        if (group == "") == core
    ]
