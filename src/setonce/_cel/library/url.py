"""Kubernetes' functions on URLs."""

import contextlib
import re

from setonce._cel.budget import Meter
from setonce._cel.formats import is_request_uri
from setonce._cel.overloads import Charged, Library, scan_cost
from setonce._cel.urls import Url, decode, parse_url

LIBRARY = Library()

LIBRARY.add("url(string) -> URL", parse_url, scan_cost)
LIBRARY.add("isURL(string) -> bool", is_request_uri, scan_cost, Charged.NEVER)
LIBRARY.add("URL.getScheme() -> string", lambda url: url.scheme)
LIBRARY.add("URL.getHost() -> string", lambda url: url.host)
LIBRARY.add("URL.getEscapedPath() -> string", lambda url: url.path)


@LIBRARY.function("URL.getPort() -> string")
def _port(url: Url) -> str:
    _, colon, port = url.host.rpartition(":")
    return port if colon and re.fullmatch(r"[0-9]*", port) else ""


@LIBRARY.function("URL.getHostname() -> string")
def _hostname(url: Url) -> str:
    host = url.host.removesuffix(f":{_port(url)}")
    return host[1:-1] if host.startswith("[") and host.endswith("]") else host


@LIBRARY.function("URL.getQuery() -> map<string, list<string>>", metered=True)
def _query(meter: Meter, url: Url) -> dict[str, list[str]]:
    """Parse the query, dropping pairs that are badly escaped or contain a semicolon."""
    meter.work(len(url.query or ""))
    found: dict[str, list[str]] = {}
    for pair in (url.query or "").replace("+", " ").split("&"):
        if pair and ";" not in pair:
            with contextlib.suppress(ValueError):
                key, _, value = map(decode, pair.partition("="))
                found.setdefault(key, []).append(value)
    return found
