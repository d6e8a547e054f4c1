import os
import subprocess
import sys


def setonce(*arguments, stdin=None, cwd=None, env=None):
    """Run the command as a user does, in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "setonce", *map(str, arguments)],
        input=stdin or "",
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
    )
