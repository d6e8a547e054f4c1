"""Print results to standard output, and errors, warnings and progress to standard error."""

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
    """Print a result. Colour is kept only on a terminal, and only if NO_COLOR is not set."""
    try:
        click.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None


def tell(message: str) -> None:
    """Print one line to standard error."""
    from setonce._reports.terminal import inert

    try:
        click.echo(inert(message), err=True)
    except OSError:
        _discard(sys.stderr)


def show_progress(text: str) -> None:
    """Overwrite the terminal's last line."""
    click.echo(f"\r{text:40}\r", err=True, nl=False)


def _discard(stream: TextIO) -> None:
    """Redirect a broken stream to the null device, so that Python's flush at exit cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
