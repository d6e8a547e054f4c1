"""Results go to standard output; errors, warnings and progress to standard error."""

import os
import sys
from typing import TextIO

import click

from setonce._errors import InputError

EXIT_FINDINGS = 1
EXIT_BAD_INPUT = 2
EXIT_OUR_FAULT = 3
EXIT_INTERRUPTED = 130


def emit(text: str) -> None:
    """Print a result. Colour survives only on a terminal, and not under NO_COLOR."""
    try:
        click.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None


def tell(message: str) -> None:
    """Print one line that is not a result."""
    from setonce._reports.terminal import inert

    try:
        click.echo(inert(message), err=True)
    except OSError:
        _discard(sys.stderr)


def show_progress(text: str) -> None:
    """Overwrite the terminal's last line."""
    click.echo(f"\r{text:40}\r", err=True, nl=False)


def _discard(stream: TextIO) -> None:
    """Or the interpreter would try to flush the rest again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
