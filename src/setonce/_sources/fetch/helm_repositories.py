"""Get charts from Helm repositories, using the logins that `helm repo add` stored.

We do not let helm download them. It would read the index again for each chart, however large the
index is, and would follow the index's URLs to any host.
"""

import hashlib
from functools import cached_property, lru_cache
from urllib.parse import urljoin, urlsplit

import msgspec

from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Json, Object
from setonce._sources.fetch.addresses import FetchError
from setonce._sources.fetch.network import Network
from setonce._sources.fetch.versions import best_match
from setonce._sources.fetch.web import Login, basic_authorization, download, login_in
from setonce._system.programs import find_helm, run_text
from setonce._system.text import decode, read_text
from setonce._yaml.documents import split_documents

INDEX_FILE = "index.yaml"


class IndexEntry(msgspec.Struct, frozen=True):
    """One version of a chart in a repository's index."""

    version: str
    url: str
    digest: str

    def fits(self, archive: bytes) -> bool:
        return self.digest.removeprefix("sha256:") in ("", hashlib.sha256(archive).hexdigest())


@lru_cache(maxsize=4)
def parse_index(content: bytes) -> dict[str, dict[str, IndexEntry]]:
    """Return the entries by the chart's name and then by its version."""
    try:
        documents = split_documents(decode(content, INDEX_FILE), INDEX_FILE)
    except InputError:
        documents = []
    charts = value_at(documents[0].value, ("entries",)) if documents else None
    if not isinstance(charts, dict):
        raise FetchError(f"its {INDEX_FILE} is not the index of a Helm repository")
    return {name: _entries(listed) for name, listed in charts.items()}


def _entries(listed: Json) -> dict[str, IndexEntry]:
    entries: dict[str, IndexEntry] = {}
    for entry in listed if isinstance(listed, list) else ():
        if url := value_at(entry, ("urls", 0)):
            version = str(entry.get("version"))
            entries.setdefault(
                version, IndexEntry(version, str(url), str(entry.get("digest") or ""))
            )
    return entries


class HelmRepositories:
    """Finds and downloads charts, and reads each repository's index only once."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._indexes: dict[str, dict[str, dict[str, IndexEntry]] | FetchError] = {}

    def find(self, url: str, name: str, version: str) -> IndexEntry:
        if url not in self._indexes:
            try:
                self._indexes[url] = parse_index(self.download(url, INDEX_FILE))
            except FetchError as error:
                self._indexes[url] = error
        if isinstance(index := self._indexes[url], FetchError):
            raise index
        if name not in index:
            raise FetchError("the repository has no such chart")
        if (chosen := best_match(version, index[name])) is None:
            raise FetchError("the repository has no such version")
        return index[name][chosen]

    def url_of(self, alias: str) -> str | None:
        """Return the URL that `helm repo add` gave this name."""
        return next((str(e.get("url")) for e in self._added if e.get("name") == alias), None)

    def download(self, url: str, reference: str) -> bytes:
        """Get a file that the index of the repository at `url` names."""
        login = login_in(url) or self._login_for(url)
        parts = urlsplit(url)
        folder = parts._replace(path=f"{parts.path.rstrip('/')}/", query="").geturl()
        target = urljoin(folder, reference)
        # The query in a repository's URL may be an access token, which its files need too.
        if parts.query and not urlsplit(reference).netloc:
            target = urlsplit(target)._replace(query=parts.query).geturl()
        return download(target, self._network, login)

    def _login_for(self, url: str) -> Login | None:
        for entry in self._added:
            if str(entry.get("url")).rstrip("/") == url.rstrip("/"):
                user, password, certificate, key, authority = (
                    str(entry.get(field) or "")
                    for field in ("username", "password", "certFile", "keyFile", "caFile")
                )
                return Login(
                    url=url,
                    authorization=basic_authorization(user, password) if user else "",
                    certificate_file=certificate,
                    key_file=key,
                    ca_file=authority,
                    skips_verification=entry.get("insecure_skip_tls_verify") is True,
                )
        return None

    @cached_property
    def _added(self) -> list[Object]:
        command = [find_helm("download a chart"), "env", "HELM_REPOSITORY_CONFIG"]
        file = run_text(command, "helm env", self._network.seconds).strip()
        try:
            documents = split_documents(read_text(file), file)
        except InputError:  # the file is missing until a repository is added
            return []
        listed = value_at(documents[0].value, ("repositories",)) if documents else None
        return [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
