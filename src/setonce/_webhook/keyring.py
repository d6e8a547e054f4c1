"""Keeps the certificates that replicas share in a Secret, and chooses the one to serve.

A renewal is one conditional write, so exactly one replica succeeds. The Secret keeps the outgoing
certificate, which each replica serves until the API server has had time to load the new CA. No step
needs a leader, and any replica can stop at any point.
"""

import base64
import logging
from http import HTTPStatus

import msgspec

from setonce._cluster.connection import ClusterError, resource_path
from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._webhook.certificates import Identity
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.settings import DEFAULT_NAMESPACE, WebhookSettings

_log = logging.getLogger(__name__)
_LONGEST_TRUST_DELAY = 60


class Keyring(msgspec.Struct, frozen=True):
    newest: Identity
    outgoing: Identity | None = None

    @property
    def identities(self) -> list[Identity]:
        return [self.newest, self.outgoing] if self.outgoing else [self.newest]

    @property
    def bundle(self) -> str:
        """The CAs for the API server to trust, in base64."""
        return _encode(b"".join(identity.authority for identity in self.identities))

    def as_data(self) -> dict[str, str]:
        data = {"ca.crt": self.bundle}
        for prefix, identity in zip(("tls", "outgoing"), self.identities, strict=False):
            data[f"{prefix}.crt"] = _encode(identity.certificate)
            data[f"{prefix}.key"] = _encode(identity.key)
        return data


class Keeper:
    """Reads and renews the Secret for one replica."""

    def __init__(self, cluster: WebhookClient, settings: WebhookSettings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._host = settings.host
        self._lifetime = settings.certificate_lifetime
        self._trust_delay = min(self._lifetime / 10, _LONGEST_TRUST_DELAY)
        self._path = resource_path("v1", "secrets", settings.namespace, settings.name)
        self._serving: Identity | None = None
        self._registered_at: dict[bytes, float] = {}

    def fetch(self, now: float) -> Keyring:
        """Return the shared certificates. Issue or renew them first if that is due."""
        while True:
            secret = self._cluster.get(self._path) or self._create_empty()
            stored = _read(secret.get("data") or {})
            if stored and stored.newest.serves(self._host, until=now + self._lifetime / 3):
                return stored
            renewed = self._renew(stored, now)
            filled = self._secret() | {"data": renewed.as_data()}
            if self._cluster.apply_over(secret["metadata"]["resourceVersion"], self._path, filled):
                _log.info("issued a certificate for %s", ", ".join(sorted(renewed.newest.hosts)))
                return renewed

    def mark_registered(self, keyring: Keyring, now: float) -> None:
        """Record when each of these CAs was first seen in the webhook configuration."""
        self._registered_at = {
            identity.authority: self._registered_at.get(identity.authority, now)
            for identity in keyring.identities
        }

    def choose(self, keyring: Keyring, now: float) -> Identity:
        """Return the newest certificate, or the outgoing one until the newest is likely trusted."""
        registered_for = now - self._registered_at.get(keyring.newest.authority, now)
        outgoing = keyring.outgoing
        waits = registered_for < self._trust_delay and self._serving != keyring.newest
        if waits and outgoing and outgoing.serves(self._host, until=now + self._trust_delay):
            self._serving = outgoing
        else:
            self._serving = keyring.newest
        return self._serving

    def _renew(self, stored: Keyring | None, now: float) -> Keyring:
        # If the Secret was deleted, the API server still trusts only what is being served.
        outgoing = stored.newest if stored else self._serving
        if outgoing is None or outgoing.expires <= now:
            return Keyring(Identity.issue([self._host], now, self._lifetime))
        # Other replicas may have other host names.
        return Keyring(Identity.issue(outgoing.hosts | {self._host}, now, self._lifetime), outgoing)

    def _create_empty(self) -> Object:
        """Create an empty Secret, so that the certificate can be written conditionally.

        A server-side apply cannot require that the object does not exist yet.
        """
        empty = self._secret(labels=self._settings.labels)
        try:
            return self._cluster.apply(self._path, empty, manager="setonce-create")
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        self._create_namespace()
        return self._cluster.apply(self._path, empty, manager="setonce-create")

    def _create_namespace(self) -> None:
        """Create the default namespace. Any other namespace that is missing is probably a typo."""
        name = self._settings.namespace
        if name != DEFAULT_NAMESPACE:
            raise InputError(f"there is no namespace {name} for the certificate; create it first")
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        self._cluster.apply(resource_path("v1", "namespaces", name=name), namespace)
        _log.info("created the namespace %s", name)

    def _secret(self, **metadata: object) -> Object:
        metadata["name"] = self._settings.name
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}


def _read(data: dict[str, str]) -> Keyring | None:
    newest = _read_identity(data, "tls")
    return Keyring(newest, _read_identity(data, "outgoing")) if newest else None


def _read_identity(data: dict[str, str], prefix: str) -> Identity | None:
    keys = "ca.crt", f"{prefix}.crt", f"{prefix}.key"
    try:
        return Identity.read(*(base64.b64decode(data[key]) for key in keys))
    except (KeyError, ValueError):
        return None


def _encode(pem: bytes) -> str:
    return base64.b64encode(pem).decode()
