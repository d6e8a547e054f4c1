"""Mirrors, and the ways in which a pull request could try to lead out of one."""

import pytest

from setonce._sources.fetch.fetcher import GitRef
from setonce._sources.units import UnavailableError
from tests.support.sources import chart_files, packed_chart, write_files


@pytest.fixture
def upstream(site):
    """The URL that has a mirror, and so must never be asked."""
    yield site.url
    assert site.requests == []


@pytest.fixture
def mirrored(run, upstream, tmp_path, monkeypatch):
    """Start an offline run in a checkout whose folder `vendor` holds these files."""
    (tmp_path / "checkout/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "checkout")

    def start(files, prefix=upstream):
        write_files(tmp_path / "checkout/vendor", files)
        return run(offline=True, mirrors={prefix: "vendor"})

    return start


def unpacked(folder, name, version):
    return {f"{folder}/{file}": text for file, text in chart_files(name, version).items()}


@pytest.mark.parametrize(
    "files",
    [
        {f"charts/db-{v}.tgz": packed_chart("db", v) for v in ("1.2.0", "1.10.0", "2.0.0")},
        {"charts/db/db-1.10.0.tgz": packed_chart("db", "1.10.0")},
        unpacked("charts/db", "db", "1.10.0"),
        unpacked("charts/a", "db", "1.10.0") | unpacked("charts/b", "db-proxy", "1.11.0"),
        unpacked("charts/db/1.10.0", "db", "1.10.0") | unpacked("charts/db/2", "db", "2.0.0"),
        {
            "charts/index.yaml": "entries: {db: [{version: 1.10.0, urls: [packed/a.tgz]}]}",
            "charts/packed/a.tgz": packed_chart("db", "1.10.0"),
        },
    ],
)
def test_layouts_of_a_folder(mirrored, upstream, files):
    fetcher = mirrored(files)
    chart = fetcher.chart(f"{upstream}/charts/", "db", "1.x")
    assert (chart.revision, chart.path.exists()) == ("1.10.0", True)
    with pytest.raises(UnavailableError, match=r"no such version.*add it to its mirror"):
        fetcher.chart(f"{upstream}/charts", "db", "1.3.0")


@pytest.mark.parametrize("prefix", ["/charts", "/charts/db"])
def test_a_folder_stands_in_for_a_registry(mirrored, upstream, prefix):
    host = upstream.replace("http", "oci")
    fetcher = mirrored({"db-1.0.0.tgz": packed_chart("db", "1.0.0")}, host + prefix)
    url, digest = f"{host}/charts/db", f"sha256:{'a' * 64}"
    assert fetcher.artifact(url).revision == "1.0.0"
    assert fetcher.artifact(url, tag="1.0.0", digest=digest).digest == digest
    with pytest.raises(UnavailableError, match="only a registry"):
        fetcher.artifact(url, digest=digest)


def test_a_url_stands_in_for_another(run, upstream, helm_repository, registry):
    registry.publish("db", "1.0.0")
    helm_repository.publish("db", "2.0.0", urls=[f"{upstream}/files/db.tgz"], digest="")
    write_files(helm_repository.folder, {"other/db.tgz": packed_chart("db", "2.0.0")})
    mirrors = {upstream: registry.url, f"{upstream}/new": helm_repository.url}
    fetcher = run(mirrors=mirrors | {f"{upstream}/files": f"{helm_repository.url}/other"})
    assert fetcher.chart(upstream, "db", "").revision == "1.0.0"
    assert fetcher.chart(f"{upstream}/new", "db", "").revision == "2.0.0"


def test_a_prefix_ends_where_a_part_of_the_url_does(mirrored, upstream):
    fetcher = mirrored({"a": "text", "-fork/a": ""}, f"{upstream}/app.git")
    for url in f"{upstream}/app", f"{upstream}/app.git/":
        assert (fetcher.git(url, GitRef(tag="v1")).path / "a").read_text() == "text"
    assert fetcher.file(f"{upstream}/app/a").read_text() == "text"
    with pytest.raises(UnavailableError, match=r"--offline.*add a mirror for its URL"):
        fetcher.file(f"{upstream}/app-fork/a")


def test_nothing_outside_a_mirror_is_read(mirrored, upstream, tmp_path):
    private = write_files(tmp_path / "private", chart_files("db", "1.0.0", {"key": "text"}))
    index = "entries: {api: [{version: 1.0.0, urls: [../../../private/key]}]}"
    fetcher = mirrored(unpacked("web", "web", "1.0.0") | {"repo/index.yaml": index})
    vendor = tmp_path / "checkout/vendor"
    (vendor / "repo/out").mkdir()
    (vendor / "repo/out/db").symlink_to(private)
    (vendor / "web/values.yaml").symlink_to(private / "key")
    for attempt in [
        lambda: fetcher.file(f"{upstream}/../../private/key"),
        lambda: fetcher.file(f"{upstream}/repo/out/db/key"),
        lambda: fetcher.chart(f"{upstream}/repo/out", "db", ""),
        lambda: fetcher.chart(f"{upstream}/repo", "api", ""),
        lambda: fetcher.chart(upstream, "web", ""),
        lambda: fetcher.chart(upstream, "../../private", ""),
        lambda: fetcher.git(f"{upstream}/web", GitRef()),
    ]:
        with pytest.raises(UnavailableError, match="points outside"):
            attempt()


def test_a_mirror_in_the_checkout_cannot_become_a_link_out_of_it(mirrored, upstream, run, tmp_path):
    private = write_files(tmp_path / "private", {"key": "text"})
    (tmp_path / "checkout/vendor").symlink_to(private)
    with pytest.raises(UnavailableError, match="links outside the checkout"):
        mirrored({}).file(f"{upstream}/key")
    assert run(mirrors={upstream: "../private"}).file(f"{upstream}/key").read_text() == "text"


def test_a_bare_repository_in_the_checkout_cannot_borrow_objects(
    mirrored, upstream, git_remote, tmp_path
):
    git_remote.commit({"note": ""})
    git_remote.git("clone", "--bare", "--shared", git_remote.clone, tmp_path / "checkout/vendor")
    with pytest.raises(UnavailableError, match="uses git objects from another repository"):
        mirrored({}).git(upstream, GitRef())
