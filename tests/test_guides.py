"""The README's example, and each guide from its first command to its CI job."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.markdown import COMMAND, assert_console, blocks_of, run

ROOT = Path(__file__).parents[1]
# The marks of each guide, and the folder that it ends in.
GUIDES = {
    "gitops": (pytest.mark.slow, "try-gitops/argocd"),
    "chart": (pytest.mark.slow, "try-chart"),
    "operator": (pytest.mark.server, "try-operator"),
}


@pytest.fixture(autouse=True)
def _reader(program, monkeypatch, tmp_path):
    """Provide what the guides ask of their reader: helm, kustomize and a git identity."""
    program("helm")
    program("kustomize")
    (tmp_path / "gitconfig").write_text("[user]\nname = me\nemail = me@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def test_the_readme_shows_what_the_demo_prints():
    [change], [report] = (blocks_of(ROOT / "README.md", each) for each in ("diff", "console"))
    done = run([ROOT / "scripts" / "demo"], ROOT)
    assert done.returncode == 0
    assert set(change.splitlines()) <= set(done.stdout.splitlines())
    assert done.stdout[done.stdout.index("$ setonce") :] == report


def test_every_guide_is_run():
    assert {page.stem for page in ROOT.glob("docs/guides/*")} == GUIDES.keys()


@pytest.mark.parametrize("name", [pytest.param(n, marks=mark) for n, (mark, _) in GUIDES.items()])
def test_a_guide(name, program, tmp_path):
    page = ROOT / "docs" / "guides" / f"{name}.md"
    session = "".join(blocks_of(page, "console"))
    if "setonce verify" in session:
        program("kube-apiserver")
    shutil.copytree(ROOT / "examples", tmp_path / "setonce" / "examples")
    assert_console(session, tmp_path / "setonce")

    # The workflow is added to the reader's repository, with setonce's own examples beside it.
    repository = tmp_path / GUIDES[name][1]
    [workflow] = blocks_of(page, "yaml")
    shell("git reset --hard && git clean -fd && mkdir -p .github/workflows", repository)
    (repository / ".github/workflows/setonce.yaml").write_text(workflow)
    shutil.copytree(ROOT / "examples", repository / ".github/setonce/examples")
    shutil.copy(ROOT / "action.yml", repository / ".github/setonce")
    shell("git update-ref refs/remotes/origin/main HEAD", repository)
    shell("git add . && git commit -m Workflow", repository)
    shell(program("actionlint"), repository)
    [job] = yaml.safe_load(workflow)["jobs"].values()
    assert statuses(job, repository, tmp_path) == {0}

    # Of the guide's edits, one breaks this repository, and the job must fail on it.
    edits = [command for command, _ in COMMAND.findall(session) if "perl -pi" in command]
    shell(f"{edits[0 if name == 'chart' else -1]} && git commit -am Break", repository)
    assert statuses(job, repository, tmp_path) == {1}


def shell(command, folder):
    done = run(["bash", "-c", os.fspath(command)], folder)
    assert done.returncode == 0, done.stdout


def statuses(job, repository, scratch):
    """Run the job's checks as on a pull request, and return the worst status of each matrix entry.

    The steps that install things or call GitHub are left out.
    """
    runner = scratch / "runner"
    if not runner.exists():
        runner.mkdir()
        (runner / "setonce").symlink_to(sys.prefix)
    variables = {
        "GITHUB_BASE_REF": "main",
        "GITHUB_OUTPUT": str(runner / "output"),
        "GITHUB_STEP_SUMMARY": str(runner / "summary"),
        "RUNNER_TEMP": str(runner),
    }

    def status(step, deployer):
        if step.get("run", "").startswith("setonce "):
            return run(["bash", "-ec", step["run"]], repository, **variables).returncode
        if step.get("uses") != "./.github/setonce":
            return 0
        inputs = {
            f"INPUT_{key.upper()}": step["with"]
            .get(key, "")
            .replace("${{ matrix.deployer }}", deployer)
            for key in ("paths", "base", "deployer", "args")
        }
        command = ["bash", ROOT / "integrations/github/check.sh"]
        return run(command, repository, **variables, **inputs).returncode

    deployers = job.get("strategy", {}).get("matrix", {}).get("deployer", [""])
    return {max(status(step, deployer) for step in job["steps"]) for deployer in deployers}
