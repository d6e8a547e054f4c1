"""Small repositories before and after a commit, whose verdicts a real API server gave."""

import subprocess

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["gitops", "deployers"])
def test_scenarios(reference, folder):
    command = [reference / "tools/score-scenarios", reference / "cases/scenarios" / folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
