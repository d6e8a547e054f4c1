"""Get charts from OCI registries with helm, so that helm's and Docker's logins work."""

import re
import tempfile
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec

from setonce._sources.fetch.addresses import Address, FetchError
from setonce._sources.fetch.network import Network, is_loopback
from setonce._sources.fetch.web import Login, NoTlsError, StatusError, download, get
from setonce._system.programs import find_helm

_PULLED = re.compile(r"^Digest: (\w+:[0-9a-f]+)$", re.MULTILINE)
_MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
_MAX_PAGES = 100
_Shape = TypeVar("_Shape")


class _Tags(msgspec.Struct):
    tags: list[str] | None = None


class _Token(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class Registries:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._schemes: dict[tuple[str, int], str] = {}

    def pull(self, address: Address, *, version: str = "", digest: str = "") -> tuple[bytes, str]:
        """Return the chart's archive, and the digest of its manifest."""
        command = [find_helm("download a chart"), "pull"]
        command += ["--plain-http"] if self._scheme(address) == "http" else []
        command += [f"--version={version}"] if version else []
        with tempfile.TemporaryDirectory(prefix="setonce-") as scratch:
            charts = Path(scratch, "charts")
            charts.mkdir()
            command += [f"--destination={charts}", "--", address.url + (digest and f"@{digest}")]
            env = {"HELM_DEBUG": "", "HELM_PLUGINS": f"{scratch}/none"}
            env["HELM_CONTENT_CACHE"] = f"{scratch}/content"
            said = self._network.run(command, "helm pull", env, contacts=address, with_errors=True)
            found = _PULLED.search(said.decode(errors="replace"))
            for archive in charts.iterdir():
                return archive.read_bytes(), found[1] if found else digest
        raise FetchError("helm pull did not download a chart")

    def tags(self, address: Address) -> list[str]:
        """List the tags with an anonymous request, because helm has no command for that."""
        url, tags = self._url(address, "tags/list"), list[str]()
        for _ in range(_MAX_PAGES):
            body, link = self._ask(url, "Link")
            tags += _decoded(body, _Tags).tags or []
            if not (following := re.search(r"<([^>]+)>", link)):
                return tags
            url = urljoin(url, following[1])
        raise FetchError(f"its list of tags has over {_MAX_PAGES} pages")

    def digest_of(self, address: Address, tag: str) -> str:
        """Look up a tag's digest anonymously. helm cannot pull a tag that is not a version."""
        return self._ask(self._url(address, f"manifests/{tag}"), "Docker-Content-Digest")[1]

    def _url(self, address: Address, request: str) -> str:
        name = urlsplit(address.url).path.strip("/")
        return f"{self._scheme(address)}://{_server(address)}/v2/{name}/{request}"

    def _ask(self, url: str, header: str) -> tuple[bytes, str]:
        accept = {"Accept": f"{_MANIFEST_TYPE}, application/json"}
        try:
            body, headers = get(url, self._network, None, accept)
        except StatusError as error:
            challenge = dict(
                re.findall(r'(\w+)="([^"]*)"', error.headers["WWW-Authenticate"] or "")
            )
            realm = challenge.pop("realm", "")
            if error.status != 401 or "://" not in realm:
                raise
            token = _decoded(download(f"{realm}?{urlencode(challenge)}", self._network), _Token)
            login = Login(url=url, authorization=f"Bearer {token.token or token.access_token}")
            body, headers = get(url, self._network, login, accept)
        return body, headers[header] or ""

    def _scheme(self, address: Address) -> str:
        """Probe the registry, and return the scheme to use.

        helm itself would wait a long time for a registry that is down. As with Docker, a registry
        on this machine may use plain HTTP.
        """
        key = address.host, address.port
        if key not in self._schemes:
            self._schemes[key] = "https"
            try:
                download(f"https://{_server(address)}/v2/", self._network)
            except NoTlsError:
                self._schemes[key] = "http" if is_loopback(address.host) else "https"
            except FetchError:
                pass  # helm has logins, and may trust other certificates
        self._network.admit(address)
        return self._schemes[key]


def _server(address: Address) -> str:
    return "registry-1.docker.io" if address.host == "docker.io" else urlsplit(address.url).netloc


def _decoded(body: bytes, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, RecursionError):
        raise FetchError("the registry sent an invalid response") from None
