"""Other repositories, from git's own HTTP server on loopback and from mirrors on disk."""

import random
import subprocess

import pytest

from setonce._sources.fetch.fetcher import GitRef
from setonce._sources.units import UnavailableError
from tests.support.sources import AUTHORIZATION, PASSWORD, USER, write_files


def configure(*setting):
    subprocess.run(["git", "config", "--global", *setting], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("via", ["remote", "clone", "bare", "shallow"])
def test_each_kind_of_reference(run, git_remote, tmp_path, via):
    commits = {
        name: git_remote.commit({"note": name}, tag=name)
        for name in ("v1.2.0", "v1.10.0", "v2.0.0")
    }
    git_remote.git("switch", "--create", "next")
    commits["next"] = git_remote.commit({"note": "next"})
    git_remote.git("switch", "main")
    commits["main"] = git_remote.commit({"note": "main"})
    cases = {
        GitRef(): "main",
        GitRef(name="HEAD"): "main",
        GitRef(branch="next"): "next",
        GitRef(name="next"): "next",
        GitRef(name="refs/heads/next", semver="1.x"): "next",
        GitRef(name=commits["next"][:9]): "next",
        GitRef(tag="v2.0.0", branch="next"): "v2.0.0",
        GitRef(semver="1.x", tag="v2.0.0"): "v1.10.0",
        GitRef(name="v1.2.0"): "v1.2.0",
        GitRef(commit=commits["v1.2.0"], name="next"): "v1.2.0",
    }
    settings = {}
    if via != "remote":
        flags = {"bare": ["--bare"], "shallow": ["--depth=1", "--no-single-branch"]}.get(via, [])
        git_remote.git("clone", *flags, git_remote.clone.as_uri(), tmp_path / "mirror")
        settings = {"offline": True, "mirrors": {git_remote.url: str(tmp_path / "mirror")}}
    fetcher = run(**settings)
    for ref, name in cases.items():
        tree = fetcher.git(git_remote.url, ref)
        assert (tree.revision, (tree.path / "note").read_text()) == (commits[name], name), ref
    for ref in GitRef(branch="v1.2.0"), GitRef(semver="3.x"), GitRef(commit="0" * 40):
        with pytest.raises(UnavailableError, match="has no such"):
            fetcher.git(git_remote.url, ref)
    assert bool(git_remote.requests) == (via == "remote")


def test_an_old_commit_from_a_server_that_gives_only_references(run, git_remote):
    old = git_remote.commit({"note": "old"})
    git_remote.commit({"note": "new"})
    configure("protocol.version", "0")
    assert (run().git(git_remote.url, GitRef(commit=old)).path / "note").read_text() == "old"


def test_a_branch_moves_between_runs_and_is_remembered_for_offline(run, git_remote):
    main, first = GitRef(branch="main"), git_remote.commit({"note": "1"})
    assert run().git(git_remote.url, main).revision == first
    second = git_remote.commit({"note": "2"})
    git_remote.requests.clear()
    assert run(offline=True).git(git_remote.url, main).revision == first
    assert run().git(git_remote.url, GitRef(commit=first)).revision == first
    with pytest.raises(UnavailableError, match="--offline"):
        run(offline=True).git(git_remote.url, GitRef(commit=second))
    assert git_remote.requests == []
    assert run().git(git_remote.url, main).revision == second


def test_files_are_as_committed_and_no_filter_runs(run, git_remote, tmp_path):
    attributes = "* filter=spy eol=crlf\nkept export-ignore\nnote export-subst\n"
    git_remote.commit({".gitattributes": attributes, "kept": "", "note": "$Format:%H$\n"})
    configure("filter.spy.smudge", f"touch {tmp_path}/ran")
    tree = run().git(git_remote.url, GitRef()).path
    assert (tree / "note").read_bytes() == b"$Format:%H$\n"
    assert (tree / "kept").exists()
    assert not (tmp_path / "ran").exists()


def test_only_links_that_stay_inside_are_kept(run, git_remote, tmp_path):
    write_files(tmp_path, {"private": "text"})
    links = {"inner": "note", "here": ".", "absolute": tmp_path / "private", "up": "here/.."}
    for name, target in (links | {"chained": "absolute", "loop": "loop"}).items():
        (git_remote.clone / name).symlink_to(target)
    git_remote.commit({"note": "text"})
    tree = run().git(git_remote.url, GitRef()).path
    assert sorted(path.name for path in tree.iterdir() if path.exists()) == [
        "here",
        "inner",
        "note",
    ]


def test_a_credential_helper_logs_in(run, git_remote):
    git_remote.commit({"note": ""})
    git_remote.needs_login = True
    with pytest.raises(UnavailableError, match="Username"):
        run().git(git_remote.url, GitRef())
    helper = f"!echo username={USER}; echo password={PASSWORD}; :"
    configure(f"credential.http://{git_remote.host}.helper", helper)
    assert run().git(git_remote.url, GitRef()).revision


def test_a_header_for_no_host_in_particular_needs_a_list_of_hosts(run, git_remote):
    git_remote.commit({"note": ""})
    configure("http.extraHeader", f"Authorization: {AUTHORIZATION}")

    def sent(**settings):
        git_remote.requests.clear()
        run(**settings).git(git_remote.url, GitRef())
        return {authorization for _, authorization in git_remote.requests}

    assert sent() == {None}
    assert sent(allow_hosts=("127.0.0.1",)) == {AUTHORIZATION}
    configure("--unset", "http.extraHeader")
    configure(f"http.{git_remote.url}.extraHeader", f"Authorization: {AUTHORIZATION}")
    assert sent() == {AUTHORIZATION}


def test_ssh_gets_both_spellings_of_a_url(run, git_remote, monkeypatch, tmp_path):
    """A script stands in for ssh, and runs the command here."""
    commit = git_remote.commit({"note": ""})
    monkeypatch.setenv("GIT_SSH_COMMAND", "sh -c 'eval \"$2\"' ssh")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    for url in f"git@localhost:{git_remote.clone}", f"ssh://git@localhost{git_remote.clone}":
        assert run().git(url, GitRef(branch="main")).revision == commit


@pytest.mark.parametrize(
    "form", ["{}", "file://{}", "ext::sh -c touch% {}/ran", "--upload-pack={}"]
)
def test_only_network_schemes_are_allowed(run, git_remote, form):
    git_remote.commit({"note": ""})
    with pytest.raises(UnavailableError, match="must start with https://"):
        run().git(form.format(git_remote.clone), GitRef())


def test_a_redirect_is_not_followed_under_a_list_of_hosts(run, git_remote, site):
    git_remote.commit({"note": ""})
    moved = {"Location": f"{git_remote.url}/info/refs?service=git-upload-pack"}
    site.routes["/old.git/info/refs"] = lambda handler: handler.reply(302, headers=moved)
    with pytest.raises(UnavailableError, match="302"):
        run(allow_hosts=(site.host,)).git(f"{site.url}/old.git", GitRef())
    assert git_remote.requests == []
    assert run().git(f"{site.url}/old.git", GitRef()).revision


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("network.MAX_DOWNLOAD_BYTES", "over the limit"),
        ("git_remotes.MAX_UNPACKED_BYTES", "unpacks"),
    ],
)
def test_a_large_repository_is_refused(run, git_remote, monkeypatch, limit, words):
    git_remote.commit({"noise": random.Random(0).randbytes(2**21)})
    monkeypatch.setattr(f"setonce._sources.fetch.{limit}", 2**20)
    with pytest.raises(UnavailableError, match=words):
        run().git(git_remote.url, GitRef())
