"""What a stranger's URL may cost, and whom it may reach. Every server here is the test's own."""

import io
import random
import socket
import tarfile

import pytest

from setonce._config.config import Config
from setonce._sources.fetch.addresses import FetchError, address_of
from setonce._sources.fetch.archives import unpack
from setonce._sources.fetch.fetcher import Fetcher, GitRef
from setonce._sources.fetch.network import Network
from setonce._sources.units import UnavailableError
from tests.support.sources import AUTHORIZATION, PASSWORD, USER, write_files


def requests_of(fetcher, host):
    return [
        lambda: fetcher.file(f"http://{host}/a.yaml"),
        lambda: fetcher.git(f"http://{host}/a.git", GitRef()),
        lambda: fetcher.chart(f"http://{host}", "db", "1.0.0"),
        lambda: fetcher.artifact(f"oci://{host}/db", tag="1.0.0"),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"offline": True}, "--offline"), ({"allow_hosts": ("*.test",)}, "does not list 127.0.0.1")],
)
def test_a_host_that_may_not_be_contacted_is_not(run, site, settings, words, program):
    program("helm")
    for request in requests_of(run(**settings), site.host):
        with pytest.raises(UnavailableError, match=words):
            request()
    assert site.requests == []


def test_the_list_of_hosts_holds_for_an_index_and_a_redirect(run, site, helm_repository):
    helm_repository.publish("db", "1.0.0", urls=[f"{site.url}/db.tgz"])
    helm_repository.routes["/a"] = lambda h: h.reply(302, headers={"Location": f"{site.url}/a"})
    write_files(site.folder, {"a": "text"})
    fetcher = run(allow_hosts=(helm_repository.host,))
    with pytest.raises(UnavailableError, match="does not list"):
        fetcher.chart(helm_repository.url, "db", "")
    with pytest.raises(UnavailableError, match="does not list"):
        fetcher.file(f"{helm_repository.url}/a")
    assert site.requests == []
    assert run(allow_hosts=("127.0.0.*",)).file(f"{helm_repository.url}/a").read_text() == "text"


def test_a_name_that_resolves_to_a_link_local_address_is_not_admitted(monkeypatch):
    """Only the decision is asked for, so nothing is sent."""
    address = address_of("http://localhost/", ["http"])
    Network(Config()).admit(address)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", ("fe80::1", 0))])
    Network(Config(allow_hosts=("localhost",))).admit(address)
    with pytest.raises(FetchError, match="link-local"):
        Network(Config()).admit(address)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(4))
def test_a_silent_host_is_tried_once(run, first, program):
    program("helm")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        requests = requests_of(run(timeout=2), f"127.0.0.1:{silent.getsockname()[1]}")
        for request in requests[first:] + requests[:first]:
            with pytest.raises(UnavailableError, match="cannot be reached"):
                request()
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_failure_is_remembered_for_the_run(run, site):
    fetcher = run()
    for _ in range(2):
        with pytest.raises(UnavailableError, match="404"):
            fetcher.file(f"{site.url}/a")
    assert len(site.requests) == 1


def test_a_credential_in_a_url_is_used_and_never_shown(run, site, program):
    program("helm")
    site.needs_login, host = True, f"{USER}:{PASSWORD}@{site.host}"
    write_files(site.folder, {"b": "text"})
    fetcher = run()
    assert fetcher.file(f"http://{host}/b").read_text() == "text"
    assert site.requests == [("/b", AUTHORIZATION)]
    with_token = [lambda: fetcher.file(f"{site.url}/a?token={PASSWORD}")]
    with_token += [lambda: fetcher.git(f"http://{USER}:a/{PASSWORD}@{site.host}/a", GitRef())]
    for request in requests_of(fetcher, host) + with_token:
        with pytest.raises(UnavailableError) as raised:
            request()
        assert PASSWORD not in raised.value.message


@pytest.mark.parametrize(
    "url", ["file://{0}/a", "{0}/a", "ftp://{1}/a", "http://[", "http://{1}\\@{1}/a", ""]
)
def test_a_url_that_is_not_for_the_web_is_refused(run, site, url):
    write_files(site.folder, {"a": "text"})
    with pytest.raises(UnavailableError, match=r"must start with|malformed"):
        run().file(url.format(site.folder, site.host))


def endless(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(bytes(2**20))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (endless, "over the limit of 64 MiB"),
        (lambda h: h.reply(200, b"", {"Content-Length": 2**40}), "over the limit of 64 MiB"),
        (lambda h: h.reply(200, b"half", {"Content-Length": 8}), "invalid response"),
        (lambda h: h.wfile.write(b"nonsense\r\n"), "invalid response"),
        (lambda h: h.reply(302, headers={"Location": "/a"}), "redirects more than"),
        (lambda h: h.reply(302, headers={"Location": "file:///a"}), "must start with"),
    ],
)
def test_a_hostile_answer(run, site, answer, words):
    site.routes["/a"] = answer
    with pytest.raises(UnavailableError, match=words):
        run().file(f"{site.url}/a")


def test_a_chart_that_unpacks_to_too_much(run, helm_repository, monkeypatch):
    monkeypatch.setattr("setonce._sources.fetch.archives.MAX_CHART_BYTES", 2**20)
    helm_repository.publish("db", "1.0.0", {"filler": " " * 2**21})
    for settings in {}, {"mirrors": {helm_repository.url: str(helm_repository.folder)}}:
        with pytest.raises(UnavailableError, match="unpacks to over 1 MiB"):
            run(**settings).chart(helm_repository.url, "db", "")


def test_helm_cannot_download_too_much(run, registry, monkeypatch):
    monkeypatch.setattr("setonce._sources.fetch.network.MAX_DOWNLOAD_BYTES", 2**20)
    registry.publish("db", "1.0.0", {"noise": random.Random(0).randbytes(2**21).hex()})
    with pytest.raises(UnavailableError, match="over the limit of 1 MiB"):
        run().chart(registry.url, "db", "1.0.0")


@pytest.mark.parametrize("names", [["../escaped"], ["link", "link/escaped"]])
def test_an_archive_writes_nothing_outside_its_folder(tmp_path, names):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for member in map(tarfile.TarInfo, names):
            if member.name == "link":
                member.type, member.linkname = tarfile.SYMTYPE, ".."
            tar.addfile(member)
    with pytest.raises((FetchError, FileExistsError)):
        unpack(archive.getvalue(), tmp_path / "tree")
    assert not (tmp_path / "escaped").exists()


def test_scratch_folders_go_with_the_run(site):
    write_files(site.folder, {"a.yaml": "text"})
    with Fetcher(Config()) as fetcher:
        file = fetcher.file(f"{site.url}/a.yaml?ref=main")
        assert (file.name, file.read_text()) == ("a.yaml", "text")
    assert not file.parent.exists()
