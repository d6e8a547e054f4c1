"""The Action, the pre-commit hook and shell completion, and how the command is called."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.inputs.support import commit, deployment, git, write
from tests.support.cli import setonce

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def action(repository, tmp_path):
    """Runs the Action's last step as the runner does, with this setonce as the installed one."""
    commit({"my apps/web.yaml": deployment()})
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit({"my apps/web.yaml": deployment("shop")})
    (tmp_path / "setonce").symlink_to(sys.prefix)
    step = ACTION["runs"]["steps"][-1]

    def run(base_ref="main", before="", **inputs):
        given = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | inputs
        context = {f"inputs.{name}": value for name, value in given.items()} | {
            "github.event.merge_group.base_sha || github.event.before": before,
            "github.event.repository.default_branch": "main",
        }
        env = {name: context[text.strip("${ }")] for name, text in step["env"].items()} | {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_BASE_REF": base_ref,
            "GITHUB_OUTPUT": str(tmp_path / "output"),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
            "RUNNER_TEMP": str(tmp_path),
        }
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, encoding="utf-8")
        lines = (tmp_path / "output").read_text().splitlines()
        return done, dict(line.split("=", 1) for line in lines)

    return run


def test_action_on_a_pull_request(action, tmp_path):
    done, outputs = action(paths="my apps\n")
    assert (done.returncode, outputs["status"]) == (1, "1")
    assert outputs.keys() == ACTION["outputs"].keys()
    stop, *log = done.stdout.splitlines()
    resumed = log.index(f"::{stop.removeprefix('::stop-commands::')}::")
    assert "will be rejected" in log[0]
    assert log[resumed + 1].startswith("::error file=my apps/web.yaml,line=8,")
    assert (tmp_path / "summary").read_bytes() == Path(outputs["markdown"]).read_bytes()
    assert len(json.loads(Path(outputs["sarif"]).read_bytes())["runs"][0]["results"]) == 1


def test_action_on_a_push(action):
    assert action(base_ref="", before=git("rev-parse", "HEAD").strip())[0].returncode == 0
    assert action(base_ref="", before="0" * 40)[0].returncode == 1
    assert action(base="HEAD")[0].returncode == 0
    assert action(args="\r\n  --warn-only\r\n")[0].returncode == 0


@pytest.mark.parametrize("name", ["paths", "base", "deployer", "args"])
def test_action_input_is_never_shell_code(action, name):
    done, outputs = action(**{name: '--x"; $(touch ran) `touch ran` *'})
    assert (done.returncode, outputs) == (2, {"status": "2"})
    assert not Path("ran").exists()


def test_example_workflow_passes_actionlint(repository, program):
    def lint(workflow):
        write({".github/workflows/setonce.yaml": workflow})
        return subprocess.run([program("actionlint")], capture_output=True, text=True)

    write({".github/setonce/action.yml": (ROOT / "action.yml").read_text()})
    workflow = (ROOT / "examples/ci/workflow.yaml").read_text()
    done = lint(workflow)
    assert (done.returncode, done.stdout) == (0, "")
    assert "not defined in action" in lint(workflow.replace("deployer:", "deployr:")).stdout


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
        (["--context=prod", "a", "b"], "are for --cluster"),
        (["--base=main", "-"], "has no history"),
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
