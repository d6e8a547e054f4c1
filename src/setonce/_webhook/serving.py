"""Runs the webhook until it receives SIGINT or SIGTERM."""

import asyncio
import logging
import signal
import socket
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

import msgspec
import uvicorn

from setonce._cluster.access.pod import is_in_pod
from setonce._errors import InputError
from setonce._policy.loading import load_policy
from setonce._policy.rules import FieldRule, PolicyRules
from setonce._webhook import scope
from setonce._webhook.app import App
from setonce._webhook.cache import RelatedCache, rules_that_may_cache
from setonce._webhook.certificates import Identity
from setonce._webhook.cluster import WebhookClient
from setonce._webhook.deadlines import ImpatientProtocol
from setonce._webhook.metrics import Metrics
from setonce._webhook.review import Reviewer
from setonce._webhook.settings import WebhookSettings
from setonce._webhook.upkeep import Upkeep, UpkeepState

_LONGEST_ROUND_SECONDS = 10
# Longer than the API server keeps an idle connection, so it never reuses one that we closed.
_KEEP_ALIVE_SECONDS = 120
_FINISH_SECONDS = 10

_log = logging.getLogger(__name__)


def run(policy_file: str, settings: WebhookSettings) -> None:
    whole = load_policy(policy_file)
    policy = scope.pinned(whole) if settings.pinned_only else whole
    if not policy.rules:
        which = "has engine: webhook" if settings.pinned_only else "is named in the policy"
        raise InputError(f"there is nothing to enforce, because no field {which}", policy.file)
    if not (settings.url or is_in_pod()):
        raise InputError(
            "outside a pod, give --url with the address at which the API server can reach setonce"
        )
    settings = msgspec.structs.replace(settings, policy_name=policy.name)
    with _bind(*settings.address()) as listener:
        cluster = WebhookClient()
        _Server(cluster, Upkeep(cluster, policy, settings), settings, whole.rules).run_on(listener)


def _bind(host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.args[-1]}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(
        self,
        cluster: WebhookClient,
        upkeep: Upkeep,
        settings: WebhookSettings,
        all_rules: Sequence[FieldRule],
    ) -> None:
        self._cluster, self._upkeep, self._settings = cluster, upkeep, settings
        self._all_rules = all_rules
        self._metrics = Metrics()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._state = upkeep.prepare()
        self._load(self._state.identity)
        self._app = App(self._start_reviewer(self._state.policy), self._metrics)
        super().__init__(
            uvicorn.Config(
                self._app,
                ssl_context_factory=lambda *_: self._tls,
                http=ImpatientProtocol,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                access_log=False,
                log_config=None,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_lame_duck=settings.shutdown_delay,
                timeout_graceful_shutdown=_FINISH_SECONDS,
            )
        )

    def run_on(self, listener: socket.socket) -> None:
        # uvicorn raises the signal again once it has stopped. Treat that as a normal exit.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self.handle_exit)
        self.run([listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._app.ready = False
        super().handle_exit(sig, frame)

    async def main_loop(self) -> None:
        self._adopt(await asyncio.to_thread(self._upkeep.run_round))
        self._app.ready = not self.should_exit
        policy = self._state.policy
        where = self._settings.url or self._settings.host
        _log.info("enforcing %s at %s", ", ".join(map(str, policy.kinds)), where)
        rounds = asyncio.create_task(self._keep_up())
        try:
            await super().main_loop()
        finally:
            rounds.cancel()

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(
                min(self._settings.certificate_lifetime / 30, _LONGEST_ROUND_SECONDS)
            )
            try:
                self._adopt(await asyncio.to_thread(self._upkeep.run_round))
            except InputError as error:
                self._carry_on(str(error))
            except Exception as error:  # otherwise renewals would stop silently
                self._carry_on(f"internal error ({type(error).__name__})")

    def _carry_on(self, problem: str) -> None:
        self._metrics.count("sync_failures")
        _log.warning("continuing with the previous configuration: %s", problem)

    def _adopt(self, state: UpkeepState) -> None:
        if state.identity != self._state.identity:
            self._load(state.identity)
            _log.info("serving the new certificate")
        if state.policy is not self._state.policy:
            # A changed CRD can change how objects read, so the cache starts again too.
            self._cache.stop()
            self._app.reviewer = self._start_reviewer(state.policy)
        self._state = state
        if state.problem:
            self._carry_on(state.problem)

    def _start_reviewer(self, policy: PolicyRules) -> Reviewer:
        rules = [] if self._settings.no_cache else rules_that_may_cache(policy, self._all_rules)
        self._cache = RelatedCache(self._cluster, policy, rules)
        return Reviewer(self._cluster, self._cache, policy, self._settings.namespace)

    def _load(self, identity: Identity) -> None:
        """Serve this certificate on new connections. Open connections are not affected."""
        try:
            with tempfile.TemporaryDirectory(prefix="setonce-") as folder:
                file = Path(folder, "tls.pem")
                file.write_bytes(identity.certificate + identity.key)
                self._tls.load_cert_chain(file)
        except OSError as error:
            problem = f"cannot load the certificate through a temporary file: {error.strerror}"
            raise InputError(problem) from None
        self._metrics.certificate_expires = identity.expires
