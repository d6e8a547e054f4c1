"""However git is set up, a clean work tree equals its commit, and a real edit is seen."""

import errno
import os
import random
import subprocess
from pathlib import Path

import pytest

from setonce import InputError
from setonce._cli import main
from tests.inputs.support import CLAIM, chart, commit, deployment, edit, git, write

pytestmark = [pytest.mark.usefixtures("repository"), pytest.mark.slow]

SEEDS = int(os.environ.get("SETONCE_GIT_SEEDS", "8"))
FILE_URLS = "-c", "protocol.file.allow=always"
GENERATOR = """\
configMapGenerator: [{name: settings, files: [app.conf]}]
generatorOptions: {disableNameSuffixHash: true, immutable: true}
"""
FLUX = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: "https://git.example.com/shop.git", ref: {branch: main}}
"""
FLUX_UNIT = """\
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {0}, namespace: flux-system}}
spec:
  path: ./{1}
  prune: true
  targetNamespace: {0}
  sourceRef: {{kind: GitRepository, name: flux-system}}
"""
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 1\n"
SETTINGS = [
    "eol",
    "autocrlf",
    "ident",
    "filter",
    "link",
    "no-links",
    "submodule",
    "no-submodule",
    "ignored",
    "sparse",
    "sparse-index",
    "assume-unchanged",
    "partial",
    "shallow",
    "worktree",
    "flux",
    "no-path",
]


def declare_flux(*folders):
    units = [("flux-system", "clusters/prod"), *((folder, folder) for folder in folders)]
    text = FLUX + "".join(FLUX_UNIT.format(*unit) for unit in units)
    write({"clusters/prod/flux-system/gotk-sync.yaml": text})


def add_submodule(library, path, *versions):
    git("init", "--quiet", "--initial-branch=main", library)
    for files in versions:
        write(files, library)
        git("-C", library, "add", "--all")
        git("-C", library, "commit", "--quiet", "--message=change")
    git(*FILE_URLS, "submodule", "add", library.as_uri(), path)


def clone(monkeypatch, target, *flags):
    git("config", "uploadpack.allowFilter", "true")
    git(*FILE_URLS, "clone", "--quiet", *flags, Path.cwd().as_uri(), target)
    monkeypatch.chdir(target)


def set_up(on, tmp_path, monkeypatch):
    """Make two commits that deploy the same, and go to a clone with the chosen settings."""
    config = {"core.autocrlf": "true"} if "autocrlf" in on else {}
    attributes = ["* text eol=crlf"] * ("eol" in on) + ["*.conf ident"] * ("ident" in on)
    if "filter" in on:
        config |= {"filter.coded.clean": "base64", "filter.coded.smudge": "base64 -di"}
        attributes += [f"{name} filter=coded -text" for name in ("web.yaml", "claim.yaml")]
    for key, value in config.items():
        git("config", key, value)
    write({"web/web.yaml": deployment(), ".gitattributes": "\n".join([*attributes, ""])})
    write({"app/kustomization.yaml": GENERATOR, "app/app.conf": "a=1\n$Id$\n"})
    write({".gitignore": "*.local.yaml\n", "storage/README": ""})
    write({".shared/claim.yaml" if "link" in on else "storage/claim.yaml": CLAIM})
    if "link" in on:
        Path("storage/data.yaml").symlink_to("../.shared/claim.yaml")
    if "submodule" in on:
        add_submodule(tmp_path / "library", "storage/vendor", {"a.yaml": deployment(name="lib")})
    if "flux" in on:
        declare_flux("web", "app", "storage")
    commit()
    commit({"storage/README": "Claims.\n"})
    config |= {"core.symlinks": "false"} if "no-links" in on else {}
    flags = [f"--config={key}={value}" for key, value in config.items()]
    flags += ["--filter=blob:none"] * ("partial" in on) + ["--depth=2"] * ("shallow" in on)
    flags += ["--recurse-submodules"] * ("no-submodule" not in on)
    clone(monkeypatch, tmp_path / "clone", *flags)
    if "worktree" in on:
        git("worktree", "add", "--quiet", tmp_path / "linked")
        monkeypatch.chdir(tmp_path / "linked")
    if "sparse" in on:
        git("sparse-checkout", "set", *["--sparse-index"] * ("sparse-index" in on), "web", "app")
    if "assume-unchanged" in on:
        git("update-index", "--assume-unchanged", "app/kustomization.yaml")
        Path("app/kustomization.yaml").unlink()
    if "ignored" in on:
        write({"web/web.local.yaml": deployment("shop")})


def replace_bytes(file, old, new):
    Path(file).write_bytes(Path(file).read_bytes().replace(old, new))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_clean_tree_equals_its_commit_and_edits_are_seen(
    check, on_path, tmp_path, monkeypatch, seed
):
    on_path("kustomize")
    # Two seeds in a row choose opposite settings, so that even a short run has each both ways.
    chance = random.Random(seed // 2)
    on = {setting for setting in SETTINGS if (chance.random() < 0.5) == bool(seed % 2)}
    set_up(on, tmp_path, monkeypatch)
    arguments = [] if "no-path" in on else ["."]
    arguments += [] if "flux" in on else ["--deployer=flux"]
    assert git("status", "--porcelain") == "", on
    for base in "HEAD", "HEAD~1":
        clean = check("--base", base, *arguments)
        assert (clean.status, {*clean.verdicts.values()} - {"accepted"}) == (0, set()), on
        if on.isdisjoint(["flux", "no-path"]):
            assert {"web", "data", "app:settings"} <= clean.verdicts.keys(), on

    def rejected():
        objects = check("--base", "HEAD", *arguments).objects
        assert {it["verdict"] for it in objects} <= {"accepted", "rejected"}, on
        return {it["name"] for it in objects if it["verdict"] == "rejected"}

    # To git, a file that was taken out of the index is new, whatever it holds.
    git("rm", "--quiet", "--cached", "app/app.conf")
    replace_bytes("web/web.yaml", b"app: web", b"app: shop")
    assert rejected() == {"web"}, on
    replace_bytes("app/app.conf", b"a=1", b"a=2")
    assert rejected() == {"web", "settings"}, on


def test_ignored_template_is_no_part_of_a_chart(check, on_path):
    on_path("helm")
    chart("shop", {"web.yaml": deployment(), "claim.yaml": CLAIM})
    commit({".gitignore": "*.local.yaml\n"})
    Path("shop/templates/claim.yaml").rename("shop/templates/claim.local.yaml")
    checked = check("--base", "HEAD", "shop", "--deployer", "helm")
    assert checked.verdicts == {"shop:web": "accepted", "shop:data": "removed"}


def test_ignored_file_of_a_generator_serves_both_revisions(check, on_path):
    on_path("kustomize")
    settings = "resources: [web.yaml]\nsecretGenerator: [{name: login, envs: [login.env]}]\n"
    commit({"app/kustomization.yaml": settings, "app/web.yaml": deployment()})
    write({".gitignore": "*.env\nmade.yaml\n", "app/login.env": "password=x\n"})
    write({"app/web.yaml": deployment("shop")})
    assert sorted(check("--base", "HEAD", "app").verdicts.values()) == ["accepted", "rejected"]
    assert check("--base", "HEAD").objects == []
    write({"app/made.yaml": CLAIM})
    edit("app/kustomization.yaml", "[web.yaml]", "[web.yaml, made.yaml]")
    with pytest.raises(
        InputError, match=r"app/made\.yaml: a kustomization names it, but git ignores it"
    ):
        check("--base", "HEAD", "app")


def test_submodule_that_is_not_checked_out(check, on_path, tmp_path, monkeypatch):
    on_path("kustomize")
    add_submodule(tmp_path / "library", "apps/vendor", {"a.yaml": CLAIM}, {"b.yaml": deployment()})
    commit({"apps/web.yaml": deployment(name="own"), "apps/gone.yaml": CLAIM})
    commit({"prod/kustomization.yaml": "resources: [../apps/vendor]\n"})
    git("-C", "apps/vendor", "checkout", "--quiet", "HEAD~1")
    commit()
    clone(monkeypatch, tmp_path / "clone")
    moved = check("--base", "HEAD~1", "apps", "prod")
    assert (moved.status, moved.states) == (0, {"apps": "unknown", "prod": "unknown"})
    assert "the submodule apps/vendor at" in moved.notes[0]
    # One that has not moved hides no removal beside it.
    Path("apps/gone.yaml").unlink()
    still = check("--base", "HEAD", "apps", "--deployer", "flux")
    assert (still.status, still.verdicts["data"]) == (1, "removed")
    assert "apps/vendor at" in still.output


def test_files_that_became_a_missing_submodule_are_not_removed(check, tmp_path, monkeypatch):
    commit({"apps/vendor/claim.yaml": CLAIM, "apps/web.yaml": deployment()})
    git("rm", "-r", "apps/vendor")
    add_submodule(tmp_path / "library", "apps/vendor", {"claim.yaml": CLAIM})
    commit()
    clone(monkeypatch, tmp_path / "clone")
    checked = check("--base", "HEAD~1", "apps", "--deployer", "flux")
    assert (checked.verdicts, checked.states) == ({"web": "accepted"}, {"apps": "unknown"})


def test_shallow_submodule_is_named(check, tmp_path, monkeypatch):
    add_submodule(tmp_path / "library", "vendor", {"a.yaml": CLAIM}, {"b.yaml": deployment()})
    for version in "HEAD~1", "main":
        git("-C", "vendor", "checkout", "--quiet", version)
        commit()
    clone(monkeypatch, tmp_path / "clone", "--recurse-submodules", "--shallow-submodules")
    with pytest.raises(InputError, match=r"submodule vendor at .* git fetch --unshallow"):
        check("--base", "HEAD~1", ".")


def test_submodule_whose_edits_git_is_told_to_ignore(check, tmp_path):
    add_submodule(tmp_path / "library", "vendor", {"web.yaml": deployment()})
    commit()
    write({"vendor/web.yaml": deployment("shop")})
    assert check("--base", "HEAD", ".").verdicts == {"web": "rejected"}
    git("config", "submodule.vendor.ignore", "dirty")
    assert check("--base", "HEAD", ".").verdicts == {"web": "accepted"}


def test_partial_clone_that_cannot_download_the_old_file(check, tmp_path, monkeypatch):
    commit({"web.yaml": deployment(), "claim.yaml": CLAIM})
    commit({"web.yaml": deployment("shop")})
    clone(monkeypatch, tmp_path / "clone", "--filter=blob:none")
    origin = git("remote", "get-url", "origin").strip()
    git("remote", "set-url", "origin", (tmp_path / "gone").as_uri())
    checked = check("--base", "HEAD~1", ".")
    assert checked.verdicts == {"data": "accepted", "web": "unknown"}
    assert [finding["file"] for finding in checked.units[0]["findings"]] == ["web.yaml"]
    git("remote", "set-url", "origin", origin)
    assert check("--base", "HEAD~1", ".").verdicts["web"] == "rejected"


def test_partial_clone_downloads_what_it_lacks_at_once(check, tmp_path, monkeypatch):
    commit({f"apps/{n}.yaml": deployment(name=f"web-{n}") for n in range(20)})
    clone(monkeypatch, tmp_path / "clone", "--filter=blob:none", "--sparse")
    before = len(list(Path(".git/objects/pack").glob("*.pack")))
    assert list(check("--base", "HEAD", "apps").verdicts.values()) == ["accepted"] * 20
    assert len(list(Path(".git/objects/pack").glob("*.pack"))) == before + 1


def test_file_that_became_an_lfs_pointer_is_not_removed(check):
    commit({"claim.yaml": CLAIM, "web.yaml": deployment()})
    commit({"claim.yaml": POINTER.format(1), ".gitattributes": "claim.yaml filter=lfs\n"})
    checked = check("--base", "HEAD~1", ".", "--deployer", "flux")
    assert (checked.verdicts, checked.states) == ({"web": "accepted"}, {".": "unknown"})
    assert "Git LFS" in checked.output


@pytest.mark.parametrize(
    "attributes", [("web.yaml filter=rot\n", ""), ("", "web.yaml filter=rot\n")]
)
def test_each_revision_has_its_own_filters(check, attributes):
    for direction in "clean", "smudge":
        git("config", f"filter.rot.{direction}", "tr a-z n-za-m")
    commit({".gitattributes": attributes[0], "web.yaml": deployment()})
    commit({".gitattributes": attributes[1], "web.yaml": deployment("other")})
    assert check("--base", "HEAD~1", ".").verdicts == {"web": "rejected"}


@pytest.mark.parametrize("lost", ["submodule", "pointer"])
def test_discovered_unit_with_something_unreadable(check, on_path, tmp_path, monkeypatch, lost):
    on_path("kustomize")
    declare_flux("apps")
    commit({"apps/vendor/claim.yaml": CLAIM, "apps/web.yaml": deployment()})
    if lost == "submodule":
        git("rm", "-r", "apps/vendor")
        add_submodule(tmp_path / "library", "apps/vendor", {"claim.yaml": CLAIM})
    else:
        write({"apps/vendor/claim.yaml": POINTER.format(1), ".gitattributes": "c*.yaml filter=lfs"})
    commit()
    clone(monkeypatch, tmp_path / "clone")
    checked = check("--base", "HEAD~1")
    assert (checked.status, checked.states["Kustomization flux-system/apps"]) == (0, "unknown")
    assert "removed" not in checked.verdicts.values()
    assert "apps/vendor" in checked.output


def test_values_file_is_read_by_the_same_rules(check, on_path):
    on_path("helm")
    chart("shop", {"web.yaml": deployment("{{ .Values.app }}")}, "app: web\n")
    commit({"values/prod.yaml": "app: prod\n"})
    commit({"values/prod.yaml": "app: other\n"})
    git("sparse-checkout", "set", "shop")
    for base, verdict in ("HEAD", "accepted"), ("HEAD~1", "rejected"):
        checked = check("--base", base, "shop", "--values", "values/prod.yaml")
        assert checked.verdicts == {"shop:web": verdict}


def test_what_is_no_manifest_is_counted_and_not_read(check, on_path):
    on_path("kustomize")
    git("config", "filter.spy.smudge", f"touch {Path.cwd()}/.git/read; cat")
    write({".gitattributes": "*.bin filter=spy\n*.json filter=spy\n", "data/a.json": "{}"})
    write({"app/kustomization.yaml": "resources: [web.yaml]\n", "app/web.yaml": deployment()})
    commit({"app/large.bin": "x", "plain/large.bin": "x", "plain/claim.yaml": CLAIM})
    checked = check("--base", "HEAD", "app", "plain")
    assert checked.verdicts == {"app:web": "accepted", "data": "accepted"}
    assert "plain/large.bin" in checked.output
    assert not Path(".git/read").exists()


@pytest.mark.parametrize("paths", ["apps apps/prod", "apps/prod apps", "plain plain/a", ". apps"])
def test_what_two_paths_hold_is_judged_once(check, on_path, paths):
    on_path("kustomize")
    write({"apps/prod/kustomization.yaml": "resources: [web.yaml]\n"})
    commit({"apps/prod/web.yaml": deployment(), "plain/a/web.yaml": deployment()})
    write({"apps/prod/web.yaml": deployment("shop"), "plain/a/web.yaml": deployment("shop")})
    verdicts = [it["verdict"] for it in check("--base", "HEAD", *paths.split()).objects]
    assert verdicts == ["rejected"] * (2 if paths.startswith(".") else 1)


@pytest.mark.parametrize("renamed", ["after/{}", "before/new-{}"])
def test_many_moved_folders_with_one_object_find_their_old_selves(check, renamed):
    write({"setonce.yaml": "version: 1\ncheck:\n  clusters: {other: {path: other}}\n"})
    commit({f"before/{n}/web.yaml": deployment(f"v{n}") for n in range(30)})
    git("rm", "-r", "before")
    write({f"{renamed.format(n)}/web.yaml": deployment(f"v{n}") for n in range(29)})
    write({f"{renamed.format(29)}/web.yaml": deployment("edited")})
    checked = check("--base", "HEAD", ".")
    assert sorted(it["verdict"] for it in checked.objects) == ["accepted"] * 29 + ["rejected"]
    assert checked.places == [f"{renamed.format(29)}/web.yaml:8"]


def test_kustomization_that_nobody_named_reads_nothing_outside(check, on_path, tmp_path):
    on_path("kustomize")
    write({"kustomization.yaml": "resources: [web.yaml]\n"}, tmp_path / "private")
    write({"web.yaml": deployment(name="private")}, tmp_path / "private")
    commit({"app/kustomization.yaml": "resources: [web.yaml]\n", "app/web.yaml": deployment()})
    write({"app/web.yaml": deployment("shop")})
    assert check("--base", "HEAD").places == ["app/web.yaml:8"]
    Path("app/linked").symlink_to(tmp_path / "private")
    for reference in "linked", "../" * 30 + str(tmp_path / "private").lstrip("/"):
        write({"app/kustomization.yaml": f"resources: [web.yaml, {reference}]\n"})
        checked = check("--base", "HEAD")
        assert (checked.objects, checked.states) == ([], {"app": "failed"})


@pytest.fixture(params=["by hand", "discovered"])
def hooked(request, on_path):
    """A repository with a claim, and the command of the hook for it."""
    on_path("kustomize")
    if request.param == "discovered":
        declare_flux("apps")
    commit({"apps/web.yaml": deployment(), "apps/claim.yaml": CLAIM})
    return ["--base=HEAD", "."] + ["--deployer=flux"] * (request.param == "by hand")


def test_hook_judges_what_is_being_committed(hooked):
    script = Path(".git/hooks/pre-commit")
    write({script: f"#!/bin/sh\nsetonce check {' '.join(hooked)}\n"})
    script.chmod(0o755)

    def refusal(*flags):
        done = subprocess.run(["git", "commit", "-qm.", *flags], capture_output=True, text=True)
        return done.stderr if done.returncode else ""

    write({"apps/web.yaml": deployment("shop"), "notes": ""})
    git("add", "notes")
    assert refusal() == ""
    assert "apps/web.yaml:8" in refusal("--all")
    git("rm", "--cached", "apps/claim.yaml")
    assert "DATA LOSS" in refusal()


def test_hook_judges_what_is_being_pushed(check, hooked, monkeypatch):
    git("branch", "start")
    git("switch", "--create", "pushed")
    commit({"apps/web.yaml": deployment("shop")})
    git("switch", "main")
    monkeypatch.setenv("PRE_COMMIT_REMOTE_NAME", "origin")
    # The second push is forced, and takes the commit back.
    for start, end, status in ("start", "pushed", 1), ("pushed", "start", 1), ("start", "main", 0):
        monkeypatch.setenv("PRE_COMMIT_FROM_REF", git("rev-parse", start).strip())
        monkeypatch.setenv("PRE_COMMIT_TO_REF", git("rev-parse", end).strip())
        assert check(*hooked).status == status


def test_full_temporary_folder_ends_the_run(check, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    commit({"web.yaml": deployment()})
    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        check("--base", "HEAD", ".")


def test_having_no_temporary_folder_is_bad_input(monkeypatch, capsys):
    commit({"web.yaml": deployment()})
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", None)
        patch.setattr("tempfile._candidate_tempdir_list", lambda: ["missing"])
        patch.setattr("sys.argv", ["setonce", "check", "--base", "HEAD", "."])
        assert main._run() == 2
    assert "set TMPDIR" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-8", "\r")]
)
def test_broken_manifest_is_not_skipped_however_it_is_saved(check, encoding, line_end):
    commit({"web.yaml": deployment()})
    Path("claim.yaml").write_text(CLAIM + "a: [\n", encoding, newline=line_end)
    assert [finding["file"] for finding in check("--base=HEAD").units[0]["findings"]] == [
        "claim.yaml"
    ]


def test_manifest_that_no_longer_looks_like_one_is_not_removed(check):
    commit({"web.yaml": deployment(), "claim.yaml": CLAIM})
    write({"claim.yaml": CLAIM + "{{ end }}\n"})
    checked = check("--base=HEAD", "--deployer=flux")
    assert ("data" in checked.verdicts, checked.states) == (False, {".": "failed"})


def test_application_is_found_in_a_file_with_carriage_returns(check):
    application = (
        "apiVersion: argoproj.io/v1alpha1\rkind: Application\r"
        "metadata: {name: shop, namespace: argocd}\rspec:\r"
        "  destination: {name: in-cluster, namespace: shop}\r"
        "  source: {repoURL: 'https://git.example.com/shop.git', path: apps}\r"
    )
    commit({"bootstrap/shop.yaml": application, "apps/web.yaml": deployment()})
    write({"apps/web.yaml": deployment("shop")})
    assert check("--base=HEAD").states["Application argocd/shop"] == "rendered"
