"""The pre-commit hook and shell completion, and how the command is called."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.inputs.support import commit, deployment, git, write
from tests.support.cli import setonce

ROOT = Path(__file__).parents[2]


def test_pre_commit_hook_stops_a_commit_in_a_linked_work_tree(repository, monkeypatch, tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    commit({"apps/web.yaml": deployment()})
    script = Path(".git/hooks/pre-commit")
    write({script: f"#!/bin/sh\n{hook['entry']} {' '.join(hook['args'][:-1])} apps\n"})
    script.chmod(0o755)
    git("worktree", "add", tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "linked")
    commit({"apps/web.yaml": deployment(image="web:2")})
    with pytest.raises(subprocess.CalledProcessError) as raised:
        commit({"apps/web.yaml": deployment("shop")})
    assert "apps/web.yaml:8" in raised.value.stderr


def test_bash_completes_a_flags_values():
    script = """
        eval "$(setonce completion bash)"
        COMP_WORDS=(setonce check --deployer hel) COMP_CWORD=3
        _setonce_completion setonce
        echo "${COMPREPLY[@]}"
    """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.stdout == "helm helm3\n"


@pytest.mark.parametrize(
    ("shell", "script", "expected"),
    [
        ("fish", "setonce completion fish | source; complete -C 'setonce check -o sa'", "sarif"),
        (
            "zsh",
            'autoload compinit; compinit -Du; eval "$(setonce completion zsh)"; '
            "compadd() { print $completions }; words=(setonce check -o sa) CURRENT=4; "
            "$_comps[setonce]",
            "sarif",
        ),
    ],
)
def test_other_shells_complete_too(shell, script, expected, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    env = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run([shell, "-c", script], capture_output=True, text=True, env=env)
    assert done.stdout.split() == [expected], done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a"], "Give OLD and NEW"),
        (["a", "b", "c"], "Give OLD and NEW"),
        (["", "b"], "A path is empty"),
        (["--cluster"], "Missing argument"),
        (["--base=main", "--cluster", "a"], "not both"),
        (["--context=prod", "a", "b"], "require --cluster"),
        (["--base=main", "-"], "has no git history"),
        (["-", "b", "--values=-"], "only one input"),
    ],
)
def test_wrong_call(arguments, words):
    done = setonce("check", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_policy_in_the_current_folder_counts(check):
    write({"old.yaml": deployment(), "new.yaml": deployment(image="web:2")})
    assert check("old.yaml", "new.yaml").status == 0
    rules = {"Deployment.apps": {"spec.template": "immutable"}}
    write({"setonce.yaml": {"version": 1, "kinds": rules}})
    assert check("old.yaml", "new.yaml").status == 1


def test_plain_check_imports_nothing_for_git_rendering_or_a_cluster():
    write({"old/web.yaml": deployment(), "new/web.yaml": deployment("shop")})
    log = setonce("check", "old", "new", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    ours = {"setonce._sources.trees.git", "setonce._system.programs", "setonce._cluster"}
    assert "setonce._sources.files" in imported
    assert not imported & {"subprocess", "tempfile", "kubernetes", "xml", *ours}
