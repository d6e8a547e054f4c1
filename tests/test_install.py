"""The wheel holds everything, and runs outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_base_install_of_the_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv" / "bin"
    subprocess.run([programs / "pip", "install", "--quiet", *tmp_path.glob("*.whl")], check=True)
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def run(program, *arguments):
        return subprocess.run(
            [programs / program, *arguments], cwd=examples / "check", capture_output=True, text=True
        )

    for program in "setonce", "kubectl-setonce":
        done = run(program, "check", "old", "new", "--crds", "crds")
        assert (done.returncode, done.stderr) == (1, "")
        assert "spec.location.zone" in done.stdout
    assert "serve" in run("setonce", "--help").stdout
    assert "volumeClaimTemplates" in run("setonce", "explain", "StatefulSet").stdout
    everything = "import setonce; [getattr(setonce, name) for name in setonce.__all__]"
    assert run("python", "-c", everything).stderr == ""
