import os
import shutil
import subprocess
from pathlib import Path

import pytest

from setonce import InputError
from tests.inputs.support import CLAIM, commit, deployment, git, write
from tests.support.cli import setonce

pytestmark = pytest.mark.usefixtures("repository")


def state_of(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


def test_uncommitted_edit_is_judged_and_nothing_is_touched(check):
    commit({"apps/web.yaml": deployment(), "apps/same.yaml": deployment(name="same")})
    write({"apps/web.yaml": deployment("shop"), "apps/new.yaml": deployment(name="new")})
    os.utime("apps/same.yaml", (1, 1))  # a porcelain command would refresh the index for this
    before = state_of(Path())
    checked = check("--base", "main", "apps")
    assert checked.verdicts == {"new": "created", "same": "accepted", "web": "rejected"}
    assert (checked.status, checked.places) == (1, ["apps/web.yaml:8"])
    assert state_of(Path()) == before


def test_later_changes_on_the_ref_are_not_blamed_on_the_branch(check):
    commit({"web.yaml": deployment()})
    git("branch", "feature")
    commit({"web.yaml": deployment("shop")})
    git("switch", "feature")
    commit({"web.yaml": deployment(image="web:2")})
    assert check("--base", "main", ".").verdicts == {"web": "accepted"}


@pytest.mark.parametrize("path", [".", "../apps", "web.yaml", "ABSOLUTE", "../apps/./web.yaml"])
def test_paths_are_taken_from_the_current_folder(check, monkeypatch, path):
    commit({"apps/web.yaml": deployment()})
    monkeypatch.chdir("apps")
    write({"web.yaml": deployment("shop")})
    path = path.replace("ABSOLUTE", str(Path.cwd()))
    assert check("--base", "HEAD", path).verdicts == {"web": "rejected"}


def test_new_and_deleted_paths(check):
    commit({"db/claim.yaml": CLAIM})
    shutil.rmtree("db")
    write({"web/web.yaml": deployment()})
    assert check("--base", "main", "web").verdicts == {"web": "created"}
    pruned = check("--base", "main", "db", "--deployer", "flux")
    assert (pruned.verdicts, pruned.status) == ({"data": "removed"}, 1)
    assert {finding["file"] for finding in pruned.findings} == {"db/claim.yaml"}
    with pytest.raises(InputError, match="typo: no such file or folder here or at the merge base"):
        check("--base", "main", "typo")


@pytest.mark.parametrize("path", ["shop", "shop/front/web.yaml", "."])
def test_renamed_path_is_compared_with_its_old_self(check, path):
    commit({"apps/front/web.yaml": deployment()})
    git("mv", "apps", "shop")
    write({"shop/front/web.yaml": deployment("shop")})
    assert check("--base", "main", path).verdicts == {"web": "rejected"}


def test_several_paths_are_one_deployment_unless_they_clash(check):
    commit({"a/web.yaml": deployment(), "b/claim.yaml": CLAIM})
    git("mv", "b/claim.yaml", "a")
    moved = check("--base", "main", "a", "b", "a/web.yaml")
    assert moved.verdicts == {"web": "accepted", "data": "accepted"}
    commit({"b/web.yaml": deployment("other")})
    write({"b/web.yaml": deployment()})
    assert check("--base", "main", "a", "b").places == ["b/web.yaml:8"]


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("path", ["apps", "apps/shared", "apps/shared/web.yaml"])
def test_link_leads_to_the_old_files(check, path, absolute):
    write({"common/web.yaml": deployment(), "apps/README": ""})
    Path("apps/shared").symlink_to(Path("common").absolute() if absolute else "../common")
    commit()
    write({"common/web.yaml": deployment("shop")})
    assert check("--base", "main", path).places == ["apps/shared/web.yaml:8"]


def test_link_that_was_pointed_elsewhere(check):
    write({"v1/web.yaml": deployment(), "v2/web.yaml": deployment("shop")})
    Path("current").symlink_to("v1")
    commit()
    Path("current").unlink()
    Path("current").symlink_to("v2")
    assert check("--base", "main", "current").verdicts == {"web": "rejected"}


def test_broken_and_circular_links_in_the_base_are_passed_over(check):
    links = {"loop": "loop/x", "up": "..", "gone.yaml": "nowhere"}
    write({"apps/web.yaml": deployment()})
    for name, target in links.items():
        Path("apps", name).symlink_to(target)
    commit()
    git("rm", *(f"apps/{name}" for name in links))
    assert check("--base", "main", "apps").verdicts == {"web": "accepted"}


def test_submodule_is_read_at_the_commit_that_the_base_names(check, monkeypatch):
    Path("vendor").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("vendor")
        git("init", "--quiet")
        commit({"web.yaml": deployment()})
    commit()
    write({"vendor/web.yaml": deployment("shop")})
    assert check("--base", "main", ".").verdicts == {"web": "rejected"}


def test_file_that_git_stores_filtered_is_read_as_checked_out(check):
    git("config", "filter.crypt.clean", r"printf '\0GITCRYPT\0'; cat")
    git("config", "filter.crypt.smudge", "tail -c +11")
    commit({".gitattributes": "*.yaml filter=crypt\n", "web.yaml": deployment()})
    write({"web.yaml": deployment("shop")})
    assert check("--base", "main", ".").verdicts == {"web": "rejected"}


def test_ignored_files_are_no_part_of_the_new_side(check):
    commit({"web.yaml": deployment(), ".gitignore": "out\n"})
    write({"out/web.yaml": deployment("shop")})
    assert check("--base", "main", ".").verdicts == {"web": "accepted"}
    with pytest.raises(InputError, match="git ignores it"):
        check("--base", "main", "out")


def test_before_the_first_commit_everything_is_new(check):
    write({"web.yaml": deployment()})
    assert check("--base", "HEAD", ".").verdicts == {"web": "created"}


@pytest.mark.parametrize("name", ["--all.yaml", "a b\tü\n.yaml", ":(glob)*.yaml"])
def test_odd_file_names(check, name):
    commit({name: deployment()})
    write({name: deployment("shop")})
    assert check("--base", "main", "--", name).places == [f"{name}:8"]


@pytest.mark.parametrize("ref", ["--output=made", "--all", "-h", "nowhere", "", "^main", "a..b"])
def test_ref_is_never_an_option(check, ref):
    commit({"web.yaml": deployment()})
    with pytest.raises(InputError, match="git cannot find the commit"):
        check(f"--base={ref}", ".")
    assert git("status", "--porcelain") == ""


def test_tree_that_climbs_out_of_its_folder_is_refused(check):
    def tree(listing):
        made = subprocess.run(["git", "mktree"], input=listing, capture_output=True, text=True)
        return made.stdout.strip()

    commit({"web.yaml": deployment()})
    inner = tree(git("ls-tree", "HEAD"))
    git("update-ref", "HEAD", git("commit-tree", "-m.", tree(f"040000 tree {inner}\t..\n")).strip())
    with pytest.raises(InputError, match="git would refuse to check this path out"):
        check("--base", "HEAD", ".")


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_shallow_clone_is_explained(tmp_path, branches):
    commit({"web.yaml": deployment()})
    git("switch", "--create", "feature")
    commit()
    git("clone", "--depth=1", branches, Path.cwd().as_uri(), tmp_path / "clone")
    done = setonce("check", "--base", "origin/main", ".", cwd=tmp_path / "clone")
    assert (done.returncode, done.stdout) == (2, "")
    assert "shallow clone" in done.stderr
    assert "fetch-depth: 0" in done.stderr


def test_branch_that_only_the_remote_has(check):
    commit({"web.yaml": deployment()})
    git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    with pytest.raises(InputError, match="did you mean origin/trunk"):
        check("--base", "trunk", ".")


def test_no_remote_is_suggested_for_the_parent_of_the_first_commit(check):
    commit({"web.yaml": deployment()})
    commit({"web.yaml": deployment("site")})
    git("update-ref", "refs/remotes/origin/HEAD", "HEAD")
    git("checkout", "--quiet", "HEAD~1")
    with pytest.raises(InputError, match=r'cannot find the commit "HEAD~1"$'):
        check("--base", "HEAD~1", ".")


def test_fault_in_the_base_says_so(check):
    commit({"apps/web.yaml": deployment() + "a: [\n"})
    write({"apps/web.yaml": deployment()})
    [finding] = check("--base", "main", "apps").units[0]["findings"]
    assert finding["file"] == "apps/web.yaml"
    assert finding["message"].startswith("in the old revision: not valid YAML")


def test_outside_a_repository_git_says_why(check):
    shutil.rmtree(".git")
    with pytest.raises(InputError, match="not a git repository"):
        check("--base", "main", ".")


def test_a_changed_policy_file_says_what_it_freezes_and_frees():
    policy = "version: 1\nkinds:\n  ConfigMap:\n    data.{}: {}\n"
    forced = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"
        "  annotations: {kustomize.toolkit.fluxcd.io/force: enabled}\n"
    )
    commit({"apps/a.yaml": forced, "setonce.yaml": policy.format("a", "immutable")})
    write({"setonce.yaml": policy.format("b", "{mode: set-once, recreate: never}")})
    done = setonce("check", "--base", "main", "apps", "--deployer", "flux")
    assert done.returncode == 0
    assert "setonce.yaml: this change restricts data.b of ConfigMap" in done.stdout
    assert "setonce.yaml: this change lifts the restriction on data.a of ConfigMap" in done.stdout
    assert "data.a no longer makes force recreate this object" in done.stdout
