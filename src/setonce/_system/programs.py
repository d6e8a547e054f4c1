"""Run the user's own git, kustomize and helm, never through a shell and never without a limit."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from setonce._errors import InputError
from setonce._system.text import MAX_FILE_BYTES, decode

_LONGEST_MESSAGE = 4000


class ProgramError(InputError):
    """A program ran and failed. The message ends in its own words."""


def find_program(names: Sequence[str], purpose: str) -> str:
    """The first of these that is on PATH."""
    for name in names:
        if program := shutil.which(name):
            return program
    raise InputError(f"cannot find {' or '.join(names)} on PATH; it is needed to {purpose}")


def run_text(
    command: Sequence[str], doing: str, seconds: float, env: Mapping[str, str] | None = None
) -> str:
    output = run(command, doing, seconds, env=env, most=MAX_FILE_BYTES + 1)
    return decode(output, f"the output of {doing}")


def run(
    command: Sequence[str],
    doing: str,
    seconds: float,
    *,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    most: int = -1,
) -> bytes:
    """Standard output. `doing` names the run in messages; an empty value in `env` unsets it."""
    changes = {"GIT_TERMINAL_PROMPT": "0", **(env or {})}
    variables = {k: v for k, v in (os.environ | changes).items() if v or k not in changes}
    # Files rather than pipes, which a grandchild could hold open past the limit.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            status = subprocess.run(
                command, input=stdin, stdout=output, stderr=errors, env=variables, timeout=seconds
            ).returncode
        except subprocess.TimeoutExpired:
            raise InputError(f"{doing} took over {seconds:g} s, which is the time limit") from None
        except OSError as error:
            raise InputError(f"cannot run {Path(command[0]).name}: {error.strerror}") from None
        output.seek(0)
        errors.seek(0)
        if status:
            said = errors.read(_LONGEST_MESSAGE).decode(errors="replace").strip()
            raise ProgramError(f"{doing} failed: {said or f'exit status {status}'}")
        return output.read(most)
