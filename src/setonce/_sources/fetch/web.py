"""Download over HTTP. For each redirect, check the host and choose the login again."""

import base64
import contextlib
import http.client
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import quote, unquote, urljoin, urlsplit

import msgspec

from setonce._sources.fetch.addresses import (
    AbsentError,
    Address,
    FetchError,
    address_of,
    without_credentials,
)
from setonce._sources.fetch.network import Network, is_loopback, too_large
from setonce._system.log import log

WEB_SCHEMES = ("https", "http")
MAX_FILE_BYTES = 64 * 2**20
_MAX_REDIRECTS = 10


class Login(msgspec.Struct, frozen=True, kw_only=True):
    """Credentials that are sent only to the scheme, host and port of one URL."""

    url: str
    authorization: str = ""
    certificate_file: str = ""
    key_file: str = ""
    ca_file: str = ""
    skips_verification: bool = False


class StatusError(FetchError):
    """The host answered, but not with the file."""

    def __init__(self, host: str, status: int, headers: http.client.HTTPMessage) -> None:
        super().__init__(
            f"{host} answered {status} {http.client.responses.get(status, '')}".strip()
        )
        self.status = status
        self.headers = headers


class NoTlsError(FetchError):
    """The host answered a TLS handshake with something other than TLS."""


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def login_in(url: str) -> Login | None:
    """Return the user and password that are written in a URL."""
    parts = urlsplit(address_of(url, WEB_SCHEMES).url)
    if parts.username is None:
        return None
    user, password = unquote(parts.username), unquote(parts.password or "")
    return Login(url=url, authorization=basic_authorization(user, password))


def download(url: str, network: Network, login: Login | None = None) -> bytes:
    return get(url, network, login)[0]


def get(
    url: str, network: Network, login: Login | None = None, headers: Mapping[str, str] = {}
) -> tuple[bytes, http.client.HTTPMessage]:
    """Return the body and the headers."""
    login = login or login_in(url)
    owner = address_of(login.url, WEB_SCHEMES).origin if login else None
    deadline = time.monotonic() + network.seconds
    for _ in range(_MAX_REDIRECTS):
        address = address_of(url, WEB_SCHEMES)
        with _opened(
            address, network, login if address.origin == owner else None, headers
        ) as reply:
            if reply.status == 200:
                return _body(reply, deadline, network.seconds), reply.headers
            if reply.status == 404:
                raise AbsentError(f"{address.host} answered 404 Not Found")
            if reply.status // 100 != 3 or not reply.headers["Location"]:
                raise StatusError(address.host, reply.status, reply.headers)
            url = urljoin(url, reply.headers["Location"])
    raise FetchError(f"it redirects more than {_MAX_REDIRECTS} times")


@contextlib.contextmanager
def _opened(
    address: Address, network: Network, login: Login | None, headers: Mapping[str, str]
) -> Iterator[http.client.HTTPResponse]:
    network.admit(address)
    log(f"download: {without_credentials(address.url)}")
    parts = urlsplit(address.url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
    sent = {"User-Agent": "setonce", **headers}
    if login and login.authorization:
        sent["Authorization"] = login.authorization
    # This opener does not follow redirects, and does not support file: or ftp: URLs.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if is_loopback(address.host) else None))
    opener.add_handler(urllib.request.HTTPHandler())
    if address.scheme == "https":
        opener.add_handler(urllib.request.HTTPSHandler(context=_tls(login)))
    request = urllib.request.Request(quote(bare, safe="%/:=&?~+!$,;'@()*[]"), headers=sent)
    try:
        with opener.open(request, timeout=network.patience) as reply:
            yield reply
    except TimeoutError:
        network.give_up_on(address, f"no answer in {network.patience} s")
    except urllib.error.URLError as error:
        cause = error.reason
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = f"the certificate of {address.host} is not trusted ({cause.verify_message})"
            raise FetchError(problem) from None
        if isinstance(cause, ssl.SSLError):
            raise NoTlsError(f"the TLS connection to {address.host} failed") from None
        network.give_up_on(address, str(getattr(cause, "strerror", None) or cause).lower())
    except (OSError, ValueError, http.client.HTTPException):
        raise FetchError(f"{address.host} sent an invalid response") from None


def _body(reply: http.client.HTTPResponse, deadline: float, seconds: int) -> bytes:
    body = bytearray()
    while len(body) + (reply.length or 0) <= MAX_FILE_BYTES:
        if time.monotonic() > deadline:
            raise FetchError(f"the download took longer than the time limit of {seconds} s")
        if chunk := reply.read1(2**20):
            body += chunk
        elif reply.length:
            raise http.client.IncompleteRead(b"")
        else:
            return bytes(body)
    raise too_large(MAX_FILE_BYTES)


@cache
def _tls(login: Login | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=(login and login.ca_file) or None)
        if login and login.certificate_file:
            context.load_cert_chain(login.certificate_file, login.key_file or None)
    except OSError:
        raise FetchError("the certificate files of its helm repo entry cannot be read") from None
    # By default, Python 3.13 rejects many private certificate authorities that helm and git accept.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if login and login.skips_verification:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
