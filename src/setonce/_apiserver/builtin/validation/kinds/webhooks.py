"""How the API server reaches a webhook, for admission and for converting custom resources."""

from collections.abc import Iterator

from setonce._apiserver.builtin.validation.terms import (
    TypeRules,
    TypeTables,
    all_of,
    each,
    exactly_one,
    must,
    unique,
    unless_stored_fails,
)
from setonce._apiserver.builtin.validation.texts import (
    dns_subdomain,
    matching,
    port_number,
    rfc1035_label,
)

_HOST = r"(\[[^]/?#@]*]|([-A-Za-z0-9._~!$&'()*+,;=<>\"\]]|[^\0-\x7f]|%25|%[89A-Fa-f][0-9A-Fa-f])*)"
_PATH = r"(/([^?#%\0-\x1f\x7f]|%[0-9A-Fa-f]{2})*)?"

_url = matching(
    rf"(?i:https)://(?=[^/?#]){_HOST}(:[0-9]*)?{_PATH}\??#?",
    "https://HOST with an optional port and path, and without a user, query or fragment",
)


def _service_path(path: str) -> Iterator[str]:
    parts = path[1:].removesuffix("/").split("/")
    if path not in ("", "/") and (path[0] != "/" or any(map(dns_subdomain, parts))):
        yield "must start with '/', and have parts of lower-case letters, digits, '-' and '.'"


_knows_a_version = must(
    lambda versions: "v1" in versions or "v1beta1" in versions, "must include v1 or v1beta1"
)
review_versions = all_of(unique(), each(rfc1035_label), unless_stored_fails(_knows_a_version))

CLIENT_TYPES: TypeTables = {
    "WebhookClientConfig": TypeRules(exactly_one("url", "service"), url=_url),
    "ServiceReference": TypeRules(port=port_number, path=_service_path),
}
