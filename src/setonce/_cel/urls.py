"""Parse URLs as Go's `net/url` does. It is stricter than Python, and splits URLs differently."""

import ipaddress
import re
from urllib.parse import quote, unquote

from setonce._cel.errors import EvaluationError
from setonce._cel.syntax.literals import string_literal
from setonce._cel.values import Opaque

_PATH_SAFE = "$&+,/:;=@"
_ENCODED = r"[\w.~!$&'()*+,;=:@\[\]%/{}-]*"
_HOST_CHARACTER = r"""[\w.~!$&'()*+,;=:\[\]<>"%-]|[^\x00-\x7f]"""


class Url(Opaque, frozen=True):
    """A URL, with each part in the form in which Go would write it back."""

    type_name = "kubernetes.URL"
    scheme: str
    user: str | None = None
    host: str = ""
    path: str = ""
    query: str | None = None
    fragment: str = ""
    opaque: str = ""
    has_authority: bool = False


def request_uri_problem(text: str) -> str | None:
    """Return why the text is neither an absolute URL nor an absolute path, or None if it is one."""
    try:
        _parse(text, request=True)
    except ValueError as error:
        quoted = string_literal(text, '"')
        return f"parse {quoted}: {error}"
    return None


def parse_url(text: str) -> Url:
    try:
        _parse(text, request=True)
        text, _, fragment = text.partition("#")
        return _parse(text, request=False, fragment=_encoded(fragment, "?"))
    except ValueError as error:
        raise EvaluationError(f"URL parse error during conversion from string: {error}") from None


def _parse(text: str, *, request: bool, fragment: str = "") -> Url:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("net/url: invalid control character in URL")
    if not text:
        raise ValueError("empty url")
    if text == "*":
        return Url("", path="*")
    if text.startswith(":"):
        raise ValueError("missing protocol scheme")
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]*):", text)
    scheme = match[1].lower() if match else ""
    rest, mark, after = text[match.end() if match else 0 :].partition("?")
    query = after if mark else None
    if not rest.startswith("/"):
        if not scheme:
            raise ValueError("invalid URI for request")
        return Url(scheme, query=query, fragment=fragment, opaque=rest)
    if not rest.startswith("//") or not (scheme or not (request or rest.startswith("///"))):
        return Url(scheme, None, "", _encoded(rest), query, fragment)
    authority, slash, path = rest[2:].partition("/")
    user, at, host = authority.rpartition("@")
    host = _host(host)
    if not re.fullmatch(r"[\w.:~!$&'()*+,;=%@-]*", user, re.ASCII):
        raise ValueError("net/url: invalid userinfo")
    known_user = decode(user) if at else None
    return Url(scheme, known_user, host, _encoded(slash + path), query, fragment, "", True)


def _host(host: str) -> str:
    zone = ""
    if "[" in host:
        literal, bracket, port = host.rpartition("[")[2].rpartition("]")
        if not bracket:
            raise ValueError("missing ']' in host")
        host, zone = f"[{literal}]{port}", literal.partition("%25")[2]
        try:
            ipaddress.IPv6Address(decode(literal))
        except ValueError:
            raise ValueError("invalid IP-literal") from None
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    if not re.fullmatch(r"(:[0-9]*)?", port):
        raise ValueError("invalid port " + string_literal(port, '"') + " after host")
    if stray := re.sub(_HOST_CHARACTER, "", host, flags=re.ASCII):
        raise ValueError("invalid character " + string_literal(stray[0], '"') + " in host name")
    if escaped_ascii := re.search(r"%(?!25)[0-7][0-9A-Fa-f]", host.replace(zone, "", 1)):
        raise ValueError(f'invalid URL escape "{escaped_ascii[0]}"')
    return decode(host)


def decode(text: str, errors: str = "replace") -> str:
    if broken := re.search(r"%(?![0-9A-Fa-f]{2}).{0,2}", text):
        raise ValueError("invalid URL escape " + string_literal(broken[0], '"'))
    return unquote(text, errors=errors)


def _encoded(text: str, safe: str = "") -> str:
    """Return the text if it is validly escaped, and otherwise decode it and escape it again."""
    meaning = decode(text, "surrogateescape")
    if re.fullmatch(_ENCODED.format(safe), text, re.ASCII):
        return text
    return quote(meaning, _PATH_SAFE + safe, errors="surrogateescape")
