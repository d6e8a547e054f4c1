"""Run the user's own git, kustomize and helm, never through a shell and never without a limit."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from setonce._errors import InputError
from setonce._system.log import log
from setonce._system.text import MAX_FILE_BYTES, decode

_LONGEST_MESSAGE = 4000
# We look for remote references before a program runs. If we miss one, this blocks the download.
OFFLINE_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "file",
    **dict.fromkeys(["NO_PROXY", "no_proxy"], ""),
    **dict.fromkeys(
        ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], "http://127.0.0.1:0"
    ),
}


class ProgramError(InputError):
    """A program ran and failed. The message ends with the program's own error."""


class CannotRunError(InputError):
    """A program is missing or timed out. The files are not the cause, so the whole run ends."""


def find_program(names: Sequence[str], purpose: str) -> str:
    """Return the first of these programs that is on PATH."""
    for name in names:
        if program := shutil.which(name):
            return program
    raise CannotRunError(f"cannot find {' or '.join(names)} on PATH; it is needed to {purpose}")


def find_helm(purpose: str) -> str:
    """Return the helm that runs setonce as its plugin, or else the one on PATH."""
    return find_program([os.environ.get("HELM_BIN") or "helm"], purpose)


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
    detached: bool = False,
    with_errors: bool = False,
) -> bytes:
    """Run a program and return its standard output.

    `doing` names the run in messages. An empty value in `env` unsets that variable. A detached
    program cannot prompt on the terminal, and its own children end with it. `with_errors` adds
    standard error to the result.
    """
    log(f"run: {doing}")
    changes = {"GIT_TERMINAL_PROMPT": "0", **(env or {})}
    variables = {k: v for k, v in (os.environ | changes).items() if v or k not in changes}
    # Files rather than pipes, which a grandchild could hold open past the limit.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            with subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                env=variables,
                start_new_session=detached,
            ) as child:
                try:
                    child.communicate(stdin, seconds)
                finally:
                    if detached and child.poll() is None:
                        os.killpg(child.pid, signal.SIGKILL)
                    child.kill()
        except subprocess.TimeoutExpired:
            raise CannotRunError(
                f"{doing} took over {seconds:g} s, which is the time limit"
            ) from None
        except OSError as error:
            raise CannotRunError(f"cannot run {Path(command[0]).name}: {error.strerror}") from None
        output.seek(0)
        errors.seek(0)
        if status := child.returncode:
            said = errors.read(_LONGEST_MESSAGE).decode(errors="replace").strip()
            if not shutil.disk_usage(folder := tempfile.gettempdir()).free:
                raise CannotRunError(f"{doing} failed, since the temporary folder {folder} is full")
            raise ProgramError(f"{doing} failed: {said or f'exit status {status}'}")
        return output.read(most) + (errors.read(most) if with_errors else b"")
