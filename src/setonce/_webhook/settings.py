"""The webhook's settings, and the names that `serve` and the generated manifests share."""

import importlib.util
from urllib.parse import urlsplit

import msgspec

from setonce._errors import InputError
from setonce._fields import names

DEFAULT_NAMESPACE = "setonce-system"
SERVICE_PORT = 8443
REVIEW_PATH = "/validate"

_HTTPS_PORT = 443


def has_extra() -> bool:
    """Check whether the packages of the `webhook` extra are installed."""
    return all(map(importlib.util.find_spec, ("cryptography", "httptools", "uvicorn")))


class WebhookSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The policy's name, and the flags of `setonce serve`. Durations are in seconds."""

    policy_name: str = "setonce"
    namespace: str = DEFAULT_NAMESPACE
    listen: str | None = None
    url: str | None = None
    pinned_only: bool = False
    no_cache: bool = False
    certificate_lifetime: int = 90 * 24 * 3600
    shutdown_delay: int = 0

    def __post_init__(self) -> None:
        if problems := names.dns1123_label(self.namespace):
            raise InputError(f"the webhook's namespace {self.namespace!r} {problems[0]}")
        if problems := names.dns1035_label(self.name):
            raise InputError(
                f"rename the policy, because its Service's name {self.name} {problems[0]}"
            )
        self.address()

    @property
    def name(self) -> str:
        """The name of the Secret, the Service and the webhook's other namespaced objects."""
        return f"{self.policy_name}-webhook"

    @property
    def cluster_wide_name(self) -> str:
        return f"{self.name}.{self.namespace}"

    @property
    def labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "setonce", "app.kubernetes.io/instance": self.name}

    @property
    def host(self) -> str:
        """The name by which the API server calls the webhook."""
        return _split_url(self.url)[0] if self.url else f"{self.name}.{self.namespace}.svc"

    def address(self) -> tuple[str, int]:
        """Return the host and port to listen on. An empty host means every interface."""
        default = ("127.0.0.1", _split_url(self.url)[1]) if self.url else ("", SERVICE_PORT)
        if self.listen is None:
            return default
        host, colon, port = self.listen.rpartition(":")
        if not (colon and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
            raise InputError(f"--listen must be HOST:PORT, such as 127.0.0.1:8443: {self.listen}")
        return host.strip("[]"), int(port)


def _split_url(url: str) -> tuple[str, int]:
    wrong = InputError("--url must be like https://HOST:PORT, with no user, query or fragment")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or _HTTPS_PORT
    except ValueError:
        raise wrong from None
    has_extras = parts.username or parts.query or parts.fragment
    if parts.scheme != "https" or not host or not host.isascii() or has_extras:
        raise wrong
    return host, port
