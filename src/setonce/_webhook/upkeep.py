"""Keeps the certificate, the bound policy and the ValidatingWebhookConfiguration up to date."""

import logging
import time

import msgspec

from setonce._cluster.connection import resource_path
from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._policy.rules import PolicyRules
from setonce._webhook import registration
from setonce._webhook.certificates import Identity
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.discovery import Binder
from setonce._webhook.keyring import Keeper, Keyring
from setonce._webhook.settings import WebhookSettings

_log = logging.getLogger(__name__)


class UpkeepState(msgspec.Struct, frozen=True):
    policy: PolicyRules
    identity: Identity
    problem: str | None = None
    """Why the policy could not be bound to the current CRDs. The previous binding stays in use."""


class Upkeep:
    """Runs in every replica, so there is no leader. A failure raises InputError."""

    def __init__(
        self, cluster: WebhookClient, policy: PolicyRules, settings: WebhookSettings
    ) -> None:
        self._cluster, self._settings = cluster, settings
        self._binder = Binder(cluster, policy)
        self._policy = self._binder.current()
        self._keeper = Keeper(cluster, settings)
        self._path = resource_path(
            registration.API_VERSION, registration.PLURAL, name=settings.cluster_wide_name
        )
        self._applied: tuple[str, Object] | None = None

    def prepare(self) -> UpkeepState:
        """Return what is needed to start listening. The webhook is registered only after that."""
        keyring = self._keeper.fetch(time.time())
        return UpkeepState(self._policy, self._keeper.choose(keyring, time.time()))

    def run_round(self) -> UpkeepState:
        problem = None
        try:
            self._policy = self._binder.current()
        except InputError as error:
            # The certificate must still be renewed.
            problem = str(error)
        keyring = self._register()
        self._keeper.mark_registered(keyring, time.time())
        return UpkeepState(self._policy, self._keeper.choose(keyring, time.time()), problem)

    def _register(self) -> Keyring:
        while True:
            # Read this before the Secret, so that an older CA bundle never replaces a newer one.
            live = self._cluster.get(self._path)
            version = live["metadata"]["resourceVersion"] if live else None
            keyring = self._keeper.fetch(time.time())
            wanted = registration.configuration(
                self._policy, self._settings, keyring.bundle, self._binder.version.asked
            )
            if self._applied == (version, wanted) or self._apply(wanted, version):
                return keyring

    def _apply(self, wanted: Object, version: str | None) -> bool:
        written = self._cluster.apply_over(version, self._path, wanted)
        if written is None:
            return False
        if written != version:
            _log.info("wrote ValidatingWebhookConfiguration %s", self._settings.cluster_wide_name)
        self._applied = written, wanted
        return True
