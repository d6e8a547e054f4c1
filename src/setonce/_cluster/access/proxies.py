"""Choose a proxy as a Go program does, and open a socket through it."""

import base64
import contextlib
import http.client
import ipaddress
import os
import socket
from urllib.parse import SplitResult, unquote, urlsplit

from setonce._errors import InputError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def address_in(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS[url.scheme]


def proxy_for(server: SplitResult, configured: str) -> SplitResult | None:
    """Return the kubeconfig's proxy, or else the environment's unless the server is exempt."""
    text = configured or ("" if _is_exempt(server) else _variable(f"{server.scheme}_proxy"))
    if not text:
        return None
    proxy = urlsplit(text if "://" in text else f"http://{text}")
    if proxy.scheme not in ("http", "socks5", "socks5h"):
        raise InputError(f"only kubectl can reach a cluster through a {proxy.scheme}:// proxy")
    return proxy


def open_socket(server: SplitResult, proxy: SplitResult | None, seconds: float) -> socket.socket:
    if proxy is None:
        return socket.create_connection(address_in(server), seconds)
    login = unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()
    if proxy.scheme == "http":
        tunnel = http.client.HTTPConnection(*address_in(proxy), timeout=seconds)
        secret = {"Proxy-Authorization": f"Basic {base64.b64encode(b':'.join(login)).decode()}"}
        tunnel.set_tunnel(*address_in(server), headers=secret if proxy.username else None)
        tunnel.connect()
        assert tunnel.sock
        return tunnel.sock
    with contextlib.ExitStack() as on_failure:
        opened = on_failure.enter_context(socket.create_connection(address_in(proxy), seconds))
        _ask_socks(opened, address_in(server), login)
        on_failure.pop_all()
        return opened


def _ask_socks(opened: socket.socket, target: tuple[str, int], login: tuple[bytes, bytes]) -> None:
    """Connect with SOCKS5 (RFC 1928, and RFC 1929 for a password). The proxy resolves the name."""

    def answer(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := opened.recv(size - len(data))):
                raise OSError("the SOCKS proxy closed the connection")
            data += more
        return data

    def counted(text: bytes) -> bytes:
        return bytes([len(text)]) + text

    opened.sendall(b"\5" + counted(b"\0\2" if login[0] else b"\0"))
    refusal = answer(2)[1]
    if refusal == 2:
        opened.sendall(b"\1" + b"".join(map(counted, login)))
        refusal = answer(2)[1]
    if refusal:
        raise OSError("the SOCKS proxy refused the login")
    opened.sendall(b"\5\1\0\3" + counted(target[0].encode("idna")) + target[1].to_bytes(2))
    _, refusal, _, form = answer(4)
    if refusal:
        raise OSError(f"the SOCKS proxy could not connect (reply {refusal})")
    answer(({1: 4, 4: 16}.get(form) or answer(1)[0]) + 2)


def _is_exempt(server: SplitResult) -> bool:
    host, port = address_in(server)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        address = None
    if host == "localhost" or (address and address.is_loopback):
        return True
    for entry in filter(None, map(str.strip, _variable("no_proxy").lower().split(","))):
        name = entry.removesuffix(f":{port}").strip("[]")
        with contextlib.suppress(ValueError):
            if address and address in ipaddress.ip_network(name, strict=False):
                return True
        # A name also matches its subdomains. With a leading dot, it matches only the subdomains.
        domain = name.removeprefix("*")
        if entry == "*" or host == name or (domain and host.endswith(f".{domain.lstrip('.')}")):
            return True
    return False


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")
