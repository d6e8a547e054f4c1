"""Completion, in the real shells and in kubectl."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import setonce

BASH = """
eval "$(setonce completion bash)"
read -ra COMP_WORDS <<< "$1"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
$(complete -p setonce | sed 's/.*-F \\([^ ]*\\).*/\\1/') setonce
printf '%s\\n' "${COMPREPLY[@]}"
"""
FISH = "setonce completion fish | source; complete --do-complete $argv[1]"


@pytest.fixture(params=["bash", "fish", "kubectl"])
def complete(request, program, tmp_path):
    """Return a function that gives the candidates for the last of its words."""
    folders = [tmp_path, Path(sys.executable).parent, os.environ["PATH"]]
    env = os.environ | {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(tmp_path)}
    env.pop("KUBECONFIG", None)
    (tmp_path / "setonce.yaml").write_text("not: [read")
    if request.param == "kubectl":
        script = tmp_path / "kubectl_complete-setonce"
        script.write_text(setonce("completion", "kubectl").stdout)
        script.chmod(0o755)
    elif not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")

    def candidates(*words):
        line = " ".join(["setonce", *words])
        if request.param == "kubectl":
            command = [program("kubectl"), "__complete", "setonce", *words]
        elif request.param == "fish":
            command = ["fish", "--no-config", "-c", FISH, line]
        else:
            command = ["bash", "-c", BASH, "bash", line]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        lines = [each for each in done.stdout.splitlines() if each and not each.startswith(":")]
        return {each.partition("\t")[0] for each in lines}

    return candidates


@pytest.mark.slow
def test_commands_flags_codes_and_kinds_are_completed(complete):
    assert complete("expl") == {"explain"}
    assert complete("check", "--warn") == {"--warn-only"}
    assert complete("check", "--deployer", "hel") == {"helm", "helm3"}
    assert complete("explain", "unstable-") == {
        f"unstable-{x}" for x in ("value", "name", "object")
    }
    assert complete("explain", "bypass", "Statef") == {"StatefulSet"}
    assert complete("explain", "--code", "Statef") == set()
