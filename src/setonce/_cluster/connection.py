"""Calls to a user's API server. Importing this needs the `cluster` extra."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec

from setonce._errors import InputError
from setonce._fields.values import Json, Object

try:
    import urllib3
    from kubernetes import client, config, dynamic
except ImportError:
    raise InputError(
        "reading a cluster needs the kubernetes package; install setonce with its [cluster] extra"
    ) from None

_T = TypeVar("_T")
_LOGIN_SECONDS = 30


class ClusterError(InputError):
    """A call that failed. `status` is 0, and `reason` empty, where the server did not answer."""

    def __init__(self, message: str, status: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


def is_in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def resource_path(api_version: str, plural: str = "", namespace: str = "", name: str = "") -> str:
    parts = ["apis" if "/" in api_version else "api", api_version]
    parts += ["namespaces", quote(namespace, safe="")] if namespace else []
    return "/" + "/".join(filter(None, [*parts, plural, quote(name, safe="")]))


class Connection:
    """Safe to use from several threads."""

    def __init__(
        self, seconds: float, kubeconfig: str | None = None, context: str | None = None
    ) -> None:
        """Connects as kubectl would. `seconds` limits each attempt at a call."""
        settings = client.Configuration()
        # Once more, for a kept connection that the server has closed, or after a 429.
        settings.retries = 1
        self.namespace = _within(_LOGIN_SECONDS, lambda: _log_in(settings, kubeconfig, context))
        """That of the kubeconfig's context, if it names one."""
        self.host: str = settings.host
        self._seconds = seconds
        self._client = dynamic.DynamicClient(client.ApiClient(settings), discoverer=lambda *_: None)

    def get(self, path: str, accept: str = "application/json", **query: str) -> Object | None:
        """None where there is no such thing."""
        try:
            headers = {"Accept": accept}
            return self.request(
                "GET", path, query_params=list(query.items()), header_params=headers
            )
        except ClusterError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def request(self, method: str, path: str, **options: Json) -> Object:
        """`options` are those of the dynamic client, such as `body` and `content_type`."""
        try:
            response = self._client.request(
                method, path, serialize=False, _request_timeout=self._seconds, **options
            )
            return msgspec.json.decode(response.data, type=dict)
        except client.ApiException as error:
            said = _reason(error)
            raise ClusterError(f"{method} {path} failed: {said}", error.status, said) from None
        except (urllib3.exceptions.HTTPError, msgspec.DecodeError) as error:
            reason = getattr(error, "reason", error)
            raise ClusterError(f"no answer from the cluster at {self.host}: {reason}") from None


def _log_in(settings: client.Configuration, file: str | None, context: str | None) -> str | None:
    usual = Path("~/.kube/config").expanduser()
    file = file or os.environ.get("KUBECONFIG")
    try:
        if is_in_pod() and not (file or context or usual.exists()):
            config.load_incluster_config(settings)
            return None
        file = file or str(usual)
        config.load_kube_config(file, context, settings, persist_config=False)
        loader = config.kube_config.KubeConfigLoader(
            config.kube_config.KubeConfigMerger(file).config, active_context=context
        )
        namespace: str | None = loader.current_context["context"].get("namespace")
    except Exception as error:
        # The library lets anything through from a malformed file, and may quote a token in it.
        safe = isinstance(error, config.ConfigException) and "{" not in str(error)
        reason = str(error) if safe else "it is malformed, or lacks that context"
        raise InputError(f"cannot find a cluster in the kubeconfig: {reason}", file) from None
    return namespace


def _within(seconds: float, work: Callable[[], _T]) -> _T:
    """The library waits for ever on a credential plugin."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except InputError as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return future.result(seconds)
    except TimeoutError:
        raise InputError(f"the kubeconfig gave no credentials within {seconds:g} s") from None


def _reason(error: client.ApiException) -> str:
    try:
        return str(msgspec.json.decode(error.body or b"")["message"])
    except (msgspec.DecodeError, KeyError, TypeError):
        return f"{error.status} {error.reason}"
