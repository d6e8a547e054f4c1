"""Sends requests to the user's API server."""

import contextlib
import http.client
import time
from collections.abc import Iterator
from http import HTTPStatus
from urllib.parse import quote, urlencode

import msgspec

from setonce._cluster.access.direct import DirectRoute
from setonce._cluster.access.kubectl import KubectlRoute, find_kubectl
from setonce._cluster.access.pod import pod_namespace, pod_server
from setonce._cluster.access.route import ClusterRoute
from setonce._errors import InputError
from setonce._fields.values import Json, Object

_LONGEST_REASON = 1000
_JSON = "application/json"


class ClusterError(InputError):
    """A failed request. If the server did not answer, `status` is 0 and `reason` is empty."""

    def __init__(self, message: str, status: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason

    def unless_forbidden(self) -> str:
        """Return the reason for a 403. Raise any other error, since no check is then possible."""
        if self.status != HTTPStatus.FORBIDDEN:
            raise self
        return self.reason


class _WatchEvent(msgspec.Struct):
    type: str
    object: Object


def resource_path(api_version: str, plural: str = "", namespace: str = "", name: str = "") -> str:
    parts = ["apis" if "/" in api_version else "api", api_version]
    parts += ["namespaces", quote(namespace, safe="")] if namespace else []
    return "/" + "/".join(filter(None, [*parts, plural, quote(name, safe="")]))


class Connection:
    """A connection to the API server that is safe to use from several threads."""

    _retries = 10
    """How often to retry when the server sends Retry-After. kubectl uses the same number."""
    _longest_pause = 30.0

    def __init__(
        self, seconds: float, kubeconfig: str | None = None, context: str | None = None
    ) -> None:
        """Connect as kubectl would. `seconds` is the timeout for each attempt at a request."""
        self._route = self._find_route(kubeconfig, context)
        self.host = self._route.server
        self.namespace = self._route.namespace or pod_namespace() or "default"
        self._seconds, self._has_answered = seconds, False
        self._idle: list[http.client.HTTPConnection] = []

    def _find_route(self, kubeconfig: str | None, context: str | None) -> ClusterRoute:
        try:
            if program := find_kubectl():
                return KubectlRoute(program, kubeconfig, context)
        except InputError:
            # kubectl cannot show the settings of a pod's service account, which has no kubeconfig.
            if pod_server() is None:
                raise
        return DirectRoute(kubeconfig, context)

    def get(self, path: str, accept: str = _JSON, **query: str) -> Object | None:
        """Return the response to a GET request, or None for a 404."""
        try:
            return self.request(
                "GET", f"{path}?{urlencode(query)}" if query else path, accept=accept
            )
        except ClusterError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        content_type: str = _JSON,
        accept: str = _JSON,
    ) -> Object:
        payload = None if body is None else msgspec.json.encode(body)
        headers = [("Accept", accept), ("User-Agent", "setonce")]
        if payload is not None:
            headers += [("Content-Type", content_type), ("Content-Length", str(len(payload)))]
        has_logged_in_again = False
        for retries_left in range(self._retries, -1, -1):
            response, data = self._exchange(method, path, payload, headers)
            pause = _pause_asked_for(response)
            if response.status == HTTPStatus.UNAUTHORIZED and not has_logged_in_again:
                has_logged_in_again = True
                pause = 0 if self._route.forget_credentials() else None
            if pause is None or not retries_left:
                break
            time.sleep(min(pause, self._longest_pause))
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise self._failure(method, path, response, data)
        try:
            return msgspec.json.decode(data, type=dict)
        except (msgspec.DecodeError, UnicodeError):
            raise self._not_an_api_server(path) from None

    @contextlib.contextmanager
    def watch(self, path: str) -> Iterator[Iterator[tuple[str, Object]]]:
        """Open a watch, and yield its events as pairs of a type and an object.

        Nothing is retried. Any failure is a ClusterError, and so is an ERROR event.
        """
        headers = [("Accept", _JSON), ("User-Agent", "setonce"), *self._route.headers()]
        try:
            with self._call(self._take_idle(), "GET", path, None, headers) as response:
                if response.status == HTTPStatus.OK:
                    yield self._events(path, response)
                    return
                data = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise self._no_answer(error) from None
        if response.status == HTTPStatus.UNAUTHORIZED:
            self._route.forget_credentials()
        raise self._failure("GET", path, response, data)

    def _events(
        self, path: str, response: http.client.HTTPResponse
    ) -> Iterator[tuple[str, Object]]:
        for line in _lines(response):
            try:
                event = msgspec.json.decode(line, type=_WatchEvent)
            except (msgspec.DecodeError, UnicodeError):
                raise self._not_an_api_server(path) from None
            if event.type == "ERROR":
                said, status = event.object.get("message", ""), event.object.get("code", 0)
                raise ClusterError(f"a watch at {self.host} failed: {said}", status, said)
            yield event.type, event.object

    def _failure(
        self, method: str, path: str, response: http.client.HTTPResponse, data: bytes
    ) -> ClusterError:
        said = _reason(response, data)
        # This is how `kubectl proxy` reports that it could not connect or log in.
        if response.status == HTTPStatus.INTERNAL_SERVER_ERROR and _is_plain(response):
            return self._no_answer(said)
        call = f"{method} {path.partition('?')[0]} at {self.host}"
        return ClusterError(f"{call} failed: {said}", response.status, said)

    def _no_answer(self, cause: object) -> ClusterError:
        return ClusterError(f"no answer from the cluster at {self.host}: {cause}")

    def _not_an_api_server(self, path: str) -> ClusterError:
        return ClusterError(f"{self.host} did not answer {path} as a Kubernetes API server would")

    def _exchange(
        self, method: str, path: str, payload: bytes | None, headers: list[tuple[str, str]]
    ) -> tuple[http.client.HTTPResponse, bytes]:
        headers = [*headers, *self._route.headers()]
        attempts_left = 2
        while True:
            kept = self._take_idle()
            try:
                with self._call(kept, method, path, payload, headers) as response:
                    return response, response.read()
            except (OSError, http.client.HTTPException) as error:
                # The server may have closed an idle connection, which does not count as an attempt.
                attempts_left -= kept is None or isinstance(error, TimeoutError)
                if not attempts_left:
                    raise self._no_answer(error) from None
            except ValueError:  # its message would quote the credentials
                raise ClusterError(
                    "the kubeconfig has a value that cannot be sent in an HTTP request"
                ) from None

    def _take_idle(self) -> http.client.HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextlib.contextmanager
    def _call(
        self,
        kept: http.client.HTTPConnection | None,
        method: str,
        path: str,
        payload: bytes | None,
        headers: list[tuple[str, str]],
    ) -> Iterator[http.client.HTTPResponse]:
        """Send a request and yield the response. Reuse the connection if it is read to the end."""
        login = 0 if self._has_answered else self._route.first_call_seconds()
        connection = kept or self._route.connect(self._seconds + login)
        try:
            connection.putrequest(method, self._route.prefix + path)
            for name, value in headers:
                connection.putheader(name, value.encode())
            connection.endheaders(payload)
            response = connection.getresponse()
            yield response
        except BaseException:
            connection.close()
            raise
        self._has_answered = True
        # After a 401, the next connection may have another client certificate.
        is_stale = response.status == HTTPStatus.UNAUTHORIZED
        while is_stale and (other := self._take_idle()):
            other.close()
        if response.will_close or login or is_stale or not response.isclosed():
            connection.close()
        else:
            self._idle.append(connection)


def _lines(response: http.client.HTTPResponse) -> Iterator[bytes]:
    """Yield lines as they arrive. Unlike `readline`, raise an error if the connection breaks."""
    pending = b""
    while data := response.read1(2**16):
        *lines, pending = (pending + data).split(b"\n")
        yield from lines
    if pending:
        yield pending


def _pause_asked_for(response: http.client.HTTPResponse) -> int | None:
    is_busy = response.status == HTTPStatus.TOO_MANY_REQUESTS or response.status >= 500
    seconds = response.getheader("Retry-After", "")
    return int(seconds) if is_busy and seconds.isdecimal() else None


def _reason(response: http.client.HTTPResponse, data: bytes) -> str:
    try:
        return str(msgspec.json.decode(data)["message"])
    except (msgspec.DecodeError, UnicodeError, KeyError, TypeError):
        text = (
            data.decode(errors="replace").strip()[:_LONGEST_REASON] if _is_plain(response) else ""
        )
        return text or f"{response.status} {response.reason}"


def _is_plain(response: http.client.HTTPResponse) -> bool:
    return response.getheader("Content-Type", "").startswith("text/plain")
