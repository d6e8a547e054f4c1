"""Connect to the API server from this process, for `serve` and wherever kubectl is missing."""

import functools
import http.client
import socket
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from setonce._cluster.access.credentials import Credentials, contents
from setonce._cluster.access.kubeconfig import ServerSettings, choose_context, unusable
from setonce._cluster.access.proxies import address_in, open_socket, proxy_for
from setonce._cluster.access.route import ClusterRoute
from setonce._errors import InputError


class DirectRoute(ClusterRoute):
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        chosen = choose_context(kubeconfig, context)
        self._cluster = cluster = chosen.cluster
        self._credentials = Credentials(chosen)
        self._authority = contents(
            cluster.certificate_authority_data, cluster.certificate_authority
        )
        user = chosen.user
        uses_tls = self._authority or user.client_certificate or user.client_certificate_data
        scheme = "https" if uses_tls or cluster.insecure_skip_tls_verify else "http"
        self.server = cluster.server if "://" in cluster.server else f"{scheme}://{cluster.server}"
        try:
            self._url = urlsplit(self.server)
            address_in(self._url)
            self._proxy = proxy_for(self._url, cluster.proxy_url)
        except (KeyError, ValueError):
            raise unusable("its server or its proxy is not a valid URL", kubeconfig) from None
        if self._authority and cluster.insecure_skip_tls_verify:
            reason = "a certificate authority cannot be combined with insecure-skip-tls-verify"
            raise unusable(reason, kubeconfig)
        self.namespace, self.prefix = chosen.namespace, self._url.path.rstrip("/")
        self._tls = functools.lru_cache(1)(functools.partial(_tls, cluster, self._authority))

    def connect(self, seconds: float) -> http.client.HTTPConnection:
        is_secure = self._url.scheme == "https"
        tls = self._tls(self._credentials.certificate()) if is_secure else None
        connection = http.client.HTTPConnection(*address_in(self._url), timeout=seconds)
        connection.default_port = 443 if is_secure else 80
        opened = open_socket(self._url, self._proxy, seconds)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = self._cluster.tls_server_name or self._url.hostname
        connection.sock = tls.wrap_socket(opened, server_hostname=name) if tls else opened
        # It must never reopen itself, which it would do without TLS.
        connection.auto_open = 0
        return connection

    def headers(self) -> Sequence[tuple[str, str]]:
        """As with kubectl, no credentials travel without TLS."""
        secret = self._credentials.authorization() if self._url.scheme == "https" else ()
        return [*secret, *self._credentials.impersonation()]

    def forget_credentials(self) -> bool:
        return self._credentials.forget()


def _tls(cluster: ServerSettings, authority: bytes, certificate: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Go trusts any certificate that it is given, even an intermediate one or one without keyUsage.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
        if certificate:
            with tempfile.TemporaryDirectory(prefix="setonce-") as folder:
                file = Path(folder, "client.pem")
                file.write_bytes(certificate)
                context.load_cert_chain(file, password="")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the certificates of the kubeconfig: {error}") from None
    return context
