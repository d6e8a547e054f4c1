"""Charts from a Helm repository and from a real OCI registry, both on loopback."""

import contextlib
import json
import re
import ssl
import subprocess
import tarfile
import urllib.request

import pytest

from setonce._sources.units import UnavailableError
from tests.support.sources import (
    AUTHORIZATION,
    PASSWORD,
    USER,
    HelmRepository,
    Registry,
    chart_files,
    packed_chart,
    running_registry,
    write_files,
)


def note_in(fetched):
    with tarfile.open(fetched.path) as tar:
        return tar.extractfile("db/note").read().decode()


@pytest.fixture(params=["helm_repository", "registry"])
def source(request):
    return request.getfixturevalue(request.param)


def test_a_version_a_range_and_the_latest(run, source):
    for version in "1.2.0", "1.10.0+build", "1.11.0-rc.1", "2.0.0":
        source.publish("db", version, {"note": version})
    fetcher = run()
    for wanted, version in {"1.2.0": "1.2.0", "1.x": "1.10.0+build", "": "2.0.0"}.items():
        chart = fetcher.chart(source.url, "db", wanted)
        assert (chart.revision, note_in(chart)) == (version, version)
    for name, version in ("db", "3.x"), ("web", "1.2.0"):
        with pytest.raises(UnavailableError, match=f"cannot get the chart {name} {version} from"):
            fetcher.chart(source.url, name, version)


def test_a_range_is_resolved_once_a_run_and_remembered_for_offline(run, source):
    source.publish("db", "1.0.0")
    first = run()
    assert first.chart(source.url, "db", "1.x").revision == "1.0.0"
    source.publish("db", "1.1.0")
    assert first.chart(source.url, "db", "1.x").revision == "1.0.0"
    assert run(offline=True).chart(source.url, "db", "1.x").revision == "1.0.0"
    assert run().chart(source.url, "db", "1.x").revision == "1.1.0"
    with pytest.raises(UnavailableError, match="--offline does not allow downloads"):
        run(offline=True, no_cache=True).chart(source.url, "db", "1.x")


def test_a_version_that_is_published_again_is_fetched_again(run, source):
    for note in "first", "second":
        source.publish("db", "1.0.0", {"note": note})
        assert note_in(run().chart(source.url, "db", "1.0.0")) == note


def test_an_index_is_read_once_a_run_and_an_archive_once_at_all(run, helm_repository):
    for name in "db", "web":
        helm_repository.publish(name, "1.0.0")
    for fetcher in run(), run():
        for name, version in ("db", "1.0.0"), ("web", "1.x"):
            fetcher.chart(helm_repository.url, name, version)
    paths = [path for path, _ in helm_repository.requests]
    assert paths == ["/index.yaml", "/db-1.0.0.tgz", "/web-1.0.0.tgz", "/index.yaml"]
    helm_repository.close()
    assert run().chart(helm_repository.url, "db", "1.0.0").revision == "1.0.0"
    with pytest.raises(UnavailableError, match="cannot be reached"):
        run().chart(helm_repository.url, "web", "1.x")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"index.yaml": "<html>"}, "not the index of a Helm repository"),
        ({"index.yaml": "entries: {db: [1, {urls: []}]}"}, "no such version"),
        ({"index.yaml": "entries: {db: [{version: 1.0.0, urls: ['file:///a']}]}"}, "must start"),
        ({"index.yaml": "entries: {db: [{version: 1.0.0, urls: [index.yaml]}]}"}, "not a valid"),
        ({"db-1.0.0.tgz": packed_chart("db", "1.0.0", {"a": "b"})}, "its digest does not match"),
        ({"db-1.0.0.tgz": None}, "answered 404"),
    ],
)
def test_a_broken_repository(run, helm_repository, files, words):
    helm_repository.publish("db", "1.0.0")
    write_files(helm_repository.folder, files)
    with pytest.raises(UnavailableError, match=words):
        run().chart(helm_repository.url, "db", "1.0.0")


def test_an_index_may_name_a_chart_in_a_registry(run, helm_repository, registry):
    registry.publish("db", "1.0.0", {"note": "pushed"})
    helm_repository.publish("db", "1.0.0", urls=[f"{registry.url}/db:1.0.0"])
    assert note_in(run().chart(helm_repository.url, "db", "1.0.0")) == "pushed"


def test_an_oci_repositorys_reference(run, registry):
    versions = "1.0.0", "1.1.0-rc.1", "1.1.0-beta.1", "1.1.0"
    digests = {version: registry.publish("db", version) for version in versions}
    manifests = f"{registry.url.replace('oci', 'http', 1)}/db/manifests"
    manifests = manifests.replace(registry.host, f"{registry.host}/v2")
    kind = "application/vnd.oci.image.manifest.v1+json"
    headers = {"Accept": kind, "Content-Type": kind}
    with urllib.request.urlopen(urllib.request.Request(f"{manifests}/1.0.0", None, headers)) as old:
        tagging = urllib.request.Request(f"{manifests}/latest", old.read(), headers, method="PUT")
    urllib.request.urlopen(tagging).close()
    fetcher = run()
    for reference, version in [
        ({}, "1.0.0"),
        ({"tag": "1.1.0-rc.1"}, "1.1.0-rc.1"),
        ({"tag": "1.0.0", "semver": "1.x"}, "1.1.0"),
        ({"semver": ">=1.0.0-0", "semver_filter": "beta"}, "1.1.0-beta.1"),
        ({"semver": "1.x", "digest": digests["1.0.0"]}, "1.0.0"),
    ]:
        chart = fetcher.artifact(f"{registry.url}/db", **reference)
        assert (chart.revision, chart.digest) == (version, digests[version])


def test_tags_are_listed_with_a_token_and_in_pages(run, registry, site):
    """The large public registries do both, and the one that the tests run does neither."""
    registry.publish("db", "1.0.0")

    def tags(handler):
        if handler.headers["Authorization"] != "Bearer t0ken":
            challenge = f'Bearer realm="{site.url}/token",scope="repository:db:pull"'
            return handler.reply(401, headers={"WWW-Authenticate": challenge})
        if "last" in handler.path:
            return handler.reply(200, b'{"tags": ["1.0.0"]}')
        return handler.reply(200, b'{"tags": ["0.9.0"]}', {"Link": '<list?last=a>; rel="next"'})

    site.routes["/v2/db/tags/list"] = tags
    write_files(site.folder, {"token": '{"token": "t0ken"}'})
    with pytest.raises(UnavailableError, match="helm pull"):
        run().artifact(f"oci://{site.host}/db", semver="*", semver_filter="0")
    assert "/v2/db/manifests/1.0.0" in [path for path, _ in site.requests]


def test_the_login_of_helm_repo_add_goes_to_its_host_alone(run, helm_repository, site, program):
    archive = {"web.tgz": packed_chart("web", "1.0.0"), "app.tgz": packed_chart("app", "1.0.0")}
    write_files(site.folder, archive)
    helm_repository.publish("db", "1.0.0")
    helm_repository.publish("web", "1.0.0", urls=[f"{site.url}/web.tgz"], digest="")
    helm_repository.publish("app", "1.0.0", digest="")
    moved = {"Location": f"{site.url}/app.tgz"}
    helm_repository.routes["/app-1.0.0.tgz"] = lambda handler: handler.reply(302, headers=moved)
    helm_repository.needs_login = True
    with pytest.raises(UnavailableError, match="answered 401"):
        run().chart(helm_repository.url, "db", "")
    login = f"--username={USER}", f"--password={PASSWORD}"
    subprocess.run(
        [program("helm"), "repo", "add", "ours", helm_repository.url, *login], check=True
    )
    for name in "db", "web", "app":
        assert run().chart(f"{helm_repository.url}/", name, "").revision == "1.0.0"
    assert helm_repository.requests[-1][1] == AUTHORIZATION
    assert site.requests == [("/web.tgz", None), ("/app.tgz", None)]


def test_the_certificate_authority_of_helm_repo_add(run, tmp_path, program):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with contextlib.closing(HelmRepository(tmp_path / "charts", tls)) as charts:
        charts.publish("db", "1.0.0")
        with pytest.raises(UnavailableError, match="is not trusted"):
            run().chart(charts.url, "db", "")
        adding = [program("helm"), "repo", "add", "ours", charts.url, f"--ca-file={certificate}"]
        subprocess.run(adding, check=True)
        assert run().chart(charts.url, "db", "").revision == "1.0.0"


def test_the_login_of_helm_registry_login(run, tmp_path, program):
    with running_registry(program("docker-registry"), tmp_path, needs_login=True) as host:
        registry = Registry(host, program("helm"), tmp_path)
        registry.helm("registry", "login", host, f"--username={USER}", f"--password={PASSWORD}")
        registry.publish("db", "1.0.0")
        assert run(no_cache=True).chart(registry.url, "db", "1.x").revision == "1.0.0"
        subprocess.run([program("helm"), "registry", "logout", host], check=True)
        with pytest.raises(UnavailableError, match=r"credential|401"):
            run().chart(registry.url, "db", "1.x")


def test_no_plugin_is_run(run, tmp_path, registry, monkeypatch):
    ran = tmp_path / "ran"
    downloader = {"command": f"/usr/bin/touch {ran}", "protocols": ["s3"]}
    plugin = {"name": "s3", "version": "1.0.0", "downloaders": [downloader]}
    monkeypatch.setenv("HELM_PLUGINS", str(tmp_path / "plugins"))
    write_files(tmp_path, {"plugins/s3/plugin.yaml": json.dumps(plugin)})
    with pytest.raises(UnavailableError, match="must start with"):
        run().chart(f"s3://{registry.host}/charts", "db", "")
    assert not ran.exists()


class TestDependencies:
    @pytest.fixture
    def supply(self, run, tmp_path):
        def supplied(dependencies, files=None, **settings):
            listed = f"dependencies: {json.dumps(dependencies)}"
            chart = tmp_path / "app"
            write_files(chart, {"Chart.yaml": chart_files("app", "1.0.0")["Chart.yaml"] + listed})
            run(**settings).supply_dependencies(write_files(chart, files or {}))
            return sorted(path.name for path in chart.glob("charts/*"))

        return supplied

    @pytest.mark.parametrize(("locked", "version"), [("1.0.0", "1.0.0"), ("0.1.0", "1.1.0")])
    def test_the_lock_counts_if_it_fits(self, supply, helm_repository, locked, version):
        for published in "0.1.0", "1.0.0", "1.1.0":
            helm_repository.publish("db", published)
        wanted = {"name": "db", "version": "1.x", "repository": helm_repository.url}
        lock = {"Chart.lock": json.dumps({"dependencies": [wanted | {"version": locked}]})}
        assert supply([wanted, wanted | {"alias": "other"}], lock) == [f"db-{version}.tgz"]

    def test_helm_renders_what_is_supplied(self, supply, registry, tmp_path, program):
        registry.publish("db", "1.0.0", {"templates/a.yaml": "kind: FromTheSubchart"})
        supply([{"name": "db", "version": "1.0.0", "repository": registry.url}])
        rendered = subprocess.check_output([program("helm"), "template", tmp_path / "app"])
        assert b"FromTheSubchart" in rendered

    def test_what_is_there_or_local_is_left_alone(self, supply, site):
        wanted = [{"name": "db", "version": "1.x", "repository": site.url}]
        wanted += [{"name": "lib", "repository": "file://../lib"}, {"name": "inline"}]
        assert supply(wanted, {"charts/db-1.2.0.tgz": ""}) == ["db-1.2.0.tgz"]
        assert site.requests == []

    def test_a_repository_by_its_name(self, supply, helm_repository, program):
        helm_repository.publish("db", "1.0.0")
        wanted = [{"name": "db", "repository": "@ours"}]
        with pytest.raises(UnavailableError, match="add it with helm repo add"):
            supply(wanted)
        subprocess.run([program("helm"), "repo", "add", "ours", helm_repository.url], check=True)
        assert supply(wanted) == ["db-1.0.0.tgz"]

    def test_a_cycle_in_a_mirror_ends(self, supply, site, tmp_path):
        wanted = [{"name": "app", "repository": site.url}]
        text = f"name: app\nversion: 1.0.0\ndependencies: {json.dumps(wanted)}"
        mirror = write_files(tmp_path / "mirror", {"app/Chart.yaml": text})
        with pytest.raises(UnavailableError, match=re.escape("or a cycle")):
            supply(wanted, mirrors={site.url: str(mirror)})

    def test_nothing_is_written_through_a_link(self, supply, helm_repository, tmp_path):
        helm_repository.publish("db", "1.0.0")
        for folder in "app", "elsewhere":
            (tmp_path / folder).mkdir()
        (tmp_path / "app/charts").symlink_to("../elsewhere")
        with pytest.raises(UnavailableError, match="points outside the chart"):
            supply([{"name": "db", "repository": helm_repository.url}])
        assert list((tmp_path / "elsewhere").iterdir()) == []
