"""The `setonce` command. It finds the subcommand, and turns every error into an exit status."""

import atexit
import contextlib
import importlib
import io
import os
import signal
import sys

import click

from setonce._cli.output import (
    EXIT_BAD_INPUT,
    EXIT_INTERRUPTED,
    EXIT_OUR_FAULT,
    show_progress,
    tell,
)
from setonce._errors import InputError
from setonce._system.workers import use_every_core

_COMMANDS = (
    "check",
    "render",
    "enforce",
    "verify",
    "explain",
    "audit",
    "serve",
    "helm",
    "cache",
    "completion",
)


class _LazyGroup(click.Group):
    """The subcommands. Each is in the module of its name, which is imported only when needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"setonce._cli.{cmd_name}"), cmd_name
        )
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="setonce")
def setonce() -> None:
    """Check, enforce and audit immutable fields in Kubernetes.

    Exit status: 0 nothing blocks, 1 findings, 2 wrong call or unreadable input, 3 internal error.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Stop servers and remove temporary files after a cancelled job or a closed terminal too.
    for ending in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    use_every_core(show_progress if sys.stderr.isatty() else None)
    statuses: list[int] = []
    # Handlers run in reverse order, so this one waits for those that the command registers.
    atexit.register(_exit_at_once, statuses)
    statuses.append(_run())
    sys.exit(statuses[0])


def _exit_at_once(statuses: list[int]) -> None:
    """End the process before Python frees every object, which is a twentieth of a small run."""
    if not statuses:  # The command has raised an error, which decides the status.
        return
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(statuses[0])


def _run() -> int:
    try:
        return setonce.main(standalone_mode=False, complete_var="_SETONCE_COMPLETE") or 0
    except click.ClickException as error:
        error.show()
        return EXIT_BAD_INPUT
    except InputError as error:
        for line in str(error).split("\n") if error.file is None else [str(error)]:
            tell(f"setonce: {line}")
        return EXIT_BAD_INPUT
    except MemoryError:
        tell("setonce: out of memory; check fewer files at a time")
        return EXIT_BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    except Exception as error:
        from setonce._system.scratch import lacks_room, no_room

        if isinstance(error, OSError) and lacks_room(error):
            tell(f"setonce: {no_room(error)}")
            return EXIT_BAD_INPUT
        if os.environ.get("SETONCE_DEBUG"):
            raise
        # The error's own text is left out: it could quote a secret.
        tell(f"setonce: internal error ({type(error).__name__}); SETONCE_DEBUG=1 shows where")
        return EXIT_OUR_FAULT
